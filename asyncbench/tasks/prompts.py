"""Prompts: how shots and a question become messages.

Every character here is part of a cache key. Rewording makes every user pay again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from asyncbench.errors import JobError
from asyncbench.tasks.rule_task import RuleTask
from asyncbench.tasks.task import Task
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

    def reply(self, item: Item) -> str:
        """All that a model would ideally write."""
        return self.solution(item)


PromptMaker = Callable[[Task], Prompt]


class PaperPrompt(Prompt):
    """The paper's layout, whose shots are numbered and worded unlike its question."""

    def reply(self, item: Item) -> str:
        return _with_answer(self.solution, item)

    def lead(self, shots: Shots) -> str:
        examples = "".join(
            f"Computations example{number}:\nExpression: {shot.input}\n{self.solution(shot)}\n\n"
            for number, shot in enumerate(shots, 1)
        )
        return f"Q: Given the following examples:\n{examples}" if shots else "Q: "


def _with_answer(solution: Render, item: Item) -> str:
    return f"{solution(item)}\nAnswer: {item.target}"


def _as_list(steps: list[str]) -> str:
    return f"Steps: [{', '.join(steps)}]"


def _as_lines(steps: list[str]) -> str:
    return "\n".join(["Steps:", *steps])


def _paper_prompt(name: str, lay_out: Callable[[list[str]], str], task: Task) -> Prompt:
    if not isinstance(task, RuleTask):
        raise JobError(f"the prompt {name} is for expressions under a rule system; use chat")
    rule = task.rules.words

    def solution(item: Item) -> str:
        return lay_out([*task.rationale(item).splitlines(), item.target])

    examples = (
        f"Expression: {item.input}\n{_with_answer(solution, item)}" for item in task.basic_examples
    )
    brief = f"{task.instruction} Brackets still come first. Show your steps as below. {task.ending}"
    return PaperPrompt(
        name,
        system="\n\n".join([brief, *examples]),
        question=lambda item: (
            f"Simplify the following expression {item.input} where {rule}.\n"
            "A: Let's think step by step."
        ),
        solution=solution,
        layout="single",
    )


def chat_prompt(task: Task) -> Prompt:
    return Prompt(
        "chat",
        system=f"{task.instruction} Work step by step. {task.ending}".strip(),
        question=lambda item: item.input,
        solution=lambda item: "\n".join(filter(None, [task.rationale(item), task.show(item)])),
        layout="turns",
    )


BUILT_IN: dict[str, PromptMaker] = {
    "pv1": partial(_paper_prompt, "pv1", _as_list),
    "pv2": partial(_paper_prompt, "pv2", _as_lines),
    "chat": chat_prompt,
}
