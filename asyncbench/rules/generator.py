"""The paper's db(depth, prob) datasets, as repeatable streams of distinct expressions."""

import itertools
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from asyncbench.errors import JobError
from asyncbench.hashing import stable_hash
from asyncbench.rules import expression

Side = Literal["test", "calibration"]

MAX_MEAN_DIGITS = 500  # keeps nearly every draw within expression.MAX_LENGTH
_LISTABLE = 100_000  # a shape with at most this many expressions is listed once draws repeat
_PATIENCE = 100  # repeated draws in a row, after which the rest is listed
_DIGITS = "0123456789"
_OPERATORS = (" + ", " * ")


@dataclass(frozen=True)
class Shape:
    depth: int
    prob: float = 20
    operands: int | None = None  # fixes the operands per bracket, in place of `prob`
    rule_matters: bool = False

    @property
    def growth(self) -> float:
        """The chance that a bracket gains a third operand, and then a fourth."""
        return 0.25 + 1 / self.prob

    @property
    def widths(self) -> tuple[int, ...]:
        return (self.operands,) if self.operands else (2, 3, 4)

    @property
    def mean_digits(self) -> float:
        return (self.operands or 2 + self.growth + self.growth**2) ** (self.depth + 1)

    def count(self) -> int:
        """How many expressions have this shape, on both sides and whether the rule matters."""
        count = len(_DIGITS)
        for _ in range(self.depth + 1):
            count = sum(count**width * len(_OPERATORS) ** (width - 1) for width in self.widths)
        return count

    def most_items(self) -> int:
        """Drawing slows to a crawl as a shape that is too large to list runs out."""
        count = self.count()
        return count if count <= _LISTABLE else count // 8


def side_of(content: str) -> Side:
    """Content alone decides, so no dataset's shots can be another's test items."""
    return "test" if stable_hash("side", content) % 2 else "calibration"


def check(shape: Shape, size: int) -> None:
    """Refuse, before any drawing, a test set that cannot be made."""
    if shape.mean_digits > MAX_MEAN_DIGITS:
        raise JobError(
            f"these expressions would hold about {shape.mean_digits:,.0f} digits each; "
            f"the limit is {MAX_MEAN_DIGITS}. Lower `depth` or `operands`"
        )
    if shape.rule_matters and shape.operands == 2:
        raise JobError("with `operands = 2` the rule never matters; use 3 or more")
    if size > (most := shape.most_items()):
        raise too_few(size, f"this shape gives at most {most:,} distinct items")


def too_few(size: int, reason: str) -> JobError:
    return JobError(f"`size` is {size:,}, but {reason}. Lower it, or raise `depth` or `operands`")


def generate(shape: Shape, seed: int, side: Side) -> Iterator[str]:
    """Every expression of one side, in an order that does not depend on how many are taken."""
    for content in _distinct(shape, seed, side):
        text = f"({content})" if shape.depth else content
        if (
            side_of(content) == side
            and len(text) <= expression.MAX_LENGTH
            and (not shape.rule_matters or expression.rule_matters(text))
        ):
            yield text


def _distinct(shape: Shape, seed: int, side: Side) -> Iterator[str]:
    stream = stable_hash("draw", seed, shape.depth, float(shape.prob), shape.operands, side)
    # Of Python's random numbers, only random() is promised to stay the same across versions.
    chance = random.Random(stream).random
    listable = shape.count() <= _LISTABLE
    seen: set[int] = set()  # hashes, so that a million long expressions stay small
    repeated = 0
    while repeated < _PATIENCE or not listable:
        content = _draw(chance, shape.depth, shape.growth, shape.operands)
        repeated += 1
        if (digest := stable_hash(content)) not in seen:
            seen.add(digest)
            repeated = 0
            yield content
    rest = (each for each in _listed(shape, shape.depth) if stable_hash(each) not in seen)
    yield from sorted(rest, key=lambda _: chance())


def _draw(chance: Callable[[], float], depth: int, growth: float, operands: int | None) -> str:
    width = operands or 2
    while not operands and width < 4 and chance() < growth:
        width += 1
    text = ""
    for place in range(width):
        if place:
            text += _OPERATORS[chance() < 0.5]
        if depth:
            text += f"({_draw(chance, depth - 1, growth, operands)})"
        else:
            text += _DIGITS[int(chance() * 10)]
    return text


def _listed(shape: Shape, depth: int) -> Iterator[str]:
    operands = [f"({inner})" for inner in _listed(shape, depth - 1)] if depth else list(_DIGITS)
    for width in shape.widths:
        slots = [operands, *[list(_OPERATORS), operands] * (width - 1)]
        yield from map("".join, itertools.product(*slots))
