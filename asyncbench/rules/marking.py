"""Marking the working of a reply against the expression that it was asked."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from asyncbench.rules.expression import content
from asyncbench.rules.precedence import OPERATORS, Precedence
from asyncbench.rules.solution import Solution
from asyncbench.rules.system import Rules
from asyncbench.rules.values import bracketed
from asyncbench.rules.working import Side, equations

Kind = Literal["ordinary", "slip", "order", "other"]
Span = tuple[int, int]
Move = tuple[int, str, int]

_LEFT_TO_RIGHT = Precedence((OPERATORS,))
_WIDEST = 6  # the most numbers that one place of a rewrite is taken to have joined


class Fault(NamedTuple):
    kind: Kind
    note: str
    mended_by: int | None = None  # a later step that comes to this value has put it right
    partner: Move | None = None  # with this later step, it was multiplying out a bracket
    redo: tuple[Move, ...] = ()  # a later step that does these rightly has put it right


class Step(NamedTuple):
    before: Side
    after: Side
    span: Span
    continues: bool  # `before` is the last step's `after`


class Reading(NamedTuple):
    value: int
    moves: tuple[Move, ...]


class Marker:
    def __init__(self, rules: Rules, expression: str) -> None:
        self._rules = rules
        self._expression = expression
        self._signs = set(rules.precedence.operators)
        self._solution = Solution(rules, expression)

    @cached_property
    def _ordinary(self) -> Solution:
        return Solution(self._rules.ordinary, self._expression)

    def first_fault(self, reply: str) -> tuple[Fault, Span] | None:
        steps = list(self._steps(reply))
        # A step that is no part of any solution may be a side calculation or a miscopied number.
        # What follows from it proves nothing, until the reply is back on a right path.
        astray = False
        for place, step in enumerate(steps):
            if (stray := self._stray(step.before.text)) is None:
                fault, astray = self._changed(step.before, step.after), False
            elif step.continues and not astray and self._is_true(steps[place - 1]):
                fault = self._changed(step.before, step.after)
            else:
                fault, astray = None if astray else self._premature(stray), True
            if fault and not any(self._mends(fault, later) for later in steps[place + 1 :]):
                return fault, step.span
        return None

    def _steps(self, reply: str) -> Iterator[Step]:
        whole = None  # the last form of the whole expression that stood without an equals sign
        for chain in equations(reply):
            if len(chain) == 1:
                side, start, end = chain[0]
                if not side or not side.signs or not self._can_read(side):
                    continue
                if whole and _is_rewrite(whole, side) and reply[end : end + 1] in "\n":
                    yield Step(whole, side, (start, end), continues=False)
                    whole = side
                elif content(side.text) == content(self._expression):
                    whole = side
                continue
            whole, continues = None, False
            for (before, start, _), (after, _, end) in pairwise(chain):
                if before and after and before.signs and self._can_read(before):
                    if readable := self._can_read(after):
                        yield Step(before, after, (start, end), continues)
                    continues = readable
                else:
                    continues = False

    def _can_read(self, side: Side) -> bool:
        return self._signs.issuperset(side.signs)

    def _value(self, text: str) -> int:
        return _read(self._rules, text).value

    def _stray(self, text: str) -> Move | None:
        """The first operation of `text` that no right solution holds."""
        for move in _read(self._rules, text).moves:
            if not self._solution.allows(*move):
                return move
        return None

    def _is_true(self, step: Step) -> bool:
        return self._value(step.before.text) == self._value(step.after.text)

    def _changed(self, before: Side, after: Side) -> Fault | None:
        """The fault in going from a right expression to the next, if that changes the value."""
        value, stated = self._value(before.text), self._value(after.text)
        if value == stated:
            return None
        usual, usual_stated = (_read(self._rules.ordinary, s.text).value for s in (before, after))
        if value == usual_stated:  # 27 * 13 = 27 * 10 + 27 * 3, in ordinary notation
            return None
        # 3 + 2 = 5 * 4 = 20 runs on to the next step, and 120,120 ends a list of steps.
        if (after.signs and (value == after.numbers[0] or not self._stray(after.text))) or (
            str(after.numbers[0]) == str(value) * 2 and value > 99
        ):
            return None
        return self._cause(before, after, value, stated, usual == usual_stated != value)

    def _cause(self, before: Side, after: Side, value: int, stated: int, usual: bool) -> Fault:
        parts = list(self._joined_parts(before, after))
        for part, number in parts:
            if stray := self._stray(part):
                if fault := self._premature(stray):
                    return fault
            elif (right := self._value(part)) != number and _is_one_kind(part):
                return Fault(
                    "slip", f"{content(part)} is {right}", redo=_read(self._rules, part).moves
                )
        note = f"{content(before.text)} is {value}"
        if usual:
            return Fault("ordinary", note, value)
        flat = before.text.replace("(", "").replace(")", "")
        if stated == _read(Rules(self._rules.values, _LEFT_TO_RIGHT), flat).value:
            return Fault("order", note, value)
        return Fault(
            "order" if before.numbers == after.numbers and before.signs == after.signs else "other",
            note,
            value,
        )

    def _joined_parts(self, before: Side, after: Side) -> Iterator[tuple[str, int]]:
        """The parts of `before` that became one number each, with those numbers.

        Both ends are matched by value, so one wrong number can be left in the middle.
        """
        numbers = list(map(self._rules.values.reduce, after.numbers))
        first, last = 0, len(before.signs)
        low, high = 0, len(after.signs)
        found = []
        while low < high:
            if ends := [
                end
                for end in range(first, min(first + _WIDEST, last))
                if before.signs[end] == after.signs[low]
                and self._value(before.part(first, end)) == numbers[low]
            ]:
                found.append((first, ends[0], low))
                first, low = ends[0] + 1, low + 1
            elif starts := [
                start
                for start in range(last, max(last - _WIDEST, first), -1)
                if before.signs[start - 1] == after.signs[high - 1]
                and self._value(before.part(start, last)) == numbers[high]
            ]:
                found.append((starts[0], last, high))
                last, high = starts[0] - 1, high - 1
            else:
                return
        for start, end, place in sorted([*found, (first, last, low)]):
            if start < end:
                yield before.part(start, end), numbers[place]

    def _premature(self, move: Move) -> Fault | None:
        """The fault in an operation on neighbours that is done before it is due."""
        left, sign, right = move
        if not (jumped := self._solution.jumped(*move)):
            return None
        node, due = jumped
        a, b = (part.value for part in due.parts)
        partner = None
        if sign == "*" and due.sign != "*":
            partner = (left, sign, b) if left == node.parts[0].value else (a, sign, right)
        return Fault(
            "ordinary" if self._ordinary.allows(*move) else "order",
            f"{bracketed(a)} {due.sign} {bracketed(b)} comes first",
            node.value,
            partner=partner if partner != move else None,
        )

    def _mends(self, fault: Fault, later: Step) -> bool:
        """Whether the reply goes on to correct itself, or shows that the step was sound."""
        value, moves = _read(self._rules, later.before.text)
        if fault.redo:
            return moves == fault.redo and self._is_true(later)
        return (value == fault.mended_by and self._is_true(later)) or moves == (fault.partner,)


@lru_cache(maxsize=16_384)
def _read(rules: Rules, text: str) -> Reading:
    reduce = rules.values.reduce
    done = rules.operations(text)
    moves = tuple((reduce(left), sign, reduce(right)) for left, sign, right, _ in done)
    return Reading(done[-1][-1] if done else rules.evaluate(text), moves)


def _is_one_kind(text: str) -> bool:
    """Whether the order of operations cannot be what went wrong."""
    signs = text.split()[1::2]
    return len(signs) == 1 or set(signs) in ({"+"}, {"*"})


def _is_rewrite(whole: Side, side: Side) -> bool:
    """Whether `side` is `whole` with the numbers around one operator joined."""
    return len(side.signs) == len(whole.signs) - 1 and any(
        side.signs == whole.signs[:place] + whole.signs[place + 1 :]
        and side.numbers[:place] == whole.numbers[:place]
        and side.numbers[place + 1 :] == whole.numbers[place + 2 :]
        and side.numbers[place] not in whole.numbers[place : place + 2]  # or it is just a part
        for place in range(len(whole.signs))
    )
