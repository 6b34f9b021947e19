"""How often `diff` raises a false alarm, and how often it catches a planted bias of 0.1.

    python -m benchmarks.analysis_diff [--pairs 1000] [--reps 100]

The study estimates the mean of 20 to 100 skewed draws with a standard deviation of 1. The bias is
planted in every cell, or in the most precise one only.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from raysim.analysis.diff import differences
from raysim.tables.writing import render
from raysim.workflows.results.analyse import open_results

SIZES = [20, 50, 100]


def study(seed: int, reps: int, biased: list[int]) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    cells = []
    for n in SIZES:
        draws = rng.exponential(size=(reps, n)) + 0.1 * (n in biased)
        numbers = {"estimate": draws.mean(axis=1), "se": stats.sem(draws, axis=1)}
        cells.append(pd.DataFrame({"n": n, "rep": range(reps), **numbers}))
    return pd.concat(cells)


def alarm(seeds: tuple[int, int], reps: int, biased: list[int]) -> bool:
    baseline = open_results(study(seeds[0], reps, []), factors="n", truth=1)
    changed = open_results(study(seeds[1], reps, biased), factors="n", truth=1)
    with baseline.results() as before, changed.results() as after:
        tests = differences(replace(before, seed=seeds[0]), replace(after, seed=seeds[1]))
    return bool(tests["differs"].any())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=1000)
    parser.add_argument("--reps", type=int, default=100)
    options = parser.parse_args()
    rows = []
    for case, step, biased in [
        ("other seed, no change", 1, []),
        ("other seed, bias in every cell", 1, SIZES),
        ("other seed, bias in one cell", 1, SIZES[-1:]),
        ("same seed, bias in one cell", 0, SIZES[-1:]),
    ]:
        alarms = [alarm((2 * k, 2 * k + step), options.reps, biased) for k in range(options.pairs)]
        rows.append((case, np.mean(alarms), stats.sem(alarms)))
    print(render(pd.DataFrame(rows, columns=["case", "alarms", "mcse"])))


if __name__ == "__main__":
    main()
