"""Walking a job through the cache, without sending, to find the work that is left."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from asyncbench.cache.notes import overflow_note, serving_note
from asyncbench.chains import Chain, follow, plan_chains
from asyncbench.errors import CallError
from asyncbench.job.resolved import Cell, Job
from asyncbench.keys import request_key
from asyncbench.tasks.datasets import Dataset
from asyncbench.tasks.prompts import Prompt
from asyncbench.tasks.scoring import score
from asyncbench.tokens import prompt_size
from asyncbench.types import Item, Outcome, Reply, Request, Response, Shots

_EXAMPLES = 50  # requests or replies that stand for a larger group


class Span(NamedTuple):
    low: float = 0
    likely: float = 0
    high: float = 0


class Kind(NamedTuple):
    """Calls whose replies should be alike."""

    model: str
    dataset: Dataset
    prompt: Prompt
    has_shots: bool


@dataclass(frozen=True)
class Batch:
    kind: Kind
    calls: Span
    examples: list[Request]
    sequential: bool = False  # the rest of a chain


@dataclass
class Survey:
    batches: list[Batch] = field(default_factory=list)
    cached: float = 0
    history: dict[Kind, list[tuple[int, Reply]]] = field(default_factory=lambda: defaultdict(list))
    """Cached replies, each with the rough size of its prompt."""


def survey(job: Job, look_up: Callable[[bytes], Reply | None], sample: int | None = None) -> Survey:
    """With `sample`, look up only about that many items of each cell, and scale."""
    surveyor = _Surveyor(look_up, sample)
    for chain in plan_chains(job):
        surveyor.add(chain)
    return surveyor.found


def keys_used(
    job: Job, look_up: Callable[[bytes], Reply | None]
) -> tuple[list[bytes], list[Batch]]:
    """The cache entries that a job's numbers rest on, and the work that is missing."""
    keys: dict[bytes, None] = {}

    def note_if_found(key: bytes) -> Reply | None:
        if reply := look_up(key):
            keys[key] = None
        return reply

    for model in job.models.values():
        note_if_found(request_key(serving_note(model)))
    missing = survey(job, note_if_found).batches
    return list(keys), missing


class _Surveyor:
    def __init__(self, look_up: Callable[[bytes], Reply | None], sample: int | None) -> None:
        self.found = Survey()
        self._look_up = look_up
        self._sample = sample
        self._seen: set[object] = set()  # equal requests are sent once

    def add(self, chain: Chain) -> None:
        first = chain.cells[0]

        async def answer(request: Request, item: Item) -> Outcome | None:
            assert first.source
            reply = self._cached(request, _kind(first, first.source, chain.shots), 1)
            if reply:
                return score(first.dataset.task, item, Response(b"", reply))
            if self._look_up(request_key(overflow_note(request))):
                return score(
                    first.dataset.task, item, Response(b"", None, error=CallError("context", ""))
                )
            return None

        # The cache never waits, so the chain needs no event loop and ends at its first step.
        try:
            follow(chain, answer, partial(self._add_cells, chain)).send(None)
        except StopIteration as end:
            if waiting := end.value:
                self._add_unfinished(chain, waiting)

    def _cached(self, request: Request, kind: Kind, weight: float) -> Reply | None:
        if reply := self._look_up(request_key(request)):
            self.found.cached += weight
            if len(history := self.found.history[kind]) < _EXAMPLES:
                history.append((prompt_size(request).rough, reply))
        return reply

    def _is_new(self, cell: Cell, repeat: int, shots: object) -> bool:
        name = (cell.model.identity, cell.prompt, cell.dataset, repeat, shots)
        new = name not in self._seen
        self._seen.add(name)
        return new

    def _add_cells(self, chain: Chain, cells: list[Cell]) -> None:
        prefix = cells[0].prompt.prefix(chain.shots)
        for cell in cells:
            if not self._is_new(cell, chain.repeat, prefix):
                continue
            items = _spread(cell.items, self._sample)
            kind, weight = _kind(cell, cell.dataset, chain.shots), len(cell.items) / len(items)
            requests = (
                Request(cell.model, prefix, cell.prompt.question(i), chain.repeat) for i in items
            )
            missing = (each for each in requests if not self._cached(each, kind, weight))
            if examples := list(itertools.islice(missing, _EXAMPLES)):
                calls = weight * (len(examples) + sum(1 for _ in missing))
                self.found.batches.append(Batch(kind, Span(calls, calls, calls), examples))

    def _add_unfinished(self, chain: Chain, waiting: list[Cell]) -> None:
        """How long a chain runs depends on the model. Items yet to come stand in for its shots."""
        first, found = chain.cells[0], len(chain.shots)
        assert first.source
        wanted, left = chain.goal - found, first.source.pool.most - chain.steps
        coming = tuple(
            itertools.islice(
                chain.calibration.in_order(), chain.steps, chain.steps + max(wanted, 10)
            )
        )

        def batch(
            cell: Cell, dataset: Dataset, count: int, items: Sequence[Item], calls: Span
        ) -> Batch:
            shots = (chain.shots + coming)[:count]
            prefix = cell.prompt.prefix(shots)
            examples = [
                Request(cell.model, prefix, cell.prompt.question(i), chain.repeat) for i in items
            ]
            return Batch(_kind(cell, dataset, shots), calls, examples)

        steps = list(coming)
        tests = 0
        for cell in waiting:
            if self._is_new(cell, chain.repeat, (cell.source, cell.excluded, cell.shots)):
                tests += (n := len(cell.items))
                items = _spread(cell.items, 10)
                self.found.batches.append(
                    batch(cell, cell.dataset, cell.shots, items, Span(0, n, n))
                )
        # At the least: it fails at once and is tested, or never fails and its tests are shared.
        least = min(wanted + tests, left)
        likely = chain.steps_to_come
        self.found.batches += [
            batch(first, first.source, found, steps, Span(least, 0, 0)),
            replace(
                batch(first, first.source, found + wanted // 2, steps, Span(0, likely, 0)),
                sequential=True,
            ),
            batch(first, first.source, chain.goal - 1, steps, Span(0, 0, left)),
        ]


def _kind(cell: Cell, dataset: Dataset, shots: Shots) -> Kind:
    return Kind(cell.model.name, dataset, cell.prompt, bool(shots))


def _spread(items: Sequence[Item], count: int | None) -> Sequence[Item]:
    return items[:: -max(len(items) // count, 1)] if count else items
