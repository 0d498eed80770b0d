"""One million requests in one run, and the commands on the cache that it leaves."""

import tempfile
from pathlib import Path

from benchmarks.one_dataset import write_job
from benchmarks.processes import simulated_provider
from benchmarks.scale import run
from benchmarks.sharing import measure_commands


def main():
    with tempfile.TemporaryDirectory() as scratch, simulated_provider() as url:
        for requests in (50_000, 1_000_000):
            job = write_job(Path(scratch, str(requests)), url, requests)
            usage = run(job)
            rate = requests / usage.output["seconds"]  # without start-up
            print(
                f"{requests:,} requests: {rate:,.0f} a second, {usage.megabytes:.0f} MB", flush=True
            )
        usage = run(job)
        print(f"  again, cached: {usage.wall:.0f} s, {usage.megabytes:.0f} MB", flush=True)
        few = run(job, "--limit", 2000)
        print(f"  2,000 of them, cached: {few.output['seconds']:.2f} s after loading the job")
        measure_commands(job)


if __name__ == "__main__":
    main()
