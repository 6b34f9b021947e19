"""Metropolis-Hastings Robbins-Monro estimation (Cai, 2010).

Each iteration moves every person's z by Metropolis-Hastings, takes the gradient g as if z were
known, and steps x by gain · H⁻¹g, with a gain that falls as 1/√iterations. H is the cross-product
information, not the complete one, so the steps don't crawl however much information is missing.
The estimate is the mean of x + H⁻¹g (Polyak & Juditsky, 1992), and batch means give its error.
"""

from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Floats
from raysim.irt.likelihood import Likelihood
from raysim.irt.parameters import Parameters
from raysim.irt.sampling import Sampler

_WARM_ROUNDS, _ROUND, _GAIN, _LONGEST_STEP = 8, 20, 0.15, 0.3
_LEAST_ROUNDS, _BATCHES = 40, 10
# Stop when each Monte Carlo error is a tenth of the standard error, or too small to matter.
_SHARE_OF_SE, _NEGLIGIBLE = 0.1, 0.002
# How much of its noise a chain keeps in a proposal. Keeping some raises acceptance.
_PERSISTENCE = 0.4


class Averaged(NamedTuple):
    x: Floats
    mcse: Floats
    iterations: int
    converged: bool


def mhrm(likelihood: Likelihood, parameters: Parameters, x: Floats, most: int) -> Averaged:
    rng = np.random.default_rng(likelihood.seed)
    samplers = list(likelihood.samplers(parameters.values(x)))
    noises = [rng.standard_normal(sampler.mode.shape) for sampler in samplers]
    means: list[Floats] = []
    while True:
        warm = len(means) - _WARM_ROUNDS
        if warm <= 0 or (warm.bit_count() == 1 and warm >= _WARM_ROUNDS):
            inverse = _recentre(likelihood, parameters, x, samplers, noises, rng, warm >= 0)
        gain = _GAIN / np.sqrt(1 + max(warm, 0))
        draws = np.empty((_ROUND, parameters.size))
        for draw in draws:
            values = parameters.values(x)
            parts = [_advance(s, values, n, rng) for s, n in zip(samplers, noises, strict=True)]
            gradient = parameters.gather(np.sum(parts, axis=0)) - parameters.penalty(x)[1]
            newton = inverse @ gradient
            draw[:] = parameters.within_limits(x + newton)
            step = newton * min(gain, _LONGEST_STEP / np.abs(newton).max())
            x = _allowed(parameters, parameters.within_limits(x + step), otherwise=x)
        means.append(draws.mean(axis=0))
        if warm < _LEAST_ROUNDS and len(means) * _ROUND >= most:
            return Averaged(x, draws.std(axis=0), len(means) * _ROUND, False)
        if warm >= _LEAST_ROUNDS:
            kept = np.array(means[_WARM_ROUNDS + warm // 8 :])
            mcse = _error_of_mean(kept)
            allowed = np.maximum(_SHARE_OF_SE * np.sqrt(inverse.diagonal()), _NEGLIGIBLE)
            precise, iterations = bool((mcse < allowed).all()), len(means) * _ROUND
            if precise or iterations >= most:
                return Averaged(
                    _allowed(parameters, kept.mean(axis=0), x), mcse, iterations, precise
                )


def _error_of_mean(rounds: Floats) -> Floats:
    """Lugsail batch means (Vats & Flegal, 2022), since plain ones are too small in a slow chain."""
    long, short = (
        np.var([batch.mean(axis=0) for batch in np.array_split(rounds, n)], axis=0, ddof=1) / n
        for n in (_BATCHES, 3 * _BATCHES)
    )
    return np.asarray(np.sqrt(np.maximum(long, 2 * long - short)))


def _allowed(parameters: Parameters, x: Floats, otherwise: Floats) -> Floats:
    return x if parameters.model.allows(parameters.values(x)) else otherwise


def _recentre(
    likelihood: Likelihood,
    parameters: Parameters,
    x: Floats,
    samplers: list[Sampler],
    noises: list[Floats],
    rng: np.random.Generator,
    careful: bool,
) -> Floats:
    """Fit the proposals to x, let the chains settle, and return H⁻¹ there."""
    values = parameters.values(x)
    for sampler, noise in zip(samplers, noises, strict=True):
        sampler.centre(values)
        for _ in range(5):
            _advance(sampler, values, noise, rng)
    draws = 128 if careful else 32
    product = likelihood.cross_product(parameters, x, None, likelihood.ample, draws)
    steady = parameters.steadied(product, likelihood.responses.n_persons)
    return np.asarray(np.linalg.inv(steady), float)


def _advance(sampler: Sampler, values: Floats, noise: Floats, rng: np.random.Generator) -> Floats:
    """The complete gradient at the chains' states, which then take one step, in place."""
    gradient, log_weights = sampler.complete_gradient(values, noise)
    proposal = _PERSISTENCE * noise + np.sqrt(1 - _PERSISTENCE**2) * rng.standard_normal(
        noise.shape
    )
    log_ratio = sampler.draw(values, proposal)[1] - log_weights
    np.copyto(noise, proposal, where=log_ratio > -rng.standard_exponential(len(log_ratio)))
    return gradient
