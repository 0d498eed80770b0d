"""Why an answer is wrong: the first wrong step of its reply, and the kind of that step."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from asyncbench.rules.marking import Kind, Marker
from asyncbench.rules.system import TASKS, rules_of

KINDS: dict[str, str] = {
    "ordinary": "used ordinary precedence",
    "slip": "arithmetic slip",
    "order": "wrong order of steps",
    "other": "other",
}
_LONGEST_NOTE = 120


class Diagnosis(NamedTuple):
    kind: Kind
    span: tuple[int, int] | None  # of the first wrong step, in the reply
    note: str


def diagnoser(
    dataset_table: Mapping[str, Any],
) -> Callable[[str, str, str | None], Diagnosis] | None:
    """A function of a wrong row's input, reply and answer; None if the dataset has no rules."""
    if dataset_table.get("task") not in TASKS:
        return None
    rules = rules_of(dataset_table)
    marker = lru_cache(maxsize=2048)(lambda expression: Marker(rules, expression))

    @lru_cache(maxsize=2048)
    def ordinary_answer(expression: str) -> str | None:
        value = rules.ordinary.evaluate(expression)
        return None if value == rules.evaluate(expression) else str(value)

    def diagnose(expression: str, reply: str, answer: str | None) -> Diagnosis:
        if found := marker(expression).first_fault(reply):
            fault, span = found
            return Diagnosis(
                fault.kind, span, fault.note if len(fault.note) <= _LONGEST_NOTE else ""
            )
        if answer is not None and answer == ordinary_answer(expression):
            return Diagnosis("ordinary", None, "ordinary precedence gives this answer")
        return Diagnosis("other", None, "")

    return diagnose
