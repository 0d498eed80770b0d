"""Every operation that a right solution of an expression may hold, in whatever order."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

from asyncbench.rules.system import Rules

_ANY_SUBSET = 8  # past this many terms, a partial total is one of neighbours
_LONGEST_STRETCH = 30


class Node(NamedTuple):
    value: Any
    sign: str = ""
    parts: tuple["Node", ...] = ()


Edge = dict[Any, Node | None]


class Solution:
    def __init__(self, rules: Rules, expression: str) -> None:
        self._values = rules.values
        self._nodes: list[Node] = []
        operations = {sign: partial(self._join, sign) for sign in rules.precedence.operators}
        self._root = rules.precedence.fold(
            expression,
            lambda text: Node(rules.values.reduce(rules.values.operand(text))),
            operations,
        )
        self._worked = {(n.parts[0].value, n.sign, n.parts[1].value) for n in self._nodes}

    def _join(self, sign: str, left: Node, right: Node) -> Node:
        value = self._values.operations[sign](left.value, right.value)
        self._nodes.append(Node(value, sign, (left, right)))
        return self._nodes[-1]

    def allows(self, left: Any, sign: str, right: Any) -> bool:
        """Whether the operation joins two separate parts of one sum or one product."""
        if (left, sign, right) in self._worked:
            return True
        pairs = [(left, -right if sign == "-" else right)]
        if sign != "*":
            pairs.append((-pairs[0][0], -pairs[0][1]))  # 9 - 5 - 1 may begin with 5 + 1
        reduce = self._values.reduce
        return any(
            not first & second
            for a, b in [(reduce(a), reduce(b)) for a, b in pairs]
            for totals in self._groups[sign == "*"]
            if a in totals and b in totals
            for first, second in itertools.product(totals[a], totals[b])
        )

    def jumped(self, left: Any, sign: str, right: Any) -> tuple[Node, Node] | None:
        """For an operation on neighbours that is not yet due: its node, and one due before it."""
        orders = [(left, right)] if sign == "-" else [(left, right), (right, left)]
        for (a, b), (node, lefts, rights) in itertools.product(orders, self._joints[sign]):
            if a in lefts and b in rights and (due := lefts[a] or rights[b]):
                return node, due
        return None

    @cached_property
    def _joints(self) -> dict[str, list[tuple[Node, Edge, Edge]]]:
        joints = defaultdict(list)
        for node in self._nodes:
            joints[node.sign].append((node, _edge(node.parts[0], 1), _edge(node.parts[1], 0)))
        return joints

    @cached_property
    def _groups(self) -> tuple[list[dict[Any, list[int]]], ...]:
        """For each whole sum, then each whole product: its partial totals and their terms."""
        groups: tuple[list[dict[Any, list[int]]], ...] = ([], [])
        heads = [self._root]
        while heads:
            if (head := heads.pop()).sign:
                terms = list(_terms(head))
                heads += [term for term, _ in terms]
                values = [
                    self._values.reduce(t.value if sign > 0 else -t.value) for t, sign in terms
                ]
                is_product = head.sign == "*"
                groups[is_product].append(self._totals(values, "*" if is_product else "+"))
        return groups

    def _totals(self, values: list[Any], sign: str) -> dict[Any, list[int]]:
        """Each value that some of the terms make, with a bit mask for each way to make it."""
        join = self._values.operations[sign]
        made: list[tuple[Any, int]] = []
        for place, value in enumerate(values):
            stretches = min(place, _LONGEST_STRETCH)  # those that end at the term before
            earlier = made if len(values) <= _ANY_SUBSET else made[-stretches:]
            bit = 1 << place
            made += [*((join(total, value), mask | bit) for total, mask in earlier), (value, bit)]
        totals = defaultdict(list)
        for total, mask in made:
            totals[total].append(mask)
        return totals


def _edge(node: Node, end: int) -> Edge:
    """The values at one end of a node, each with the operation that takes it in."""
    nodes = [node]
    while nodes[-1].parts:
        nodes.append(nodes[-1].parts[end])
    edge: Edge = {inner.value: outer for outer, inner in itertools.pairwise(nodes)}
    return {node.value: None} | edge


def _terms(head: Node) -> Iterator[tuple[Node, int]]:
    """The terms of a sum with their signs, or the factors of a product, through any brackets."""
    signs = ("*",) if head.sign == "*" else ("+", "-")
    waiting = [(head, 1)]
    while waiting:
        node, factor = waiting.pop()
        if node.sign in signs:
            left, right = node.parts
            waiting += [(right, -factor if node.sign == "-" else factor), (left, factor)]
        else:
            yield node, factor
