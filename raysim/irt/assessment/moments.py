"""The means and products of item scores that a model implies."""

from functools import cached_property

import numpy as np

from raysim.irt.arrays import Floats, Ints
from raysim.irt.assessment.fourth_moments import add_fourth_moments
from raysim.irt.integration.prior import prior_points
from raysim.irt.kernels import curves
from raysim.irt.model.curves import trace
from raysim.irt.model.free import FreeParameters
from raysim.irt.model.model import Model

# A moment has at most four items, so a grid for a short test of the steepest ones is exact.
_LONGEST = 6
# Without a grid, the points for the moments that are tested, and for their weights.
_TESTED_POINTS, _WEIGHING_POINTS = 2**15, 2**11
_STEP = 1e-4


class Implied:
    """Moments of the item scores y₁ … yₙ, and of y₀ = 1, which makes a mean a product too.

    Moment m is the product of the items `pairs[0][m]` and `pairs[1][m]`.
    """

    def __init__(self, model: Model, n_scattered: int = _TESTED_POINTS) -> None:
        self._model = model
        self._points = prior_points(model, _LONGEST, n_scattered)
        self.pairs = np.tril_indices(len(model.items) + 1, -1)
        self._curves = trace(model, self._points.theta)
        self._scored = np.exp(self._curves[:, curves.LOG_P]) * model.items.category_of_row[:, None]
        self._means = self._expected(1.0)

    @cached_property
    def products(self) -> Floats:
        """E[yₐ y_b], for a ≠ b."""
        return self._cross(self._means, self._means)

    @cached_property
    def correlations(self) -> Floats:
        means = self.products[1:, 0]
        sds = np.sqrt(self._cross(self._squares, self._means)[1:, 0] - means**2)
        return np.asarray((self.products[1:, 1:] - np.outer(means, means)) / np.outer(sds, sds))

    def covariance(self) -> Floats:
        """The lower triangle of the covariance of one person's moments."""
        many = len(self._points.outer) > _WEIGHING_POINTS
        own = Implied(self._model, _WEIGHING_POINTS) if many else self
        expected = own.products[self.pairs]
        out = np.outer(-expected, expected)
        _, outer, inner, blocks = own._points
        add_fourth_moments(own._means, own._squares - own._means**2, blocks, outer, inner, out)
        return out

    def derivatives(self, free: FreeParameters, x: Floats) -> Floats:
        """[moment, free parameter]."""
        items, entries, (high, low) = self._model.items, self._model.entries, self.pairs
        first, second = self._curves[:, curves.FIRST], self._curves[:, curves.SECOND]
        by_eta, by_entry = self._expected(first), np.zeros((len(entries), len(high)))
        for slot, where in enumerate(entries.by_item.T):
            if slot < items.depth:
                change = by_eta * self._points.theta[items.loads[:, slot]]
            else:
                change = self._expected(self._by_own(slot - items.depth))
            crossed = self._cross(change, self._means)
            for own, other in ((high, low), (low, high)):
                has = np.flatnonzero(own > 0)
                by_entry[where[own[has] - 1], has] = crossed[own[has], other[has]]
        by_parameter = free.gather_rows(by_entry, free.number)

        # By Price's theorem, a change in the covariance acts through the second derivatives by θ.
        once, both = self._cross(by_eta, self._means), self._cross(by_eta, by_eta)
        twice = self._cross(self._expected(first**2 + second), self._means)
        slopes, population = np.pad(self._model.slopes, ((1, 0), (0, 0))), self._model.population
        for parameter in np.flatnonzero(free.of_population):
            # A forward difference still has a direction where an SD is 0 or a correlation perfect.
            moved = free.at(x + _STEP * (np.arange(free.size) == parameter)).population
            shifts = slopes @ (moved.mean - population.mean)
            spreads = slopes @ (moved.covariance - population.covariance) @ slopes.T
            half = (
                shifts[:, None] * once + (spreads.diagonal()[:, None] * twice + spreads * both) / 2
            )
            by_parameter[parameter] += (half + half.T)[high, low] / _STEP
        return by_parameter.T

    @cached_property
    def _squares(self) -> Floats:
        return self._expected(self._model.items.category_of_row[:, None])

    def _by_own(self, place: int) -> Floats:
        """Each row's derivative of log P by one own parameter."""
        start, stop = self._model.items.rows.spans.T
        inside = (start <= place) & (place < stop)
        traced = self._curves[np.arange(len(start)), curves.OWN + (place - start) * inside]
        return np.asarray(traced * inside[:, None])

    def _expected(self, by_row: Floats | Ints | float) -> Floats:
        """Σ k · P(k) · by_row over each item's categories k, as [item, point]."""
        return np.add.reduceat(self._scored * by_row, self._model.items.rows.first[:-1])

    def _cross(self, left: Floats, right: Floats) -> Floats:
        """E[leftₐ · right_b] for functions [item, point], with a constant as item 0."""
        _, outer, inner, blocks = self._points
        given = [
            np.vstack((np.ones_like(outer), inner @ x.reshape(len(left), len(inner), -1)))
            for x in (left, right)
        ]
        crossed = (given[0] * outer) @ given[1].T
        if len(inner) > 1:
            within = (left * self._points.weights) @ right.T
            np.copyto(crossed[1:, 1:], within, where=blocks[:, None] == blocks)
        return crossed
