"""The gap between two cells on the same items."""

import math
from functools import lru_cache
from typing import NamedTuple

from asyncbench.stats.distributions import ALPHA, Z95, boundary, sign_test, t_critical, t_tails
from asyncbench.stats.marks import Marks


class Luck(NamedTuple):
    """How one cell varies from one draw of shots to the next."""

    repeats: int
    between: float  # the variance of accuracy over repeats
    residual: float  # of one answer; `between` includes this over the number of items


class Gap(NamedTuple):
    items: int
    difference: float
    mean_square: float  # of the items' differences, each averaged over repeats
    lucks: tuple[Luck, ...]  # for the cells whose shots count as drawn by chance
    discordant: tuple[int, int] | None  # items right only in a, only in b; if that says it all


class Finding(NamedTuple):
    low: float
    high: float
    p: float


def measure(a: Marks, b: Marks, drawn: tuple[Marks, ...]) -> Gap:
    """`drawn` names those of the two whose repeats each had a new draw of shots."""
    n, scale = a.items, a.repeats * b.repeats
    lead = a.right * b.repeats - b.right * a.repeats
    squares = a.squares * b.repeats**2 + b.squares * a.repeats**2 - 2 * scale * a.dot(b)
    discordant = None
    if a.steady and b.steady and not drawn:
        either, net = squares // scale**2, lead // scale
        discordant = (either + net) // 2, (either - net) // 2
    lucks = tuple(Luck(cell.repeats, *cell.variances()) for cell in drawn)
    return Gap(n, lead / (n * scale), squares / (n * scale**2), lucks, discordant)


@lru_cache(maxsize=4096)
def judge(gap: Gap) -> Finding:
    """A 95% interval, which leaves out 0 exactly when p is below 0.05."""
    if gap.discordant:
        return _mcnemar(*gap.discordant, gap.items)
    centre, error, df = t_terms(gap)
    half = t_critical(ALPHA, df) * error
    return Finding(max(-1.0, centre - half), min(1.0, centre + half), t_tails(centre / error, df))


def t_terms(gap: Gap) -> tuple[float, float, float]:
    """The centre, standard error and degrees of freedom, with items crossed with repeats."""
    # Bonett and Price's two extra items, one won by each side, keep the error above 0.
    n = gap.items
    centre = gap.difference * n / (n + 2)
    variance = ((gap.mean_square * n + 2) / (n + 2) - centre**2) / (n + 2)
    doubt = variance**2 / (n + 1)
    for repeats, between, residual in gap.lucks:
        variance += max(0.0, between - residual / n) / repeats
        doubt += (between / repeats) ** 2 / (repeats - 1)
    df = max(1.0, variance**2 / doubt)
    return centre, math.sqrt(variance), float(f"{df:.2g}")


def _mcnemar(wins: int, losses: int, n: int) -> Finding:
    p = sign_test(wins, losses)
    if wins < losses:
        low, high, _ = _mcnemar(losses, wins, n)
        return Finding(-high, -low, p)
    low, high = _tango_low(wins, losses, n), -_tango_low(losses, wins, n)
    # On the very edge the two methods can differ, by a sliver of one item. The exact one decides.
    if (low > 0) != (p < ALPHA):
        low = -low
    return Finding(low, high, p)


def _tango_low(wins: int, losses: int, n: int) -> float:
    """The lower end of Tango's score interval, with a continuity correction."""

    def plausible(gap: float) -> bool:
        linear = (2 * n - wins + losses) * gap - wins - losses
        root = math.sqrt(max(0.0, linear**2 + 8 * n * losses * gap * (1 - gap)))
        variance = (root - linear) / 2 + n * gap * (1 - gap)
        return wins - losses - n * gap - 1 <= Z95 * math.sqrt(max(0.0, variance))

    return boundary(plausible, (wins - losses) / n, -1.0)
