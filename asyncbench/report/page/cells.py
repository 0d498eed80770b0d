"""What every part of the page needs to know about a cell."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from asyncbench.run_files import Row
from asyncbench.verdicts import cell_name, missing

Key = TypeVar("Key", bound=Hashable)
Member = TypeVar("Member")


def grouped(members: Iterable[Member], key: Callable[[Member], Key]) -> dict[Key, list[Member]]:
    groups: dict[Key, list[Member]] = {}
    for member in members:
        groups.setdefault(key(member), []).append(member)
    return groups


def name_by(cell: Row, *fields: str) -> str:
    return " · ".join(str(cell[field]) for field in fields)


def full_name(cell: Row) -> str:
    return f"{name_by(cell, 'model', 'dataset', 'prompt')} · {cell_name(cell)}"


def varying(cells: list[Row], *fields: str) -> list[str]:
    return [field for field in fields if len({cell[field] for cell in cells}) > 1]


def bounds(cell: Row) -> tuple[float, float]:
    """The 95% interval, or the range that an incomplete cell can still take."""
    if cell["complete"]:
        return cell["ci95"][0], cell["ci95"][1]
    counts, total = cell["counts"], cell["n"] * cell["repeats"]
    return counts["correct"] / total, (counts["correct"] + missing(cell)) / total
