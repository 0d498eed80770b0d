"""Dataset and prompt tables, turned into datasets and prompts."""

import os
from functools import partial
from pathlib import Path

from msgspec.structs import asdict

from asyncbench.errors import JobError
from asyncbench.job.schema import DatasetTable, PromptTable, check_name, place
from asyncbench.rules.generator import Shape
from asyncbench.rules.precedence import drawn_operators
from asyncbench.rules.system import TASKS, rules_of
from asyncbench.tasks import rule_datasets
from asyncbench.tasks.datasets import Dataset, split
from asyncbench.tasks.prompts import BUILT_IN, Prompt, PromptMaker, chat_prompt
from asyncbench.tasks.rule_task import RuleTask
from asyncbench.tasks.task import Task
from asyncbench.types import Item


def check_dataset(name: str, table: DatasetTable) -> None:
    where = place("datasets", name)
    check_name(table.task, TASKS, "task", where)
    try:
        rules_of(asdict(table))
    except JobError as error:
        raise JobError(f"{where}: {error}") from None
    shape_keys = [key for key in ("depth", "prob", "operands") if getattr(table, key) is not None]
    if table.test and shape_keys:
        raise JobError(f"{where}: `{shape_keys[0]}` is for generated data; leave it or `test` out")
    if table.train and not table.test:
        raise JobError(f"{where}: `train` needs `test`")
    if not table.test and table.depth is None:
        raise JobError(f"{where}: give `depth` to generate expressions, or `test` to read a file")
    if table.prob and table.operands:
        raise JobError(f"{where}: `operands` fixes what `prob` leaves to chance; give only one")


def build_dataset(
    name: str, table: DatasetTable, seed: int, folder: Path, notices: list[str]
) -> Dataset:
    rules = rules_of(asdict(table))
    try:
        if table.test:
            task, path = RuleTask(rules), beside(folder, table.test)
            read = partial(
                rule_datasets.listed, rule_matters=table.rule_matters, seed=seed, notices=notices
            )
            rows = read(path, task)
            rule_datasets.refuse_basic_examples(rows, task, path)
            train = read(beside(folder, table.train), task) if table.train else None
            test, pool = split(path, rows, train, table.size, table.calibration)
            return Dataset(name, task, test, pool, generated=False)
        operators = drawn_operators(table.precedence, rules.precedence)
        shape = Shape(
            table.depth or 0, table.prob or 20, table.operands, table.rule_matters, rules, operators
        )
        calibration = 1000 if table.calibration is None else table.calibration
        return rule_datasets.generated(name, shape, table.size or 200, calibration, seed)
    except JobError as error:
        raise JobError(f"{place('datasets', name)}: {error}") from None


def beside(folder: Path, path: str) -> Path:
    if not path.isprintable():
        raise JobError(f"{path!r} is not a path; write / or, inside 'single quotes', \\")
    return folder / os.path.expanduser(path)  # noqa: PTH111 (Path's raises on a name like ~$draft)


def prompt_makers(tables: dict[str, PromptTable]) -> dict[str, PromptMaker]:
    return BUILT_IN | {name: _own_prompt(name, table) for name, table in tables.items()}


def _own_prompt(name: str, table: PromptTable) -> PromptMaker:
    """What a table leaves out is taken from `chat`."""
    from asyncbench.tasks.templates import compile_template  # Jinja is slow to import

    where = place("prompts", name)
    check_name(table.layout, ["turns", "single"], "layout", where)
    system, question, solution = (
        None if source is None else compile_template(part, source, where)
        for part, source in (
            ("system", table.system),
            ("question", table.question),
            ("solution", table.solution),
        )
    )

    def make(task: Task) -> Prompt:
        chat = chat_prompt(task)
        return Prompt(
            name,
            system(task, Item(0, "", "")) if system else chat.system,
            partial(question, task) if question else chat.question,
            partial(solution, task) if solution else chat.solution,
            "turns" if table.layout == "turns" else "single",
            table.question,
        )

    return make
