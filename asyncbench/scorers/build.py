"""From a dataset's options to its scorer."""

import math
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import asdict

from asyncbench.errors import JobError
from asyncbench.plugins import is_plugin
from asyncbench.scorers.base import Scorer, ScorerOptions
from asyncbench.scorers.guess import guess_scorer
from asyncbench.scorers.judge import Judge
from asyncbench.types import Item

_FUNCTION = "your own function"
_KEYS = {
    "number": ("tolerance", "relative_tolerance"),
    "exact": (),
    "choice": (),
    "label": ("labels",),
    "regex": ("answer_pattern", "answer_format", "scorer_timeout"),
    "json": (),
    "math": ("scorer_timeout",),
    "judge": ("judge", "rubric"),
    _FUNCTION: ("answer_format", "scorer_timeout"),
}
_IMPLIED_BY = {
    "tolerance": "number",
    "relative_tolerance": "number",
    "labels": "label",
    "answer_pattern": "regex",
    "judge": "judge",
    "rubric": "judge",
}
_LONGEST_TIMEOUT = 86_400


def build_scorer(options: ScorerOptions, items: Iterable[Item], folder: Path) -> Scorer | Judge:
    """The scorer that `options` name, or imply, or else that suits `items`.

    `items` are all of the dataset's, shots included, and may be gone through twice. `folder` is
    where the user's files are. A `Judge` has all that a `Scorer` has but `score`.
    """
    given = [key for key, value in asdict(options).items() if value is not None and key != "scorer"]
    name = options.scorer
    if name is None:
        name = next((_IMPLIED_BY[key] for key in given if key in _IMPLIED_BY), None)
    if name is None:
        name = guess_scorer(items)
    kind = _kind(name)
    for key in given:
        if key not in _KEYS[kind]:
            owners = " or ".join(owner for owner, keys in _KEYS.items() if key in keys)
            raise JobError(f"`{key}` is for {owners}, and the scorer here is {kind}")
    _check_values(options)
    return _build(kind, options, items, folder)


def _kind(name: object) -> str:
    if is_plugin(name):
        return _FUNCTION
    names = [kind for kind in _KEYS if kind != _FUNCTION]
    if name in names:
        return str(name)
    from difflib import get_close_matches

    nearest = get_close_matches(str(name).lower(), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    raise JobError(
        f"unknown scorer {name!r}.{hint} There are {', '.join(names)} and 'FILE.py:FUNCTION'"
    )


def _check_values(options: ScorerOptions) -> None:
    for key in _KEYS["number"]:
        if not 0 <= (getattr(options, key) or 0) < math.inf:
            raise JobError(f"`{key}` must be a number from 0 up")
    if options.scorer_timeout is not None and not 0 < options.scorer_timeout <= _LONGEST_TIMEOUT:
        raise JobError(f"`scorer_timeout` must be above 0 and at most {_LONGEST_TIMEOUT} seconds")
    if options.answer_format is not None and "{answer}" not in options.answer_format:
        raise JobError("`answer_format` must hold {answer}, where the answer goes")


def _build(
    kind: str, options: ScorerOptions, items: Iterable[Item], folder: Path
) -> Scorer | Judge:
    match kind:
        case "number":
            from asyncbench.scorers.number import NumberScorer

            return NumberScorer(options.tolerance or 0, options.relative_tolerance or 0)
        case "judge":
            if options.judge is None:
                raise JobError("the judge scorer needs `judge`, the name of one of the models")
            return Judge(options.rubric)
        case "exact":
            from asyncbench.scorers.exact import ExactScorer

            return ExactScorer(items)
        case "choice":
            from asyncbench.scorers.choice import ChoiceScorer

            return ChoiceScorer(items)
        case "label":
            from asyncbench.scorers.label import LabelScorer

            return LabelScorer(items, options.labels)
        case "json":
            from asyncbench.scorers.json_value import JsonScorer

            return JsonScorer()
        case "regex":
            from asyncbench.scorers.pattern import RegexScorer

            if not options.answer_pattern:
                raise JobError("the regex scorer needs `answer_pattern`")
            return RegexScorer(
                options.answer_pattern, options.answer_format, options.scorer_timeout
            )
        case "math":
            from asyncbench.scorers.symbolic import MathScorer

            return MathScorer(options.scorer_timeout)
        case _:
            from asyncbench.scorers.function import FunctionScorer

            return FunctionScorer(
                options.scorer, folder, options.answer_format, options.scorer_timeout
            )
