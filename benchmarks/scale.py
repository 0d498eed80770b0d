"""Large and awkward loads: many calls in flight, the paper's grid, and ten times each input."""

import resource
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.one_dataset import write_job
from benchmarks.processes import measure, simulated_provider

GRID = Path(__file__).parents[1] / "jobs" / "grid.toml"
IN_FLIGHT, SECONDS_EACH, WAVES = 2000, 2, 20


def run(job, *options, **how):
    cache = job.with_name("cache")
    usage = measure("-m", "asyncbench", "run", job, "--json", "--cache", cache, *options, **how)
    assert usage.output["complete"]
    return usage


def in_flight(scratch):
    print(f"{IN_FLIGHT:,} in flight, {SECONDS_EACH} s each; share of the ideal rate")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with simulated_provider(seconds=(SECONDS_EACH, SECONDS_EACH)) as url:

        def seconds(files, waves):
            folder = scratch / f"{files} files, {waves} waves"
            job = write_job(folder, url, IN_FLIGHT * waves, concurrency=IN_FLIGHT, shots=0)
            few_files = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (files, most_files))
            return run(job, preexec_fn=few_files).output["seconds"]

        for files in (256, 1024):
            first, whole = seconds(files, 1), seconds(files, WAVES)
            steady = SECONDS_EACH * (WAVES - 1) / (whole - first)
            print(
                f"  open-file limit {files:5,}: {SECONDS_EACH * WAVES / whole:.1%} over "
                f"{IN_FLIGHT * WAVES:,} requests; {steady:.1%} "
                f"without the first {IN_FLIGHT:,}, which take {first:.1f} s"
            )


def paper_grid(scratch):
    (scratch / "paper").mkdir()
    job = scratch / "paper" / "grid.toml"
    with simulated_provider(seconds=(0, 0.01)) as url:
        moved = f'api = "openai"\nbase_url = "{url}"\napi_key_env = ""\nconcurrency = 64\n'
        tables = "".join(f"[providers.{name}]\n{moved}" for name in ("gemini", "deepseek"))
        job.write_text(GRID.read_text() + tables)
        run(job, "--budget", 10_000)
        cached = run(job)
        plan = measure("-m", "asyncbench", "plan", job, "--cache", job.with_name("cache"))
    answers = cached.output["requests"]["cached"]
    print(
        f"The paper's grid, {answers:,} cached answers: "
        f"run {cached.cpu:.1f} s of CPU, plan {plan.cpu:.1f} s"
    )


class Load(NamedTuple):
    size: int
    server: dict = {}  # noqa: RUF012
    job: dict = {}  # noqa: RUF012


LOADS = {
    "200 replies of 20,000 events, each in one piece": lambda n: Load(
        200, {"more_words": 2000 * n}
    ),
    "16 replies of 20,000 events, 1 ms apart": lambda n: Load(
        16, {"more_words": 2000 * n, "gap": 0.001}
    ),
    "2,000 unmarked replies of 100 KB, not streamed": lambda n: Load(
        2000, {"more_words": 2500 * n, "marked": False}, {"stream": "false"}
    ),
    "5,000 prompts of 50 shots": lambda n: Load(5000, job={"shots": 5 * n}),
    "5,000 cells of 2 items, half of them iterative": lambda n: Load(
        2, job={"shots": [*range(1, 51)], "models": 5 * n, "strategies": ["random", "iterative"]}
    ),
}


def cold_and_cached(folder, load):
    """The CPU seconds of each, and the longest stall of either's event loop."""
    with simulated_provider(**load.server) as url:
        job, stall = write_job(folder, url, load.size, **load.job), folder / "stall"
        cpus, stalls = [], []
        for _ in ("cold", "cached"):
            words = ("-m", "benchmarks.stalls", stall, "run", job, "--cache", folder / "cache")
            cpus.append(measure(*words).cpu)
            stalls.append(float(stall.read_text()))
        return *cpus, max(stalls)


def tenfold(scratch):
    cold_and_cached(scratch / "warm-up", Load(1))
    cold_start, cached_start, _ = cold_and_cached(scratch / "one", Load(1))
    print(f"CPU seconds beyond a one-item run's ({cold_start:.2f} cold, {cached_start:.2f} cached)")
    print(f"{'':50}a tenth: cold, cached | in full: cold, cached | longest stall")
    for name, load in LOADS.items():
        figures = []
        for tenths in (1, 10):
            cold, cached, stall = cold_and_cached(scratch / f"{name} {tenths}", load(tenths))
            figures.append(f"{cold - cold_start:13.2f}{cached - cached_start:8.2f} |")
        print(f"  {name:48}{''.join(figures)}{1000 * stall:7.0f} ms", flush=True)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        for benchmark in (in_flight, paper_grid, tenfold):
            benchmark(Path(scratch))


if __name__ == "__main__":
    main()
