"""Allowing for the number of tests."""

import numpy as np

from raysim.analysis.results import Floats


def holm(p: Floats) -> Floats:
    """Holm's adjusted p-values. NaN is no test, and stays NaN."""
    order = np.argsort(p, kind="stable")[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full_like(p, np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
