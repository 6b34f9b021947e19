"""Whether a fit that says `converged` has the highest optimum, and whether its status is right.

python -m benchmarks.random_models [FIRST_SEED] [COUNT]

Each seed draws a structure, an item type, a size and some reversed items. One model in four is
fitted to data from another structure. The fit is compared with the best of 20 random starts. The
best of 20 noisy log-likelihoods is too high, so any gap is measured again with fresh draws.
"""

import sys
from collections import Counter
from dataclasses import replace

import numpy as np

from raysim.irt.data.sample import Sample
from raysim.irt.estimation.diagnosis import diagnose
from raysim.irt.estimation.estimate import estimate
from raysim.irt.estimation.maximisation import FINISH, SEARCH, begin, maximise
from raysim.irt.estimation.start import starting_values
from raysim.irt.model.free import FreeParameters
from raysim.irt.model.item_types import ITEM_TYPES
from raysim.studies.recovery.generator import Cell, generate

STRUCTURES = [
    "unidimensional",
    "uncorrelated",
    "correlated",
    "within",
    "bifactor",
    "testlet",
    "two-tier",
]
STARTS, MARGIN, REPEATS = 20, 0.1, 30


def drawn(seed):
    """A model, its sample, and whether it is the true model and plainly identified."""
    rng = np.random.default_rng(seed)
    structure, itemtype = rng.choice(STRUCTURES), rng.choice(list(ITEM_TYPES))
    domains = int(rng.integers(3, 6) if structure == "bifactor" else rng.integers(2, 6))
    each = int(rng.integers(8, 13) if structure in ("testlet", "two-tier") else rng.integers(5, 9))
    cell = Cell(
        model=structure,
        itemtype=itemtype,
        n_persons=rng.choice([500, 1000, 2000]),
        n_items=domains * each,
        missing=rng.choice([0, 0, 0.2]),
        fixed_items=False,
        domains=domains,
        testlets_per_domain=2,
        correlation=rng.uniform(0.1, 0.8),
        categories=rng.integers(3, 6),
    )
    model = generate(cell, rng, rng)[0].model
    is_true = rng.random() < 0.75
    other = {} if is_true else {"model": rng.choice(["correlated", "within"])}
    truth = cell.model_copy(update=other)
    codes, top = generate(truth, rng, rng)[0].codes, model.items.categories - 1
    if ITEM_TYPES[itemtype].slopes == "free" and itemtype != "3pl":
        reversed_items = rng.random(len(top)) < rng.choice([0, 0.3, 0.5])
        codes = np.where(reversed_items & (codes >= 0), top - codes, codes).astype(np.int8)
    # Specific slopes of binary items in a small sample may well be undetermined.
    is_plain = is_true and (structure not in ("bifactor", "two-tier") or top[0] > 1)
    return cell, model, Sample.from_matrix(codes, model.items.categories), is_plain


def objective(optimum):
    return optimum.loglik - optimum.free.penalty(optimum.x)[0]


def afresh(optimum, x):
    """The objective at x, with other draws than any that chose it."""
    likelihoods = (replace(optimum.likelihood, seed=1 + k) for k in range(REPEATS))
    found = [each.evaluated(optimum.free.values(x))[1] for each in likelihoods]
    return np.array(found) - optimum.free.penalty(x)[0]


def from_random_start(optimum, rng):
    model = optimum.free.model
    slopes, angles = (model.select(kind) for kind in ("slope", "correlation"))
    slopes = slopes[model.table.is_free[slopes]]
    table = model.table.started(slopes, rng.normal(0.3, 1, len(slopes)))
    table = table.started(angles, rng.uniform(-0.5, 0.5, len(angles)))
    x = starting_values(FreeParameters(model.having(table)), optimum.sample).x
    found = maximise(begin(optimum.likelihood, optimum.free, x), [SEARCH], 300)
    if found.point.value < objective(optimum) - 30:
        return found.point
    return maximise(found, [FINISH], 400).point


def main(first=0, count=500):
    statuses, below, miscalled = [], [], []
    for seed in range(first, first + count):
        cell, model, sample, is_plain = drawn(seed)
        if not sample.counts.all():
            continue
        optimum, rng = estimate(model, sample), np.random.default_rng(seed)
        status = next((problem.status for problem in diagnose(optimum)), "converged")
        statuses.append(status)
        size = f"{cell.n_persons} × {cell.n_items}"
        name = f"{seed}: {cell.model} {cell.itemtype}, {size}, {optimum.method}"
        if is_plain and status in ("not_identified", "out_of_iterations"):
            miscalled.append(seed)
            print(name, status, flush=True)
        if status == "converged":
            best = max(
                (from_random_start(optimum, rng) for _ in range(STARTS)), key=lambda p: p.value
            )
            gap, mcse = best.value - objective(optimum), 0.0
            if gap > MARGIN:
                gaps = afresh(optimum, best.x) - afresh(optimum, optimum.x)
                gap, mcse = gaps.mean(), gaps.std(ddof=1) / REPEATS**0.5
            if gap > MARGIN:
                below.append(seed)
                print(name, f"{gap:.2f} below (Monte Carlo error {mcse:.2f})", flush=True)
    print(dict(Counter(statuses)))
    print(f"{len(below)} converged below the best start; {len(miscalled)} plain ones miscalled.")
    return bool(below or miscalled)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
