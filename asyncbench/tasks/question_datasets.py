"""Datasets of questions and answers: from files, rows in Python, or the user's own generator."""

import itertools
import random
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from asyncbench import plugins
from asyncbench.errors import JobError
from asyncbench.hashing import shuffled_order, stable_hash
from asyncbench.packed import PackedItems
from asyncbench.scorers import ScorerOptions, build_scorer
from asyncbench.scorers.guess import SENTENCES, are_sentences, guess_scorer
from asyncbench.tables import Columns, Items, Source, read_items
from asyncbench.tables.cells import excerpt
from asyncbench.tasks.datasets import Dataset, Pool, split
from asyncbench.tasks.question_task import QuestionTask, question_content
from asyncbench.tasks.variables import template_columns
from asyncbench.types import Item, ItemMaker, Message

_SAMPLE = 1000  # draws that a generator's labels and scorer are found from, whatever its `size`
_COMPARED = 100  # draws that are made twice
_PATIENCE = 10_000  # draws in a row that bring nothing new


@dataclass(frozen=True)
class Questions:
    """What a dataset's table says, apart from where its rows are."""

    name: str
    columns: Columns
    scoring: ScorerOptions
    instruction: str | None
    size: int | None
    calibration: int | None
    write_rationales: bool
    seed: int
    folder: Path


def from_rows(spec: Questions, test: Source, train: Source | None, notices: list[str]) -> Dataset:
    readers = [
        read_items(rows, spec.columns, notices) for rows in (test, train) if rows is not None
    ]
    parts = list(map(PackedItems, readers))
    task = _task(spec, readers[0], parts, notices)
    for reader, items in zip(readers, parts, strict=True):
        _check_targets(task, items, reader.place_of)
    ordered = [rows.select(shuffled_order(rows, "rows", spec.seed)) for rows in parts]
    train_rows = None if train is None else ordered[-1]
    # Shots avoid every row that `size` could make a test item, so that raising it changes none.
    label = str(test) if isinstance(test, Path) else "`test`"
    testable, held = split(label, ordered[0], train_rows, spec)
    shots = held.select(_apart(spec.name, task, held, testable, notices))
    pool, family = Pool(shots, len(shots)), f"rows of {spec.name}"
    return Dataset(spec.name, task, testable[: spec.size], pool, family, spec.write_rationales)


def generated(spec: Questions, make: ItemMaker, notices: list[str]) -> Dataset:
    def drawn(stream: str) -> Items:
        return read_items(_draws(make, stable_hash(stream, spec.seed)), spec.columns, notices)

    first, again = (list(itertools.islice(drawn("sample"), _COMPARED)) for _ in range(2))
    if first != again:
        raise JobError(
            "the task gives other items from the same seed, so every run would pay again; "
            "draw only from its argument, a `random.Random`"
        )
    size = spec.size or 200
    test = PackedItems(itertools.islice(_one_side(drawn("test"), 0), size))
    if len(test) < size:
        raise JobError(f"`size` is {size:,}, but the task gives {len(test):,} distinct test items")
    calibration = 1000 if spec.calibration is None else spec.calibration
    shots = PackedItems(itertools.islice(_one_side(drawn("calibration"), 1), calibration))
    reader = drawn("sample")
    task = _task(spec, reader, [PackedItems(itertools.islice(reader, _SAMPLE))], notices)
    _check_targets(task, itertools.chain(test, shots), lambda _: "an item of the task")
    pool = Pool(shots, len(shots))
    return Dataset(spec.name, task, test, pool, "own task", spec.write_rationales)


def _draws(make: ItemMaker, seed: int) -> Iterator[Mapping[str, Any]]:
    chance = random.Random(seed)
    while True:
        try:
            with redirect_stdout(sys.stderr):  # the results may be JSON for a program
                row = make(chance)
        except (Exception, SystemExit) as error:
            raise JobError(f"the task failed: {plugins.describe(error)}") from error
        if not isinstance(row, Mapping):
            raise JobError(f"the task must return a dict with an input and a target, not {row!r}")
        yield row


def _one_side(items: Iterable[Item], side: int) -> Iterator[Item]:
    """The distinct items whose content puts them on this side."""
    seen: set[int] = set()
    in_vain = 0
    for item in items:
        digest = stable_hash("side", question_content(item))
        if digest % 2 == side and digest not in seen:
            yield replace(item, index=len(seen))
            seen.add(digest)
            in_vain = 0
        elif (in_vain := in_vain + 1) == _PATIENCE:
            return


def _apart(
    name: str, task: QuestionTask, held: PackedItems, test: PackedItems, notices: list[str]
) -> list[int]:
    """The positions in `held` of the distinct questions that `test` lacks."""
    first: dict[int, int] = {}
    for position, item in enumerate(held):
        first.setdefault(hash(task.content(item)), position)
    distinct = len(first)
    for item in test if first else ():
        first.pop(hash(task.content(item)), None)
    if overlap := distinct - len(first):
        notices.append(
            f"{overlap:,} calibration item(s) of {name} are also among its test questions, "
            "so they are never shots"
        )
    return list(first.values())


@dataclass
class _Together:
    """The items of several parts, to go through again and again without unpacking them all."""

    parts: list[PackedItems]

    def __iter__(self) -> Iterator[Item]:
        return itertools.chain(*self.parts)


def _task(
    spec: Questions, reader: Items, parts: list[PackedItems], notices: list[str]
) -> QuestionTask:
    scorer = build_scorer(spec.scoring, _Together(parts), spec.folder)
    is_guessed = spec.scoring == ScorerOptions()
    if is_guessed and are_sentences(parts[0]) and guess_scorer(_Together(parts)) == "exact":
        notices.append(f"{spec.name}: {SENTENCES}")
    usual = "Choose the label that fits." if hasattr(scorer, "labels") else "Answer the question."
    return QuestionTask(
        usual if spec.instruction is None else spec.instruction,
        scorer,
        template_columns(reader),
        _common_history(parts[0]),
        has_choices=bool(reader.columns.choice_columns),
        boilerplate=frozenset(turn for part in parts for turn in _common_history(part)),
    )


def _check_targets(task: QuestionTask, items: Iterable[Item], place: Callable[[Item], str]) -> None:
    for item in items:
        try:
            task.scorer.check(item)
        except ValueError as error:
            hint = ". Mend the target, or name another `scorer`"
            if task.has_choices:
                hint = ". With choices a target is a letter; `choices = []` leaves them out"
            where = f"{place(item)} ({excerpt(item.input)})"
            raise JobError(f"{where}: {error}{hint}") from None


def _common_history(items: Sequence[Item]) -> tuple[Message, ...]:
    common = items[0].history
    for item in items:
        while common != item.history[: len(common)]:
            common = common[:-1]
        if not common:
            break
    return common
