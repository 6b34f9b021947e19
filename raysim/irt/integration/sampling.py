"""Markov chains on persons' posteriors, for MH-RM."""

import numpy as np

from raysim.irt.arrays import Floats
from raysim.irt.data.sample import Sample
from raysim.irt.integration.points import Points, find_modes, log_posterior
from raysim.irt.kernels.lanes import LANES
from raysim.irt.model.model import Model

# A posterior's tails are heavier than its Laplace approximation's, so normal noise e is stretched
# to c · sinh(e / c).
_BEND = 2.2
# How much of its noise a chain keeps in a proposal. Keeping some raises acceptance.
_PERSISTENCE = 0.4


class Chains:
    """A Metropolis-Hastings chain for each of some persons, with proposals around their modes.

    A chain's state is the standard normal noise from which its point is made.
    """

    def __init__(self, model: Model, sample: Sample, rng: np.random.Generator) -> None:
        self._model, self._points, self._rng = model, Points(model, sample), rng
        self._mode = np.zeros((len(model.factors), sample.n_persons))
        self._noise = rng.standard_normal(self._mode.shape)

    def centre(self, values: Floats) -> None:
        """Fit the proposals to these values. This comes before the first `advance`."""
        target = log_posterior(self._model, values)
        self._mode, covariance = find_modes(target, self._points, self._mode)
        variances, axes = np.linalg.eigh(covariance.T)
        # No direction needs to be wider than the prior.
        sds = np.minimum(np.sqrt(np.abs(variances)), 1)
        self._root = np.ascontiguousarray((axes * sds[:, None, :]).transpose(1, 2, 0))

    def advance(self, values: Floats) -> Floats:
        """The gradient by every entry if θ were the chains' points, which then take one step."""
        entries, noise = self._model.entries, self._noise
        population, scores = entries.population(values), np.zeros((*entries.by_item.shape, LANES))
        z, log_weights, by_theta = self._at(values, noise, scores)
        by_sds = np.vecdot(by_theta, population.correlate(z))
        by_angles = population.by_angles(z, by_theta)
        gradient = entries.column(0.0, 0.0, by_theta.sum(axis=1), by_sds, by_angles)
        gradient[entries.by_item] = scores.sum(axis=2)

        fresh = self._rng.standard_normal(noise.shape)
        proposal = _PERSISTENCE * noise + np.sqrt(1 - _PERSISTENCE**2) * fresh
        log_ratio = self._at(values, proposal, None)[1] - log_weights
        np.copyto(
            noise, proposal, where=log_ratio > -self._rng.standard_exponential(len(log_ratio))
        )
        return gradient

    def _at(self, values: Floats, noise: Floats, scores: Floats | None) -> tuple[Floats, ...]:
        """z, the log of likelihood · prior / proposal there, and the derivative by θ."""
        z = self._mode + np.einsum("fgn,gn->fn", self._root, _BEND * np.sinh(noise / _BEND))
        theta = self._model.entries.population(values).theta(z)
        loglik, by_theta, _ = self._points.observe(values, theta, scores)
        log_ratio = (noise**2 - z**2) / 2 + np.log(np.cosh(noise / _BEND))
        return z, loglik + log_ratio.sum(axis=0), by_theta
