"""Expectation propagation (Minka, 2001) for a normal prior times one table for each site.

Site s sees the standardised factors y through x = Σ `weights[s, d]` · y[`loads[s, d]`], and its
log-likelihood is a row of `logs[person · sites + s]` on even `points`. Each site is stood in for by
exp(−½ τ x² + ν x). A site is updated so that the normal approximation gets the mean and variance
of x under the *tilted* distribution: the true table times the *cavity*, which is the rest.

The algebra takes `LANES` persons at a time, and the sums over points take one.
"""

import math

from raysim.irt.arrays import Ints, Singles
from raysim.irt.kernels.compiling import inlined, kernel
from raysim.irt.kernels.lanes import (
    LANES,
    Lanes,
    exp,
    fill,
    largest,
    load,
    log,
    maximum,
    store,
    total,
)

_MOST_SWEEPS = 50
# Guessing can make a table convex, and so another site's cavity improper.
_LEAST_CAVITY_PRECISION = 0.05

# The rows of `work[:, lane]`.
CENTRE, PRECISION, SLOPE, PEAK, MASS, FIRST, SECOND, N_WORK = range(8)


@inlined
def _marginal(loads: Ints, weights: Singles, s: int, normal: Singles) -> tuple[Lanes, Lanes]:
    """The mean and variance of site s. `normal[F]` is the mean of y, after its covariance, and
    `normal[F + 1]` gets its covariance with the site."""
    n_factors, mean, variance = normal.shape[1], fill(normal, 0.0), fill(normal, 0.0)
    for f in range(n_factors):
        shared = fill(normal, 0.0)
        for d in range(loads.shape[1]):
            shared += weights[s, d] * load(normal, (loads[s, d], f, 0))
        store(normal, (n_factors + 1, f, 0), shared)
    for d in range(loads.shape[1]):
        mean += weights[s, d] * load(normal, (n_factors, loads[s, d], 0))
        variance += weights[s, d] * load(normal, (n_factors + 1, loads[s, d], 0))
    return mean, maximum(variance, 1e-8)


@inlined
def _absorb(normal: Singles, mean: Lanes, variance: Lanes, tau: Lanes, nu: Lanes) -> Lanes:
    """Multiply by exp(−½ τ x² + ν x) for the last site of `_marginal`. Returns the log integral."""
    n_factors, shrink = normal.shape[1], 1.0 / (1.0 + tau * variance)
    slope = nu - tau * mean
    for f in range(n_factors + 1):
        step = slope if f == n_factors else -tau * load(normal, (n_factors + 1, f, 0))
        step *= shrink
        for g in range(n_factors):
            store(
                normal,
                (f, g, 0),
                load(normal, (f, g, 0)) + step * load(normal, (n_factors + 1, g, 0)),
            )
    return 0.5 * (log(shrink) + slope * slope * variance * shrink + (nu + slope) * mean)


@inlined
def _tilt(
    logs: Singles, first: int, stride: int, points: Singles, work: Singles, out: Singles
) -> None:
    """For each lane's row, table · cavity, and its moments about the centre."""
    for lane in range(LANES):
        row, top = first + lane * stride, fill(logs, -1e30)
        curvature, slope = -0.5 * work[PRECISION, lane], work[SLOPE, lane]
        for q in range(0, len(points), LANES):
            d = load(points, (q,)) - work[CENTRE, lane]
            value = load(logs, (row, q)) + d * (d * curvature + slope)
            store(out, (row, q), value)
            top = maximum(top, value)
        work[PEAK, lane] = largest(top)
    for lane in range(LANES):
        row = first + lane * stride
        mass = linear = square = fill(logs, 0.0)
        for q in range(0, len(points), LANES):
            d = load(points, (q,)) - work[CENTRE, lane]
            value = exp(load(out, (row, q)) - work[PEAK, lane])
            store(out, (row, q), value)
            mass, linear, square = mass + value, linear + value * d, square + value * d * d
        work[MASS, lane] = total(mass)
        work[FIRST, lane] = total(linear)
        work[SECOND, lane] = total(square)


@kernel
def propagate(
    logs: Singles,
    points: Singles,
    loads: Ints,
    weights: Singles,
    correlation: Singles,
    tolerance: float,
    sites: Singles,
    normal: Singles,
    work: Singles,
    tilted: Singles,
    moments: Singles,
    logliks: Singles,
) -> None:
    """Sweep over the sites until no mean or SD moves by `tolerance` times that SD.

    `sites[:, s, person]` holds τ and ν, from which the sweeps start, and gets the log of the
    constant that gives each stand-in its table's integral. `tilted`, like `logs`, gets the tilted
    distributions, to be normalised. `moments[f, g, person]` gets the covariance of y and, as a
    last row, its mean, which comes in as the prior's. `normal[F + 2, F, lane]` and `work` are
    scratch space.
    """
    n_sites, n_factors = len(loads), len(correlation)
    spacing = (points[-1] - points[0]) / (len(points) - 1)
    for q in range(0, len(logliks), LANES):
        for f in range(n_factors + 1):
            for g in range(n_factors):
                if f < n_factors:
                    store(normal, (f, g, 0), correlation[f, g])
                else:
                    store(normal, (f, g, 0), load(moments, (f, g, q)))
        loglik = fill(logs, 0.0)
        for s in range(n_sites):
            mean, variance = _marginal(loads, weights, s, normal)
            tau = maximum(load(sites, (0, s, q)), -0.5 / variance)
            store(sites, (0, s, q), tau)
            loglik += _absorb(normal, mean, variance, tau, load(sites, (1, s, q)))

        for _ in range(_MOST_SWEEPS):
            change = fill(logs, 0.0)
            for s in range(n_sites):
                mean, variance = _marginal(loads, weights, s, normal)
                tau, nu = load(sites, (0, s, q)), load(sites, (1, s, q))
                cavity = maximum(1.0 / variance - tau, _LEAST_CAVITY_PRECISION)
                slope = tau * mean - nu
                store(work, (CENTRE, 0), mean)
                store(work, (PRECISION, 0), cavity)
                store(work, (SLOPE, 0), slope)
                _tilt(logs, q * n_sites + s, n_sites, points, work, tilted)

                mass = load(work, (MASS, 0))
                shift = load(work, (FIRST, 0)) / mass
                spread = maximum(load(work, (SECOND, 0)) / mass - shift * shift, spacing**2 / 16)
                new_tau = tau + 1.0 / spread - 1.0 / variance
                new_slope = shift / spread - slope
                new_nu = new_slope + new_tau * mean
                constant = 0.5 * log(mass * mass * (spacing**2 / (2 * math.pi)) / spread)
                constant += load(work, (PEAK, 0)) - 0.5 * (shift * shift / spread)
                store(sites, (0, s, q), new_tau)
                store(sites, (1, s, q), new_nu)
                store(sites, (2, s, q), constant - 0.5 * (new_nu + new_slope) * mean)
                loglik += _absorb(normal, mean, variance, new_tau - tau, new_nu - nu)
                stretch = 0.5 * (spread / variance - 1.0)
                change = maximum(change, shift * shift / variance + stretch * stretch)
            if not largest(change) > tolerance**2:
                break

        for s in range(n_sites):
            loglik += load(sites, (2, s, q))
        store(logliks, (q,), loglik)
        for f in range(n_factors + 1):
            for g in range(n_factors):
                store(moments, (f, g, q), load(normal, (f, g, 0)))
