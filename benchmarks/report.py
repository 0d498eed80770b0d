"""A report of 100,000 rows: time, memory and size, and how fast a browser opens and searches it.

The rows come from a simulated run. Their replies are then replaced by ones that all differ, with
slips to diagnose and English prose around them, since equal replies would be stored only once.
"""

import random
import sys
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics

import orjson

from asyncbench.rules.system import Rules
from benchmarks.processes import measure, simulated_provider
from benchmarks.scale import run
from tests.support.browser import NO_CHROMIUM, chromium, find_chromium, settled

PROSE = " ".join(" ".join(topics.values()).split())
PIECE = 200  # characters of prose in a row
JOB = """
repeats = 2
[providers.lab]
base_url = "{url}"
concurrency = 64
{models}
[datasets.hard]
task = "algebra"
depth = 2
prob = 20
size = 1000
[[grid]]
models = {names}
datasets = ["hard"]
prompts = ["pv1", "pv2"]
strategies = ["zero", "random", "iterative"]
shots = [5, 10]
"""


def simulate(scratch):
    names = [f"model-{number}" for number in range(5)]
    models = "\n".join(f'[models.{name}]\nprovider = "lab"\nmodel = "{name}"' for name in names)
    with simulated_provider(seconds=(0, 0.01)) as url:
        (job := scratch / "job.toml").write_text(JOB.format(url=url, models=models, names=names))
        return Path(run(job).output["run_dir"])


def rewrite_replies(run_dir, pieces):
    draw, rules, worked = random.Random(0), Rules(), {}
    results, draft = run_dir / "results.jsonl", run_dir / "draft"
    with results.open("rb") as old, draft.open("wb") as new:
        for row in map(orjson.loads, old):
            if row["input"] not in worked:
                worked[row["input"]] = rules.steps(row["input"])
            steps, right = list(worked[row["input"]]), draw.random() < 0.6
            if not right:
                steps[draw.randrange(len(steps))] += "1"
            starts = [draw.randrange(len(PROSE) - PIECE) for _ in range(pieces)]
            answer = row["target"] + "1" * (not right)
            lines = [*(PROSE[start : start + PIECE] for start in starts), *steps]
            reply = "\n".join([*lines, f"Answer: {answer}"])
            row |= {"reply": reply, "answer": answer, "status": "correct" if right else "wrong"}
            new.write(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE))
    draft.replace(results)


def seconds_until_settled(page, action):
    started = time.monotonic()
    action()
    settled(page)
    return time.monotonic() - started


def browse(browser, path):
    with browser.new_page() as page:
        actions = {
            "open": lambda: page.goto(path.as_uri(), timeout=120_000),
            "filter": lambda: page.select_option("[name=status]", "wrong"),
            "next page": lambda: page.click("#next"),
            "search every reply": lambda: page.fill("[name=words]", "7 * 12 = 84"),
        }
        times = (f"{name} {seconds_until_settled(page, do):.2f} s" for name, do in actions.items())
        print(f"  in Chromium: {', '.join(times)}", flush=True)
        for warning in page.locator("#items .banner").all_text_contents():
            print(f"  {warning}")


def main():
    if not (path := find_chromium()):
        sys.exit(NO_CHROMIUM)
    with tempfile.TemporaryDirectory() as scratch:
        run_dir = simulate(Path(scratch))
        for pieces in (1, 15):
            rewrite_replies(run_dir, pieces)
            usage, page = measure("-m", "asyncbench", "report", run_dir), run_dir / "report.html"
            results = (run_dir / "results.jsonl").stat().st_size
            print(
                f"100,000 rows in 50 cells, {pieces * PIECE:,} characters of prose in each reply "
                f"(results.jsonl {results / 1e6:.0f} MB)\n"
                f"  report: {usage.wall:.0f} s ({usage.cpu:.0f} s of CPU), "
                f"{usage.megabytes:.0f} MB of memory, page {page.stat().st_size / 1e6:.0f} MB",
                flush=True,
            )
            with chromium(path) as browser:
                browse(browser, page)


if __name__ == "__main__":
    main()
