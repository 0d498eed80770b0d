import re

from asyncbench import Item


def check(reply: str, item: Item) -> bool | None:
    """Any other order of the same letters is right."""
    answers: list[str] = re.findall(r"answer:\W*(\w+)", reply.lower())
    if not answers:
        return None
    return answers[-1] != item.input and sorted(answers[-1]) == sorted(item.input)
