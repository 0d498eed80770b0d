"""Starting and measuring processes. Needs a Unix."""

import os
import pty
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from typing import NamedTuple

import orjson


class Usage(NamedTuple):
    cpu: float
    wall: float
    megabytes: float  # at the peak; never less than this process's own
    stdout: bytes

    @property
    def output(self):
        return orjson.loads(self.stdout)


@contextmanager
def simulated_provider(**settings):
    command = [sys.executable, "-m", "benchmarks.server", orjson.dumps(settings).decode()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        return orjson.loads(response.read())


def measure(*arguments, python=sys.executable, **popen):
    """Run Python with a terminal on stderr, so that a live display is paid for too."""
    screen, terminal = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "80", "LINES": "24"}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # installed tools have theirs; a checkout may not
    with tempfile.TemporaryFile() as out:
        started = time.monotonic()
        command = [python, *map(str, arguments)]
        process = subprocess.Popen(command, stdout=out, stderr=terminal, env=env, **popen)
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(screen, 2**16):
                shown = (shown + chunk)[-2000:]
        os.close(screen)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"{command} failed:\n{shown.decode(errors='replace')}")
        out.seek(0)
        cpu = usage.ru_utime + usage.ru_stime
        peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Usage(cpu, time.monotonic() - started, peak, out.read())
