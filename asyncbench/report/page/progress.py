"""Each chain's course, put together from its steps."""

from dataclasses import dataclass, field

from asyncbench.report.study import Study, chain_of
from asyncbench.run_files import Row

_KEPT_OF_A_SHOT = ("step", "item", "input", "target", "answer", "status")


@dataclass
class Course:
    model: str
    prompt: str
    source: str
    repeat: int
    steps: int = 0  # items answered
    shots: list[Row] = field(default_factory=list)
    error: str | None = None  # what ended it early

    def goes_on_with(self, step: Row) -> bool:
        return not self.error and (self.steps, len(self.shots)) == (step["step"], step["shots"])


def courses(study: Study) -> list[Course]:
    # Chains can share all these names, if their datasets keep different items from them.
    named: dict[tuple[object, ...], list[Course]] = {}
    for step in study.chain_steps():
        if step.get("kind", "iterative") != "iterative":
            continue  # only its steps say which became shots
        alike = named.setdefault((step["run"], *chain_of(step), step["repeat"]), [])
        course = next((each for each in alike if each.goes_on_with(step)), None)
        if not course:
            course = Course(step["model"], step["prompt"], step["source"], step["repeat"])
            alike.append(course)
        if step["status"] == "error":
            course.error = step["error"]
            if step["error_kind"] == "context":  # a shot that never fitted a prompt is not used
                course.shots = [shot for shot in course.shots if shot["step"] < course.steps - 1]
            continue
        course.steps = step["step"] + 1
        if step["became_shot"]:
            course.shots.append({name: step[name] for name in _KEPT_OF_A_SHOT})

    # In the grid's order, not that in which answers arrived.
    order = {chain: rank for rank, chain in enumerate(dict.fromkeys(map(chain_of, study.cells)))}
    found = [course for alike in named.values() for course in alike]
    return sorted(
        found, key=lambda each: (order[each.model, each.prompt, each.source], each.repeat)
    )
