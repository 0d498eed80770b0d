"""One run folder, with its cells counted afresh: a killed run's summary lags behind its rows."""

import itertools
import statistics
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import get_args

from asyncbench.errors import JobError
from asyncbench.money.prices import add_cost
from asyncbench.run_files import Row, damaged, label_of, read_job, read_log, read_summary
from asyncbench.stats import wilson
from asyncbench.types import Prefix, Status


class _Count:
    """What the logs hold of one cell."""

    def __init__(self, repeats: int) -> None:
        self.statuses: list[dict[int, str]] = [{} for _ in range(repeats)]  # by item
        self.shot_sets: dict[int, Row] = {}  # by repeat
        self.served_models: set[str] = set()
        self.cost_usd: float | None = 0.0

    def add(self, row: Row) -> None:
        self.statuses[row["repeat"]][row["item"]] = row["status"]
        if row["status"] != "error":
            self.cost_usd = add_cost(self.cost_usd, row["cost_usd"])
        if row["served_model"]:
            self.served_models.add(row["served_model"])

    def marks(self, items: list[int]) -> list[bytes]:
        return [bytes(each.get(item) == "correct" for item in items) for each in self.statuses]


class Run:
    def __init__(self, path: Path) -> None:
        self.path = path
        saved = read_summary(path)
        self.job = read_job(path)
        self._cells = {label_of(cell): cell for cell in saved["cells"]}
        self._check_names()
        self._counts = {label: _Count(cell["repeats"]) for label, cell in self._cells.items()}
        # For each dataset, a digest of each item that was asked.
        self.items: dict[str, dict[int, int]] = {cell["dataset"]: {} for cell in saved["cells"]}
        self._rows = self._count_results()
        self.shot_sets = list(read_log(path, "shots"))
        for line, row in enumerate(self.shot_sets, 1):
            self._count_of(row, "shots", line).shot_sets[row["repeat"]] = row

        order = {dataset: sorted(items) for dataset, items in self.items.items()}
        self.marks = [
            self._counts[label].marks(order[cell["dataset"]]) for label, cell in self._cells.items()
        ]
        cells = [
            _recounted(self._described(cell), count)
            for cell, count in zip(self._cells.values(), self._counts.values(), strict=True)
        ]
        self.summary = saved | {"cells": cells, "complete": all(c["complete"] for c in cells)}
        if cells != saved["cells"] or "comparisons" not in saved:
            self.summary["comparisons"] = []

    def results(self) -> Iterator[Row]:
        """Just the rows that were counted, though the run may still be adding more."""
        return itertools.islice(read_log(self.path, "results"), self._rows)

    def prefix(self, row: Row) -> Prefix | None:
        """None if the run is from before prompts were kept."""
        return self._prefixes.get(row["prefix"]) if "prefix" in row else None

    @cached_property
    def _prefixes(self) -> dict[str, Prefix]:
        return {
            row["prefix"]: Prefix(tuple(map(tuple, row["messages"])), row["lead"])
            for row in read_log(self.path, "prefixes")
        }

    def _check_names(self) -> None:
        for cell, field in itertools.product(self._cells.values(), ("model", "dataset")):
            if cell[field] not in self.job[f"{field}s"]:
                raise JobError(f"{self.path / 'job.json'} is damaged: no {field} {cell[field]!r}")

    def _count_results(self) -> int:
        line = 0
        for line, row in enumerate(read_log(self.path, "results"), 1):
            count, items = self._count_of(row, "results", line), self.items[row["dataset"]]
            if row["item"] in count.statuses[row["repeat"]]:
                raise damaged(self.path, "results", line, "it repeats an earlier row")
            if row["item"] not in items:
                if len(items) == self._cells[label_of(row)]["n"]:
                    raise damaged(self.path, "results", line, "its dataset has fewer items")
                items[row["item"]] = hash((row["input"], row["target"]))
            count.add(row)
        return line

    def _count_of(self, row: Row, log: str, line: int) -> _Count:
        count = self._counts.get(label_of(row))
        if not count or row["repeat"] >= len(count.statuses):
            raise damaged(self.path, log, line, "the run has no such cell and repeat")
        return count

    def _described(self, cell: Row) -> Row:
        """With the fields that the first release did not write."""
        table = self.job["strategies"].get(cell["strategy"], {})
        source = (table.get("source") or cell["dataset"]) if cell["shots"] else None
        later = {"kind": table.get("kind", cell["strategy"]), "source": source}
        return cell | {field: value for field, value in later.items() if field not in cell}


def _recounted(cell: Row, count: _Count) -> Row:
    found = Counter(status for each in count.statuses for status in each.values())
    n, repeats = cell["n"], cell["repeats"]
    counts = {status: found[status] for status in get_args(Status)}
    counts["pending"] = n * repeats - found.total()
    chosen = {repeat: row["chosen"] for repeat, row in count.shot_sets.items()}
    shots_used = [len(chosen[repeat]) if repeat in chosen else None for repeat in range(repeats)]
    shot_sets = len({tuple(shot["item"] for shot in shots) for shots in chosen.values()})
    if (counts, shots_used) == (cell["counts"], cell["shots_used"]):
        return {"shot_sets": shot_sets, "rule_matters": None} | cell

    # Without its shots on record, a cell could pass for having had more than it did.
    complete = not counts["pending"] and not counts["error"] and None not in shots_used
    accuracies = [list(each.values()).count("correct") / n for each in count.statuses]
    accuracy = counts["correct"] / (n * repeats)
    return cell | {
        "shots_used": shots_used,
        "shot_sets": shot_sets,
        "counts": counts,
        "complete": complete,
        "accuracy": accuracy if complete else None,
        "sd": statistics.stdev(accuracies) if complete and repeats > 1 else None,
        "ci95": list(wilson(accuracy, n)) if complete else None,
        "rule_matters": None,
        "cost_usd": count.cost_usd and round(count.cost_usd, 9),
        "shots_cost_usd": (
            cell["shots_cost_usd"]
            if shots_used == cell["shots_used"] or not cell["shots"]
            else None
        ),
        "served_models": sorted(count.served_models),
    }
