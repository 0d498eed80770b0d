"""An evaluator that shares nothing with ours: Python's own, with the two operators swapped."""

import re
from functools import cache


class Swapped(int):
    def __add__(self, other):
        return Swapped(int(self) * int(other))

    def __mul__(self, other):
        return Swapped(int(self) + int(other))


@cache
def addition_first(expression):
    swapped = expression.translate(str.maketrans("+*", "*+"))
    return int(eval(re.sub(r"\d+", r"Swapped(\g<0>)", swapped)))


def ordinary(expression):
    return eval(expression)


def by_rules(expression, levels, from_right=False, operand=int):
    """Split at the loosest operator outside brackets, and let Python or a library do the sums."""
    depth, outside = 0, []
    for place, character in enumerate(expression):
        depth += (character == "(") - (character == ")")
        if not depth and expression[place - 1 : place + 2] in (" + ", " - ", " * "):
            outside.append(place)
    for level in reversed(levels):
        if places := [place for place in outside if expression[place] in level]:
            place = places[0 if from_right else -1]
            left, right = (
                by_rules(part, levels, from_right, operand)
                for part in (expression[: place - 1], expression[place + 2 :])
            )
            return eval(f"a {expression[place]} b", {"a": left, "b": right})
    if expression.startswith("("):
        return by_rules(expression[1:-1], levels, from_right, operand)
    return operand(expression)
