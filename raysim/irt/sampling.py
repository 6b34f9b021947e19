"""Integration by sampling, for models with too many factors for a grid."""

from collections.abc import Iterator

import numpy as np

from raysim.irt.arrays import Floats, Singles
from raysim.irt.kernels.lanes import LANES
from raysim.irt.model import Model
from raysim.irt.points import Points, find_modes, log_posterior
from raysim.irt.responses import Responses

# A posterior's tails are heavier than its Laplace approximation's, so normal noise e is stretched
# to c · sinh(e / c).
_BEND = 2.2


class Sampler:
    """Proposals around a batch of persons' posterior modes, made from standard normal noise."""

    def __init__(self, model: Model, responses: Responses, values: Floats) -> None:
        self.model, self.points = model, Points(model, responses)
        self.mode = np.zeros((len(model.factors), responses.n_persons))
        self._scores = np.empty((len(self.points.items), model.width, LANES))
        self._tile = np.arange(self.points.n_tiles).repeat(np.diff(self.points.starts))
        self.centre(values)

    def centre(self, values: Floats) -> None:
        self.mode, covariance = find_modes(
            log_posterior(self.model, values), self.points, self.mode
        )
        variances, axes = np.linalg.eigh(covariance.T)
        # No direction needs to be wider than the prior.
        sds = np.minimum(np.sqrt(np.abs(variances)), 1)
        self._root = np.ascontiguousarray((axes * sds[:, None, :]).transpose(1, 2, 0))
        self._log_volume = np.log(sds).sum(axis=1)

    def draw(self, values: Floats, noise: Floats, scores: bool = False) -> tuple[Floats, ...]:
        """z, the log of likelihood · prior / proposal there, and the derivative by θ."""
        z = self.mode + np.einsum("fgn,gn->fn", self._root, _BEND * np.sinh(noise / _BEND))
        theta = self.model.latent(values).theta(z)
        loglik, pull, _ = self.points.observe(values, theta, self._scores if scores else None)
        log_ratio = (noise**2 - z**2) / 2 + np.log(np.cosh(noise / _BEND))
        return z, loglik + self._log_volume + log_ratio.sum(axis=0), pull

    def complete_gradient(self, values: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """The gradient by every entry if z were known, and the log weights of that z."""
        z, log_weights, pull = self.draw(values, noise, scores=True)
        gradient = np.zeros(len(values))
        np.add.at(self.model.by_item(gradient), self.points.items, self._scores @ np.ones(LANES))
        by_person = self.model.latent(values).gradient(z, pull)
        gradient[self.model.n_item_entries :] = by_person.sum(axis=1)
        return gradient, log_weights

    def logliks(self, values: Floats, rng: np.random.Generator, draws: int) -> Floats:
        logs = [self.draw(values, noise)[1] for noise in self._noises(rng, draws)]
        return np.logaddexp.reduce(logs) - np.log(draws)  # type: ignore[no-any-return]

    def moments(
        self, values: Floats, rng: np.random.Generator, draws: int
    ) -> tuple[Floats, Floats]:
        """Posterior means and SDs as [person, factor]."""
        latent, sums = self.model.latent(values), np.zeros((3, *self.mode.shape))
        for z, weights, _ in self._weighted(values, rng, draws, scores=False):
            theta = latent.theta(z)
            sums += np.broadcast_arrays(weights, weights * theta, weights * theta**2)
        mean, square = sums[1:] / sums[0]
        return mean.T, np.sqrt(np.maximum(square - mean**2, 0)).T

    def person_gradients(self, values: Floats, rng: np.random.Generator, draws: int) -> Singles:
        """The derivatives of each person's log-likelihood, as [person, entry]."""
        model, latent, n = self.model, self.model.latent(values), self.mode.shape[1]
        lanes, mass = np.zeros((2, self.points.n_tiles * LANES))
        by_cell, by_latent = (
            np.zeros(self._scores.shape),
            np.zeros((len(values) - model.n_item_entries, n)),
        )
        for z, weights, pull in self._weighted(values, rng, draws, scores=True):
            lanes[:n] = weights
            mass += lanes
            by_cell += self._scores * lanes.reshape(-1, 1, LANES)[self._tile]
            by_latent += weights * latent.gradient(z, pull)
        by_item = np.zeros((self.points.n_tiles, LANES, len(model.items), model.width))
        by_item[self._tile, :, self.points.items] = by_cell.swapaxes(1, 2)
        sums = np.concatenate((by_item.reshape(len(mass), -1)[:n], by_latent.T), axis=1)
        return (sums / mass[:n, None]).astype(np.float32)

    def _weighted(
        self, values: Floats, rng: np.random.Generator, draws: int, scores: bool
    ) -> Iterator[tuple[Floats, Floats, Floats]]:
        at_mode = self.draw(values, np.zeros(self.mode.shape))[1]
        for noise in self._noises(rng, draws):
            z, log_weights, pull = self.draw(values, noise, scores)
            yield z, np.exp(log_weights - at_mode), pull

    def _noises(self, rng: np.random.Generator, draws: int) -> Iterator[Floats]:
        """Sobol points, shifted at random for each person so that their errors are independent."""
        from scipy.special import ndtri
        from scipy.stats.qmc import Sobol

        shifts = rng.integers(2**30, size=self.mode.shape)
        for point in Sobol(len(self.mode), rng=rng).random(draws):
            yield ndtri(((shifts ^ (point * 2**30).astype(int)[:, None]) + 0.5) / 2**30)
