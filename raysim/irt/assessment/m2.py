"""Limited-information fit: M2* (Cai & Hansen, 2013), which is M2 for binary items.

It compares the observed means and pairwise products of item scores with the model's. Their
covariance needs moments of four items, which are integrated with the same dimension reduction as
the likelihood. With missing responses each moment comes from the persons who have it, and the
covariance allows for their overlap, which is valid when responses are missing completely at random.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError, cholesky, qr, solve_triangular
from scipy.special import chdtrc, chndtr, chndtrinc

from raysim.errors import RaysimError
from raysim.irt import progress
from raysim.irt.arrays import Bools, Floats
from raysim.irt.assessment.moments import Implied, fourth_moments
from raysim.irt.data.margins import Margins
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.estimate import Optimum
from raysim.irt.kernels.lanes import padded

# The covariance of 150 items' moments takes 1 GB.
MOST_ITEMS = 150
# A pair of items that fewer persons share is left out.
_LEAST_PERSONS = 20


@dataclass(frozen=True)
class M2:
    """The test, RMSEA with its 90% interval, SRMSR, and TLI and CFI against independent items."""

    m2: float
    df: int
    p: float
    rmsea: float
    rmsea_lower: float
    rmsea_upper: float
    srmsr: float
    tli: float
    cfi: float


def m2(optimum: Optimum) -> M2:
    sample, free = optimum.sample, optimum.free
    if sample.n_items > MOST_ITEMS:
        raise RaysimError(
            f"M2* takes up to {MOST_ITEMS} items, since its memory grows with their fourth power, "
            f"and this test has {sample.n_items:,}. Test its parts one at a time."
        )
    progress.report("Computing M2*")
    observed, implied = Margins.of(sample), Implied(optimum.model)
    high, low = implied.pairs
    persons = observed.persons[high, low]
    kept = persons >= min(_LEAST_PERSONS, observed.persons[0, 0])
    df = int(kept.sum()) - free.size
    if df < 1:
        raise RaysimError(
            f"M2* has no degrees of freedom: {kept.sum()} means and products of items can't test "
            f"{free.size} parameters. It needs more items, or a simpler model."
        )
    expected = implied.products[high, low]
    residuals = observed.products[high, low] / np.maximum(persons, 1) - expected
    covariance, slopes = implied.covariance(), implied.derivatives(free, optimum.x)
    if (persons < observed.persons[0, 0]).any():
        covariance *= _overlaps(sample, implied)
        residuals *= persons
        slopes *= persons[:, None]
    else:
        residuals *= persons[0] ** 0.5
    statistic = _projected(covariance, slopes, residuals, kept)

    pairs = kept & (low > 0) & (high > 0)
    cells = high[pairs] - 1, low[pairs] - 1
    correlations = observed.correlations[cells]
    srmsr = np.sqrt(np.nanmean((correlations - implied.correlations[cells]) ** 2))
    # For independent items, M2* is the sum of n·r² over pairs.
    null, null_df = float(np.nansum(persons[pairs] * correlations**2)), int(pairs.sum())
    excess, scale = max(statistic - df, 0), df * (observed.persons[0, 0] - 1)
    rmsea = np.sqrt(np.array([excess, *_noncentralities(statistic, df)]) / scale).tolist()
    tli = (null / null_df - statistic / df) / (null / null_df - 1)
    cfi = 1 - excess / max(null - null_df, excess, 1e-12)
    return M2(statistic, df, float(chdtrc(df, statistic)), *rmsea, float(srmsr), tli, cfi)  # type: ignore[call-arg]


def _projected(covariance: Floats, slopes: Floats, residuals: Floats, kept: Bools) -> float:
    """The squared length of the whitened residuals, outside the span that parameters can absorb."""
    if not kept.all():
        covariance = covariance[np.ix_(kept, kept)]
    try:
        root = cholesky(covariance.T, overwrite_a=True, check_finite=False)
    except LinAlgError:
        raise RaysimError(
            "M2* does not exist for this fit: some items' responses follow from the others'. "
            "Leave out the items at a boundary."
        ) from None
    both = np.column_stack((slopes, residuals))[kept]
    whitened = solve_triangular(root, both, trans="T", check_finite=False)
    size = both.shape[1]
    return float(qr(whitened, mode="r", check_finite=False)[0][size - 1, size - 1] ** 2)


def _overlaps(sample: Sample, implied: Implied) -> Floats:
    """For each two moments, the persons who have both: the fourth moments of having answered."""
    has = sample.matrix()[:, implied.order] >= 0
    packed, counts = np.unique(np.packbits(has, axis=1), axis=0, return_counts=True)
    overlaps = np.zeros((len(implied.pairs[0]),) * 2)
    for start in range(0, len(counts), 512):
        patterns = np.unpackbits(packed[start : start + 512], axis=1, count=has.shape[1]).T
        weights = np.zeros(padded(patterns.shape[1]))
        weights[: patterns.shape[1]] = counts[start : start + 512]
        powers = np.zeros((len(patterns), 2, len(weights)))
        powers[:, :, : patterns.shape[1]] = patterns[:, None]
        fourth_moments(powers, np.zeros(len(patterns), int), weights, np.ones(1), overlaps)
    return overlaps


def _noncentralities(statistic: float, df: int) -> list[float]:
    """The ends of a 90% interval for the noncentrality of a chi-square statistic."""
    return [
        float(chndtrinc(statistic, df, share)) if chndtr(statistic, df, 0) > share else 0.0
        for share in (0.95, 0.05)
    ]
