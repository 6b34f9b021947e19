"""How often a report's `largest-effects` names any effect in a study that has none.

    python -m benchmarks.null_effects [--studies 200] [--only TEXT]

Two methods share their data. Their errors have the same distribution everywhere, so no measure
depends on the method or on any factor. The case "example" is the study of docs/study-files.md,
whose RMSE does depend on n, tails and the method, and whose bias on nothing.
"""

import argparse
import itertools
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import raysim
from benchmarks.synthetic_run import write_run
from raysim.report.effects import effects
from raysim.report.measured import measure
from raysim.report.notes import Notes

ERRORS = {
    "normal": lambda rng, size: rng.normal(size=size),
    "skewed": lambda rng, size: rng.lognormal(size=size) - np.exp(0.5),
    "heavy": lambda rng, size: rng.standard_t(3, size),
}
CASES = {
    "normal, 100 replications": {},
    "skewed, 5 replications": {"errors": "skewed", "reps": 5},
    "heavy tails, common random numbers": {"errors": "heavy", "common": ["a"]},
    "skewed, failures and a gap": {"errors": "skewed", "failing": 0.2},
}


def null_study(folder, seed, *, errors="normal", reps=100, common=(), failing=0.0, **study):
    """With `failing`, the second method fails that often, and always in the first cell."""
    rng = np.random.default_rng(seed)
    factors = {"a": [1, 2, 3], "b": ["x", "y", "z"], "c": [0.1, 0.2]}
    shape = (3, 3, 2, reps)
    shared = ERRORS[errors](rng, (1 if common else 3, *shape[1:], 1))
    estimates = (2 * shared + ERRORS[errors](rng, (*shape, 2))) / 3
    failed = (rng.random(estimates.shape) < failing) & [False, True]
    failed[0, 0, 0, :, 1] = failing > 0
    methods = ["first", "second"]
    return stored(folder, factors, methods, estimates, failed, common=list(common), **study)


def example_study(folder, seed, reps=1000):
    rng = np.random.default_rng(seed)
    factors = {"n": [20, 100], "tails": {"light": 30, "heavy": 3}}
    samples = [rng.standard_t(df, (reps, n)) for n in (20, 100) for df in (30, 3)]
    estimates = np.array([np.c_[x.mean(axis=1), stats.trim_mean(x, 0.2, axis=1)] for x in samples])
    return stored(folder, factors, ["mean", "trimmed"], estimates)


def stored(folder, factors, methods, estimates, failed=False, se=np.nan, **study):
    """`estimates` of 0 and whether they `failed`, by factors, replications and methods."""
    reps, failed = estimates.shape[-2], np.broadcast_to(failed, estimates.shape).ravel()
    keys = itertools.product(*factors.values(), range(1, reps + 1), methods)
    rows = pd.DataFrame(keys, columns=[*factors, "rep", "method"])
    named = rows.assign(parameter="mu", truth=0.0, estimate=estimates.ravel(), se=se)[~failed]
    chunk = rows.assign(status=np.where(failed, "error", "ok")), named
    write_run(Path(folder), [chunk], factors=factors, methods=methods, reps=reps, **study)
    return raysim.open_run(folder)


def named_effects(run):
    """The terms that the report names, by outcome. The rest of the page is not built."""
    with run.results() as results:
        measured = measure(run.study, Notes(), results, abridge=True)
        [table] = effects(measured, run.study.anova).headline
    texts = table.rows.set_index("Outcome")["Largest effects"].replace("None stands out", "")
    return {
        outcome: {part.rpartition(" (")[0] for part in text.split("; ")} - {""}
        for outcome, text in texts.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--only", default="", help="Such as normal, or example.")
    options = parser.parse_args()
    studies = {case: partial(null_study, **settings) for case, settings in CASES.items()}
    most, holds = 0.05 + 1.96 * (0.05 * 0.95 / options.studies) ** 0.5, True
    for case, study in (studies | {"example": example_study}).items():
        if options.only not in case:
            continue
        reports = []
        for seed in range(options.studies):
            with tempfile.TemporaryDirectory() as folder:
                reports.append(named_effects(study(folder, seed)))
        if case == "example":
            found = [named.pop("RMSE, mu") >= {"n", "Tails", "Method"} for named in reports]
            print(f"example: RMSE names n, tails and the method in {np.mean(found):.1%}")
        alarms = [any(named.values()) for named in reports]
        print(f"{case}: a false effect in {np.mean(alarms):.1%} ± {stats.sem(alarms):.1%}")
        holds &= np.mean(alarms) <= most
    raise SystemExit(0 if holds else 1)


if __name__ == "__main__":
    main()
