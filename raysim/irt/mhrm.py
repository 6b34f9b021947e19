"""Metropolis-Hastings Robbins-Monro estimation (Cai, 2010).

Each iteration moves every person's z by Metropolis-Hastings, takes the gradient g as if z were
known, and steps x by gain · H⁻¹g. H is the cross-product information, not the complete one, so
x + H⁻¹g is a nearly unbiased draw of the optimum however much information is missing. The estimate
is the mean of those draws, and their batch means give its Monte Carlo error.
"""

from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Floats
from raysim.irt.likelihood import Likelihood
from raysim.irt.parameters import Parameters
from raysim.irt.sampling import Sampler

_WARM_ROUNDS, _ROUND, _WARM_GAIN, _LONGEST_STEP = 8, 20, 0.15, 0.3
_LEAST_ROUNDS, _BATCHES = 20, 20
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
    for round_ in range(max(most // _ROUND, _WARM_ROUNDS + _LEAST_ROUNDS)):
        if round_ <= _WARM_ROUNDS:
            values = parameters.values(x)
            for sampler, noise in zip(samplers, noises, strict=True):
                sampler.centre(values)
                for _ in range(3):
                    _advance(sampler, values, noise, rng)
            product = likelihood.cross_product(parameters, x, None, likelihood.ample, draws=32)
            inverse = parameters.steadied_inverse(product, x, likelihood.responses.n_persons)
        draws = np.empty((_ROUND, parameters.size))
        for k in range(_ROUND):
            values = parameters.values(x)
            gradient = sum(
                _advance(s, values, n, rng) for s, n in zip(samplers, noises, strict=True)
            )
            newton = inverse @ (parameters.gather(np.asarray(gradient)) - parameters.penalty(x)[1])
            draws[k] = x + newton
            gain = 1 / (1 / _WARM_GAIN + (len(means) * _ROUND + k) * (round_ >= _WARM_ROUNDS))
            step = newton * min(gain, _LONGEST_STEP / np.abs(newton).max())
            if parameters.model.allows(parameters.values(x + step)):
                x = x + step
        if round_ >= _WARM_ROUNDS:
            means.append(draws.mean(axis=0))
        if len(means) >= _LEAST_ROUNDS:
            batches = [batch.mean(axis=0) for batch in np.array_split(np.array(means), _BATCHES)]
            mcse = np.std(batches, axis=0, ddof=1) / np.sqrt(_BATCHES)
            precise = mcse < np.maximum(_SHARE_OF_SE * np.sqrt(inverse.diagonal()), _NEGLIGIBLE)
            if precise.all():
                break
    return Averaged(np.mean(means, axis=0), mcse, (round_ + 1) * _ROUND, bool(precise.all()))


def _advance(sampler: Sampler, values: Floats, noise: Floats, rng: np.random.Generator) -> Floats:
    """The complete gradient at the chains' states, which then take one step, in place."""
    gradient, log_weights = sampler.complete_gradient(values, noise)
    proposal = _PERSISTENCE * noise + np.sqrt(1 - _PERSISTENCE**2) * rng.standard_normal(
        noise.shape
    )
    log_ratio = sampler.draw(values, proposal)[1] - log_weights
    np.copyto(noise, proposal, where=log_ratio > -rng.standard_exponential(len(log_ratio)))
    return gradient
