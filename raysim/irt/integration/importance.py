"""Correcting expectation propagation by importance sampling. See `kernels.importance`."""

import math
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Floats, Singles
from raysim.irt.data.sample import weighted
from raysim.irt.integration.approximation import Approximation
from raysim.irt.kernels import importance as kernels
from raysim.irt.kernels.importance import N_HERMITE
from raysim.irt.kernels.lanes import LANES, aligned

TARGET_MCSE = 0.1
_POOL = 2**13
# Pairs of opposite draws for each person: the least, the most, and the most times the sites.
_LEAST_PAIRS, _MOST_PAIRS, _MOST_WORK = 32, 512, 6144
# The first few draws of this many persons set that number, and are not used otherwise.
_TRIAL_PERSONS = 512
_HERMITE = np.array(
    [[1, 0, 0, 0, 0], [0, 1, 0, 0, 0], [-1, 0, 1, 0, 0], [0, -3, 0, 1, 0], [3, 0, -6, 0, 1]],
    np.float32,
)
_FACTORIALS = np.array([math.factorial(k) for k in range(N_HERMITE + 1)], np.float32)


class Corrections(NamedTuple):
    """What to add to a batch's log-likelihoods, to its tilted distributions, and to the derivative
    by each site's weights on the independent z. `variance` is that of the log-likelihoods' sum."""

    logliks: Floats
    variance: float
    tilted: Singles
    by_weights: Floats
    by_sites: Floats
    """What to add to `Approximation.by_sites`."""


def corrections(
    batch: Approximation, root: Floats, points: Floats, n_persons: int, rng: np.random.Generator
) -> Corrections:
    """For the factors y = `root` · z, with the draws that would bring `n_persons` to the target."""
    weights, spacing = batch.directions @ root, float(points[1] - points[0])
    (n_sites, n_factors), n = weights.shape, len(batch.logliks)
    tau, slopes = batch.tau.T, batch.by_sites.T
    means = slopes @ weights
    products = (weights[:, :, None] * weights[:, None]).reshape(n_sites, -1)
    roots = (tau @ products).reshape(n, n_factors, n_factors) + np.eye(n_factors)
    kernels.invert_roots(roots)
    # With these signs, a factor and its mirror image get the same draws.
    roots *= np.where(means < 0, -1, 1)[:, None]
    site_roots = weights.astype(np.float32) @ roots.astype(np.float32)
    centres, sds = batch.site_means.T, np.sqrt(np.vecdot(site_roots, site_roots))
    sites = np.array(
        [(centres - points[0]) / spacing, sds / spacing, slopes * spacing, tau * spacing**2],
        np.float32,
    )
    stand_ins = np.stack((tau, batch.nu.T, batch.constants.T), axis=-1).reshape(-1, 3)
    powers = np.array([-(points**2) / 2, points, np.ones(len(points))], np.float32)
    drawn = np.minimum(batch.logs - stand_ins @ powers, 20), sites, site_roots / np.float32(spacing)

    variances = _sample(*drawn, min(n, _TRIAL_PERSONS), LANES, rng)[1]
    needed = LANES * variances.mean() * n_persons / TARGET_MCSE**2
    n_pairs = int(max(min(needed, _MOST_PAIRS, _MOST_WORK / n_sites), _LEAST_PAIRS))
    excess, variances, found = _sample(*drawn, n, n_pairs // LANES * LANES, rng)
    ratios = np.maximum(1 + excess, 0.1)
    # The log of an unbiased estimate is too low by half its variance.
    relative, shares = variances / ratios**2, (1 / ratios).astype(np.float32)[:, None, None]

    lacking = np.concatenate(
        (np.broadcast_to(excess[:, None, None], (n, n_sites, 1)), found[..., :N_HERMITE]),
        axis=2,
        dtype=np.float32,
    )
    tilted = _normal_times(lacking * shares, centres, sds, points)
    tilted += batch.tilted.reshape(tilted.shape) * (shares - 1)
    at_mean = found[..., N_HERMITE] / spacing - excess[:, None] * slopes
    along_noise = found[..., N_HERMITE + 1 :] / spacing
    along_noise += (excess[:, None] * tau)[..., None] * site_roots
    at_mean *= shares[:, 0]
    by_weights = weighted(at_mean, batch.weights).T @ means
    by_weights += np.tensordot(weighted(along_noise * shares, batch.weights), roots, ((0, 2),) * 2)
    return Corrections(
        np.log(ratios) + relative / 2,
        float(weighted(weighted(relative, batch.weights), batch.weights).sum()),
        tilted.reshape(batch.tilted.shape),
        by_weights,
        at_mean.T,
    )


def _sample(
    residuals: Singles,
    sites: Singles,
    roots: Singles,
    n: int,
    n_pairs: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats, Singles]:
    """For the first n persons: the mean excess, its variance, and the kernel's other means."""
    n_sites, n_factors = roots.shape[1:]
    excesses = np.empty((2, n), np.float32)
    found = np.empty((n, n_sites, N_HERMITE + 1 + n_factors), np.float32)
    work = aligned(kernels.N_WORK + found.shape[2], n_sites, LANES)
    offsets = rng.integers(_POOL, size=(n, n_factors))
    kernels.sample_excess(
        residuals, sites, roots[:n], _pool(n_factors), offsets, n_pairs, work, excesses, found
    )
    mean, square = excesses.astype(float) / n_pairs
    found /= n_pairs
    return mean, (square - mean**2) / (n_pairs - 1), found


def _normal_times(
    hermite_means: Singles, centres: Singles, sds: Singles, points: Floats
) -> Singles:
    """Weights [person, site, point] that give a normal's Hermite polynomials these means."""
    u = (points.astype(np.float32) - centres[..., None]) / sds[..., None]
    coefficients = hermite_means / _FACTORIALS @ _HERMITE
    coefficients *= np.float32((points[1] - points[0]) / math.sqrt(2 * math.pi)) / sds[..., None]
    weights = np.zeros_like(u)
    for power in reversed(range(N_HERMITE + 1)):
        weights *= u
        weights += coefficients[..., power, None]
    # The floor keeps the products normal numbers.
    return np.asarray(weights * np.exp(np.maximum(u * u / -2, -30)))


@cache
def _pool(n_factors: int) -> Singles:
    """Shuffled normal quantiles and their weights, twice over so that a run of them may wrap.

    A posterior's tails are heavier than its approximation's, so a quantile e is stretched to
    c · sinh(e / c). The weights of many factors multiply, so those are stretched less.
    """
    shares = (np.random.default_rng(0).permutation(_POOL) + 0.5) / _POOL
    even, bend = np.vectorize(NormalDist().inv_cdf)(shares), 1.6 * n_factors**0.25
    stretched = bend * np.sinh(even / bend)
    weights = np.cosh(even / bend) * np.exp((even**2 - stretched**2) / 2)
    return np.tile(np.array([stretched, weights], np.float32), 2)
