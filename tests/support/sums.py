"""A small question-and-answer task, and models for it."""

import re

ROWS = [{"input": f"What is {n} plus 100?", "target": str(n + 100)} for n in range(40)]


def asked(call):
    return int(re.findall(r"(?i)what is\s+(\d+)", call.messages[-1][1])[-1])


def shown(call):
    return [text for role, text in call.messages if role == "assistant"]


def right(call):
    return f"Answer: {asked(call) + 100}"


def fallible(call):
    return right(call) if asked(call) % 2 else "Answer: 0"


def share_of_odd(rows):
    return sum(int(row["target"]) % 2 for row in rows) / len(rows)
