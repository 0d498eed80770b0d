"""The display that suits stderr."""

import os
import sys

from asyncbench.display.plain import Display, PlainDisplay


def choose_display(progress: bool) -> Display:
    if not progress:
        return Display()
    if (ipython := sys.modules.get("IPython")) and hasattr(ipython.get_ipython(), "kernel"):
        from asyncbench.display.notebook import NotebookDisplay

        return NotebookDisplay(ipython.display.display)
    if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        from asyncbench.display.live import LiveDisplay

        return LiveDisplay()
    return PlainDisplay()
