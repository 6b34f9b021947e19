"""The compute of a run to a target MCSE, against the fixed count that its worst cell needs.

python benchmarks/target_compute.py [STUDY] [--measure M] [--target-mcse X] [--out RUN]

Compute is replications weighted by their cell's mean `seconds`, so both sides have the same prices.
The fixed count comes from the spread that the finished run shows, with no margin added.
"""

import argparse
import math
import tempfile

import raysim
from raysim.workflows.study.targeting import PILOT_REPS


def measure(study, name, target, workers, out):
    run = raysim.run(study, out=out, target_mcse=target, measures=name, workers=workers)
    keys = ", ".join(f'"{factor}"' for factor in [*run.study.factors, "method"])
    query = (
        "SELECT count(*) AS reps, avg(seconds) AS price FROM replications "
        f"GROUP BY {keys} ORDER BY {keys}"
    )
    cells = run.sql(query)
    summary = run.summary(measures=name, long=True)
    mcse = summary["mcse"]
    fixed = math.ceil((mcse**2 * summary["reps"]).max() / target**2)
    pilot = raysim.open_run(f"{out}/pilot-{PILOT_REPS}").sql(query)
    share = ((cells["reps"] + pilot["reps"]) @ cells["price"]) / (fixed * cells["price"].sum())
    print(f"replications a cell    {cells['reps'].min():,} to {cells['reps'].max():,}")
    print(f"cells within target    {(mcse <= target).sum()} of {len(mcse)}")
    print(f"largest MCSE           {mcse.max():.3g}, for a target of {target:g}")
    print(f"fixed count needed     {fixed:,}")
    print(f"compute, with pilot    {share:.2f} of the fixed count's (required: at most 0.50)")
    return share <= 0.5


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="?", default="multi-attempt")
    parser.add_argument("--measure", default="bias_2")
    parser.add_argument("--target-mcse", type=float, default=0.005)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--out", help="Keeps the run, and resumes it.")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        met = measure(args.study, args.measure, args.target_mcse, args.workers, args.out or folder)
    raise SystemExit(0 if met else 1)
