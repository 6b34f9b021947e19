"""How often value ± 1.96 MCSE covers the true value of a measure, in runs to a target MCSE.

python benchmarks/target_coverage.py [--copies N] [--workers N]

Each level of the factor `copy` is an independent run, with a pilot and a count of its own. Every
measure's true value is known exactly. Loose targets are the hard cases, since counts are small.
"""

import argparse
import tempfile
from statistics import NormalDist

import raysim
from raysim.runner.cluster import connect

# The measure, the errors, the level of the method's interval, the target, and the true value.
CASES = [
    ("bias", "normal", 0.95, 0.2, 0.0),
    ("bias", "skewed", 0.95, 0.1, 0.0),
    ("rmse", "normal", 0.95, 0.07, 1.0),
    ("coverage", "normal", 0.95, 0.05, 0.95),
    ("coverage", "normal", 0.95, 0.01, 0.95),
    ("coverage", "normal", 0.80, 0.05, 0.80),
    ("rejection", "normal", 0.95, 0.02, 0.05),
]


def generate(cell, rng):
    error = rng.normal() if cell.errors == "normal" else rng.exponential() - 1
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
    covered = ((rows["value"] - truth).abs() <= 1.96 * rows["mcse"]).mean()
    print(
        f"{measure:<10}{errors:<8}{truth:>6.2f}{target:>8.2f}{rows['reps'].mean():>8.0f}"
        f"{(rows['mcse'] <= target).mean():>9.1%}{covered:>9.1%} "
        f"± {(covered * (1 - covered) / copies) ** 0.5:.1%}",
        flush=True,
    )
    return covered


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=2000)
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    print("measure   errors   truth  target    reps  reached  covered (required: 93%)")
    with connect("local", args.workers):
        shares = [simulate(seed, case, args.copies) for seed, case in enumerate(CASES)]
    raise SystemExit(0 if min(shares) >= 0.93 else 1)
