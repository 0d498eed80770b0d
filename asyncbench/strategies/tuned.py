"""A search for shots: many candidate sets, raced on validation items."""

import itertools
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from asyncbench.errors import Outgrown
from asyncbench.hashing import shuffled_order
from asyncbench.strategies.calibration import Calibration
from asyncbench.strategies.iterative import from_mistakes_in
from asyncbench.strategies.race import Entrant, all_of, most_entrants, race
from asyncbench.tasks.datasets import Dataset
from asyncbench.types import Ask, Item, Shots

_CHAIN_SHARE = 0.2  # of the calls
_STEPS_A_SHOT = 3  # the least that a chain is allowed
_MOST_CHAINS = 4  # for each source
_CALLS_A_GENERATION = 1000  # in simulation, breeding from the winners pays only past twice this
_PARENTS = 4
_MOST_ITEMS = 2000  # of each pool


@dataclass(frozen=True)
class Source:
    dataset: Dataset
    excluded: frozenset[int]  # its items that are test items


@dataclass(frozen=True)
class Tuned:
    """One search for one shot count. Validation items come from the calibration it is handed."""

    calls: int
    size: int
    validated_on: Dataset
    sources: tuple[Source, ...]

    @property
    def chain_calls(self) -> int:
        return int(self.calls * _CHAIN_SHARE)

    async def __call__(self, ask: Ask, calibration: Calibration) -> AsyncGenerator[Shots, None]:
        validation, pools = self._split(calibration)
        salt = (calibration.seed, calibration.repeat)
        # A shot whose reasoning the model writes can take two calls.
        fee = 2 * self.size * self.validated_on.write_rationales
        chains, left = await self._chains(ask, pools, salt, fee)
        generations = max(1, self.calls // _CALLS_A_GENERATION)
        fresh = self._at_random(pools, salt)
        history: list[list[Entrant]] = []
        ranked: list[Entrant] = []
        for generation in range(generations):
            calls = left // (generations - generation)
            count = most_entrants(calls, fee)
            offered = _bred(ranked, salt, generation) if ranked else itertools.chain(chains, fresh)
            entrants = _distinct(itertools.islice(offered, 2 * count))[:count]
            entrants.sort(key=lambda each: -len(each.shots))  # so that a full set wins a tie
            calls -= 0 if ranked else fee * len(entrants)
            # The last winners begin again on other items, since those they won on flatter them.
            start = sum(each[0].asked for each in history) % len(validation)
            items = validation[start:] + validation[:start]
            history.append(ranked := await race(ask, entrants, items, max(calls, 0)))
            left -= sum(each.asked for each in ranked) + fee * len(entrants) * (not generation)
        winner = ranked[0]
        calibration.findings.update(
            calls=self.calls - left,
            validation=winner.right / winner.asked if winner.asked else None,
            race=[
                {"generation": n, "origin": e.origin, "shots": len(e.shots), "rounds": e.rounds}
                for n, each in enumerate(history)
                for e in each
            ],
        )
        yield winner.shots

    def _split(self, calibration: Calibration) -> tuple[list[Item], dict[str, list[Item]]]:
        """No validation question is ever a shot, whichever dataset it is also in."""
        own = list(itertools.islice(calibration.at_random(), _MOST_ITEMS))
        gives_shots = any(source.dataset is self.validated_on for source in self.sources)
        validation = own[len(own) // 2 :] if gives_shots else own
        content = self.validated_on.task.content
        taken, pools = set(map(content, validation)), {}
        for source in self.sources:
            items = Calibration(
                source.dataset.pool, source.excluded, calibration.seed, calibration.repeat
            )
            free = (item for item in items.in_order() if content(item) not in taken)
            pools[source.dataset.name] = list(itertools.islice(free, _MOST_ITEMS))
        return validation, {name: pool for name, pool in pools.items() if pool}

    async def _chains(
        self, ask: Ask, pools: dict[str, list[Item]], salt: tuple[int, int], fee: int
    ) -> tuple[list[Entrant], int]:
        """Their sets, and the calls left. Each has its own allowance, so timing changes nothing."""
        count = min(
            self.chain_calls // (_STEPS_A_SHOT * self.size + fee), _MOST_CHAINS * len(pools)
        )
        spent = 0

        async def chain(number: int, name: str) -> Entrant:
            nonlocal spent
            order = _shuffled(pools[name], "chain", number, *salt)
            items, shots = (
                iter(order[: (allowed := self.chain_calls // count - fee)]),
                tuple[Item, ...](),
            )
            with suppress(Outgrown):
                async for shots in from_mistakes_in(items, ask):
                    if len(shots) == self.size:
                        break
            spent += min(allowed, len(order)) - len(list(items)) + fee
            filling = [item for item in order[::-1] if item not in shots][: self.size - len(shots)]
            return Entrant(f"{len(shots)} mistakes on {name}", (*filling, *shots))

        names = itertools.islice(itertools.cycle(pools), count)
        entrants = await all_of(itertools.starmap(chain, enumerate(names)))
        return entrants, self.calls - spent

    def _at_random(self, pools: dict[str, list[Item]], salt: tuple[int, int]) -> Iterator[Entrant]:
        """Among them one of half the size, and the empty set."""
        for number, name in enumerate(itertools.cycle(pools)):
            shots = tuple(_shuffled(pools[name], "set", number, *salt)[: self.size])
            yield Entrant(
                f"random from {name}", shots[: (len(shots) + 1) // 2] if number == 2 else shots
            )
            if number == 0:
                yield Entrant("no shots", ())
        yield Entrant("no shots", ())


def _bred(ranked: list[Entrant], salt: tuple[int, int], generation: int) -> Iterator[Entrant]:
    """The two best sets, then mixtures of the few best."""
    yield from (Entrant(each.origin, each.shots) for each in ranked[:2])
    parents = [each.shots for each in ranked if each.shots][:_PARENTS]
    for number, pair in enumerate(itertools.cycle(itertools.combinations(parents, 2))):
        both = list({(shot.index, shot.input): shot for shot in itertools.chain(*pair)}.values())
        kept = shuffled_order(both, "mix", generation, number, *salt)[: max(map(len, pair))]
        yield Entrant("a mixture of leading sets", tuple(both[place] for place in sorted(kept)))


def _shuffled(items: Sequence[Item], *salt: str | int) -> list[Item]:
    return [items[place] for place in shuffled_order(items, *salt)]


def _distinct(entrants: Iterator[Entrant]) -> list[Entrant]:
    found: dict[object, Entrant] = {}
    for each in entrants:
        found.setdefault(tuple((shot.index, shot.input) for shot in each.shots), each)
    return list(found.values())
