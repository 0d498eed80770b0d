"""A dataset: test items, and a pool of calibration items that shots come from."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from asyncbench.errors import JobError
from asyncbench.hashing import shuffled_order
from asyncbench.tasks.rule_task import RuleTask
from asyncbench.tasks.task import Task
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
            yield from map(block.__getitem__, shuffled_order(block, *salt))


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    task: Task
    test: Sequence[Item]
    pool: Pool
    generated: bool

    def overlap(self, source: "Dataset") -> frozenset[int]:
        """The indices of the items in `source`'s pool that are test items here."""
        if self.generated and source.generated:
            return frozenset()  # the generator keeps its two sides apart
        content = self.task.content
        return frozenset(item.index for item in source.pool if content(item) in self._contents)

    def ordinary_marks(self, items: Sequence[Item]) -> bytes | None:
        """1 for each item that flawless arithmetic gets right though it ignores the rule.

        None if the dataset has no rule to ignore.
        """
        if not isinstance(self.task, RuleTask) or self.task.rules.precedence.is_ordinary:
            return None
        evaluate = self.task.rules.ordinary.evaluate
        return bytes(str(evaluate(item.input)) == item.target for item in items)

    @cached_property
    def _contents(self) -> set[str]:
        return set(map(self.task.content, self.test))


def split(
    test_file: Path,
    test: Sequence[Item],
    train: Sequence[Item] | None,
    size: int | None,
    calibration: int | None,
) -> tuple[Sequence[Item], Pool]:
    """The test items and the pool, from the rows of one file or two, already in seeded order."""
    if train is not None:
        pool = train[:calibration]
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
    return test[:size], Pool(pool, len(pool))
