from collections.abc import AsyncGenerator
from random import Random

from asyncbench import Ask, Calibration, Shots


def make(chance: Random) -> dict[str, str | int]:
    digits = [chance.randint(1, 9) for _ in range(chance.randint(2, 6))]
    return {
        "input": f"Add up the digits of {''.join(map(str, digits))}.",
        "rationale": f"{' + '.join(map(str, digits))} = {sum(digits)}",
        "target": sum(digits),
    }


async def longest_mistakes(ask: Ask, calibration: Calibration) -> AsyncGenerator[Shots, None]:
    """The items that the model fails without shots, longest first."""
    shots: Shots = ()
    for item in sorted(calibration.in_order(), key=lambda item: -len(item.input)):
        if (await ask(item)).is_miss:
            shots += (item,)
            yield shots
