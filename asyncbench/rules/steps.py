"""The steps of a reply: each claims that one expression equals the next."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from asyncbench.rules.expression import content
from asyncbench.rules.system import Rules
from asyncbench.rules.values import Residues
from asyncbench.rules.working import Side, equations

Span = tuple[int, int]

_CONGRUENCE = re.compile(r"mod|%|≡|equiv")
_WIDEST = 6  # the most numbers that one place of a rewrite is taken to have joined


# Before, after, span, and whether `before` is the last step's `after`. A plain tuple is quicker.
Step = tuple[Side, Side, Span, bool]


def steps_in(reply: str, expression: str, rules: Rules) -> Iterator[Step]:
    can_read = set(rules.precedence.operators).issuperset
    has_modulus = isinstance(rules.values, Residues)
    whole = None  # the last form of the whole expression that stood without an equals sign
    for at, chain in equations(reply, rules.values):
        before, start, end = chain[0]
        if len(chain) > 1:
            whole = None
        elif before and before.signs:
            if whole and reply[at + end : at + end + 1] in "\r\n" and _is_rewrite(whole, before):
                yield whole, before, (at + start, at + end), False
                whole = before
            elif content(before.text) == content(expression):
                whole = before
        continues = False
        for after, next_start, end in chain[1:]:
            span = at + start, at + end
            if (
                before
                and after
                and can_read(before.signs + after.signs)
                and (
                    before.signs or continues or (has_modulus and _CONGRUENCE.search(reply, *span))
                )
            ):
                yield before, after, span, continues
                continues = True
            else:
                continues = False
            before, start = after, next_start


def _is_rewrite(whole: Side, side: Side) -> bool:
    """Whether `side` is `whole` with the numbers around one operator joined."""
    return len(side.signs) == len(whole.signs) - 1 and any(
        side.signs == whole.signs[:place] + whole.signs[place + 1 :]
        and side.numbers[:place] == whole.numbers[:place]
        and side.numbers[place + 1 :] == whole.numbers[place + 2 :]
        and side.numbers[place] not in whole.numbers[place : place + 2]  # or it is just a part
        for place in range(len(whole.signs))
    )


def joined_parts(
    before: Side, after: Side, value_of: Callable[[str], Any]
) -> Iterator[tuple[str, Any]]:
    """The parts of `before` that became one number each, with those numbers.

    Both ends are matched by value, so one wrong number can be left in the middle.
    """
    numbers = [value_of(after.part(place, place)) for place in range(len(after.numbers))]
    first, last = 0, len(before.signs)
    low, high = 0, len(after.signs)
    found = []
    while low < high:
        if ends := [
            end
            for end in range(first, min(first + _WIDEST, last))
            if before.signs[end] == after.signs[low]
            and value_of(before.part(first, end)) == numbers[low]
        ]:
            found.append((first, ends[0], low))
            first, low = ends[0] + 1, low + 1
        elif starts := [
            start
            for start in range(last, max(last - _WIDEST, first), -1)
            if before.signs[start - 1] == after.signs[high - 1]
            and value_of(before.part(start, last)) == numbers[high]
        ]:
            found.append((starts[0], last, high))
            last, high = starts[0] - 1, high - 1
        else:
            return
    for start, end, place in sorted([*found, (first, last, low)]):
        if start < end or not before.signs:
            yield before.part(start, end), numbers[place]
