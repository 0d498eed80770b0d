"""The `math` scorer: answers that are equal as mathematics, by the math-verify library."""

import pickle
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from asyncbench.extras import require_extra
from asyncbench.scorers.answers import after_thinking
from asyncbench.scorers.base import UNPARSED, Scorer, ending_with, right_answers
from asyncbench.scorers.pool import Pool
from asyncbench.scorers.statements import firmest, is_second_box, last_line_answer
from asyncbench.types import Item, Verdict

_TIMEOUT = 10.0
_LONGEST = 2_000  # characters of an answer, or of the end of a reply that marks none
_DECIMALS = 12  # places compared; at the library's 6, 0.0000001 would equal 0.0000002
_FUNCTIONS = "sqrt|pi|sin|cos|tan|log|ln|exp"
_DELIMITED = re.compile(r"(?<!\\)\$\$?([^$]++)\$|(?<!\\)\\[(\[](.+?)\\[)\]]", re.DOTALL)
_BOLD = re.compile(r"(?<![\w)])\*\*(.+?)\*\*(?![\w(])")
# Words with no operator beside them, a value that is denied, and the ends of sentences.
_PROSE = re.compile(
    rf"\bnot \S+|(?<!\S)(?<![-+*/^={{] )(?!(?:or|and|{_FUNCTIONS})\b)[A-Za-z']{{2,}}+"
    r"(?= (?![+*/^=}]|- )|[.,;:!?]|$)|\. |\n"
)
# No machine could work these out, and a timeout would leave the cell incomplete for ever.
_ASTRONOMICAL = re.compile(
    r"(?:\d(?:\^|\*\*)[{(]?){3}\d|[4-9]\^[{(]?[4-9]\^[{(]?[89]|\d\^[{(]?(?:\d{8}|10\^[{(]?(?:[7-9]|\d\d))"
    r"|\d{7}!"
)
_LOOSE_ENDS = re.compile(r"\A(?:[ ,;:]|and |or )++|(?: and| or|[ .,;:]){1,9}\Z")


class MathScorer(Scorer):
    ending = ending_with("expression")
    is_slow = True

    def __init__(self, timeout: float | None) -> None:
        require_extra("math", "The math scorer")
        self._pool = Pool(pickle.dumps(_load), timeout or _TIMEOUT)

    def check(self, item: Item) -> None:
        if not all(0 < len(target.strip()) <= _LONGEST for target in right_answers(item)):
            raise ValueError(f"the target is empty, or over {_LONGEST:,} characters long")

    def show(self, item: Item) -> str:
        target = " ".join(item.target.split())
        is_read_whole = _formula(target, 0) == target
        return f"Answer: {target}" if is_read_whole else f"Answer:\n\\boxed{{{target}}}"

    def score(self, item: Item, reply: str) -> Verdict:
        answer = _read(after_thinking(reply).strip())
        if not answer or len(answer) > _LONGEST:
            return UNPARSED
        if answer.split() in map(str.split, right_answers(item)):
            return Verdict("correct", answer)
        if _ASTRONOMICAL.search(answer):
            return Verdict("wrong", answer)
        return self._pool.call(item, answer)

    def close(self) -> None:
        self._pool.close()


def _read(text: str) -> str | None:
    """The part of a reply that holds its answer."""
    if line := last_line_answer(text):
        return _formula(line, 0)
    statement = firmest(text)
    if statement is None:
        return _formula(text[-_LONGEST:], -1)
    if is_second_box(statement):
        return None
    if statement.kind == "box":
        return statement.text
    if statement.kind in ("key", "tag"):
        return _formula(statement.text, 0)
    display = _DELIMITED.match(statement.text[:_LONGEST])
    return display[0] if display and "\n" in display[0] else _formula(statement.line, 0)


def _formula(text: str, which: int) -> str | None:
    """The first or last formula among the words of `text`.

    The library finds a formula between delimiters, but would take the 1 out of a bare `2x + 1`.
    """
    text = _BOLD.sub(r"\1", text.strip())
    if len(text) > _LONGEST or " " not in text or "\\boxed" in text or _DELIMITED.search(text):
        return text
    pieces = [_LOOSE_ENDS.sub("", piece) for piece in _PROSE.split(text)]
    formulas = [piece for piece in pieces if re.search(r"[-+^/\\\d]", piece)]
    return formulas[which] if formulas else None


def _load() -> Callable[[str, Item], Verdict]:
    """In a worker, before its clock starts: the import and the first parse take seconds."""
    import logging

    logging.getLogger("math_verify").setLevel(logging.ERROR)  # it warns of having no timeout
    _compare("1 + x", Item(0, "", "x + 1"))
    return _compare


def _compare(answer: str, item: Item) -> Verdict:
    from math_verify import verify  # type: ignore[import-untyped]

    found = _parse(answer)
    if not found:
        return UNPARSED
    # The pool's timeout stands in for the library's, which would report a wrong answer.
    is_right = any(
        verify(_parse(target), found, _DECIMALS, timeout_seconds=None)
        for target in right_answers(item)
    )
    return Verdict("correct" if is_right else "wrong", str(found[-1]))


def _parse(text: str) -> Any:
    from math_verify import LatexExtractionConfig, parse

    text = text.strip().rstrip(".")
    if not (_DELIMITED.search(text) or "\\boxed" in text):
        text = re.sub(r"(?<![\\a-z])sqrt\(([^()]*)\)", r"\\sqrt{\1}", text.replace("**", "^"))
        text = re.sub(rf"(?<![\\a-z])({_FUNCTIONS})(?![a-z])", r"\\\1", text)
        text = f"\\boxed{{{text}}}"
    # Units go only if set as text, or the library would drop the m of 2m and the ab of x + ab.
    usual = LatexExtractionConfig().normalization_config
    rules = replace(usual, units=bool(re.search(r"\\(?:text|mbox|mathrm)", text)))
    return parse(text, [LatexExtractionConfig(normalization_config=rules)], parsing_timeout=None)
