"""The readers that are installed only on request."""

import sys
from importlib.util import find_spec
from pathlib import Path

from asyncbench.errors import JobError


def require(package: str, extra: str, path: Path) -> None:
    if find_spec(package) is None:
        python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
        pip = f"{python} -m pip install" if find_spec("pip") else f"uv pip install -p {python}"
        raise JobError(
            f"Reading {path} needs the `{extra}` extra. Install it with:\n  {pip} {package}"
        )
