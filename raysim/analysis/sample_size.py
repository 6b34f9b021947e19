"""How many replications give a measure a certain Monte Carlo error, judged from a pilot."""

import numpy as np
import pandas as pd
from scipy import special

from raysim.analysis.measures import Measure
from raysim.analysis.results import Integers, Results
from raysim.analysis.terms import Terms

ASSURANCE = 0.999
"""The pilot's variance is raised to this upper confidence limit, so that few cells of many miss."""
RARER_OUTCOMES = 40
"""With fewer successes or failures than this, a rate ± 1.96 MCSE covers too seldom."""
PER_SQUARED_SKEWNESS = 40
"""The same for any other measure, since a rare outcome's skewness² is about 1 / its rate."""


def spreads(results: Results, measure: Measure, last_rep: Integers | None = None) -> pd.DataFrame:
    """Each cell's and parameter's `variance`: n replications give an MCSE of √(variance / n).

    Also its `n`, whether it `is_rate`, and the `skewness` and `kurtosis` of its terms. A rate
    counts two more successes and two more failures (Agresti and Coull), so that a short pilot in
    which every interval covers does not promise an MCSE of zero.
    """
    source = Terms(results, [measure], last_rep=last_rep)
    cells = source.cells()
    mean, sd = cells["term_mean"].to_numpy(), cells["term_sd"].to_numpy()
    sums, is_rate = np.zeros((3, len(cells))), measure.rule in ("mean", "rate")
    for batch in source.batches(cells, list(cells["term"].unique())) if len(cells) else ():
        [terms] = batch.terms.values()
        key, terms = batch.key[~np.isnan(terms)], terms[~np.isnan(terms)]
        is_rate &= bool(np.isin(terms, (0, 1)).all())
        with np.errstate(all="ignore"):
            standard = (terms - mean[key]) / sd[key]
            sums += [np.bincount(key, standard**power, len(cells)) for power in (2, 3, 4)]
    n = cells["n"]
    rate = (n * cells["value"] + 2) / (n + 4)
    second, third, fourth = (pd.Series(total) / n for total in sums)
    return cells[["cell", "parameter", "n"]].assign(
        variance=rate * (1 - rate) if is_rate else cells["mcse"] ** 2 * n,
        is_rate=is_rate,
        skewness=(third / second**1.5).fillna(0),
        kurtosis=(fourth / second**2).fillna(3),
    )


def needs(spread: pd.DataFrame, mcse: float) -> pd.DataFrame:
    """For rows of `spreads`: the successful replications that are `likely` and `enough` to do.

    `margin` is the ratio of the variance's upper limit to its estimate. The variance of terms with
    kurtosis κ is as well known as that of 2n / (κ − 1) normal ones.
    """
    n, variance, is_rate = spread["n"], spread["variance"], spread["is_rate"]
    df = (2 * n / (spread["kurtosis"] - (n - 3) / (n - 1))).clip(upper=n - 1).mask(is_rate, n - 1)
    margin = df / special.chdtri(df, ASSURANCE)
    least = (PER_SQUARED_SKEWNESS * spread["skewness"] ** 2).mask(
        is_rate, RARER_OUTCOMES / variance
    )
    likely = variance / mcse**2
    # One value alone shows no spread.
    enough = (likely * margin).clip(lower=least).fillna(np.inf)
    return pd.DataFrame({"likely": likely, "enough": enough, "margin": margin})
