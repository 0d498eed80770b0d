"""The strategies that never ask the model."""

from collections.abc import AsyncGenerator

from asyncbench.strategies.calibration import Calibration
from asyncbench.types import Ask, Shots


async def no_shots(ask: Ask, calibration: Calibration) -> AsyncGenerator[Shots, None]:
    yield ()


async def as_given(ask: Ask, calibration: Calibration) -> AsyncGenerator[Shots, None]:
    yield tuple(calibration.pool)


async def draw_at_random(ask: Ask, calibration: Calibration) -> AsyncGenerator[Shots, None]:
    shots: Shots = ()
    for item in calibration.at_random():
        shots += (item,)
        yield shots
