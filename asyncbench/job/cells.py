"""From the names of cells to cells, with their datasets, prompts and strategies built once."""

import itertools
from functools import cache
from pathlib import Path

from asyncbench.errors import JobError
from asyncbench.job.datasets import build_dataset
from asyncbench.job.grid import CellName, kind_of
from asyncbench.job.prompts import prompt_makers
from asyncbench.job.resolved import Cell
from asyncbench.job.schema import JobFile, judge_of, place
from asyncbench.strategies import STRATEGIES, Strategy
from asyncbench.tasks.datasets import Dataset
from asyncbench.types import Model


def datasets_of(file: JobFile, cell: CellName) -> tuple[str, str | None]:
    """The dataset that a cell tests, and the one that its shots come from."""
    if kind_of(file, cell.strategy) == "zero":
        return cell.dataset, None
    table = file.strategies.get(cell.strategy)
    return cell.dataset, (table and table.source) or cell.dataset


def build_cells(
    file: JobFile,
    names: dict[CellName, list[str | None]],
    models: dict[str, Model],
    limit: int | None,
    folder: Path,
    notices: list[str],
) -> list[Cell]:
    makers = prompt_makers(file.prompts)
    # Chains are shared between cells that have the very same prompt.
    prompt = cache(lambda name, task: makers[name](task))
    test_items = cache(lambda tested: tested.test[:limit])
    excluded = cache(lambda tested, source: _overlap(tested, source, notices))

    @cache
    def dataset(name: str) -> Dataset:
        built = build_dataset(name, table := file.datasets[name], file.seed, folder, notices)
        if judge := judge_of(table):
            built.judge = models[judge]
        return built

    @cache
    def strategy(name: str) -> Strategy:
        if (kind := kind_of(file, name)) in STRATEGIES:
            return STRATEGIES[kind]
        from asyncbench.strategies.own import own_strategy

        return own_strategy(file.strategies[name].kind, folder, place("strategies", name))

    cells = []
    for name, grids in names.items():
        tested, source = (each and dataset(each) for each in datasets_of(file, name))
        assert tested
        cell = Cell(
            model=models[name.model],
            dataset=tested,
            prompt=prompt(name.prompt, tested.task),
            strategy=name.strategy,
            shots=name.shots,
            kind=kind_of(file, name.strategy),
            choose=strategy(name.strategy),
            source=source or None,
            excluded=excluded(tested, source) if source else frozenset(),
            items=test_items(tested),
            grids=grids,
        )
        cells.append(cell)
    _try_templates([cell for cell in cells if cell.prompt.name in file.prompts])
    return cells


def _overlap(tested: Dataset, source: Dataset, notices: list[str]) -> frozenset[int]:
    where = place("datasets", source.name)
    if (source.task.instruction, source.task.ending) != (
        tested.task.instruction,
        tested.task.ending,
    ):
        raise JobError(
            f"{where} cannot be the `source` of shots for {tested.name}: their rules differ (or "
            "their instructions, scorers or labels), so its shots would teach the wrong ones"
        )
    overlap = tested.overlap(source)
    if all(item.index in overlap for item in source.pool):
        raise JobError(
            f"{where} has no items for shots, apart from the test items of {tested.name}. Give it "
            "`calibration = N` or a `train` file, or give the strategy another `source`"
        )
    if overlap:
        notices.append(
            f"{len(overlap):,} calibration item(s) of {source.name} are test items of "
            f"{tested.name}, so they are never its shots"
        )
    return overlap


def _try_templates(cells: list[Cell]) -> None:
    """A template that fails on some item should fail before anything is paid for."""
    for (prompt, _), items in {(c.prompt, c.dataset): c.items for c in cells}.items():
        for item in items:
            prompt.question(item)
    for prompt, source in dict.fromkeys((c.prompt, c.source) for c in cells):
        if source:
            prompt.prefix(tuple(itertools.islice(source.pool, 1000)))
