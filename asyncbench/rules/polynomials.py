"""Polynomials in x with whole coefficients."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

from asyncbench.rules.values import Values


@dataclass(frozen=True)
class Polynomial:
    terms: tuple[tuple[int, int], ...]  # power and coefficient; the highest power first, no zeros

    @classmethod
    def of(cls, terms: Iterable[tuple[int, int]]) -> Self:
        sums: dict[int, int] = defaultdict(int)
        for power, coefficient in terms:
            sums[power] += coefficient
        return cls(tuple(sorted((term for term in sums.items() if term[1]), reverse=True)))

    def __add__(self, other: Self) -> Self:
        return self.of(self.terms + other.terms)

    def __neg__(self) -> Self:
        return self.of((power, -coefficient) for power, coefficient in self.terms)

    def __sub__(self, other: Self) -> Self:
        return self + -other

    def __mul__(self, other: Self) -> Self:
        return self.of((p + q, a * b) for p, a in self.terms for q, b in other.terms)

    def __str__(self) -> str:
        text = " + ".join(f"{coefficient}x^{power}" for power, coefficient in self.terms)
        return re.sub(r"x\^0|\^1\b|\b1(?=x\^[1-9])", "", text).replace("+ -", "- ") or "0"


def read_terms(text: str) -> list[tuple[int, int]]:
    return [_read_term(term) for term in re.findall(r"[-+]?[^-+]+", text.replace(" ", ""))]


def _read_term(text: str) -> tuple[int, int]:
    """The power and coefficient of a term such as `7`, `-x` or `+3x^2`."""
    coefficient, x, power = text.partition("x")
    if not coefficient.strip("+-"):
        coefficient += "1"
    return int(power.lstrip("^") or len(x)), int(coefficient)


@dataclass(frozen=True)
class Polynomials(Values):
    noun = "term"
    described = "terms such as 7, x and 3x^2 (powers up to 9)"
    drawn = (*"0123456789", "x", *(f"{factor}x" for factor in range(2, 10)))
    examples = ("11x", "14", "2x", "2", "13x", "x", "4")
    typed = r"[0-9]*x(?:\^[0-9](?![0-9]))?|[0-9]+"  # one digit of power keeps products small

    @property
    def operand(self) -> Callable[[str], Polynomial]:
        return lambda text: Polynomial.of(read_terms(text))

    @property
    def subject(self) -> str:
        return "polynomial expressions in x"

    @property
    def answer_form(self) -> str:
        return "<expanded polynomial>"

    @property
    def proviso(self) -> str:
        return "; a term such as 3x is one operand"
