"""Markov chains on persons' posteriors, for MH-RM and for plausible values."""

import math

import numpy as np

from raysim.irt import progress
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
# A proposal need only be centred near the mode, since the chain corrects for it.
_NEAR_MODE = 0.3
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
        entries = self._model.entries
        population, scores = entries.population(values), np.zeros((*entries.by_item.shape, LANES))
        z, log_ratios = self._points_of(self._noise)
        loglik, by_theta, _ = self._points.observe(values, population.theta(z), scores)
        by_sds = np.vecdot(by_theta, population.correlate(z))
        by_angles = population.by_angles(z, by_theta)
        gradient = entries.column(0.0, 0.0, by_theta.sum(axis=1), by_sds, by_angles)
        gradient[entries.by_item] = scores.sum(axis=2)
        self._step(values, population.mean[:, None], loglik + log_ratios, _PERSISTENCE)
        return gradient

    def draws(self, values: Floats, count: int) -> Floats:
        """θ[draw, person, factor] from the posteriors.

        Proposals are independent of the state. Enough lie between two draws that nearly every
        chain has taken one.
        """
        self.centre(values)
        population = self._model.entries.population(values)
        means = population.theta(np.zeros(self._mode.shape), self._points.sample.covariates)
        log_weights = self._log_weights(values, means, self._noise)
        stayed = np.mean([self._step(values, means, log_weights, 0) for _ in range(_TRIAL_STEPS)])
        steps = math.ceil(math.log(_UNMOVED) / math.log(np.clip(stayed, 0.1, 0.95)))
        found = []
        for draw in range(count):
            # The first draw waits twice as long, for the chains to settle.
            for _ in range(steps if draw else 2 * steps - _TRIAL_STEPS):
                self._step(values, means, log_weights, 0)
            found.append((means + population.scale.dot(self._points_of(self._noise)[0])).T)
        return np.array(found)

    def _step(
        self, values: Floats, means: Floats, log_weights: Floats, persistence: float
    ) -> float:
        """Move the chains and their `log_weights`. Returns the share that stay."""
        progress.report()
        proposal = self._rng.standard_normal(self._noise.shape)
        if persistence:
            proposal = persistence * self._noise + math.sqrt(1 - persistence**2) * proposal
        proposed = self._log_weights(values, means, proposal)
        moves = log_weights - proposed < self._rng.standard_exponential(len(proposed))
        np.copyto(self._noise, proposal, where=moves)
        np.copyto(log_weights, proposed, where=moves)
        return 1 - np.count_nonzero(moves) / len(moves)

    def _log_weights(self, values: Floats, means: Floats, noise: Floats) -> Floats:
        """The log of likelihood · prior / proposal, for persons with these prior means."""
        z, log_ratios = self._points_of(noise)
        theta = means + self._model.entries.population(values).scale.dot(z)
        return self._points.logliks(values, theta) + log_ratios

    def _points_of(self, noise: Floats) -> tuple[Floats, Floats]:
        """z, and the log of prior / proposal there."""
        bent = np.sinh(noise / _BEND)
        z = self._mode + _BEND * np.einsum("fgn,gn->fn", self._root, bent)
        return z, (noise**2 - z**2 + np.log1p(bent**2)).sum(axis=0) / 2
