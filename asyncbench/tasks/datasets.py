"""A dataset: test items, and a pool of calibration items that shots come from."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from asyncbench.errors import JobError
from asyncbench.hashing import shuffled
from asyncbench.rules import expression, generator
from asyncbench.rules.listing import read_expressions
from asyncbench.tasks.prompts import BASIC_EXAMPLES
from asyncbench.types import Item

_BLOCK = 1000  # items that are shuffled together, so a large pool is never made whole


class Pool:
    """Calibration items, made on first use and remembered."""

    def __init__(self, items: Iterable[Item], most: int) -> None:
        self.most = most  # a small generated shape may run out sooner
        self._items = iter(items)

    def __iter__(self) -> Iterator[Item]:
        self._items, items = itertools.tee(self._items)
        return items

    def shuffled(self, *salt: str | int) -> Iterator[Item]:
        items = iter(self)
        while block := list(itertools.islice(items, _BLOCK)):
            yield from shuffled(block, *salt)


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    test: Sequence[Item]
    pool: Pool
    generated: bool

    def overlap(self, source: "Dataset") -> frozenset[int]:
        """The indices of the items in `source`'s pool that are test items here."""
        if self.generated and source.generated:
            return frozenset()  # generator.side_of keeps them apart
        return frozenset(
            item.index for item in source.pool if expression.content(item.input) in self._contents
        )

    def ordinary_marks(self, items: Sequence[Item]) -> bytes | None:
        """1 for each item that flawless arithmetic gets right though it ignores the rule.

        None if the dataset has no rule to ignore.
        """
        return bytes(
            str(expression.evaluate(item.input, expression.ORDINARY)) == item.target
            for item in items
        )

    @cached_property
    def _contents(self) -> set[str]:
        return {expression.content(item.input) for item in self.test}


def generated(name: str, shape: generator.Shape, size: int, calibration: int, seed: int) -> Dataset:
    generator.check(shape, size)
    test = list(_items(itertools.islice(generator.generate(shape, seed, "test"), size)))
    if len(test) < size:
        raise generator.too_few(size, f"only {len(test):,} distinct test items exist")
    calibration = min(calibration, shape.most_items())
    pool = _items(itertools.islice(generator.generate(shape, seed, "calibration"), calibration))
    return Dataset(name, test, Pool(pool, calibration), generated=True)


def from_files(
    name: str,
    test_file: Path,
    train_file: Path | None,
    *,
    size: int | None,
    calibration: int | None,
    rule_matters: bool,
    seed: int,
    notices: list[str],
) -> Dataset:
    def rows(path: Path) -> list[Item]:
        items = _items(read_expressions(path, notices))
        kept = [item for item in items if not rule_matters or expression.rule_matters(item.input)]
        if not kept:
            raise JobError(f"`rule_matters` leaves none of the expressions in {path}")
        return shuffled(kept, "rows", seed)

    test = rows(test_file)
    shown = {example.input for example in BASIC_EXAMPLES}
    if leaked := [item for item in test if expression.content(item.input) in shown]:
        raise JobError(f"remove {leaked[0].input} from {test_file}: pv1 and pv2 show its answer")
    if train_file:
        pool = rows(train_file)[:calibration]
    elif (held_out := calibration or 0) < len(test):
        # Held out from the far end, so that raising `size` moves no row to the other side.
        pool, test = test[::-1][:held_out], test[: len(test) - held_out]
    else:
        raise JobError(
            f"`calibration` is {held_out:,}, which leaves no test item: "
            f"{test_file} gives {len(test):,}"
        )
    if size and size > len(test):
        raise JobError(f"`size` is {size:,}, but {test_file} gives {len(test):,} test items")
    return Dataset(name, test[:size], Pool(pool, len(pool)), generated=False)


def _items(expressions: Iterable[str]) -> Iterator[Item]:
    for index, text in enumerate(expressions):
        yield Item(index, text, str(expression.evaluate(text)))
