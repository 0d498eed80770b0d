"""Expressions over whole numbers, `+`, `*` and brackets: reading, values and worked steps."""

import re
from collections.abc import Mapping
from functools import lru_cache

from asyncbench.errors import JobError

# A value has no more digits than its expression has characters, so this also keeps
# values within the 4,300 digits that Python agrees to print.
MAX_LENGTH = 4000

ADDITION_FIRST = {"+": 2, "*": 1, "(": 0}
ORDINARY = {"+": 1, "*": 2, "(": 0}

_TOKEN = re.compile(r"(?P<number>[0-9]+)|\S")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_TIMES_SIGNS = "×·⋅∗xX"


def tidy(text: str) -> str:
    """Check an expression as a person typed it, and respell it as `(1 + 2) * 3`."""
    _check_length(text)
    parts: list[str] = []
    open_columns: list[int] = []
    wants_operand = True
    for match in _TOKEN.finditer(text.translate(_FULL_WIDTH)):
        token, column = match.group(), match.start() + 1
        if wants_operand and match.lastgroup == "number":
            parts.append(token.lstrip("0") or "0")
            wants_operand = False
        elif wants_operand and token == "(":
            parts.append(token)
            open_columns.append(column)
        elif not wants_operand and token in "+*" + _TIMES_SIGNS:
            parts.append(" + " if token == "+" else " * ")
            wants_operand = True
        elif not wants_operand and token == ")" and open_columns:
            parts.append(token)
            open_columns.pop()
        else:
            raise JobError(f"column {column}: {_misplaced(token, wants_operand)}")
    if wants_operand:
        raise JobError("a number is missing at the end")
    if open_columns:
        raise JobError(f"column {open_columns[-1]}: this bracket is never closed")
    return _check_length("".join(parts))


def _check_length(text: str) -> str:
    if len(text) > MAX_LENGTH:
        raise JobError(f"the expression has {len(text):,} characters; the limit is {MAX_LENGTH:,}")
    return text


def _misplaced(token: str, wants_operand: bool) -> str:
    if token[0] not in "0123456789+*()" + _TIMES_SIGNS:
        return f"found {token!r}, but an expression holds only whole numbers, +, * and ( )"
    if wants_operand:
        return f"expected a number or '(', found {token!r}"
    if token == ")":
        return "this bracket was never opened"
    return f"expected + or *, found {token[:20]!r}"


def evaluate(
    expression: str, precedence: Mapping[str, int] = ADDITION_FIRST, steps: list[str] | None = None
) -> int:
    """The value of a tidy expression. Each operation done is appended to `steps`.

    An operator stack applies operations in left-to-right post-order, which is the paper's
    order of steps, and needs no recursion however deep the brackets go.
    """
    values: list[int] = []
    operators: list[str] = []
    for token in f"({expression})".replace("(", "( ").replace(")", " )").split():
        if token == "(":
            operators.append(token)
        elif token in "+*)":
            floor = precedence.get(token, 1)
            while precedence[operators[-1]] >= floor:
                operator, right, left = operators.pop(), values.pop(), values.pop()
                values.append(left + right if operator == "+" else left * right)
                if steps is not None:
                    steps.append(f"{left} {operator} {right} = {values[-1]}")
            if token == ")":
                operators.pop()
            else:
                operators.append(token)
        else:
            values.append(int(token))
    return values[0]


@lru_cache(maxsize=2048)  # a chain shows its shots again each time that it gains one
def worked_steps(expression: str) -> tuple[str, ...]:
    steps: list[str] = []
    evaluate(expression, steps=steps)
    return tuple(steps)


def rule_matters(expression: str) -> bool:
    """Whether ordinary precedence gives a different value."""
    return evaluate(expression) != evaluate(expression, ORDINARY)


def content(expression: str) -> str:
    """What makes two tidy expressions one question: the text, less brackets around the whole."""
    depth = wrappers = len(expression) - len(expression.lstrip("("))
    for character in expression[depth:].rstrip(")"):
        depth += (character == "(") - (character == ")")
        wrappers = min(wrappers, depth)
    return expression[wrappers : len(expression) - wrappers]
