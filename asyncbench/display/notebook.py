"""Progress in a Jupyter cell."""

import time
from collections.abc import Callable
from html import escape
from typing import Any

from asyncbench.display.plain import Display, progress_parts
from asyncbench.display.snapshot import Snapshot
from asyncbench.display.text import printable

_FRAME_SECONDS = 0.45


class NotebookDisplay(Display):
    def __init__(self, display: Callable[..., Any]) -> None:
        """`display` is IPython's."""
        self._handle = display({"text/plain": ""}, raw=True, display_id=True)
        self._due = 0.0

    def update(self, snapshot: Callable[[], Snapshot]) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _FRAME_SECONDS
            now = snapshot()
            text = printable("\n".join(progress_parts(now)))
            bar = f'<progress value="{now.done}" max="{now.total}" style="width:100%"></progress>'
            frame = {"text/plain": text, "text/html": f"{bar}<pre>{escape(text)}</pre>"}
            self._handle.update(frame, raw=True)

    def close(self) -> None:
        self._handle.update({"text/plain": ""}, raw=True)
