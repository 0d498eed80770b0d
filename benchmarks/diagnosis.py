"""How often diagnosis finds a fault that a simulated solver planted, and how fast.

Run with `python -m benchmarks.diagnosis`.
"""

import itertools
import random
import re
import time
from collections import Counter

from asyncbench.rules.diagnosis import diagnoser
from asyncbench.rules.generator import Shape, generate
from asyncbench.rules.system import rules_of

# What opens a reply, how a step is written, and what separates steps.
STYLES = {
    "list": ("Steps: [", "{a} {sign} {b} = {c}", ", "),
    "markdown": ("Let's go.\n\n", "- Next, **{a}{sign}{b} = {c}**", "\n"),
    "latex": ("", r"Then \( {a} {sign} {b} = {c} \).", " "),
    "rewrites": ("{expression}\n", "= {rest}", "\n"),
}
USUAL = {"*": 2, "+": 1, "-": 1}


def due(tokens, ranks):
    """The places of the operators that can be applied now."""
    return [
        at
        for at in range(2, len(tokens) - 2)
        if tokens[at] in ranks
        and isinstance(tokens[at - 1], int)
        and isinstance(tokens[at + 1], int)
        and ranks.get(tokens[at - 2], 0) < ranks[tokens[at]] >= ranks.get(tokens[at + 2], 0)
    ]


def shown(token):
    return f"({token})" if isinstance(token, int) and token < 0 else str(token)


def solve(expression, ranks, habit, style, chance):
    """A reply with steps in any valid order, its answer, and where its first fault begins."""
    opening, form, separator = STYLES[style]
    tokens = [int(t) if t.isdigit() else t for t in re.findall(r"\S", f"({expression})")]
    reply, first_fault = opening.format(expression=expression), None
    slip_at = chance.randrange(sum(t in ranks for t in tokens)) if habit == "slip" else None
    count = -1
    while True:
        count += 1
        while bare := [at for at in range(len(tokens)) if tokens[at : at + 3 : 2] == ["(", ")"]]:
            tokens[bare[0] : bare[0] + 3] = [tokens[bare[0] + 1]]
        if len(tokens) == 1:
            return reply, tokens[0], first_fault
        habits = {"ordinary": USUAL, "order": dict.fromkeys(ranks, 1)}
        at = chance.choice(due(tokens, habits.get(habit, ranks)))
        a, sign, b = tokens[at - 1 : at + 2]
        c = eval(f"{a} {sign} {b}") + (count == slip_at) * chance.choice([-10, -1, 1, 2, 10])
        if first_fault is None and (count == slip_at or at not in due(tokens, ranks)):
            usual = at in due(tokens, USUAL)
            first_fault = (
                len(reply),
                "slip" if habit == "slip" else "ordinary" if usual else "order",
            )
        tokens[at - 1 : at + 2] = [c]
        if sign != "-" and chance.random() < 0.3:
            a, b = b, a
        step = form.format(
            a=shown(a), sign=sign, b=shown(b), c=c, rest=" ".join(map(shown, tokens[1:-1]))
        )
        reply += (step.replace("*", r"\times") if style == "latex" else step) + separator


def trial(table, style, size):
    rules, chance, counts = rules_of(table), random.Random(0), Counter()
    diagnose = diagnoser(table)
    levels = reversed(rules.precedence.levels)
    ranks = {sign: rank for rank, level in enumerate(levels, 1) for sign in level}
    shape = Shape(1, 6, rules=rules, operators=rules.precedence.operators)
    for text in itertools.islice(generate(shape, 0, "test"), size):
        for habit in ("none", "slip", "ordinary", "order"):
            reply, answer, fault = solve(text, ranks, habit, style, chance)
            if fault and answer == rules.evaluate(text):
                continue
            started = time.process_time()
            kind, span, _ = diagnose(text, reply, str(answer))
            counts.update(seconds=time.process_time() - started, replies=1)
            counts["sound steps marked"] += bool(span and (not fault or span[1] <= fault[0]))
            if fault:
                counts.update(faults=1, found=kind == fault[1], other=kind == "other")
                counts["at that step"] += bool(span and span[0] <= fault[0] + 12 < span[1] + 12)
    return counts


if __name__ == "__main__":
    for precedence, style in itertools.product(["+ > *", "- > + > *"], STYLES):
        found = trial({"task": "algebra", "precedence": precedence}, style, 1000)
        print(f"{precedence:10} {style:9}", {name: round(n, 2) for name, n in found.items()})
