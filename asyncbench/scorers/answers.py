"""The way in to reading a reply. The general rules load only when a reply needs them."""

import re


def after_thinking(reply: str) -> str:
    if "</" not in reply:
        return reply
    return re.split(r"</(?ai:think(?:ing)?)>", reply)[-1]


def read_number(reply: str) -> str | None:
    """The final answer of `reply` as a canonical decimal ("12000", "-3", "2.5"), or None.

    Nothing is evaluated: an expression, a fraction or a choice of two values is no answer.
    """
    # Most replies end as the prompts ask, and the general rules would agree.
    before, label, value = reply.rpartition("Answer: ")
    value = value.rstrip()
    if label and before[-1:] in "\n" and value.isascii() and value.isdigit():
        return value.lstrip("0") or "0"

    from asyncbench.scorers.number_rules import final_number

    return final_number(after_thinking(reply).lower())
