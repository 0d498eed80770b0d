"""One run or several, as a single set of cells. Rows are streamed, and never held."""

from collections.abc import Iterator
from pathlib import Path

from asyncbench.report.merging import merge, renamed
from asyncbench.report.run import Run
from asyncbench.run_files import Label, Row, label_of, read_log
from asyncbench.types import Message


class Study:
    """Cells and rows carry the report's names, which differ from a run's own where runs clash."""

    def __init__(self, runs: list[Run]) -> None:
        self.runs = runs
        kept, self._names = merge(runs)
        self._saved = [runs[run].summary["cells"][place] for run, place in kept]
        self._indices: list[dict[Label, int]] = [{} for _ in runs]
        self.cells: list[Row] = []
        for (run, _), cell in zip(kept, self._saved, strict=True):
            self._indices[run][label_of(cell)] = len(self.cells)
            self.cells.append(renamed(cell, self._names[run]) | {"run": run})
        self.comparisons: list[Row] = runs[0].summary["comparisons"] if len(runs) == 1 else []

    @property
    def summary(self) -> Row:
        complete = all(cell["complete"] for cell in self.cells)
        return {"complete": complete, "cells": self.cells, "comparisons": self.comparisons}

    def table_of(self, cell: Row) -> Row:
        """The cell's dataset, as its job described it."""
        run = cell["run"]
        own = {new: name for (field, name), new in self._names[run].items() if field == "dataset"}
        table: Row = self.runs[run].job["datasets"][own[cell["dataset"]]]
        return table

    def rows(self) -> Iterator[tuple[int, Row]]:
        """Each test item's row, after the index of its cell."""
        for index, run in enumerate(self.runs):
            yield from self._of_kept_cells(index, run.results())

    def shot_sets(self) -> Iterator[tuple[int, Row]]:
        for index, run in enumerate(self.runs):
            yield from self._of_kept_cells(index, iter(run.shot_sets))

    def chain_steps(self) -> Iterator[Row]:
        """The steps of the chains that chose shots for these cells."""
        wanted = {(cell["run"], *chain_of(cell)) for cell in self.cells}
        for index, run in enumerate(self.runs):
            for saved in read_log(run.path, "chains"):
                row = renamed(saved, self._names[index]) | {"run": index}
                if (index, *chain_of(row)) in wanted:
                    yield row

    def prompt_of(self, run: int, row: Row) -> list[Message] | None:
        """What was sent for a row or chain step; None if the run did not keep its prompts."""
        prefix = self.runs[run].prefix(row)
        return list(prefix.ask(row["question"])) if prefix else None

    def _of_kept_cells(self, run: int, rows: Iterator[Row]) -> Iterator[tuple[int, Row]]:
        indices = self._indices[run]
        changed = {key: new for key, new in self._names[run].items() if new != key[1]}
        for row in rows if indices else ():
            if (index := indices.get(label_of(row))) is not None:
                yield index, renamed(row, changed) if changed else row


def chain_of(cell_or_step: Row) -> Label:
    return cell_or_step["model"], cell_or_step["prompt"], cell_or_step["source"]


def load_study(run_dirs: list[Path]) -> Study:
    distinct = {path.resolve(): path for path in run_dirs}
    return Study([Run(path) for path in distinct.values()])
