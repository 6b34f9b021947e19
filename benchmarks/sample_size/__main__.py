"""How often the intervals of `raysim solve` cover, and its cost beside SimDesign's SimSolve.

python -m benchmarks.sample_size [--seeds N] [--peer-seeds N]

The search is that of `raysim solve`, with its defaults, on replications that are drawn in memory.
A search's squared error falls as 1 / replications, so their product is its cost. That is given as
a multiple of the least possible: the variance of spending every replication at the true answer,
with the slope known. SimSolve needs RAYSIM_RSCRIPT, and about five seconds a seed.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.sample_size.problems import PROBLEMS
from raysim.tables.writing import render

IN_R = {"t test, d = 0.5, power 0.8": "t", "Correlation 0.3, power 0.8": "correlation"}


def cost(problem, reps, roots):
    """With its standard error."""
    costs = np.mean(reps) * (roots - problem.answer) ** 2 / problem.least_cost
    costs = costs[np.isfinite(costs)]
    return f"{costs.mean():.2f} ({costs.std(ddof=1) / len(costs) ** 0.5:.2f})"


def simsolve(name, seeds):
    call = [os.environ["RAYSIM_RSCRIPT"], Path(__file__).with_name("simsolve.R"), name, str(seeds)]
    with tempfile.TemporaryDirectory() as folder:
        printed = subprocess.run(call, cwd=folder, stdout=subprocess.PIPE, text=True, check=True)
    return np.loadtxt(printed.stdout.splitlines(), unpack=True)


def row(name, problem, seeds, peer_seeds):
    searches = [problem.search(seed) for seed in range(seeds)]
    reps = [search.counts.total() for search in searches]
    found = pd.DataFrame(search.levels for search in searches)
    covers = (found["lower"] <= problem.answer) & (problem.answer <= found["upper"])
    beside = peer_seeds and name in IN_R
    return {
        "Problem": name,
        "Answer": f"{problem.answer:.4g}",
        "Covers": f"{covers.mean():.1%}",
        "Replications": f"{np.mean(reps):,.0f}",
        "Cost (SE)": cost(problem, reps, found["place"].to_numpy()),
        "SimSolve's cost": cost(problem, *simsolve(IN_R[name], peer_seeds)) if beside else "",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--peer-seeds", type=int, default=60, help="0 leaves SimSolve out")
    options = parser.parse_args()
    rows = [row(*problem, options.seeds, options.peer_seeds) for problem in PROBLEMS.items()]
    print(render(pd.DataFrame(rows), "markdown"), end="")
