"""The rejection rate of M2* under a true model, which should lie between 3.5% and 6.5%.

raysim run benchmarks/m2_size/study.toml
raysim summary runs/m2-size
"""

from raysim import NotConverged
from raysim.irt.assessment.m2 import m2
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.estimate import estimate
from raysim.studies.recovery import generator


def generate(cell: generator.Cell, rng, fixed_rng):
    """A bifactor model gets three domains, which it needs to be well identified."""
    if cell.model == "bifactor":
        cell = cell.model_copy(update={"domains": 3})
    return generator.generate(cell, rng, fixed_rng=fixed_rng)


def tested(sitting):
    sample = Sample.from_matrix(sitting.codes, sitting.model.items.categories)
    fit = estimate(sitting.model, sample)
    if not fit.converged:
        raise NotConverged(f"No optimum after {fit.iterations} iterations.")
    return m2(fit)


def score(test, truth):
    return {"rejects": float(test.p < 0.05), "m2_per_df": test.m2 / test.df}
