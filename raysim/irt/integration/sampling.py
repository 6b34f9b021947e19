"""Markov chains on persons' posteriors, for MH-RM and for plausible values."""

import math

import numpy as np

from raysim.irt import progress
from raysim.irt.arrays import Floats
from raysim.irt.data.sample import Sample
from raysim.irt.integration.points import Points, find_modes, log_posterior
from raysim.irt.kernels.lanes import LANES
from raysim.irt.model.model import Model
from raysim.irt.model.population import Population

# A posterior's tails are heavier than its Laplace approximation's, so normal noise e is stretched
# to c · sinh(e / c).
_BEND = 2.2
# How much of its noise a chain keeps in a proposal. Keeping some raises acceptance.
_PERSISTENCE = 0.4
# A proposal need only be centred near the mode, since the chain corrects for it.
_NEAR_MODE = 0.05
_TRIAL_STEPS, _UNMOVED = 3, 0.02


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
        self._mode, covariance = find_modes(target, self._points, self._mode, tolerance=_NEAR_MODE)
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

        self._step(values, log_weights, _PERSISTENCE)
        return gradient

    def draws(self, values: Floats, count: int) -> Floats:
        """θ[draw, person, factor] from the posteriors.

        Proposals are independent of the state. Enough lie between two draws that nearly every
        chain has taken one.
        """
        self.centre(values)
        log_weights, population = self._at(values, self._noise, None)[1], self._population(values)
        stayed = np.mean([self._step(values, log_weights, 0) for _ in range(_TRIAL_STEPS)])
        steps = math.ceil(math.log(_UNMOVED) / math.log(np.clip(stayed, 0.1, 0.95)))
        found = []
        for draw in range(count):
            # The first draw waits longer, for the chains to settle.
            for _ in range(steps * (1 if draw else 2) - _TRIAL_STEPS * (draw == 0)):
                self._step(values, log_weights, 0)
            found.append(population.theta(self._z(self._noise), self._points.sample.covariates).T)
        return np.array(found)

    def _step(self, values: Floats, log_weights: Floats, persistence: float) -> float:
        """Move the chains and their `log_weights`. Returns the share that stay."""
        progress.report()
        fresh = self._rng.standard_normal(self._noise.shape)
        proposal = persistence * self._noise + math.sqrt(1 - persistence**2) * fresh
        proposed = self._at(values, proposal, None)[1]
        moves = proposed - log_weights > -self._rng.standard_exponential(len(proposed))
        np.copyto(self._noise, proposal, where=moves)
        np.copyto(log_weights, proposed, where=moves)
        return 1 - np.count_nonzero(moves) / len(moves)

    def _z(self, noise: Floats) -> Floats:
        stretched = _BEND * np.sinh(noise / _BEND)
        return np.asarray(self._mode + np.einsum("fgn,gn->fn", self._root, stretched))

    def _population(self, values: Floats) -> Population:
        return self._model.entries.population(values)

    def _at(self, values: Floats, noise: Floats, scores: Floats | None) -> tuple[Floats, ...]:
        """z, the log of likelihood · prior / proposal there, and the derivative by θ."""
        z = self._z(noise)
        theta = self._population(values).theta(z, self._points.sample.covariates)
        loglik, by_theta, _ = self._points.observe(values, theta, scores)
        log_ratio = (noise**2 - z**2) / 2 + np.log(np.cosh(noise / _BEND))
        return z, loglik + log_ratio.sum(axis=0), by_theta
