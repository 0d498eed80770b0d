"""How large a run would settle a gap, if the gap and its spread are as measured."""

from bisect import bisect_left
from functools import lru_cache
from typing import NamedTuple

from asyncbench.stats.distributions import t_critical
from asyncbench.stats.paired import Gap, Luck, t_terms

_MISSES = 0.2  # a run of the size named finds the gap four times in five
_ITEMS = [step * 10**power for power in range(5) for step in (10, 15, 20, 30, 40, 50, 60, 80)]
_REPEATS = [3, 4, 5, 6, 8, 10, 15, 20, 30, 40, 50, 60, 80, 100]
_MOST_GROWTH = 4  # over the items that the gap would need if shots had no luck


class Size(NamedTuple):
    """None where the present number will do."""

    items: int | None
    repeats: int | None


@lru_cache(maxsize=4096)
def size_needed(gap: Gap, alpha: float) -> Size | None:
    """None if no run within reach would do."""

    def enough(gap: Gap) -> bool:
        centre, error, df = t_terms(gap)
        return abs(centre) >= (t_critical(alpha, df) + t_critical(2 * _MISSES, df)) * error

    def items_needed(gap: Gap) -> int | None:
        more = [gap.items, *(n for n in _ITEMS if n > gap.items)]
        at = bisect_left(more, True, key=lambda n: enough(_with_items(gap, n)))
        return more[at] if at < len(more) else None

    if not (without_luck := items_needed(gap._replace(lucks=()))):
        return None
    most = gap.items if without_luck == gap.items else _MOST_GROWTH * without_luck
    if (items := items_needed(gap)) and items <= most:
        return Size(items, None) if items > gap.items else None
    more = [r for r in _REPEATS if any(r > luck.repeats for luck in gap.lucks)]
    at = bisect_left(more, True, key=lambda r: enough(_with_items(_with_repeats(gap, r), most)))
    if at == len(more):
        return None
    items = items_needed(_with_repeats(gap, more[at]))
    return Size(items if items != gap.items else None, more[at])


def _with_items(gap: Gap, items: int) -> Gap:
    lucks = tuple(
        Luck(repeats, max(0.0, between - residual / gap.items) + residual / items, residual)
        for repeats, between, residual in gap.lucks
    )
    return gap._replace(items=items, lucks=lucks)


def _with_repeats(gap: Gap, repeats: int) -> Gap:
    lucks = tuple(luck._replace(repeats=max(repeats, luck.repeats)) for luck in gap.lucks)
    return gap._replace(lucks=lucks)
