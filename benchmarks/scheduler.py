"""A projection: the real scheduler and planner, serving simulated workers on a simulated clock.

python benchmarks/scheduler.py [--workers 10000] [--reps 1000000 4000000] [--call-ms MS]

The driver's clock advances by the time that scheduling and writing plans really take, and by the
cost of a Ray call for each chunk, which is measured first on a private Ray unless it is given.
Workers are all there from the start, and their own writes take no time. Each number of
replications gets a process of its own, so that the driver's memory can be compared.
"""

import argparse
import heapq
import itertools
import multiprocessing
import random
import re
import tempfile
from collections import deque
from pathlib import Path
from time import perf_counter

from raysim.design.study import Study
from raysim.runner.cluster import connect
from raysim.runner.scheduler import Scheduler, Timing, pause_seconds
from raysim.store.planning import Planner

CELLS = 180
CHEAPEST_SECONDS, COSTLIEST_SECONDS = 0.003, 0.06


def seconds_for_a_call(calls=5000):
    """Through the real pool, with actors that do nothing."""
    with connect("local", None) as cluster:
        from raysim.runner.pool import Pool

        with Pool(lambda: lambda task: task, cluster.most_workers) as pool:
            while pool.size < cluster.most_workers:
                pool.resize(calls, grow=False)
                list(pool.wait(1))
            start, waiting = perf_counter(), calls
            while waiting or pool.busy:
                for _ in range(pool.openings(waiting)):
                    pool.submit(waiting)
                    waiting -= 1
                list(pool.wait(1))
            return (perf_counter() - start) / calls


def project(workers, reps, call_seconds, out):
    rng = random.Random(1)
    ratio = COSTLIEST_SECONDS / CHEAPEST_SECONDS
    costs = [CHEAPEST_SECONDS * ratio ** rng.random() for _ in range(CELLS)]
    design = {"factors": {"cell": list(range(CELLS))}, "methods": {"m": {"function": "a:b"}}}
    planner = Planner(
        out, Study(name="projection", seed=1, reps=reps, generator="a:b", **design), {}
    )
    planner.begin()
    scheduler = Scheduler(planner.backlog.spans)

    clock = work = 0.0
    free, reports, order = [0.0] * workers, [], itertools.count()
    openings, arrived = deque([*range(workers)] * 2), []
    while True:
        start = perf_counter()
        for timings in arrived:
            scheduler.record(timings)
        shares = [share for _ in openings if (share := scheduler.take(workers))]
        chunks = planner.plan(shares)
        clock += perf_counter() - start
        for chunk in chunks:
            clock += call_seconds
            timings = [
                Timing(*span[:2], n, n * costs[span.cell[0]] * rng.uniform(0.8, 1.2), n)
                for span in chunk.spans
                for n in [len(span.reps)]
            ]
            worker, seconds = openings.popleft(), sum(timing.seconds for timing in timings)
            free[worker] = max(free[worker], clock) + seconds
            work += seconds
            heapq.heappush(reports, (free[worker], next(order), worker, timings))
        if not scheduler.unassigned:
            break
        clock, arrived = max(clock + pause_seconds(workers), reports[0][0]), []
        while reports and reports[0][0] <= clock:
            *_, worker, timings = heapq.heappop(reports)
            openings.append(worker)
            arrived.append(timings)

    print(f"workers         {workers:,}")
    print(f"a call          {call_seconds * 1000:.2f} ms")
    print(f"replications    {CELLS * reps:,} in {next(order):,} chunks")
    print(f"projected time  {max(free):,.0f} s")
    print(f"workers busy    {work / workers / max(free):.1%}")
    # The peak from getrusage would include that of the parent, which has run Ray.
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    print(f"driver memory   {peak / 1024:.0f} MB\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=10_000)
    parser.add_argument("--reps", type=int, nargs="+", default=[1_000_000, 4_000_000])
    parser.add_argument("--call-ms", type=float)
    options = parser.parse_args()
    call = options.call_ms / 1000 if options.call_ms else seconds_for_a_call()
    for reps in options.reps:
        with (
            tempfile.TemporaryDirectory() as folder,
            multiprocessing.get_context("spawn").Pool(1) as process,
        ):
            process.apply(project, (options.workers, reps, call, folder))
