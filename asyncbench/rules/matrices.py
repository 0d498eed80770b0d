"""2x2 matrices of whole numbers."""

import itertools
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from asyncbench.rules.values import Values

_LAYOUT = "[[{},{}],[{},{}]]"


@dataclass(frozen=True)
class Matrix:
    entries: tuple[int, ...]  # row by row

    def __add__(self, other: Self) -> "Matrix":
        return Matrix(tuple(map(operator.add, self.entries, other.entries)))

    def __neg__(self) -> "Matrix":
        return Matrix(tuple(map(operator.neg, self.entries)))

    def __sub__(self, other: Self) -> "Matrix":
        return Matrix(tuple(map(operator.sub, self.entries, other.entries)))

    def __mul__(self, other: Self) -> "Matrix":
        (a, b, c, d), (e, f, g, h) = self.entries, other.entries
        return Matrix((a * e + b * g, a * f + b * h, c * e + d * g, c * f + d * h))

    def __str__(self) -> str:
        return _LAYOUT.format(*self.entries)


@dataclass(frozen=True)
class Matrices(Values):
    noun = "matrix"
    described = "matrices such as [[1,2],[3,4]]"
    drawn = tuple(itertools.starmap(_LAYOUT.format, itertools.product(range(4), repeat=4)))
    examples = tuple(
        _LAYOUT.format(*entries)
        for entries in ("4102", "1520", "2014", "1041", "0512", "4011", "1205")
    )
    typed = r"\s*".join(map(re.escape, "[[n,n],[n,n]]")).replace("n", "-?[0-9]+")

    @property
    def operand(self) -> Callable[[str], Matrix]:
        return lambda text: Matrix(tuple(map(int, text[2:-2].replace("],[", ",").split(","))))

    @property
    def subject(self) -> str:
        return "expressions of 2x2 matrices"

    @property
    def answer_form(self) -> str:
        return "[[a,b],[c,d]]"

    @property
    def proviso(self) -> str:
        return "; * is the matrix product"
