"""The means and products of item scores that a model implies."""

from functools import cached_property

import numpy as np

from raysim.irt.arrays import Floats, Ints
from raysim.irt.grid import lay_out, normal_points
from raysim.irt.kernels import curves, moments
from raysim.irt.kernels.lanes import aligned
from raysim.irt.parameters import Parameters
from raysim.irt.reduction import Reduction, reduce
from raysim.irt.resolution import joint_grid
from raysim.irt.responses import first_rows
from raysim.irt.simulation import trace

# A moment has at most four items, so a grid for a short test of the steepest ones is exact.
_LONGEST = 6
# A steeper item has run off, and is not worth more points on every axis.
_STEEPEST = 6.0
_MOST_POINTS, _SOBOL_POINTS, _STEP = 2**17, 2**15, 1e-4


class Implied:
    """Moments of the item scores y₁ … yₙ, and of y₀ = 1, which makes a mean a product too.

    Moment m is the product of the items `pairs[0][m]` and `pairs[1][m]`.
    """

    def __init__(self, parameters: Parameters, x: Floats) -> None:
        self.parameters, self.x = parameters, x
        model = self.model = parameters.model.at(parameters.values(x))
        reduction = reduce(model)
        if len(model.factors) > 1 and model.loads.shape[1] == 1 and not len(model.correlated):
            # Independent factors are testlets with nothing in common.
            reduction = Reduction(
                np.arange(0), reduction.primary, reduction.group, reduction.group, 1
            )
        tamed = model.values.copy()
        tamed[model.entries("slope")] = tamed[model.entries("slope")].clip(-_STEEPEST, _STEEPEST)
        steepness = np.abs(model.by_factor(model.by_item(tamed))).T
        booklets = (-steepness).argsort(axis=1).argsort(axis=1) < _LONGEST
        grid = joint_grid(model, tamed, reduction, booklets.astype(float))
        if not grid.primary:
            outer = np.zeros((0, 1)), np.ones(1)
        elif len(grid.primary) < 8 and grid.n_points <= _MOST_POINTS:
            outer = normal_points(grid.primary)
        else:
            outer = _sobol_points(
                len(grid.primary), max(_SOBOL_POINTS >> 3 * (grid.specific > 1), 16)
            )
        self._z, self._outer, self._inner = lay_out(reduction, outer, grid.specific)
        self._group = reduction.group
        self.order = np.argsort(reduction.group, kind="stable")
        places = np.append(0, self.order + 1)
        self.pairs = tuple(places[side] for side in np.tril_indices(len(places), -1))
        self._theta = model.latent(model.values).theta(self._z)
        self._curves = trace(model, self._theta)
        self._chances = np.exp(self._curves[:, curves.LOG_P])
        self._first_row = first_rows(model.categories)[:-1]
        self._score = np.arange(len(self._curves)) - self._first_row.repeat(model.categories)
        self._means = self._expected(self._chances)

    @cached_property
    def products(self) -> Floats:
        """E[yₐ y_b], for a ≠ b."""
        return self._cross(self._means, self._means)

    @cached_property
    def correlations(self) -> Floats:
        means = self.products[1:, 0]
        sds = np.sqrt(self._cross(self._squares, self._means)[1:, 0] - means**2)
        return np.asarray((self.products[1:, 1:] - np.outer(means, means)) / np.outer(sds, sds))

    def fourth_moments(self) -> Floats:
        """The lower triangle of the expected products of two moments."""
        powers = np.stack((self._means, self._squares), axis=1)[self.order]
        out = np.zeros((len(self.pairs[0]),) * 2)
        fourth_moments(powers, self._group[self.order], self._outer, self._inner, out)
        return out

    def derivatives(self) -> Floats:
        """[moment, free parameter]."""
        model, parameters, (high, low) = self.model, self.parameters, self.pairs
        depth = model.loads.shape[1]
        by_entry = np.zeros((len(high), len(model.values)))
        by_eta = self._expected(self._chances * self._curves[:, curves.FIRST])
        for slot in range(model.width):
            if slot < depth:
                change = by_eta * self._theta[model.loads[:, slot]]
            else:
                change = self._expected(self._chances * self._curves[:, curves.OWN + slot - depth])
            crossed = self._cross(change, self._means)
            for own, other in ((high, low), (low, high)):
                rows = np.flatnonzero(own > 0)
                by_entry[rows, (own[rows] - 1) * model.width + slot] = crossed[
                    own[rows], other[rows]
                ]
        # A forward difference still has a direction where an SD is zero or a correlation perfect.
        for entry in parameters.entries[parameters.entries >= model.n_item_entries]:
            nudged = model.values + _STEP * (np.arange(len(model.values)) == entry)
            logs = trace(model, model.latent(nudged).theta(self._z))[:, curves.LOG_P]
            means = self._expected(np.exp(logs))
            by_entry[:, entry] = (self._cross(means, means) - self.products)[high, low] / _STEP
        return parameters.gather_rows(by_entry)

    @cached_property
    def _squares(self) -> Floats:
        return self._expected(self._chances * self._score[:, None])

    def _expected(self, by_row: Floats) -> Floats:
        """Σ k · by_row over each item's categories k, as [item, point]."""
        return np.add.reduceat(by_row * self._score[:, None], self._first_row)

    def _cross(self, left: Floats, right: Floats) -> Floats:
        """E[leftₐ · right_b] for functions [item, point], with a constant as item 0."""
        shape = (len(left), len(self._inner), -1)
        given = [
            np.vstack((np.ones_like(self._outer), self._inner @ x.reshape(shape)))
            for x in (left, right)
        ]
        crossed = (given[0] * self._outer) @ given[1].T
        if len(self._inner) > 1:
            weights = np.outer(self._inner, self._outer).ravel()
            together = self._group[:, None] == self._group
            np.copyto(crossed[1:, 1:], (left * weights) @ right.T, where=together)
        return crossed


def fourth_moments(powers: Floats, group: Ints, outer: Floats, inner: Floats, out: Floats) -> None:
    """`kernels.moments.add_fourth_moments` for `powers[item, power, point]` without item 0."""
    table = aligned(2 * len(powers) + 2, powers.shape[2], dtype=float)
    table[:2], table[2:] = 1, powers.reshape(-1, powers.shape[2])
    groups, scratch = np.append(group[0], group).astype(np.int64), np.empty((4, 2), np.int64)
    moments.add_fourth_moments(table, groups, outer, inner, scratch, out)


def _sobol_points(dimensions: int, count: int) -> tuple[Floats, Floats]:
    """Symmetric quasi-random normal points, with exactly the right covariance."""
    from scipy.stats.qmc import MultivariateNormalQMC

    half = MultivariateNormalQMC(np.zeros(dimensions), rng=0).random(count // 2).T
    half = np.linalg.solve(np.linalg.cholesky(half @ half.T / half.shape[1]), half)
    return np.hstack((half, -half)), np.full(count, 1 / count)
