"""Reading and checking a whole job, before anything is sent."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from asyncbench.errors import JobError
from asyncbench.job import schema
from asyncbench.job.folders import default_cache
from asyncbench.job.grid import CellName, check_grids, choose_cells, kind_of
from asyncbench.job.models import resolve_model, resolve_providers
from asyncbench.job.options import Options, StrPath
from asyncbench.job.resolved import Cell, Job
from asyncbench.job.tasks import beside, build_dataset, check_dataset, prompt_makers
from asyncbench.money.prices import Tariff
from asyncbench.tasks.datasets import Dataset
from asyncbench.tasks.prompts import PromptMaker
from asyncbench.types import Model, Provider


def load_job(path: Path, options: Options) -> Job:
    with _job_file(path) as file:
        providers = resolve_providers(file)
        check_grids(file)
        tables = file.models | {name: _named(name, file, providers) for name in options.models}
        names = choose_cells(file, options.grids, options.models)
        models, weights = {}, {}
        for name in dict.fromkeys(cell.model for cell in names):
            table = tables[name]
            repeats = options.repeats or table.repeats or file.repeats
            folder = path.parent if name in file.models else Path()
            models[name], local = resolve_model(
                name, table, providers[table.provider], repeats, folder
            )
            if local:
                weights[name] = local
        notices: list[str] = []
        cells = _build_cells(file, names, models, options.limit, path.parent, notices)
        cache_folder, out = _folders(file, path.parent, options)
    used = {model.provider.name: model.provider for model in models.values()}
    budget = file.budget if options.budget is None else options.budget
    return Job(
        path=path,
        seed=file.seed,
        cells=cells,
        models=models,
        providers=used,
        weights=weights,
        tariffs={name: Tariff(model) for name, model in models.items()},
        budget=budget,
        cache=cache_folder,
        out=out,
        notices=notices,
        description=_describe(file, cells, models, used, options.limit) | {"budget": budget},
    )


def load_datasets(path: Path, notices: list[str]) -> tuple[list[Dataset], Path]:
    """Every dataset that a job defines, and the folder that its cache is in."""
    with _job_file(path) as file:
        if not file.datasets:
            raise JobError("there is no [datasets.NAME] table")
        datasets = [
            build_dataset(name, table, file.seed, path.parent, notices)
            for name, table in file.datasets.items()
        ]
        return datasets, _folders(file, path.parent, Options())[0].parent


def load_prompt(path: Path, name: str) -> PromptMaker:
    with _job_file(path) as file:
        makers = prompt_makers(file.prompts)
        schema.check_name(name, makers, "prompt", "--prompt")
        return makers[name]


def cache_of(path: Path) -> Path:
    with _job_file(path) as file:
        return _folders(file, path.parent, Options())[0]


@contextmanager
def _job_file(path: Path) -> Iterator[schema.JobFile]:
    """The checked tables. Errors inside the block gain the file's name."""
    document = schema.read_job_file(path)
    try:
        file = schema.check_tables(document)
        for name, table in file.datasets.items():
            check_dataset(name, table)
        yield file
    except JobError as error:
        raise JobError(f"{path}: {error}") from None


def _named(name: str, file: schema.JobFile, providers: dict[str, Provider]) -> schema.ModelTable:
    """What `--model` names: one of the job's models, or provider/id."""
    provider, _, model_id = name.partition("/")
    if name in file.models or not model_id:
        schema.check_name(name, file.models, "model", "--model (a name or provider/id)")
        return file.models[name]
    schema.check_name(provider, providers, "provider", f"--model {name}")
    return schema.ModelTable(provider, model_id)


def _folders(file: schema.JobFile, folder: Path, options: Options) -> tuple[Path, Path]:
    def chosen(option: StrPath | None, key: str | None) -> Path | None:
        if option:
            return beside(Path(), os.fspath(option)).resolve()
        return beside(folder, key).resolve() if key else None

    cache_folder = chosen(options.cache, file.cache) or default_cache(folder)
    return cache_folder, chosen(options.out, file.out) or cache_folder.parent / "runs"


def _build_cells(
    file: schema.JobFile,
    names: dict[CellName, list[str | None]],
    models: dict[str, Model],
    limit: int | None,
    folder: Path,
    notices: list[str],
) -> list[Cell]:
    makers = prompt_makers(file.prompts)
    # Chains are shared between cells that have the very same prompt.
    prompt = cache(lambda name, task: makers[name](task))

    @cache
    def dataset(name: str) -> Dataset:
        return build_dataset(name, file.datasets[name], file.seed, folder, notices)

    @cache
    def excluded(tested: Dataset, source: Dataset) -> frozenset[int]:
        if source.task != tested.task:
            raise JobError(
                f"{schema.place('datasets', source.name)} cannot be the `source` of shots for "
                f"{tested.name}: their rules differ, so its shots would teach the wrong ones"
            )
        overlap = tested.overlap(source)
        if all(item.index in overlap for item in source.pool):
            raise JobError(
                f"{schema.place('datasets', source.name)} has no items for shots, apart from the "
                f"test items of {tested.name}. Give it `calibration = N` or a `train` file, or "
                "give the strategy another `source`"
            )
        if overlap:
            notices.append(
                f"{len(overlap):,} calibration item(s) of {source.name} are test items of "
                f"{tested.name}, so they are never its shots"
            )
        return overlap

    test_items = cache(lambda tested: tested.test[:limit])
    cells = []
    for name, grids in names.items():
        tested, kind = dataset(name.dataset), kind_of(file, name.strategy)
        table = file.strategies.get(name.strategy)
        source = None if kind == "zero" else dataset((table and table.source) or name.dataset)
        cell = Cell(
            model=models[name.model],
            dataset=tested,
            prompt=prompt(name.prompt, tested.task),
            strategy=name.strategy,
            shots=name.shots,
            kind=kind,
            source=source,
            excluded=excluded(tested, source) if source else frozenset(),
            items=test_items(tested),
            grids=grids,
        )
        cells.append(cell)
    _try_templates([cell for cell in cells if cell.prompt.name in file.prompts])
    return cells


def _try_templates(cells: list[Cell]) -> None:
    """A template that fails on some item should fail before anything is paid for."""
    for (prompt, _), items in {(c.prompt, c.dataset): c.items for c in cells}.items():
        for item in items:
            prompt.question(item)
    for prompt, source in dict.fromkeys((c.prompt, c.source) for c in cells):
        if source:
            prompt.prefix(tuple(itertools.islice(source.pool, 1000)))


def _describe(
    file: schema.JobFile,
    cells: list[Cell],
    models: dict[str, Model],
    providers: dict[str, Provider],
    limit: int | None,
) -> dict[str, Any]:
    return {
        "seed": file.seed,
        "limit": limit,
        "providers": msgspec.to_builtins(providers),
        "models": {
            name: {
                "provider": model.provider.name,
                "request": msgspec.json.decode(model.identity),
                "repeats": model.repeats,
                "price": msgspec.to_builtins(model.price),
            }
            for name, model in models.items()
        },
        "datasets": msgspec.to_builtins(file.datasets),
        "prompts": msgspec.to_builtins(file.prompts),
        "strategies": msgspec.to_builtins(file.strategies),
        "cells": [cell.label() for cell in cells],
    }
