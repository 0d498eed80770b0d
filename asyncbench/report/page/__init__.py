"""report.html: one file that works offline, and its figures as SVG."""

import base64
import math
from hashlib import sha256
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from asyncbench.display.text import dollars, plural
from asyncbench.errors import JobError
from asyncbench.report.page import effort_plots, gallery, paper, sections
from asyncbench.report.page.cells import bounds, grouped, name_by
from asyncbench.report.page.items import Items
from asyncbench.report.page.progress import courses
from asyncbench.report.study import Study
from asyncbench.verdicts import cell_name

_SCRIPTS = ("data.js", "entries.js", "browser.js")


def write_page(study: Study, folder: Path) -> Path:
    contents = _contents(study)
    path, draft = folder / "report.html", folder / "report.partial"
    try:
        gallery.save(contents["galleries"].values(), folder / "figures")
        # Line ends stay as they are, since the policy names the script by its hash.
        with draft.open("w", encoding="utf-8", newline="") as file:
            file.writelines(_templates().get_template("page.html").generate(contents))
        draft.replace(path)
    except OSError as error:
        raise JobError(f"cannot write {error.filename or path}: {error.strerror}") from None
    return path


def _contents(study: Study) -> dict[str, Any]:
    items, chains = Items(study), courses(study)
    cells = [
        cell | vars(totals) | {"index": index, "paper": paper.published(study, cell)}
        for index, (cell, totals) in enumerate(zip(study.cells, items.totals, strict=True))
    ]
    script = "\n".join(['"use strict";', *map(_asset, _SCRIPTS)])
    in_dollars = effort_plots.in_dollars(cells)
    return {
        "runs": study.runs,
        "cells": cells,
        "comparisons": study.comparisons,
        "contests": sections.contests(cells, study.comparisons),
        "span": 2.1 * max((abs(end) for c in study.comparisons for end in c["ci95"]), default=0)
        or 1,
        "tables": sections.tables(cells),
        "families": grouped(cells, lambda cell: name_by(cell, "model", "prompt")),
        "paper_models": paper.MODELS,
        "chains": grouped(chains, lambda course: f"{course.model} · {course.prompt}"),
        "suspects": [shot for run in study.runs for shot in run.summary.get("suspect_shots", [])],
        "in_dollars": in_dollars,
        "without_cost": sum(effort_plots.effort(cell, in_dollars) is None for cell in cells),
        "galleries": gallery.draw_all(cells, chains),
        "items": items,
        "style": Markup(_asset("page.css")),
        "script": Markup(script),
        "script_hash": base64.b64encode(sha256(script.encode()).digest()).decode(),
    }


def _asset(name: str) -> str:
    return (resources.files(__name__) / "assets" / name).read_text(encoding="utf-8")


def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "plural": plural,
        "dollars": dollars,
        "bounds": bounds,
        "cell_name": cell_name,
        "notes": sections.notes,
        "failure_columns": sections.failure_columns,
        "row_name": sections.row_name,
        "commas": "{:,}".format,
        "percent": lambda share: f"{100 * share:.1f}",
        "place": "{:.1%}".format,
        "floor": math.floor,
        "ceil": math.ceil,
    }
    return environment
