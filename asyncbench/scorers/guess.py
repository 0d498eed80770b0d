"""Choose a scorer for a dataset that names none."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from string import ascii_uppercase

from asyncbench.scorers.targets import listed_options, parse_letter, parse_number
from asyncbench.types import Item

_MOST_LABELS = 200
_LONGEST_LABEL = 60
_MOST_CLASS_IDS = 20
_SAMPLE = 200  # questions looked at
_LATEX = re.compile(
    r"\\(?:[dt]?frac|sqrt|pi|infty|circ|cdot|times|left|begin)(?![a-z])|[\w)}]\^[\d{]"
)
_DECIMAL_COMMA = re.compile(r"[-−]?\d[\d.\s]*+,\d++")

SENTENCES = 'These targets are sentences. The scorer "exact" fails a rewording; try "judge".'


def guess_scorer(items: Iterable[Item]) -> str:
    targets: Counter[str] = Counter()
    questions: list[str] = []
    for item in items:
        if item.choices:
            return "choice"
        targets[item.target.strip().casefold()] += 1
        if len(questions) < _SAMPLE:
            questions.append(item.input)

    if not targets:
        return "exact"
    if _are_letters(targets, questions):
        return "choice"
    if _are_formulas(targets):
        return "math"
    if _are_numbers(targets):
        return "label" if _are_class_ids(targets, questions) else "number"
    if _are_json(targets):
        return "json"
    return "label" if _are_labels(targets) else "exact"


def are_sentences(items: Iterable[Item]) -> bool:
    is_long = [len(item.target.split()) > 5 for item in islice(items, _SAMPLE)]
    return 2 * sum(is_long) > len(is_long)


def _are_formulas(targets: Counter[str]) -> bool:
    """Some in LaTeX, and with the numbers they are most. As text, 0.5 would not be a half."""
    formulas = {each for each in filter(_LATEX.search, targets) if not each.startswith(("{", '["'))}
    if not formulas:
        return False
    fitting = (
        n for each, n in targets.items() if each in formulas or parse_number(each) is not None
    )
    return 2 * sum(fitting) > targets.total()


def _are_letters(targets: Counter[str], questions: list[str]) -> bool:
    """Letters of options, as opposed to labels such as Y and N."""
    if not all(map(parse_letter, targets)):
        return False
    letters = set(map(parse_letter, targets))
    return letters == set(ascii_uppercase[: len(letters)]) or all(map(listed_options, questions))


def _are_numbers(targets: Counter[str]) -> bool:
    """A few strays do not count: `check` then names them, where `exact` would quietly misread."""
    strays, most_strays = 0, targets.total() / 4
    for target, count in targets.items():
        if target.isascii() and target.isdigit():
            if target[0] == "0" and len(target) > 1:
                return False  # a code, such as 007
        elif parse_number(target) is None and not _DECIMAL_COMMA.fullmatch(target):
            strays += count
            if strays > most_strays:
                return False
    return True


def _are_class_ids(targets: Counter[str], questions: list[str]) -> bool:
    """A full run of small integers, for questions that do not ask for a quantity."""
    if len(targets) > _MOST_CLASS_IDS or not _are_labels(targets):
        return False
    runs = ({str(first + n) for n in range(len(targets))} for first in (-1, 0, 1))
    if set(targets) not in (*runs, {"-1", "1"}):
        return False
    quantity = r"(?i)\d\W{0,3}[-+*/×^%=]\W{0,3}\d|how m(?:any|uch)|number of|\bcount\b|\bmod"
    sums = sum(bool(re.search(quantity, question)) for question in questions)
    with_digits = sum(bool(re.search(r"\d", question)) for question in questions)
    return sums * 2 < len(questions) and with_digits * 10 < len(questions) * 9


def _are_json(targets: Counter[str]) -> bool:
    if not all(target.startswith(("{", "[")) for target in targets):
        return False
    import json

    try:
        for target in targets:
            json.loads(target)
    except (ValueError, RecursionError):
        return False
    return True


def _are_labels(targets: Counter[str]) -> bool:
    """Few short targets, each seen so often that more rows would hardly bring new ones."""
    rows, distinct = targets.total(), len(targets)
    return (
        2 <= distinct <= min(_MOST_LABELS, rows / 2, (2 * rows) ** 0.5)
        and sum(count == 1 for count in targets.values()) <= 1 + rows / 20
        and all(len(target) <= _LONGEST_LABEL and "\n" not in target for target in targets)
    )
