"""The user's own strategy, held to the rules that the built-in ones keep."""

import inspect
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path
from typing import Any

from asyncbench import plugins
from asyncbench.errors import JobError, StorageError
from asyncbench.strategies import Strategy
from asyncbench.strategies.calibration import Calibration
from asyncbench.types import Ask, Item, Outcome, Shots


def own_strategy(given: Any, folder: Path, where: str) -> Strategy:
    choose: Any = plugins.load(given, folder) if isinstance(given, str) else given
    try:
        if not inspect.isasyncgen(trial := choose(None, None)):
            getattr(trial, "close", list)()
            raise TypeError
    except Exception:
        raise JobError(
            f"{where}: a strategy is an `async def` that takes (ask, calibration) and yields shots"
        ) from None

    async def guarded(ask: Ask, calibration: Calibration) -> AsyncGenerator[Shots, None]:
        allowed = {(item.index, item.input) for item in calibration.in_order()}

        def checked(items: Any) -> Shots:
            if isinstance(items, list | tuple) and all(
                isinstance(item, Item) and (item.index, item.input) in allowed for item in items
            ):
                return tuple(items)
            raise TypeError("shots must be a list or tuple of the calibration's items")

        async def checked_ask(item: Item, shots: Shots = ()) -> Outcome:
            return await ask(checked([item])[0], checked(shots))

        try:
            async with aclosing(choose(checked_ask, calibration)) as growing:
                async for shots in growing:
                    yield checked(shots)
        except StorageError:
            raise
        except Exception as error:
            raise JobError(f"{where} failed: {plugins.describe(error)}") from error

    return guarded
