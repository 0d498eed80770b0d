"""Worked solutions written by the model, for shots whose data has only an answer."""

import re
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from asyncbench.scorers.answers import after_thinking
from asyncbench.types import Item, Outcome, Shots

# Part of cache keys.
_HINT = "\n\nHint: this should end with {ending!r}. Reason towards it, and never mention the hint."
_FINAL_ANSWER = re.compile(r"(?i)[\s*_#]*(?:final )?answer[\s*_]*:[^\n]*\Z")


class RationaleWriter:
    """Asks without help, then with the answer. Keeps reasoning only if it ends in that answer."""

    def __init__(
        self, ask: Callable[[Item, str], Awaitable[Outcome]], show: Callable[[Item], str]
    ) -> None:
        """`ask` takes an item, and text to add to its question."""
        self._ask = ask
        self._show = show
        self._written: dict[int, str] = {}

    async def explain(self, shots: Shots) -> Shots:
        for shot in shots:
            if not shot.rationale and shot.index not in self._written:
                self._written[shot.index] = await self._write(shot)
        return tuple(
            shot if shot.rationale else replace(shot, rationale=self._written[shot.index])
            for shot in shots
        )

    async def _write(self, item: Item) -> str:
        for hint in ("", _HINT.format(ending=self._show(item))):
            outcome = await self._ask(item, hint)
            if outcome.status == "correct" and (reply := outcome.response.reply):
                # The shot adds its own last line.
                working, _, last = after_thinking(reply.text).strip().rpartition("\n")
                if last != self._show(item):
                    working += "\n" + _FINAL_ANSWER.sub("", last[:1000]) + last[1000:]
                if working.strip():
                    return working.strip()
        return ""
