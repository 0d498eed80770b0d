"""Making sure that the user means to spend what a run will cost."""

import math

from asyncbench.display.text import can_confirm, confirm, dollars
from asyncbench.errors import JobError
from asyncbench.job.resolved import Job
from asyncbench.money.budget import check_can_be_capped, worst_case

ASK_ABOVE_USD = 10
_OR_IF_IT_COULD_PASS = 100
_UNASKED_CEILING = 20  # the estimate was wrong, and nobody agreed to this
_SAMPLE = 20  # items of each cell: enough for an estimate, and cheap on a cached rerun


def approve_spending(job: Job) -> float:
    """Raises `JobError` unless the run may start. Returns the spend at which it must stop."""
    if job.budget is not None:
        for name, model in job.models.items():
            check_can_be_capped(model, job.tariffs[name])
            worst = worst_case(model, job.tariffs[name], 0)
            if worst and 0 < (calls := int(job.budget / worst)) < min(
                model.provider.concurrency, 32
            ):
                job.notices.append(
                    f"The budget covers the longest replies of only {calls} calls to {name} "
                    "at a time. A lower `max_tokens` would make the run faster."
                )
        return math.inf
    if not any(tariff.may_charge for tariff in job.tariffs.values()):
        return math.inf
    from asyncbench.planning.plan import make_plan

    models = make_plan(job, _SAMPLE)["models"]
    if unknown := [each["model"] for each in models if each["cost_usd"] is None]:
        job.notices.append(f"No price is known for {', '.join(unknown)}; `price` gives one.")
    costs = [each["cost_usd"] for each in models if each["cost_usd"]]
    low, likely, high = (sum(cost[end] for cost in costs) for end in ("low", "likely", "high"))
    if likely <= ASK_ABOVE_USD and high <= _OR_IF_IT_COULD_PASS:
        return _UNASKED_CEILING
    estimate = f"This run should cost about {dollars(likely)} ({dollars(low)} to {dollars(high)})."
    if not can_confirm():
        raise JobError(
            f"{estimate} Nothing was sent. Allow it with --budget USD, or `budget` in the job."
        )
    if not confirm(f"{estimate} --budget USD would cap it.\nGo ahead with no cap?"):
        raise JobError("not confirmed. Nothing was sent.")
    return math.inf
