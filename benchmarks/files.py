"""Time and memory to read a file of short rows, in each format. Each read has its own process."""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import measure

FORMATS = ("csv", "tsv", "jsonl", "json", "parquet", "xlsx")
NAMES = ("input", "target")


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
            dialect = "excel" if path.suffix == ".csv" else "excel-tab"
            csv.writer(file, dialect).writerows([NAMES, *rows])


def read(path, count):
    from asyncbench.tables import Columns, read_items

    assert sum(1 for _ in read_items(path, Columns(), [])) == int(count)


def main(formats):
    print("| format | rows | file, MB | CPU, s | peak memory, MB |\n|---|--:|--:|--:|--:|")
    for suffix in formats:
        for count in (100_000, 1_000_000):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, f"rows.{suffix}")
                this = ["-m", "benchmarks.files"]
                subprocess.run([sys.executable, *this, "write", path, str(count)], check=True)
                used, size = measure(*this, "read", path, count), path.stat().st_size / 2**20
            figures = f"{count:,} | {size:.0f} | {used.cpu:.1f} | {used.megabytes:.0f}"
            print(f"| {suffix} | {figures} |", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write" | "read" as step, path, count]:
            (write if step == "write" else read)(Path(path), count)
        case formats:
            main(formats or FORMATS)
