"""A job's own prompts, written in Jinja."""

from collections.abc import Callable

from jinja2 import StrictUndefined, TemplateSyntaxError, meta
from jinja2.sandbox import SandboxedEnvironment

from asyncbench.errors import JobError
from asyncbench.rules.expression import worked_steps
from asyncbench.tasks.prompts import Render, rationale
from asyncbench.types import Item

_COLUMNS: dict[str, Callable[[Item], object]] = {
    "input": lambda item: item.input,
    "target": lambda item: item.target,
    "rationale": rationale,
    "steps": lambda item: list(worked_steps(item.input)),
}
# A question that could show its target would leak it, and a system message serves all items.
_VISIBLE = {"system": [], "question": ["input"], "solution": list(_COLUMNS)}

# Job files are passed around, and running one should run no code.
_JINJA = SandboxedEnvironment(undefined=StrictUndefined)


def compile_template(part: str, source: str, place: str) -> Render:
    try:
        used = meta.find_undeclared_variables(_JINJA.parse(source))
        template = _JINJA.from_string(source)
    except TemplateSyntaxError as error:
        raise JobError(f"{place} {part}, line {error.lineno}: {error.message}") from None
    except RecursionError:
        raise JobError(f"{place} {part}: is nested too deeply") from None
    if unknown := sorted(used.difference(_VISIBLE[part])):
        visible = ", ".join(_VISIBLE[part]) or "no column"
        raise JobError(f"{place} {part}: cannot use {unknown[0]!r}; it can use {visible}")
    if part == "question" and not used:
        raise JobError(f"{place} question: never shows the item; add {{{{ input }}}}")
    if part == "solution" and used <= {"input"}:
        raise JobError(
            f"{place} solution: never shows the answer; add {{{{ rationale }}}} or {{{{ target }}}}"
        )

    def render(item: Item) -> str:
        try:
            text = template.render({column: _COLUMNS[column](item) for column in used})
            return text.encode().decode()  # refuses half a character
        except Exception as error:  # a template can raise whatever its expressions can
            raise JobError(f"{place} {part}: fails on {item.input[:60]!r}: {error}") from None

    return render
