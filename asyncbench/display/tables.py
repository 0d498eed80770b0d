"""A summary as the paper's tables: datasets down, strategies across."""

import math
from collections.abc import Iterator
from typing import Any

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from asyncbench.display.text import dollars, plural, printable
from asyncbench.display.verdicts import verdict_parts
from asyncbench.verdicts import CellSummary, shots_found

_MOST_COLUMNS = 4  # of strategies, so that a table fits 80 characters
_MOST_CELLS = 1000  # more would take seconds to draw, and scroll out of reach


def results_console() -> Console:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 200  # a file has no width to wrap to
    return console


def plain_table(first: str, figures: list[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(first, overflow="fold")
    for heading in figures:
        table.add_column(Text(heading), justify="right", overflow="fold")
    return table


def print_tables(summary: dict[str, Any]) -> None:
    """The tables, then the verdicts."""
    console = results_console()
    for part in (*_parts(summary), *verdict_parts(summary)):
        console.print(part)


def _parts(summary: dict[str, Any]) -> Iterator[RenderableType]:
    groups: dict[str | None, dict[tuple[str, str], list[CellSummary]]] = {}
    for cell in summary["cells"][:_MOST_CELLS]:
        for grid in cell["grids"]:
            groups.setdefault(grid, {}).setdefault((cell["model"], cell["prompt"]), []).append(cell)
    for grid, by_model in groups.items():
        for (model, prompt), cells in by_model.items():
            title = f"{model} · {prompt} · {plural(cells[0]['repeats'], 'repeat')}"
            costs = [cell["cost_usd"] for cell in cells]
            if None not in costs and sum(costs):
                title += f" · test answers {dollars(sum(costs))}"
            yield Text(printable(f"{grid}: {title}" if grid else title), style="bold")
            strategies = list(dict.fromkeys(cell["strategy"] for cell in cells))
            for start in range(0, len(strategies), _MOST_COLUMNS):
                yield _table(cells, strategies[start : start + _MOST_COLUMNS])
                yield ""
    if (count := len(summary["cells"])) > _MOST_CELLS:
        yield f"These are the first {_MOST_CELLS:,} cells. `asyncbench report` has all {count:,}."
    yield from (Text(line, style="dim") for line in _legend(summary["cells"]))


def _table(cells: list[CellSummary], strategies: list[str]) -> Table:
    shot_counts = sorted({cell["shots"] for cell in cells} - {0}) or [0]
    sweep = len(shot_counts) > 1
    found = {(cell["dataset"], cell["strategy"], cell["shots"]): cell for cell in cells}
    with_shots = {cell["strategy"] for cell in cells if cell["shots"]}

    ruled = _any_rule(cells)

    headings = [
        f"{shot_counts[0]} {name}" if name in with_shots and not sweep else name
        for name in strategies
    ]
    table = plain_table("dataset", ["items", *["shots"] * sweep, *headings, *["ordinary"] * ruled])
    for dataset, example in {cell["dataset"]: cell for cell in cells}.items():
        for shots in shot_counts:
            row = [
                found.get((dataset, name, shots if name in with_shots else 0))
                for name in strategies
            ]
            if any(row):
                table.add_row(
                    Text(dataset),
                    f"{example['n']:,}",
                    *[str(shots)] * sweep,
                    *(_entry(cell) if cell else "" for cell in row),
                    *[_ordinary(example)] * ruled,
                )
    return table


def _any_rule(cells: list[CellSummary]) -> bool:
    return any(cell["ordinary_precedence"] is not None for cell in cells)


def _ordinary(cell: CellSummary) -> Text:
    share = cell["ordinary_precedence"]
    return Text("" if share is None else _percent(share), style="dim")


def _entry(cell: CellSummary) -> Text:
    counts, total = cell["counts"], cell["n"] * cell["repeats"]
    notes = []
    if cell["complete"]:
        spread = "" if cell["sd"] is None else f" ± {_percent(cell['sd'])}"
        entry = Text(_percent(cell["accuracy"]) + spread)
    else:
        missing = counts["pending"] + counts["error"]
        low, high = 100 * counts["correct"] / total, 100 * (counts["correct"] + missing) / total
        entry = Text(f"{math.floor(low)} to {math.ceil(high)}", style="red")
        notes.append(f"{missing:,} missing")
    notes += [f"{counts[s]:,} {s}" for s in ("unparsed", "truncated", "refused") if counts[s]]
    if counts["error"]:
        notes.append(plural(counts["error"], "error"))
    notes += _short_of_shots(cell)
    if len(cell["served_models"]) > 1:
        notes.append("mixed models")
    for note in notes:
        entry.append(f"\n{note}", style="yellow")
    return entry


def _short_of_shots(cell: CellSummary) -> list[str]:
    used = [count for count in cell["shots_used"] if count is not None]
    if not used or min(used) == cell["shots"]:
        return []
    return [shots_found(cell), *["= zero-shot"] * (max(used) == 0)]


def _legend(cells: list[CellSummary]) -> Iterator[str]:
    spread = ", mean ± sd over repeats" if any(cell["sd"] is not None for cell in cells) else ""
    yield f"Accuracy in %{spread}."
    if widths := [cell["ci95"][1] - cell["ci95"][0] for cell in cells if cell["complete"]]:
        yield f"With this many items, a 95% interval spans up to {100 * max(widths):.0f} points."
    if _any_rule(cells):
        yield "ordinary: the score of flawless arithmetic that ignores the rule (* before +)."
    if not all(cell["complete"] for cell in cells):
        yield "A to B: an incomplete cell, and the range that its accuracy can still take."
    served: dict[str, set[str]] = {}
    for cell in cells:
        served.setdefault(cell["model"], set()).update(cell["served_models"])
    for model, names in served.items():
        if len(names) > 1:
            yield printable(
                f"mixed models: answers for {model} came from {', '.join(sorted(names))}. "
                "A new `revision` asks them all afresh."
            )


def _percent(share: float) -> str:
    return f"{100 * share:.1f}"
