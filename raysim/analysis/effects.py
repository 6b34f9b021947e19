"""F tests and effect sizes."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from raysim.analysis.squares import Squares

# Past this noncentrality the series behind the exact distribution is slow, and not needed.
_LARGE_NONCENTRALITY = 1e6


def effects(
    names: Sequence[str], squares: Sequence[Squares], residual: Squares, total: float
) -> pd.DataFrame:
    """One row for each term, then a row for the residual that they are tested against."""
    sums = np.array([square.sum if square.df else np.nan for square in squares])
    df = np.array([square.df for square in squares], int)
    # What a perfect fit leaves is rounding error, and no yardstick for a test.
    testable = residual.df > 0 and residual.sum > 1e-24 * total > 0
    error = residual.sum / residual.df if testable else np.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        f = sums / df / error
        ends = np.array([_interval(*test, residual.df) for test in zip(f, df, strict=True)])
        table = pd.DataFrame(
            {
                "term": pd.Series(names, dtype="str"),
                "sum_sq": sums,
                "df": df,
                "F": f,
                "p": special.fdtrc(df, residual.df, f),
                "eta_sq": sums / total,
                "partial_eta_sq": sums / (sums + error * residual.df),
                "omega_sq": (sums - df * error) / (total + error),
                "partial_eta_sq_lower": ends.reshape(-1, 2)[:, 0],
                "partial_eta_sq_upper": ends.reshape(-1, 2)[:, 1],
            }
        )
    last = pd.DataFrame({"term": ["Residuals"], "sum_sq": [residual.sum], "df": [residual.df]})
    return pd.concat([table, last], ignore_index=True)


def _interval(f: float, df: int, residual_df: int) -> tuple[float, float]:
    """The 95% interval of partial η², by inverting the noncentral F distribution (Steiger)."""
    if not math.isfinite(f):
        return math.nan, math.nan

    def excess(noncentrality: float, probability: float) -> float:
        if noncentrality < _LARGE_NONCENTRALITY:
            # SciPy gives NaN for some probabilities that underflow.
            exact = special.ncfdtr(df, residual_df, noncentrality, f)
            if not math.isnan(exact):
                return float(exact) - probability
        mean = df + noncentrality  # Patnaik's approximation
        below = special.fdtr(mean**2 / (mean + noncentrality), residual_df, f * df / mean)
        return float(below) - probability

    def end(probability: float) -> float:
        if excess(0, probability) <= 0:
            return 0
        # Importing it takes as long as a small report does, and most never need it.
        from scipy import optimize

        noncentrality = optimize.brentq(excess, 0, 10 * f * df + 100, args=(probability,))
        return noncentrality / (noncentrality + df + residual_df + 1)

    return end(0.975), end(0.025)
