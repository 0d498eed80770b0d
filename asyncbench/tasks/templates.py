"""A job's own prompts, written in Jinja."""

from collections.abc import Callable

from jinja2 import StrictUndefined, TemplateSyntaxError, meta
from jinja2.sandbox import SandboxedEnvironment

from asyncbench.errors import JobError
from asyncbench.tasks.task import Task
from asyncbench.types import Item

Template = Callable[[Task, Item], str]

_COLUMNS: dict[str, Callable[[Task, Item], object]] = {
    "instruction": lambda task, _: task.instruction,
    "ending": lambda task, _: task.ending,
    "input": lambda _, item: item.input,
    "target": lambda _, item: item.target,
    "rationale": lambda task, item: task.rationale(item),
    "steps": lambda task, item: task.rationale(item).splitlines(),
}
# A question that could show its target would leak it, and a system message serves all items.
_VISIBLE = {
    "system": ["instruction", "ending"],
    "question": ["input"],
    "solution": ["input", "target", "rationale", "steps"],
}

# Job files are passed around, and running one should run no code.
_JINJA = SandboxedEnvironment(undefined=StrictUndefined)


def compile_template(part: str, source: str, place: str) -> Template:
    try:
        used = meta.find_undeclared_variables(_JINJA.parse(source))
        template = _JINJA.from_string(source)
    except TemplateSyntaxError as error:
        raise JobError(f"{place} {part}, line {error.lineno}: {error.message}") from None
    except RecursionError:
        raise JobError(f"{place} {part}: is nested too deeply") from None
    if unknown := sorted(used.difference(_VISIBLE[part])):
        visible = ", ".join(_VISIBLE[part])
        raise JobError(f"{place} {part}: cannot use {unknown[0]!r}; it can use {visible}")
    if part == "question" and not used:
        raise JobError(f"{place} question: never shows the item; add {{{{ input }}}}")
    if part == "solution" and used <= {"input"}:
        raise JobError(
            f"{place} solution: never shows the answer; add {{{{ rationale }}}} or {{{{ target }}}}"
        )

    def render(task: Task, item: Item) -> str:
        try:
            text = template.render({column: _COLUMNS[column](task, item) for column in used})
            return text.encode().decode()  # refuses half a character
        except Exception as error:  # a template can raise whatever its expressions can
            raise JobError(f"{place} {part}: fails on {item.input[:60]!r}: {error}") from None

    return render
