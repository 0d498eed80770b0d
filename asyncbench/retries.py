"""When to try a call again, and when to give up on a model."""

import asyncio
import random
from collections import deque
from dataclasses import dataclass, field

import anyio

from asyncbench.errors import CallError, ModelError, ProviderError, TransientError
from asyncbench.types import Provider

_LONGEST_BACKOFF = 30
_QUIET_THROTTLE, _LONGEST_THROTTLE = 10, 600  # seconds of rate limiting without one answer
_FREE_THROTTLES, _MOST_THROTTLES = 5, 40  # of one request
_FIRST_CONTACT_ATTEMPTS = 3
_UNPROVEN_FAILURES = 5  # in a row, of a model that has never answered
_FAILURES_IN_A_ROW = 20


@dataclass
class Health:
    """The recent record of one model, from which a lost cause is told from bad luck."""

    proven: bool = False  # it has given a reply with these parameters, now or in the cache
    answered: bool = False  # in this run
    reached: bool = False
    failures_in_a_row: int = 0
    throttled_since: float | None = None
    _sent: int = 0
    _in_flight: dict[object, int] = field(default_factory=dict)  # numbered in order of sending
    _awaiting: deque[tuple[int, asyncio.Event]] = field(default_factory=deque)

    def note_sent(self, call: object) -> None:
        self._in_flight[call] = self._sent = self._sent + 1

    def note_ended(self, call: object) -> None:
        self._in_flight.pop(call, None)
        while self._awaiting and (self.proven or self._have_ended(self._awaiting[0][0])):
            self._awaiting.popleft()[1].set()

    async def await_verdict(self) -> None:
        """Failures come back at once and replies take time, so early failures prove nothing."""
        if not self._have_ended(self._sent):
            self._awaiting.append((self._sent, settled := asyncio.Event()))
            await settled.wait()

    def _have_ended(self, up_to: int) -> bool:
        return next(iter(self._in_flight.values()), up_to + 1) > up_to

    def is_long_throttled(self) -> bool:
        since = self.throttled_since
        return since is not None and anyio.current_time() - since > _QUIET_THROTTLE

    def note_reply(self) -> None:
        self.proven = self.answered = self.reached = True
        self.failures_in_a_row, self.throttled_since = 0, None

    def note_failure(self, error: CallError) -> CallError:
        """Record a request that has failed for good, and widen its error if more would follow."""
        if isinstance(error, ProviderError) or error.kind in ("context", "over_tpm"):
            return error
        if error.kind == "unreachable":
            return ProviderError(error.kind, str(error))
        if error.kind == "rejected" and self.proven and not self.answered:
            return error  # a rerun meets all of the last run's rejected items first
        self.failures_in_a_row += 1
        if self.failures_in_a_row >= (_FAILURES_IN_A_ROW if self.proven else _UNPROVEN_FAILURES):
            bad_parameter = error.kind == "rejected" and not self.proven
            return ModelError("parameter" if bad_parameter else error.kind, str(error))
        return error


class Attempts:
    """The attempts at one request."""

    def __init__(self, provider: Provider, health: Health) -> None:
        self._provider = provider
        self._health = health
        self._failed = self._wasted = self._throttled = 0

    def needs_verdict(self, error: CallError) -> bool:
        """Whether this failure could count against a model that has yet to answer."""
        may_be_final = self._failed > 0 or not isinstance(error, TransientError)
        counts = error.kind in ("server", "connection", "malformed", "rejected")
        return counts and may_be_final and not self._health.proven

    def delay_after(self, error: CallError) -> float:
        """Seconds until the next attempt. Raises if there is to be none."""
        self._health.reached |= error.kind != "unreachable"
        if not isinstance(error, TransientError):
            raise error
        if error.kind == "rate_limit":
            return self._wait_out_throttle(error)
        self._failed += 1
        # Such a call was probably paid for, and the next will probably end the same way.
        self._wasted += error.kind == "timeout" or (error.maybe_billed and not self._health.proven)
        if (
            self._failed > self._provider.retries
            or self._wasted > 1
            or (not self._health.reached and self._failed >= _FIRST_CONTACT_ATTEMPTS)
            or (error.wait or 0) > _LONGEST_THROTTLE
        ):
            raise error
        return _delay(error.wait, self._failed)

    def _wait_out_throttle(self, error: TransientError) -> float:
        """The gate slows everyone down. A call backs off itself only if it alone is refused."""
        self._throttled += 1
        now, own_turns = anyio.current_time(), self._throttled - _FREE_THROTTLES
        delay = _delay(error.wait, own_turns) if error.wait or own_turns > 0 else 0
        if self._health.throttled_since is None:
            self._health.throttled_since = now
        if now + delay - self._health.throttled_since > _LONGEST_THROTTLE:
            stop = ModelError if self._provider.limits_per_model else ProviderError
            raise stop("rate_limit", str(error))
        if self._throttled > _MOST_THROTTLES:
            raise error
        return delay


def _delay(advised: float | None, attempt: int) -> float:
    if advised:
        return advised + random.uniform(0, min(advised / 10, 1))
    return min(2.0 ** min(attempt - 2, 10), _LONGEST_BACKOFF) * random.uniform(0.5, 1)
