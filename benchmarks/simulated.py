"""A simulated provider: a limit, uneven latency, and a model that is right half the time."""

import asyncio
import random
import re
import zlib
from typing import NamedTuple

from asyncbench.errors import TransientError
from asyncbench.rules.system import Rules
from asyncbench.types import Quota, Reply

_RULES = Rules()


class Answer(NamedTuple):
    text: str
    input_tokens: int
    output_tokens: int
    seconds: float


class Arrival(NamedTuple):
    time: float
    weight: int
    done: float | None  # None if refused


def answer(prompt, median_seconds):
    """Decided by the prompt alone, so that every run of a job meets the same work."""
    chance = random.Random(zlib.crc32(prompt.encode()))
    value = _RULES.evaluate(re.findall(r"following expression (.*) where", prompt)[-1])
    length = chance.lognormvariate(0, 0.5)
    text = f"Answer: {value + (chance.random() < 0.5)}"
    return Answer(text, len(prompt) // 2, int(100 * length), median_seconds * length)


class SimulatedProvider:
    def __init__(self, enforcer=None, *, tokens=False, median_seconds=1.0):
        self.arrivals = []
        self._enforcer = enforcer
        self._tokens = tokens
        self._median_seconds = median_seconds

    def receive(self, prompt, now):
        """The answer, and the seconds to wait instead if the call is refused."""
        reply = answer(prompt, self._median_seconds)
        weight = reply.input_tokens + reply.output_tokens if self._tokens else 1
        wait = self._enforcer.admit(now, weight) if self._enforcer else 0
        self.arrivals.append(Arrival(now, weight, None if wait else now + reply.seconds))
        return reply, wait


class VirtualBackend:
    """Reaches a simulated provider over a network whose round trip is uneven too."""

    def __init__(self, provider, round_trip=0.05, advise=None, quota=None, noise=0, seed=0):
        self._provider = provider
        self._round_trip = round_trip
        self._advise = advise or (lambda wait: None)
        self._quota = quota or Quota()
        self._noise = noise
        self._chance = random.Random(seed)

    async def send(self, attempt):
        await asyncio.sleep(self._round_trip * self._chance.uniform(0.4, 0.6))
        if self._chance.random() < self._noise:
            raise TransientError("rate_limit", "HTTP 429")
        request = attempt.request
        prompt = request.model.id + "".join(text for _, text in request.messages)
        reply, wait = self._provider.receive(prompt, asyncio.get_running_loop().time())
        await asyncio.sleep(self._round_trip / 2)
        attempt.note_quota(self._quota)
        if wait:
            raise TransientError("rate_limit", "HTTP 429", self._advise(wait))
        first_output = min(5 * self._round_trip, reply.seconds)
        await asyncio.sleep(first_output)
        attempt.note_output()
        await asyncio.sleep(reply.seconds - first_output)
        return Reply(
            reply.text, "stop", input_tokens=reply.input_tokens, output_tokens=reply.output_tokens
        )
