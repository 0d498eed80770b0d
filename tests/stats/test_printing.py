"""Tables and verdicts, from a summary alone."""

import json

import pytest

from asyncbench.display.tables import print_tables
from tests.support.project import ROOT


@pytest.fixture
def printed(capsys):
    def show(summary):
        print_tables(summary)
        return capsys.readouterr().out

    return show


@pytest.fixture
def summary(project):
    project.grid.update(strategies=["zero", "random", "iterative"], shots=[2])
    return project.run().summary


def test_a_summary_from_before_comparisons_prints(printed):
    out = printed(json.loads((ROOT / "tests/cache/format-1/run/summary.json").read_bytes()))
    assert "Accuracy in %" in out and "Gaps" not in out


def test_without_a_rule_there_is_no_ordinary_column(summary, printed):
    assert printed(summary).count("ordinary") == 2
    for cell in summary["cells"]:
        cell["ordinary_precedence"] = None
    assert "ordinary" not in printed(summary)


def test_names_in_verdicts_stay_text(summary, printed):
    summary["comparisons"][0]["verdict"] = "[bold]x\x1b[2J"
    assert r"[bold]x\x1b[2J" in printed(summary)


def test_a_huge_grid_prints_a_bounded_tally(summary, printed):
    cells, comparisons = summary["cells"], summary["comparisons"]
    comparisons[0] |= {"decided": True, "difference": -0.5, "verdict": "a sharp loss"}
    summary["cells"] = [
        cell | {"model": f"m{copy // 20}", "dataset": f"d{copy}"}
        for copy in range(400)
        for cell in cells
    ]
    summary["comparisons"] = [
        each | {side: each[side] + 3 * copy for side in "ab"}
        for copy in range(400)
        for each in comparisons
    ]
    tables, verdicts = printed(summary).split("Verdicts")
    assert "first 1,000 cells" in tables and "d399" not in tables
    assert "m0 random against zero-shot * 0 20 0" in " ".join(verdicts.split())
    assert "36 more rows" in verdicts and "a sharp loss" in verdicts
    assert "`asyncbench report` gives all 1,200" in verdicts and verdicts.count("\n") < 40
