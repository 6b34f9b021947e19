"""Replications a second of the trivial study, beside R SimDesign on the same cores.

RAYSIM_RSCRIPT=Rscript python benchmarks/trivial/versus_simdesign.py [--cores N]

Start-up is left out on both sides. raysim's time includes writing every replication to disk.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path
from time import perf_counter

import raysim
from raysim.runner.cluster import connect
from raysim.runner.driver import drive

HERE = Path(__file__).resolve().parent
REQUIRED = 4


def raysim_rate(reps, cores):
    marks = []

    def note(progress):
        if progress.workers:
            marks.append(perf_counter())

    with tempfile.TemporaryDirectory() as out, connect("local", cores):
        request = raysim.prepare(HERE / "study.toml", out=out, reps=reps)
        request.planner.begin()
        progress = drive(request.job(), request.planner, cores, note)
    return progress.statuses["ok"] / (marks[-1] - marks[0])


def simdesign_rate(reps, cores):
    rscript = os.environ.get("RAYSIM_RSCRIPT", "Rscript")
    with tempfile.TemporaryDirectory() as folder:
        command = [rscript, HERE / "simdesign.R", str(reps), str(cores)]
        printed = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True)
    done, seconds = map(float, printed.stdout.split()[-2:])
    return done / seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--reps", type=int, default=400_000, help="raysim's, for each cell")
    parser.add_argument("--peer-reps", type=int, default=20_000, help="SimDesign's, for each cell")
    args = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.cores])
    ours, theirs = raysim_rate(args.reps, args.cores), simdesign_rate(args.peer_reps, args.cores)
    print(f"raysim     {ours:>9,.0f}/s")
    print(f"SimDesign  {theirs:>9,.0f}/s")
    print(f"ratio      {ours / theirs:>9.1f} (required: {REQUIRED})")
    raise SystemExit(0 if ours >= REQUIRED * theirs else 1)
