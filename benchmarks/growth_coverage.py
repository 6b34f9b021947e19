"""Whether the growth model's gain is unbiased, and its intervals cover, at its default settings.

    python -m benchmarks.growth_coverage [--students 200,2000] [--slopes 0.5,1,2] [--reps N]
    python -m benchmarks.growth_coverage --rare 4,10,30 [--reps N]

Students answer 30 items on each of two visits. Slopes are log-normal around the given mean, with
an SD of a quarter of it. Gains are N(0.5, 0.3²), or all 0. By default a cell has replications for
about 80,000 students in all. Each figure is a mean over the fits, ± its Monte Carlo error.

With --rare, only wrong answers are retried, at items that have so many students each.
"""

import argparse
import itertools

import numpy as np
import pandas as pd
from scipy.special import expit

import raysim

N_ITEMS, GAIN, GAIN_SD, Z = 30, 0.5, 0.3, 1.96
MOST_BIAS, LEAST_COVERAGE, MOST_FLAGGED = 0.04, 0.93, 0.07


def simulate(rng, n_students, slope, gain, gain_sd):
    """A log, and each student's θ₁, θ₂ and growth."""
    slopes = slope * rng.lognormal(-(0.25**2) / 2, 0.25, N_ITEMS)
    first, growth = rng.normal(size=n_students), rng.normal(gain, gain_sd, n_students)
    theta = np.stack((first, first + growth))
    p = expit(theta[:, :, None] * slopes + rng.normal(size=N_ITEMS))
    visit, person, item = np.indices(p.shape).reshape(3, -1)
    correct = (rng.random(p.shape) < p).ravel().astype(int)
    log = pd.DataFrame({"person": person, "item": item, "visit": visit + 1, "correct": correct})
    return log, np.column_stack((*theta, growth))


def rare_retries(rng, students_per_item, n_students=1000, n_met=20, most_attempts=5):
    """Nobody grows, and student × item has a lasting effect with an SD of 1."""
    n_items = n_students * n_met // students_per_item
    item = np.array([rng.choice(n_items, n_met, replace=False) for _ in range(n_students)])
    slopes, intercepts = 1.2 * rng.lognormal(0, 0.2, n_items), rng.normal(size=n_items)
    logit = slopes[item] * rng.normal(size=(n_students, 1)) + intercepts[item]
    needed = rng.geometric(expit(logit + rng.normal(size=item.shape)))[..., None]
    person, k, before = np.nonzero(np.arange(most_attempts) < needed)
    correct = (before + 1 == needed[person, k, 0]).astype(int)
    return pd.DataFrame({"person": person, "item": item[person, k], "correct": correct})


def rare_items(students_per_item, reps):
    rng = np.random.default_rng(students_per_item)
    logs = (rare_retries(rng, students_per_item) for _ in range(reps))
    gains = [raysim.fit(log, model="growth", quiet=True).gain for log in logs]
    found = pd.DataFrame({"bias": x.mean, "gain": x.lower < 0 < x.upper} for x in gains)
    print(f"{students_per_item} students an item, {reps} replications: {_figures(found)}")
    return abs(found["bias"].mean()) < MOST_BIAS


def _figures(found):
    return ", ".join(f"{name} {x.mean():.3f} ± {x.sem():.3f}" for name, x in found.items())


def covered(log, truth):
    fit = raysim.fit(log, model="growth", quiet=True)
    scores = fit.scores().rename(index=int).sort_index().to_numpy()
    return fit.gain, (np.abs(scores[:, ::2] - truth) < Z * scores[:, 1::2]).mean(axis=0)


def replication(rng, n_students, slope):
    gain, (first, later, growth) = covered(*simulate(rng, n_students, slope, GAIN, GAIN_SD))
    no_gain, (_, _, no_growth) = covered(*simulate(rng, n_students, slope, 0, 0))
    return {
        "bias": gain.mean - GAIN,
        "gain": np.mean([gain.lower < GAIN < gain.upper, no_gain.lower < 0 < no_gain.upper]),
        "theta_1": first,
        "theta_2": later,
        "growth": growth,
        "flagged": 1 - no_growth,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", default="200,2000")
    parser.add_argument("--slopes", default="0.5,1,2")
    parser.add_argument("--reps", type=int)
    parser.add_argument("--rare")
    options, holds = parser.parse_args(), True
    if options.rare:
        each = [rare_items(int(n), options.reps or 20) for n in options.rare.split(",")]
        raise SystemExit(0 if all(each) else 1)
    sizes, slopes = map(int, options.students.split(",")), map(float, options.slopes.split(","))
    for n_students, slope in itertools.product(sizes, slopes):
        rng = np.random.default_rng([n_students, round(100 * slope)])
        reps = options.reps or max(80_000 // n_students, 2)
        found = pd.DataFrame(replication(rng, n_students, slope) for _ in range(reps))
        mean, figures = found.mean(), _figures(found)
        print(f"{n_students} students, slope {slope:g}, {reps} replications: {figures}", flush=True)
        holds &= abs(mean["bias"]) < MOST_BIAS and mean["flagged"] <= MOST_FLAGGED
        holds &= mean["gain":"growth"].min() >= LEAST_COVERAGE
    raise SystemExit(0 if holds else 1)


if __name__ == "__main__":
    main()
