"""The share of the cores' time that a whole study spends in replications, and its actors' memory.

python benchmarks/whole_study.py [STUDY] [--reps N] [--workers N] [--method M]

With benchmarks/trivial/study.toml as the study, the rate shows raysim's own cost per replication.
"""

import argparse
import tempfile
import threading
from contextlib import suppress
from time import perf_counter

import psutil

import raysim
from raysim.runner.cluster import connect
from raysim.runner.driver import drive


def watch_memory(peaks, stop):
    """Resident memory includes the shared libraries, so it overstates what one more actor costs."""
    driver = psutil.Process()
    while not stop.wait(1):
        peaks["driver"] = max(peaks["driver"], driver.memory_info().rss)
        for child in driver.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if child.name().startswith("ray::Actor"):
                    peaks["actor"] = max(peaks["actor"], child.memory_info().rss)


def measure(study, reps, workers, methods, out):
    request = raysim.prepare(study, out=out, reps=reps, methods=methods)
    request.planner.begin()
    peaks, stop, marks = {"driver": 0, "actor": 0}, threading.Event(), {}

    def note(progress):
        if progress.workers:
            marks.setdefault("ready", perf_counter())
        marks["end"] = perf_counter()

    threading.Thread(target=watch_memory, args=(peaks, stop), daemon=True).start()
    launch = perf_counter()
    with connect("local", workers) as cluster:
        progress = drive(request.job(), request.planner, cluster.most_workers, note)
    stop.set()

    seconds = marks["end"] - marks["ready"]
    print(request.describe())
    print(f"workers              {cluster.most_workers}")
    print(f"start-up             {marks['ready'] - launch:.1f} s")
    print(f"after start-up       {seconds:.1f} s")
    print(f"replications         {progress.done:,}, of which {progress.failed:,} failed")
    print(f"rate                 {progress.done / seconds:,.0f}/s")
    print(f"inside replications  {progress.core_seconds / seconds / cluster.most_workers:.1%}")
    print(f"files                {len(raysim.open_run(out).store.files('replications')):,}")
    for name, peak in peaks.items():
        print(f"{f'largest {name}':<21}{peak / 2**20:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="?", default="multi-attempt")
    parser.add_argument("--reps", type=int)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--method", action="append")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(options.study, options.reps, options.workers, options.method, folder)
