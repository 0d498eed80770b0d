"""Reading the text files that users give us."""

from pathlib import Path

from asyncbench.errors import JobError

MAX_ITEMS = 1_000_000


def read_text(path: Path, max_bytes: int) -> str:
    try:
        if (size := path.stat().st_size) > max_bytes:
            raise JobError(f"{path} has {size:,} bytes; the limit is {max_bytes:,}")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise JobError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise JobError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None
