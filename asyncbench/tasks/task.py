"""What the rest of the program needs to know about a kind of question."""

from typing import Protocol

from asyncbench.types import Item, Verdict


class Task(Protocol):
    """Small and hashable. Datasets with equal tasks share their prompts, and so their chains.

    All of its text goes into prompts, and so into cache keys.
    """

    def __hash__(self) -> int: ...

    @property
    def instruction(self) -> str:
        """What the model is to do."""

    @property
    def ending(self) -> str:
        """How the model is to give its answer."""

    def rationale(self, item: Item) -> str:
        """The worked solution, a step a line. It may be empty."""

    def show(self, item: Item) -> str:
        """The last line of a right reply."""

    def content(self, item: Item) -> str:
        """What makes two items one question."""

    def score(self, item: Item, reply: str) -> Verdict: ...
