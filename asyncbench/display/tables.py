"""A summary as the paper's tables: datasets down, strategies across."""

from collections.abc import Iterator
from typing import Any

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from asyncbench.display.sheets import BASELINES, Entry, Sheet, accuracy_sheets, baselines_of
from asyncbench.display.text import dollars, plural, printable
from asyncbench.display.verdicts import verdict_parts
from asyncbench.verdicts import CellSummary

_MOST_ROWS, _MOST_SUSPECTS = 100, 5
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
    for sheet in accuracy_sheets(summary["cells"][:_MOST_CELLS]):
        yield Text(printable(_title(sheet)), style="bold")
        table = plain_table(sheet.headings[0], list(map(printable, sheet.headings[1:])))
        for row in sheet.rows[:_MOST_ROWS]:
            table.add_row(*map(_entry, row))
        yield table
        if (left_out := len(sheet.rows) - _MOST_ROWS) > 0:
            yield f"and {plural(left_out, 'more row')}"
        yield ""
    if (count := len(summary["cells"])) > _MOST_CELLS:
        yield f"These are the first {_MOST_CELLS:,} cells. `asyncbench report` has all {count:,}."
    yield from (Text(line, style="dim") for line in _legend(summary["cells"]))
    yield from _suspects(summary.get("suspect_shots", []))


def _title(sheet: Sheet) -> str:
    if not sheet.cells:
        return sheet.title
    title = f"{sheet.title} · {plural(max(cell['repeats'] for cell in sheet.cells), 'repeat')}"
    costs = [cell["cost_usd"] for cell in sheet.cells]
    is_priced = None not in costs and sum(costs)
    return f"{title} · test answers {dollars(sum(costs))}" if is_priced else title


def _entry(lines: Entry) -> Text:
    entry = Text(printable("".join(lines[:1])))
    for line in lines[1:]:
        entry.append(f"\n{line}", style="dim" if line.startswith("[") else "yellow")
    return entry


def _suspects(shots: list[dict[str, Any]]) -> Iterator[RenderableType]:
    if shots:
        yield Text(
            f"\nEvery model failed {plural(len(shots), 'shot')}; check the targets:", "yellow"
        )
    for shot in shots[:_MOST_SUSPECTS]:
        question, target = (_brief(shot[part]) for part in ("input", "target"))
        yield Text(printable(f"  {shot['source']}, item {shot['item']}: {question} → {target}"))


def _brief(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 60 else f"{line[:59]}…"


def _legend(cells: list[CellSummary]) -> Iterator[str]:
    spread = ", mean ± sd over repeats" if any(cell["sd"] is not None for cell in cells) else ""
    yield f"Accuracy in %{spread}, with its 95% interval over items."
    for name in dict.fromkeys(name for cell in cells for name in baselines_of(cell)):
        yield f"{name}: {BASELINES[name]}."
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
