"""How often runs to a target MCSE reach it, and value ± 1.96 MCSE covers the true value.

python benchmarks/target_coverage.py [--copies N] [--workers N] [--only TEXT]

Each level of the factor `copy` is an independent run, with a pilot and a count of its own. Every
measure's true value is known exactly. Loose targets are the hard cases, since counts are small.
`shift` is the mean error of the measure, in units of the target.
"""

import argparse
import tempfile
from math import e
from statistics import NormalDist

import raysim
from raysim.runner.cluster import connect

# The measure, the errors, the level of the method's interval, the target, and the true value.
CASES = [
    ("bias", "normal", 0.95, 0.2, 0.0),
    ("bias", "exponential", 0.95, 0.1, 0.0),
    ("bias", "lognormal", 0.95, 0.1, 0.0),
    ("bias", "t5", 0.95, 0.1, 0.0),
    ("rmse", "normal", 0.95, 0.07, 1.0),
    ("rmse", "exponential", 0.95, 0.1, 1.0),
    ("rmse", "t5", 0.95, 0.1, 1.0),
    ("coverage", "normal", 0.95, 0.05, 0.95),
    ("coverage", "normal", 0.95, 0.01, 0.95),
    ("coverage", "normal", 0.80, 0.05, 0.80),
    ("rejection", "normal", 0.95, 0.02, 0.05),
]


def generate(cell, rng):
    """An error with a mean of 0 and a variance of 1."""
    match cell.errors:
        case "exponential":
            error = rng.exponential() - 1
        case "lognormal":
            error = (rng.lognormal() - e**0.5) / (e * (e - 1)) ** 0.5
        case "t5":
            error = rng.standard_t(5) * 0.6**0.5
        case _:
            error = rng.normal()
    return error, {"mu": 0.0}


def observe(data, *, z):
    p = 2 * NormalDist().cdf(-abs(data))
    return {"mu": raysim.Estimate(data, lower=data - z, upper=data + z, p=p)}


def simulate(seed, case, copies):
    measure, errors, level, target, truth = case
    study = {
        "seed": seed,
        "reps": 1,
        "generator": generate,
        "factors": {"copy": range(copies)},
        "settings": {"errors": errors},
        "methods": {"observe": {"function": observe, "z": NormalDist().inv_cdf((1 + level) / 2)}},
    }
    with tempfile.TemporaryDirectory() as out:
        run = raysim.run(study, out=out, target_mcse=target, measures=measure, quiet=True)
        rows = run.summary(measures=measure, long=True)
        pilot = raysim.open_run(f"{out}/pilot-100").status()["done"].item() / copies
    covered = ((rows["value"] - truth).abs() <= 1.96 * rows["mcse"]).mean()
    reached, shift = (rows["mcse"] <= target).mean(), (rows["value"] - truth) / target
    error = (covered * (1 - covered) / copies) ** 0.5
    print(
        f"{measure:<10}{errors:<12}{truth:>6.2f}{target:>8.2f}{pilot:>7.0f}"
        f"{rows['reps'].mean():>7.0f}{reached:>9.1%}{covered:>9.1%} ± {error:.1%}"
        f"{shift.mean():>7.2f} ± {shift.sem():.2f}",
        flush=True,
    )
    return reached >= 0.99 and covered + 1.96 * error >= 0.93


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=2000)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--only", default="", help="Such as rmse, or t5.")
    args = parser.parse_args()
    print("Required: 99% reached, and 93% covered within Monte Carlo error.")
    print("measure   errors       truth  target  pilot   reps  reached  covered         shift")
    cases = [(seed, case) for seed, case in enumerate(CASES) if args.only in str(case)]
    with connect("local", args.workers):
        held = [simulate(seed, case, args.copies) for seed, case in cases]
    raise SystemExit(0 if all(held) else 1)
