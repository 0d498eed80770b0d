"""An async batch evaluator for language models."""

from typing import TYPE_CHECKING, Any

from asyncbench.errors import JobError, StorageError

if TYPE_CHECKING:
    from asyncbench.api import Interrupted, arun, open_run, plan, run
    from asyncbench.result import Result

__all__ = ["Interrupted", "JobError", "Result", "StorageError", "arun", "open_run", "plan", "run"]


def __getattr__(name: str) -> Any:
    # The engine loads on first use, so that `--help` and `solve` start quickly.
    if name not in __all__:
        raise AttributeError(f"module 'asyncbench' has no attribute {name!r}")
    from asyncbench import api

    return getattr(api, name)
