"""The covariance of the complete scores where a weighted sum of the responses is sufficient."""

from typing import Self

import numpy as np

from raysim.irt.arrays import Floats
from raysim.irt.data.sample import Sample
from raysim.irt.integration.louis import CompleteScores, by_roots
from raysim.irt.integration.posteriors import Batch, Posteriors
from raysim.irt.kernels.second_moments import spread_of_one_factor


class SufficientCovariance:
    """For one factor and canonical items that everybody answered, exactly and in J² a person.

    A person's complete score is then a constant, plus z · Σⱼ yⱼ tⱼ for their categories y, plus a
    function F(z) that everybody shares. So its covariance needs only the posterior's Var(z) · y y′,
    its covariance of z with each point, and that among the points.
    """

    def __init__(self, posteriors: Posteriors, scores: CompleteScores, sample: Sample) -> None:
        self._scores, self._sample = scores, sample
        self._of_row = sample.item_of_row, posteriors.model.items.category_of_row.astype(np.float32)
        self._z = posteriors.z[0].astype(np.float32)
        size = sample.n_items + posteriors.width
        self._sums = np.zeros((size, size))

    @classmethod
    def of(cls, posteriors: Posteriors, scores: CompleteScores, sample: Sample) -> Self | None:
        """None if the model or the sample is not of that kind."""
        model = posteriors.model
        canonical = all(kind.canonical for kind in model.items.types)
        suits = len(model.factors) == 1 and canonical and sample.density == 1
        return cls(posteriors, scores, sample) if suits else None

    def add(self, batch: Batch) -> None:
        p, n_items = batch.posteriors, self._sample.n_items
        with_z, y = np.empty_like(p), np.empty((len(p), n_items), np.float32)
        lists = self._sample.lists.part(batch.start, batch.start + len(p))
        spread_of_one_factor(*lists, self._of_row, self._z, (p, with_z, y))
        p, with_z, y = (by_roots(each, batch.weights) for each in (p, with_z, y))
        self._sums[:n_items, :n_items] += y.T @ y
        self._sums[:n_items, n_items:] += y.T @ with_z
        self._sums[n_items:, n_items:] -= p.T @ p

    def total(self) -> Floats:
        """The sum of the persons' covariances, by places."""
        scores, sums, n_items = self._scores, self._sums, self._sample.n_items
        sums[n_items:, :n_items] = sums[:n_items, n_items:].T
        among_points = sums[n_items:, n_items:]
        among_points -= np.diag(among_points.sum(axis=1))

        items, (first, places, values) = scores.free.model.items, scores.functions
        row = np.arange(len(first) - 1).repeat(np.diff(first))
        item, category = items.item_of_row[row], items.category_of_row[row]
        low, high = self._z.argmin(), self._z.argmax()
        rises = (values[:, high].astype(float) - values[:, low]) / (self._z[high] - self._z[low])
        weights = np.zeros((scores.n_places, len(sums)))
        np.add.at(weights, (places, item), rises * (1 * (category == 1) - (category == 0)))
        np.add.at(weights[:, n_items:], places[category == 0], values[category == 0].astype(float))
        return np.asarray(weights @ sums @ weights.T)
