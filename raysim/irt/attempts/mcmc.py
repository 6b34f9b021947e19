"""Diagnostics of one quantity's `draws[chain, iteration]`, by the definitions of R's coda.

ArviZ defines R-hat and the effective sample size differently, and has no upper limit of R-hat.
"""

import numpy as np
from scipy.linalg import solve_toeplitz
from scipy.special import fdtri

from raysim.irt.arrays import Floats, Ints

_FIRST_WINDOW, _MOST_WINDOWS = 50, 50


def shrink_factor(draws: Floats) -> tuple[float, float]:
    """R-hat and its 97.5% limit (Gelman & Rubin, 1992), with Brooks and Gelman's correction.

    Both are NaN if no chain has moved.
    """
    m, n = draws.shape
    if not np.ptp(draws, axis=1).any():
        return np.nan, np.nan
    means, variances = draws.mean(axis=1), draws.var(axis=1, ddof=1)
    within, between = variances.mean(), (1 + 1 / m) * means.var(ddof=1)
    shrink = (n - 1) / n
    pooled = shrink * within + between
    # The sampling variance of `pooled`, by the method of moments.
    of_within = variances.var(ddof=1) / m
    shared = (1 + 1 / m) * np.cov(variances, (means - means.mean()) ** 2)[0, 1] / m
    of_pooled = shrink**2 * of_within + 2 * between**2 / (m - 1) + 2 * shrink * shared
    freedom = 2 * pooled**2 / of_pooled
    quantile = fdtri(m - 1, 2 * within**2 / of_within, 0.975)
    ratios = shrink + np.array([1, quantile]) * between / within
    point, upper = np.sqrt((freedom + 3) / (freedom + 1) * ratios)
    return float(point), float(upper)


def shrink_path(draws: Floats) -> tuple[Ints, Floats]:
    """The Gelman-Rubin-Brooks plot: lengths, and the shrink factors of each one's second half."""
    n = draws.shape[1]
    windows = min(n - _FIRST_WINDOW, _MOST_WINDOWS)
    ends = np.append(_FIRST_WINDOW + 1 + (n - _FIRST_WINDOW) // windows * np.arange(windows), n)
    return ends, np.array([shrink_factor(draws[:, (end + 1) // 2 : end]) for end in ends])


def autocorrelation(chain: Floats, lags: int) -> Floats:
    """At lags 0 to `lags`. NaN for a chain that never moved."""
    if not np.ptp(chain):
        return np.full(lags + 1, np.nan)
    covariances = _autocovariance(chain, lags)
    return np.asarray(covariances / covariances[0])


def effective_size(draws: Floats) -> float:
    """The sum over chains. One that never moved adds nothing."""
    moving = (chain for chain in draws if np.ptp(chain))
    return float(sum(len(chain) * chain.var(ddof=1) / _spectrum_at_zero(chain) for chain in moving))


def standard_error(draws: Floats) -> float:
    """The Monte Carlo standard error of the mean."""
    return float(np.sqrt(np.mean([_spectrum_at_zero(chain) for chain in draws]) / draws.size))


def _autocovariance(chain: Floats, lags: int) -> Floats:
    centred, n = chain - chain.mean(), len(chain)
    return np.array([centred[lag:] @ centred[: n - lag] / n for lag in range(lags + 1)])


def _spectrum_at_zero(chain: Floats) -> float:
    """From the Yule-Walker autoregression whose order has the lowest AIC."""
    if not np.ptp(chain):
        return 0.0
    n = len(chain)
    c = _autocovariance(chain, min(n - 1, int(10 * np.log10(n))))
    fits = [np.empty(0), *(solve_toeplitz(c[:k], c[1 : k + 1]) for k in range(1, len(c)))]
    noise = np.array([c[0] - fit @ c[1 : len(fit) + 1] for fit in fits])
    order = int(np.argmin(n * np.log(noise) + 2 * np.arange(len(fits))))
    return float(noise[order] * n / (n - order - 1) / (1 - fits[order].sum()) ** 2)
