"""Prompts: how shots and a question become messages.

Every character here is part of a cache key. Rewording makes every user pay again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from asyncbench.rules.expression import worked_steps
from asyncbench.types import Item, Message, Prefix, Shots

Layout = Literal["turns", "single"]
Render = Callable[[Item], str]


@dataclass(frozen=True, eq=False)
class Prompt:
    name: str
    system: str
    question: Render
    solution: Render
    layout: Layout
    question_source: str | None = None  # in Jinja, where the job gives it

    @property
    def question_template(self) -> str:
        return self.question_source or self.question(Item(0, "{{ input }}", ""))

    def prefix(self, shots: Shots) -> Prefix:
        messages: list[Message] = [("system", self.system)] if self.system else []
        if self.layout == "single":
            return Prefix(tuple(messages), self.lead(shots))
        for shot in shots:
            messages += [("user", self.question(shot)), ("assistant", self.solution(shot))]
        return Prefix(tuple(messages), "")

    def lead(self, shots: Shots) -> str:
        """The shots as the opening of a single user message."""
        return "".join(f"{self.question(shot)}\n{self.solution(shot)}\n\n" for shot in shots)


class PaperPrompt(Prompt):
    """The paper's layout, whose shots are numbered and worded unlike its question."""

    def lead(self, shots: Shots) -> str:
        examples = "".join(
            f"Computations example{number}:\nExpression: {shot.input}\n{self.solution(shot)}\n\n"
            for number, shot in enumerate(shots, 1)
        )
        return f"Q: Given the following examples:\n{examples}" if shots else "Q: "


def rationale(item: Item) -> str:
    return "\n".join(worked_steps(item.input))


def _steps_as_list(item: Item) -> str:
    return f"Steps: [{', '.join([*worked_steps(item.input), item.target])}]"


def _steps_as_lines(item: Item) -> str:
    return "\n".join(["Steps:", *worked_steps(item.input), item.target])


_RULE = "You simplify arithmetic expressions in which + has priority over *."
_ENDING = "End with a last line of the form 'Answer: <number>'."
# The generator draws single digits, so it never makes these.
BASIC_EXAMPLES = (Item(0, "11 + 14 * 2", "50"), Item(1, "2 * (13 * 1 + 4)", "130"))


def _paper_prompt(name: str, solution: Render) -> Prompt:
    examples = (
        f"Expression: {item.input}\n{solution(item)}\nAnswer: {item.target}"
        for item in BASIC_EXAMPLES
    )
    task = f"{_RULE} Brackets still come first. Show your steps as below. {_ENDING}"
    return PaperPrompt(
        name,
        system="\n\n".join([task, *examples]),
        question=lambda item: (
            f"Simplify the following expression {item.input} where + has priority over *.\n"
            "A: Let's think step by step."
        ),
        solution=solution,
        layout="single",
    )


BUILT_IN = {
    "pv1": _paper_prompt("pv1", _steps_as_list),
    "pv2": _paper_prompt("pv2", _steps_as_lines),
    "chat": Prompt(
        "chat",
        system=f"{_RULE} Work step by step. {_ENDING}",
        question=lambda item: item.input,
        solution=lambda item: "\n".join([*worked_steps(item.input), f"Answer: {item.target}"]),
        layout="turns",
    ),
}
