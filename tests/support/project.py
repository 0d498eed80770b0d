"""A user's folder, with a job file that tests adjust table by table."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import tomli_w

import asyncbench

ROOT = Path(__file__).parents[2]


class Project:
    def __init__(self, folder, url):
        self.folder = folder
        self.path = folder / "job.toml"
        self.provider = {"api": "openai", "base_url": url}
        self.model = {"provider": "lab", "model": "sim"}
        self.dataset = {"task": "algebra", "depth": 1, "size": 10}
        self.grid = {"models": ["m"], "datasets": ["d"]}
        self.job = {
            "providers": {"lab": self.provider},
            "models": {"m": self.model},
            "datasets": {"d": self.dataset},
            "grid": [self.grid],
        }

    def save(self):
        self.path.write_text(tomli_w.dumps(self.job), encoding="utf-8")
        return self.path

    def use_file(self, contents, **keys):
        data = contents.encode() if isinstance(contents, str) else contents
        (self.folder / "mine.txt").write_bytes(data)
        self.dataset.clear()
        self.dataset.update(task="algebra", test="mine.txt", **keys)

    def use_rows(self, rows, name="mine.jsonl", **keys):
        (self.folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        self.dataset.clear()
        self.dataset.update(test=name, **keys)

    def run(self, **options):
        return asyncbench.run(self.save(), progress=False, **options)

    def start(self, *arguments, env=None, **popen):
        self.save()
        popen = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | popen
        return subprocess.Popen(
            [sys.executable, "-m", "asyncbench", *map(str, arguments)],
            cwd=self.folder,
            env={**os.environ, "PYTHONUTF8": "1", **(env or {})},
            encoding="utf-8",
            **popen,
        )

    def cli(self, *arguments, env=None):
        with self.start(*arguments, env=env) as process:
            try:
                out, err = process.communicate(timeout=300)
            finally:
                process.kill()
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)


def log(result, name):
    summary = getattr(result, "summary", result)
    lines = Path(summary["run_dir"], f"{name}.jsonl").read_bytes().splitlines()
    return [json.loads(line) for line in lines]


def scores(result):
    """All that must not depend on timing, caching or interruptions."""
    summary = getattr(result, "summary", result)
    return summary["cells"], sorted(map(json.dumps, log(summary, "shots")))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)


def sent(result):
    return result.summary["requests"]["sent"]
