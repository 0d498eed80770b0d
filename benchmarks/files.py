"""Time and memory of `asyncbench plan --limit 10` on a file of short rows, in each format."""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import measure

FORMATS = ("csv", "jsonl", "parquet", "json", "xlsx")
NAMES = ("input", "target")
JOB = """
providers.lab = {{ api = "openai", base_url = "http://127.0.0.1:9/v1" }}  # never called
models.m = {{ provider = "lab", model = "sim" }}
datasets.d = {{ test = "{file}", calibration = 100{scorer} }}
grid = [{{ models = ["m"], datasets = ["d"], strategies = ["zero", "random", "iterative"] }}]
"""


def write(path, count):
    rows = ((f"What is {n} plus {n % 97}?", str(n + n % 97)) for n in range(int(count)))
    records = (dict(zip(NAMES, row, strict=True)) for row in rows)
    if path.suffix == ".parquet":
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(list(records)), path)
    elif path.suffix == ".xlsx":
        import openpyxl

        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in (NAMES, *rows):
            sheet.append(row)
        book.save(path)
    elif path.suffix == ".json":
        path.write_text(json.dumps(list(records)))
    elif path.suffix == ".jsonl":
        path.write_text("\n".join(map(json.dumps, records)))
    else:
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([NAMES, *rows])


def load(path, scorer):
    job = path.with_name("job.toml")
    job.write_text(JOB.format(file=path.name, scorer=f', scorer = "{scorer}"' if scorer else ""))
    used = measure("-m", "asyncbench", "plan", job, "--limit", 10, "--json")
    return f"{used.cpu:.1f} s, {used.megabytes:.0f} MB"


def main(formats):
    print("| format | rows | file, MB | scorer named | scorer guessed |\n|---|--:|--:|--:|--:|")
    for suffix in formats:
        for count in (100_000, 1_000_000):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, f"rows.{suffix}")
                this = ["-m", "benchmarks.files"]
                subprocess.run([sys.executable, *this, "write", path, str(count)], check=True)
                size = path.stat().st_size / 2**20
                figures = f"{count:,} | {size:.0f} | {load(path, 'number')} | {load(path, None)}"
            print(f"| {suffix} | {figures} |", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", path, count]:  # in its own process, since a child's peak includes ours
            write(Path(path), count)
        case formats:
            main(formats or FORMATS)
