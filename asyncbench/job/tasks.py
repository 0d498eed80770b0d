"""Dataset and prompt tables, turned into datasets and prompts."""

import os
from pathlib import Path

from asyncbench.errors import JobError
from asyncbench.job.schema import DatasetTable, PromptTable, check_name, place
from asyncbench.rules import generator
from asyncbench.tasks import datasets
from asyncbench.tasks.prompts import BUILT_IN, Layout, Prompt
from asyncbench.types import Item


def check_dataset(name: str, table: DatasetTable) -> None:
    where = place("datasets", name)
    check_name(table.task, ["algebra"], "task", where)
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
) -> datasets.Dataset:
    try:
        if table.test:
            return datasets.from_files(
                name,
                beside(folder, table.test),
                beside(folder, table.train) if table.train else None,
                size=table.size,
                calibration=table.calibration,
                rule_matters=table.rule_matters,
                seed=seed,
                notices=notices,
            )
        shape = generator.Shape(
            table.depth or 0, table.prob or 20, table.operands, table.rule_matters
        )
        calibration = 1000 if table.calibration is None else table.calibration
        return datasets.generated(name, shape, table.size or 200, calibration, seed)
    except JobError as error:
        raise JobError(f"{place('datasets', name)}: {error}") from None


def beside(folder: Path, path: str) -> Path:
    if not path.isprintable():
        raise JobError(f"{path!r} is not a path; write / or, inside 'single quotes', \\")
    return folder / os.path.expanduser(path)  # noqa: PTH111 (Path's raises on a name like ~$draft)


def build_prompt(name: str, table: PromptTable) -> Prompt:
    """What a table leaves out is taken from `chat`."""
    from asyncbench.tasks.templates import compile_template  # Jinja is slow to import

    where, chat = place("prompts", name), BUILT_IN["chat"]
    check_name(table.layout, ["turns", "single"], "layout", where)
    system, question, solution = chat.system, chat.question, chat.solution
    if table.system is not None:
        system = compile_template("system", table.system, where)(Item(0, "", ""))
    if table.question:
        question = compile_template("question", table.question, where)
    if table.solution:
        solution = compile_template("solution", table.solution, where)
    layout: Layout = "turns" if table.layout == "turns" else "single"
    return Prompt(name, system, question, solution, layout, table.question)
