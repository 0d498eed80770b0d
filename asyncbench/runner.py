"""The task graph: chains choose shots, and each finished set fans out over its test items."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Protocol

import anyio
from anyio.abc import TaskGroup

from asyncbench.chains import Chain, follow, plan_chains
from asyncbench.client import Client
from asyncbench.errors import JobError, StorageError
from asyncbench.job.resolved import Cell, Job
from asyncbench.sender import CHAIN_RANK, FAN_OUT_RANK
from asyncbench.tally import Tally
from asyncbench.tasks.scoring import score
from asyncbench.types import Item, Outcome, Prefix, Request, Shots

# Workers that wait out a retry, or share another's call, hold no slot; spare ones fill it.
_WORKERS_PER_SLOT = 2

Question = tuple[Cell, int, Item, Request]  # the int is the item's position in the cell


class Log(Protocol):
    def result(self, cell: Cell, request: Request, outcome: Outcome) -> None: ...

    def chain_step(self, chain: Chain, request: Request, outcome: Outcome) -> None: ...

    def shots(self, cell: Cell, repeat: int, shots: Shots, prefix: Prefix) -> None: ...


class _Lane:
    """One model's fan-outs. Each is handed out whole before the next begins."""

    def __init__(self) -> None:
        self.workers = 0
        self.rank = 0  # of the question last taken
        self._current: Iterator[Question] = iter(())
        self._ready: list[tuple[int, Iterator[Question]]] = []

    def add(self, rank: int, questions: Iterator[Question]) -> None:
        heapq.heappush(self._ready, (rank, questions))

    def take(self) -> Question | None:
        while (question := next(self._current, None)) is None and self._ready:
            self.rank, self._current = heapq.heappop(self._ready)
        return question


class Runner:
    def __init__(self, job: Job, client: Client, log: Log, tallies: dict[Cell, Tally]) -> None:
        self.chains = plan_chains(job)
        self.tallies = tallies
        self.fault: Exception | None = None
        self._client = client
        self._log = log
        self._grid_order = {cell: index for index, cell in enumerate(job.cells)}
        self._lanes: dict[str, _Lane] = defaultdict(_Lane)
        self._stopping = False

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            for rank, chain in enumerate(self.chains, CHAIN_RANK):
                tasks.start_soon(self._run_chain, tasks, chain, rank)

    def stop(self, fault: Exception | None = None) -> None:
        """Send nothing more, but keep the replies that are under way."""
        self.fault = self.fault or fault
        self._stopping = True
        self._client.stop_sending()

    async def _run_chain(self, tasks: TaskGroup, chain: Chain, rank: int) -> None:
        async def answer(request: Request, item: Item) -> Outcome | None:
            if self._stopping or not (response := await self._client.ask(request, rank)):
                return None
            outcome = score(chain.cells[0].dataset.task, item, response)
            self._log.chain_step(chain, request, outcome)
            return outcome

        try:
            await follow(chain, answer, partial(self._fan_out, tasks, chain))
        except (StorageError, JobError) as fault:
            self.stop(fault)
        chain.active = False

    def _fan_out(self, tasks: TaskGroup, chain: Chain, cells: list[Cell]) -> None:
        prefix = cells[0].prompt.prefix(chain.shots)
        for cell in cells:
            self.tallies[cell].note_shots(chain.repeat, chain.shots, chain.cost_usd)
            self._log.shots(cell, chain.repeat, chain.shots, prefix)
        model = cells[0].model
        lane = self._lanes[model.name]
        place = chain.repeat * len(self._grid_order) + self._grid_order[cells[0]]
        lane.add(FAN_OUT_RANK + place, _questions(cells, chain.repeat, prefix))
        slots = min(model.provider.concurrency, model.concurrency or math.inf)
        room = int(slots) * _WORKERS_PER_SLOT - lane.workers
        for _ in range(min(room, sum(len(cell.items) for cell in cells))):
            lane.workers += 1
            tasks.start_soon(self._work, lane)

    async def _work(self, lane: _Lane) -> None:
        try:
            while not self._stopping and (question := lane.take()):
                cell, position, item, request = question
                if response := await self._client.ask(request, lane.rank):
                    outcome = score(cell.dataset.task, item, response)
                    self._log.result(cell, request, outcome)
                    self.tallies[cell].add(request.repeat, position, outcome)
        except (StorageError, JobError) as fault:
            self.stop(fault)
        lane.workers -= 1


def _questions(cells: list[Cell], repeat: int, prefix: Prefix) -> Iterator[Question]:
    for cell in cells:
        for position, item in enumerate(cell.items):
            request = Request(cell.model, prefix, cell.prompt.question(item), repeat)
            yield cell, position, item, request
