"""Limited-information fit: M2* (Cai & Hansen, 2013), which is M2 for binary items.

It compares the observed means and pairwise products of item scores with the model's. Their
covariance needs moments of four items, which are integrated with the same dimension reduction as
the likelihood. With missing responses each moment comes from the persons who have it, and the
covariance allows for their overlap, which is valid when responses are missing completely at random.
Weights count through their squares, which is valid as far as they are unrelated to the responses.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, cholesky, qr, solve_triangular
from scipy.special import chdtrc, chndtr, chndtrinc

from raysim.errors import RaysimError
from raysim.irt import progress
from raysim.irt.arrays import Bools, Floats
from raysim.irt.assessment.fourth_moments import add_pair_products
from raysim.irt.assessment.moments import Implied
from raysim.irt.data.margins import Margins
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.estimate import Optimum
from raysim.irt.model.free import FreeParameters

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
    if optimum.model.covariates:
        raise RaysimError("M2* takes no covariates. Test the model without them.")
    progress.report("Computing M2*")
    groups = zip(optimum.likelihood.by_group, free.by_group, strict=True)
    parts = [_of_group(part.sample, own, optimum.x[numbers]) for part, (own, numbers) in groups]
    n_moments = sum(part.n_moments for part in parts)
    df = n_moments - free.size
    if df < 1:
        raise RaysimError(
            f"M2* has no degrees of freedom: {n_moments} means and products of items can't test "
            f"{free.size} parameters. It needs more items, or a simpler model."
        )
    both = np.zeros((sum(len(part.reduced) for part in parts), free.size + 1))
    ends = np.cumsum([len(part.reduced) for part in parts])
    for part, (_, numbers), end in zip(parts, free.by_group, ends, strict=True):
        both[end - len(part.reduced) : end, np.append(numbers, free.size)] = part.reduced
    # The squared length of the whitened residuals, outside the span that parameters can absorb.
    statistic = float(_triangle(both)[free.size, free.size] ** 2)

    persons, observed, implied = np.hstack([part.pairs for part in parts])
    srmsr = np.sqrt(np.nanmean((observed - implied) ** 2))
    # For independent items, M2* is the sum of n·r² over pairs.
    null, null_df = float(np.nansum(persons * observed**2)), len(persons)
    excess, scale = max(statistic - df, 0), df * (sample.n_respondents / sample.design_effect - 1)
    rmsea = np.sqrt(np.array([excess, *_noncentralities(statistic, df)]) / scale).tolist()
    tli = (null / null_df - statistic / df) / (null / null_df - 1)
    cfi = 1 - excess / max(null - null_df, excess, 1e-12)
    return M2(statistic, df, float(chdtrc(df, statistic)), *rmsea, float(srmsr), tli, cfi)  # type: ignore[call-arg]


class _Moments(NamedTuple):
    """`reduced` has the products of the whitened derivatives and residuals, in fewer rows. `pairs`
    has each pair of items' persons, and its observed and implied correlations."""

    n_moments: int
    reduced: Floats
    pairs: Floats


def _of_group(sample: Sample, free: FreeParameters, x: Floats) -> _Moments:
    observed, implied = Margins.of(sample), Implied(free.at(x))
    high, low = implied.pairs
    persons = observed.persons[high, low]
    effective = persons / sample.design_effect
    kept = effective >= min(_LEAST_PERSONS, 0.999 * effective.max())
    expected = implied.products[high, low]
    residuals = observed.products[high, low] / np.maximum(persons, 1e-9) - expected
    covariance, slopes = implied.covariance(), implied.derivatives(free, x)
    if len(sample.lists.listed) < sample.n_respondents * sample.n_items:
        covariance *= _overlaps(sample)
        scale = persons
    else:
        scale = effective**0.5
    both = np.column_stack((slopes, residuals)) * scale[:, None]
    pairs = kept & (low > 0) & (high > 0)
    cells = high[pairs] - 1, low[pairs] - 1
    return _Moments(
        int(kept.sum()),
        _triangle(_whitened(covariance, both, kept)),
        np.array([effective[pairs], observed.correlations[cells], implied.correlations[cells]]),
    )


def _triangle(matrix: Floats) -> Floats:
    return np.asarray(qr(matrix, mode="r", check_finite=False)[0][: matrix.shape[1]], float)


def _whitened(covariance: Floats, both: Floats, kept: Bools) -> Floats:
    if not kept.all():
        covariance = covariance[np.ix_(kept, kept)]
    try:
        root = cholesky(covariance.T, overwrite_a=True, check_finite=False)
    except LinAlgError:
        raise RaysimError(
            "M2* does not exist for this fit: some items' responses follow from the others'. "
            "Leave out the items at a boundary."
        ) from None
    return np.asarray(solve_triangular(root, both[kept], trans="T", check_finite=False), float)


def _overlaps(sample: Sample) -> Floats:
    """For each two moments, the squared weights of the persons who have both. These are the fourth
    moments of having answered."""
    counts = np.bincount(sample.booklets, sample.person_weights**2).astype(float)
    examples = np.unique(sample.booklets, return_index=True)[1]
    overlaps = np.zeros((math.comb(sample.n_items + 1, 2),) * 2)
    for start in range(0, len(counts), 512):
        some = slice(start, start + 512)
        answered = sample.take(examples[some]).matrix().T >= 0
        add_pair_products(answered.astype(float), counts[some], overlaps)
    return overlaps


def _noncentralities(statistic: float, df: int) -> list[float]:
    """The ends of a 90% interval for the noncentrality of a chi-square statistic."""
    return [
        float(chndtrinc(statistic, df, share)) if chndtr(statistic, df, 0) > share else 0.0
        for share in (0.95, 0.05)
    ]
