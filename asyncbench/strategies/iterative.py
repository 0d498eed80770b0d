"""The paper's few-shot synthesis."""

from collections.abc import AsyncGenerator, Iterable

from asyncbench.strategies.calibration import Calibration
from asyncbench.types import Ask, Item, Shots


def learn_from_mistakes(ask: Ask, calibration: Calibration) -> AsyncGenerator[Shots, None]:
    return from_mistakes_in(calibration.in_order(), ask)


async def from_mistakes_in(items: Iterable[Item], ask: Ask) -> AsyncGenerator[Shots, None]:
    """Start with no shots. Ask each item with the shots so far; a failure becomes a shot."""
    shots: Shots = ()
    for item in items:
        outcome = await ask(item, shots)
        if outcome.is_miss:
            shots += (item,)
            yield shots
