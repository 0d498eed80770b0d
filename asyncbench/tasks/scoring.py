"""From a response to a status. The cache holds replies, so a change here rescores for free."""

from asyncbench.tasks.task import Task
from asyncbench.types import Item, Outcome, Response


def score(task: Task, item: Item, response: Response) -> Outcome:
    reply = response.reply
    if reply is None:
        return Outcome(item, response, "error")
    if reply.finish != "stop":
        return Outcome(item, response, reply.finish)
    verdict = task.score(item, reply.text)
    return Outcome(item, response, verdict.status, verdict.answer)
