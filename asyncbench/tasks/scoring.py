"""From a response to a status. The cache holds replies, so a change here rescores for free."""

from asyncbench.scorers.answers import read_number
from asyncbench.types import Item, Outcome, Response


def score(item: Item, response: Response) -> Outcome:
    reply = response.reply
    if reply is None:
        return Outcome(item, response, "error")
    if reply.finish != "stop":
        return Outcome(item, response, reply.finish)
    answer = read_number(reply.text)
    if answer is None:
        return Outcome(item, response, "unparsed")
    return Outcome(item, response, "correct" if answer == item.target else "wrong", answer)
