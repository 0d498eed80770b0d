"""An async batch evaluator for language models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from asyncbench.errors import JobError, StorageError

if TYPE_CHECKING:
    from asyncbench.api import Interrupted, arun, open_run, plan, run
    from asyncbench.result import Result
    from asyncbench.strategies import Strategy
    from asyncbench.strategies.calibration import Calibration
    from asyncbench.types import Ask, Item, ItemMaker, Outcome, ScoreFunction, Shots, Verdict

__all__ = [
    "Ask",
    "Calibration",
    "Interrupted",
    "Item",
    "ItemMaker",
    "JobError",
    "Outcome",
    "Result",
    "ScoreFunction",
    "Shots",
    "StorageError",
    "Strategy",
    "Verdict",
    "arun",
    "open_run",
    "plan",
    "run",
]
_OF_STRATEGIES = ("Calibration", "Strategy")


def __getattr__(name: str) -> Any:
    # The engine loads on first use, so that `--help` and `solve` start quickly.
    if name not in __all__:
        raise AttributeError(f"module 'asyncbench' has no attribute {name!r}")
    from asyncbench import types

    home = "types" if hasattr(types, name) else "strategies" if name in _OF_STRATEGIES else "api"
    return getattr(import_module(f"asyncbench.{home}"), name)
