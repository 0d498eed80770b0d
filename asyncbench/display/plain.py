"""Progress without a terminal."""

import time
from collections.abc import Callable

from asyncbench.display.snapshot import Snapshot
from asyncbench.display.text import duration, say


class Display:
    """Shows messages, and no progress."""

    def notify(self, message: str) -> None:
        say(message)

    def update(self, snapshot: Callable[[], Snapshot]) -> None:
        """Called a few times a second; a display takes a snapshot only when it wants one."""

    def close(self) -> None:
        pass


class PlainDisplay(Display):
    def __init__(self) -> None:
        self._due = time.monotonic() + 2

    def update(self, snapshot: Callable[[], Snapshot]) -> None:
        if time.monotonic() >= self._due:
            now = snapshot()
            self._due = time.monotonic() + (10 if now.elapsed < 600 else 60)
            self.notify("; ".join(progress_parts(now)))


def progress_parts(now: Snapshot) -> list[str]:
    parts = [f"[{duration(now.elapsed)}] {now.done:,}/{now.total:,} items, {now.cached:,} cached"]
    if now.accuracy is not None:
        parts.append(f"{now.accuracy:.1%} right so far")
    if now.chains:
        found, goal = sum(c.found for c in now.chains), sum(c.goal for c in now.chains)
        parts.append(f"chains: {len(now.chains)} active, {found}/{goal} shots")
    for each in now.providers:
        traffic = f"{each.rate:.1f}/s, {each.in_flight} in flight, {each.retries:,} retries"
        parts.append(f"{each.name}: {each.activity or traffic}")
    if now.left is not None:
        parts.append(f"about {duration(now.left)} left")
    return parts
