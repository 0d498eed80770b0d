"""The cells and comparisons, arranged as the page's sections show them."""

from collections import Counter
from dataclasses import dataclass

from asyncbench.report.page.cells import grouped, name_by, varying
from asyncbench.rules.diagnosis import KINDS
from asyncbench.run_files import Row
from asyncbench.verdicts import cell_name, shortfall


@dataclass(frozen=True)
class Verdict:
    about: str  # whichever of its model, dataset and prompt tell it from the others
    outcome: str
    comparison: Row


@dataclass(frozen=True)
class Contest:
    """One strategy against one baseline, wherever they met."""

    name: str
    verdicts: list[Verdict]

    @property
    def outcomes(self) -> Counter[str]:
        return Counter(verdict.outcome for verdict in self.verdicts)

    def of_one_draw(self, outcome: str) -> int:
        """Those that speak of the shots that were used, and not of the strategy."""
        own = (each.comparison for each in self.verdicts if each.outcome == outcome)
        return sum(comparison["scope"] == "shot set" for comparison in own)


def contests(cells: list[Row], comparisons: list[Row]) -> list[Contest]:
    fields = varying(cells, "model", "dataset", "prompt")

    def sides(comparison: Row) -> tuple[str, str]:
        a, b = cells[comparison["a"]], cells[comparison["b"]]
        return a["strategy"], b["strategy"] if b["shots"] else cell_name(b)

    def verdict(comparison: Row) -> Verdict:
        side = "better" if comparison["difference"] > 0 else "worse"
        outcome = side if comparison["decided"] else "undecided"
        return Verdict(name_by(cells[comparison["a"]], *fields), outcome, comparison)

    return [
        Contest(f"{a} against {b}", [*map(verdict, own)])
        for (a, b), own in grouped(comparisons, sides).items()
    ]


@dataclass(frozen=True)
class Failure:
    """A way to fail: a kind of wrong answer, or a status."""

    filter: str  # of the item browser
    name: str
    words: str
    tone: int

    def count(self, cell: Row) -> int:
        if self.filter == "kind":
            return int(cell["mistakes"][self.name])
        classed = cell["mistakes"].total() if self.name == "wrong" else 0
        return int(cell["counts"][self.name] - classed)


_WAYS = [
    *(("kind", kind, words) for kind, words in KINDS.items()),
    *(("status", status, status) for status in ("unparsed", "truncated", "refused", "wrong")),
]
_FAILURES = [Failure(*way, tone) for tone, way in enumerate(_WAYS)]


def failure_columns(cells: list[Row]) -> list[Failure]:
    return [failure for failure in _FAILURES if any(map(failure.count, cells))]


def row_name(cell: Row) -> str:
    """Within a model and prompt."""
    short = shortfall(cell)
    return f"{cell['dataset']} · {cell_name(cell)}" + (f" ({short})" if short else "")
