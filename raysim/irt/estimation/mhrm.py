"""Metropolis-Hastings Robbins-Monro estimation (Cai, 2010).

Each iteration moves every person's z by Metropolis-Hastings, takes the gradient g as if z were
known, and steps x by gain · H⁻¹g, with a gain that falls as a power of the iterations. H is the
cross-product information, so the steps don't crawl however much information is missing.
The estimate is the mean of x + H⁻¹g (Polyak & Juditsky, 1992), and batch means give its error.
"""

from typing import NamedTuple

import numpy as np

from raysim.errors import RaysimError
from raysim.irt import progress
from raysim.irt.arrays import Floats
from raysim.irt.estimation.preconditioning import CrossProduct
from raysim.irt.integration.likelihood import Likelihood
from raysim.irt.integration.points import batch_size
from raysim.irt.integration.sampling import Chains
from raysim.irt.model.free import MOST_DENSE, FreeParameters

_WARM_ROUNDS, _ROUND, _GAIN, _LONGEST_STEP = 8, 20, 0.15, 0.3
_LEAST_ROUNDS, _BATCHES = 40, 10
# Stop when each Monte Carlo error is a tenth of the standard error, or too small to matter.
_SHARE_OF_SE, _NEGLIGIBLE = 0.1, 0.002
_MOST_FACTORS = 50
# The chains lag behind x, which biases the mean in proportion to the gain.
_DECAY = 0.75


class Averaged(NamedTuple):
    x: Floats
    mcse: Floats
    iterations: int
    converged: bool


def mhrm(likelihood: Likelihood, free: FreeParameters, x: Floats, most: int) -> Averaged:
    model, rng = likelihood.model, np.random.default_rng(likelihood.seed)
    if free.size > MOST_DENSE or len(model.factors) > _MOST_FACTORS:
        raise RaysimError(
            f"MH-RM takes up to {MOST_DENSE:,} parameters and {_MOST_FACTORS} factors, and this "
            f"model has {free.size:,} and {len(model.factors)}. Use --method auto."
        )
    chains = [Chains(model, part, rng) for part in likelihood.sample.parts(batch_size(model))]
    means: list[Floats] = []
    while True:
        warm = len(means) - _WARM_ROUNDS
        if warm <= 0 or (warm.bit_count() == 1 and warm >= _WARM_ROUNDS):
            inverse = _recentre(likelihood, free, x, chains)
        gain = _GAIN / (1 + max(warm, 0)) ** _DECAY
        draws = np.empty((_ROUND, free.size))
        for draw in draws:
            values = free.values(x)
            parts = [some.advance(values) for some in chains]
            gradient = free.gather(np.sum(parts, axis=0)) - free.penalty(x)[1]
            newton = inverse @ gradient
            draw[:] = free.within_limits(x + newton)
            step = newton * min(gain, _LONGEST_STEP / np.abs(newton).max())
            x = _allowed(free, free.within_limits(x + step), otherwise=x)
        means.append(draws.mean(axis=0))
        progress.report(f"Fitting: iteration {len(means) * _ROUND}")
        if warm < _LEAST_ROUNDS and len(means) * _ROUND >= most:
            return Averaged(x, draws.std(axis=0), len(means) * _ROUND, False)
        if warm >= _LEAST_ROUNDS:
            kept = np.array(means[_WARM_ROUNDS + warm // 8 :])
            mcse = _error_of_mean(kept)
            allowed = np.maximum(_SHARE_OF_SE * np.sqrt(inverse.diagonal()), _NEGLIGIBLE)
            precise, iterations = bool((mcse < allowed).all()), len(means) * _ROUND
            if precise or iterations >= most:
                return Averaged(_allowed(free, kept.mean(axis=0), x), mcse, iterations, precise)


def _error_of_mean(rounds: Floats) -> Floats:
    """Lugsail batch means (Vats & Flegal, 2022), since plain ones are too small in a slow chain."""
    long, short = (
        np.var([batch.mean(axis=0) for batch in np.array_split(rounds, n)], axis=0, ddof=1) / n
        for n in (_BATCHES, 3 * _BATCHES)
    )
    # Ten long batches can agree by chance, and the error is not below that of the short ones.
    return np.asarray(np.sqrt(np.maximum(short, 2 * long - short)))


def _allowed(free: FreeParameters, x: Floats, otherwise: Floats) -> Floats:
    return x if free.allows(x) else otherwise


def _recentre(
    likelihood: Likelihood, free: FreeParameters, x: Floats, chains: list[Chains]
) -> Floats:
    """Fit the proposals to x, let the chains settle, and return H⁻¹ there."""
    values = free.values(x)
    for some in chains:
        some.centre(values)
        for _ in range(5):
            some.advance(values)
    integrator = likelihood.integrator(values, rough=True)
    product = likelihood.cross_product(integrator, free, x, likelihood.pilot_size)
    return CrossProduct(free, product, likelihood.sample.n_persons).inverse
