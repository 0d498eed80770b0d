"""The text of a first job: the built-in one, or one for a user's file."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from string import ascii_uppercase
from typing import Any, NamedTuple

import msgspec

from asyncbench.errors import JobError
from asyncbench.packed import PackedItems
from asyncbench.scorers.guess import SENTENCES, are_sentences, guess_scorer
from asyncbench.tables import Columns, read_items
from asyncbench.tables.cells import excerpt
from asyncbench.tables.guess import guess_columns
from asyncbench.tables.sources import open_table
from asyncbench.tasks.question_task import question_content
from asyncbench.types import Item

_SIZE, _CALIBRATION, _SHOTS = 50, 100, 5
_FEWEST_FOR_SHOTS = 12
_MAX_TOKENS = "max_tokens = 512              # room for a worked answer"
_COMMENTS = {
    "train": "shots come from here",
    "target_pattern": "the part of the column that is the target",
    "context": "shown ahead of the question; [] leaves it out",
    "rationale": "the worked solution that shots show",
    "calibration": "rows held out of the test, for shots",
    "size": "test items; leave it out to use them all",
}


class Starter(NamedTuple):
    job: str
    report: str  # what was guessed


def built_in() -> str:
    return Path(__file__).with_name("starter.toml").read_text(encoding="utf-8")


def for_file(path: Path, given: Columns, folder: Path, notices: list[str]) -> Starter:
    """Reads the whole file, so that a bad row is met now."""
    columns = guess_columns(open_table(path, given, []), given)
    reader = read_items(path, columns, notices)
    items = PackedItems(reader)
    columns = msgspec.structs.replace(columns, choice_target=reader.columns.choice_target)
    questions = _distinct(items)
    keys: dict[str, Any] = {"test": _relative(path, folder)}
    train, pool = _train_beside(path, columns)
    if train:
        keys["train"] = _relative(train, folder)
    keys |= msgspec.to_builtins(columns) | {"scorer": guess_scorer(items)}
    if not train and questions >= _FEWEST_FOR_SHOTS:
        keys["calibration"] = pool = min(_CALIBRATION, questions // 3)
        questions -= pool
    if questions > _SIZE:
        keys["size"] = _SIZE
    name = re.sub(r"[^A-Za-z0-9_]+", "-", path.name.partition(".")[0]).strip("-") or "data"
    dataset = [f"[datasets.{name}]", *(_line(key, value) for key, value in keys.items())]
    if keys["scorer"] == "exact" and are_sentences(items):
        dataset.append(f"# {SENTENCES}")
    if keys["scorer"] in ("number", "math") and pool and columns.rationale is None:
        dataset.append(
            "# write_rationales = true     # or shots teach it to answer without working"
        )
    models = re.sub(r"(?m)^max_tokens = .*", _MAX_TOKENS, built_in().partition("[datasets.")[0])
    job = models + "\n".join([*dataset, "", *_grid(name, min(_SHOTS, pool // 2)), ""])
    shown = {field.key for field in reader.context.fields}
    rows = f"{path} has {len(items):,} item{'s' * (len(items) > 1)}. Check these guesses:"
    lines = [rows, *(f"  {line}" for line in dataset[1:]), "The first item:"]
    return Starter(job, "\n".join(lines + [f"  {line}" for line in _described(items[0], shown)]))


def _grid(dataset: str, shots: int) -> list[str]:
    lines = ["[[grid]]", 'models = ["smollm2"]', f'datasets = ["{dataset}"]', 'prompts = ["chat"]']
    if not shots:
        return [*lines, 'strategies = ["zero"]         # too few rows to hold any out for shots']
    return [*lines, 'strategies = ["zero", "random", "iterative"]', f"shots = [{shots}]"]


def _distinct(items: Sequence[Item]) -> int:
    return len({hash(question_content(item)) for item in items})


def _train_beside(test: Path, columns: Columns) -> tuple[Path | None, int]:
    """A file with `train` or `dev` for `test` in its name, and how many shots it can give."""
    for word in ("train", "dev"):
        train = test.with_name(re.sub(r"(?<![A-Za-z])test(?![a-z])", word, test.name))
        if train != test:
            with suppress(JobError):  # it is not there, or has other columns
                return train, _distinct(PackedItems(read_items(train, columns, [])))
    return None, 0


def _relative(path: Path, folder: Path) -> str:
    path = path.parent.resolve() / path.name
    with suppress(ValueError):  # on another drive
        path = Path(os.path.relpath(path, folder.resolve()))
    text = path.as_posix()
    if not text.isprintable():
        raise JobError(f"a job cannot name {text!r}; rename it with printable characters")
    return f"./{text}" if text.startswith("~") else text


def _line(key: str, value: Any) -> str:
    # JSON's escapes are TOML's too, but JSON leaves DEL bare.
    line = f"{key} = {json.dumps(value, ensure_ascii=False)}".replace("\x7f", "\\u007f")
    return f"{line:<29} # {_COMMENTS[key]}" if key in _COMMENTS else line


def _described(item: Item, context: set[str]) -> list[str]:
    parts = [
        *item.history,
        ("input", item.input),
        *zip(ascii_uppercase, item.choices, strict=False),
        *[("rationale", item.rationale)] * bool(item.rationale),
        ("target", item.target),
        *(("also right", answer) for answer in item.also_right),
    ]
    lines = [f"{label}: {excerpt(text, 160)}" for label, text in parts]
    if hidden := [name for name in item.columns or () if name not in context]:
        lines.append(f"not shown to the model: {', '.join(map(excerpt, hidden))}")
    return lines
