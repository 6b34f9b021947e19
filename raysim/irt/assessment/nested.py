"""The likelihood-ratio test of two nested fits."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from raysim.errors import RaysimError
from raysim.irt.estimation.estimate import Optimum


class LikelihoodRatio(NamedTuple):
    """`p` is that of `lr` / `scaling`. The scaling is 1 unless there are weights."""

    lr: float
    df: int
    p: float
    scaling: float


def likelihood_ratio(one: Optimum, other: Optimum) -> LikelihoodRatio:
    """Under weights, the ratio is scaled to have the mean of χ² (Satorra & Bentler, 2001)."""
    small, large = sorted((one, other), key=lambda optimum: optimum.free.size)
    first, second = small.sample, large.sample
    own, theirs = (np.sort(sample.counts[sample.counts > 0]) for sample in (first, second))
    same_weights = first.n_respondents == second.n_respondents and np.isclose(
        first.design_effect, second.design_effect, rtol=1e-9
    )
    if not (same_weights and np.array_equal(own, theirs)):
        raise RaysimError("These fits have different responses or weights. Fit both to the same.")
    lr, df = 2 * (large.loglik - small.loglik), large.free.size - small.free.size
    if not df or lr < -0.1 - 6 * (small.loglik_mcse + large.loglik_mcse):
        reason = "the larger fits worse" if df else "they have the same number of parameters"
        raise RaysimError(f"These fits are not nested: {reason}. Compare their AIC or BIC.")
    scaling = 1.0
    if first.weights is not None:
        effects = [optimum.covariance.design_effects for optimum in (small, large)]
        scaling = (effects[1] - effects[0]) / df
        # Two estimates of the design's effect can differ by more than a few parameters add.
        scaling = scaling if scaling > 0 else effects[1] / large.free.size
    return LikelihoodRatio(max(lr, 0), df, float(chdtrc(df, max(lr, 0) / scaling)), scaling)
