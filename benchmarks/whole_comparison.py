"""The time and memory of the default `raysim compare` on simulated data of VERA 3's shape.

python benchmarks/whole_comparison.py [--persons N] [--structure S] [--workers N]

The time is of the whole command, from its start to its report. Run it twice, since a first run
compiles the kernels. Memory is the peak of the driver, Ray and the workers together.
"""

import argparse
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from time import perf_counter, sleep

import psutil

import raysim
from raysim.tables.writing import write


def memory(process):
    """Where the system can, it counts a page that processes share only once."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        for member in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                used = member.memory_full_info()
                total += getattr(used, "pss", used.rss)
    return total


def measure(persons, structure, workers, folder):
    data = raysim.simulate("subscores", set={"n_persons": persons, "structure": structure})
    items = raysim.simulate("subscores", set={"n_persons": 50}, table="items")
    write(data, folder / "data.csv")
    write(items, folder / "items.csv")
    command = [sys.executable, "-m", "raysim", "compare", "data.csv", "--items", "items.csv"]
    command += ["--id", "pupil", "--groups", "gender,language", "--workers", str(workers)]

    start, peak = perf_counter(), 0
    process = psutil.Popen([*command, "--address", "local"], cwd=folder, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, memory(process))
        sleep(0.5)
    seconds = perf_counter() - start
    if process.returncode:
        sys.exit(process.returncode)
    print(f"data         {persons:,} × {len(items)}, {structure}")
    print(f"workers      {workers}")
    print(f"time         {seconds:.1f} s")
    print(f"peak memory  {peak / 2**30:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--persons", type=int, default=81_454)
    parser.add_argument("--structure", default="two-tier")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(options.persons, options.structure, options.workers, Path(scratch))
