"""Each command and Python call that no other part times, on a small input and ten times that."""

import sys
import tempfile
from pathlib import Path

from benchmarks.one_dataset import write_job
from benchmarks.processes import measure, simulated_provider
from benchmarks.scale import run

SIZES = (1, 10_000, 100_000)


def calls(job):
    cache, runs = job.with_name("cache"), job.with_name("runs")
    cli = {
        "run, cached": ("run", job),
        "plan": ("plan", job),
        "data": ("data", job),
        "init --from": (
            "init",
            job.with_name("new"),
            "--from",
            job.with_name("data") / "easy.jsonl",
        ),
        "show": ("show", runs),
        "export": ("export", runs),
        "report --format csv": ("report", runs, "--format", "csv"),
        "report --format md": ("report", runs, "--format", "md"),
        "report": ("report", runs),
        "cache prune --keep": ("cache", "prune", "--keep", job, "--yes", "--cache", cache),
    }
    python = {
        "Python: run, cached": f"asyncbench.run({str(job)!r})",
        "Python: arun, cached": f"import asyncio; asyncio.run(asyncbench.arun({str(job)!r}))",
    }
    return {name: ("-m", "asyncbench", *words) for name, words in cli.items()} | {
        name: ("-c", f"import asyncbench; {code}") for name, code in python.items()
    }


def main():
    figures = {}
    with tempfile.TemporaryDirectory() as scratch, simulated_provider() as url:
        for size in SIZES:
            run(job := write_job(Path(scratch, str(size)), url, size))
            for name, arguments in calls(job).items():
                usage = measure(*arguments)
                figures.setdefault(name, []).append(f"{usage.wall:8.2f} s{usage.megabytes:5.0f} MB")
                print(".", end="", file=sys.stderr, flush=True)
    print(f"\n{'Whole process, items:':24}" + "".join(f"{size:18,}" for size in SIZES))
    for name, each in figures.items():
        print(f"  {name:22}{''.join(each)}")


if __name__ == "__main__":
    main()
