"""Points for integrating over the population alone, with no person's responses to follow."""

from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Floats, Ints
from raysim.irt.integration.grid import lay_out, normal_points
from raysim.irt.integration.resolution import Resolution
from raysim.irt.model.model import Model
from raysim.irt.model.reduction import Reduction, reduce

# A steeper item has run off, and is not worth more points on every axis.
_STEEPEST = 6.0
_MOST_AXES, _MOST_POINTS = 8, 2**15


class PriorPoints(NamedTuple):
    """`theta[factor, (s, g)]` has the weight `inner[s]` · `outer[g]`.

    Given g, the items' `blocks` are independent, and each has its own sum over s.
    """

    theta: Floats
    outer: Floats
    inner: Floats
    blocks: Ints

    @property
    def weights(self) -> Floats:
        return np.outer(self.inner, self.outer).ravel()


def prior_points(model: Model, n_items: int, n_scattered: int) -> PriorPoints:
    """A grid that is exact for any `n_items` at once or, if too large, `n_scattered` points."""
    reduction = reduce(model)
    if len(model.factors) > 1 and model.items.depth == 1 and not len(model.correlated):
        # Independent factors are testlets with nothing in common.
        reduction = Reduction(np.arange(0), reduction.primary, reduction.block, reduction.block, 1)
    tamed = model.values.copy()
    model.entries.slopes(tamed)[:] = model.entries.slopes(tamed).clip(-_STEEPEST, _STEEPEST)
    steepest = (-np.abs(model.slopes.T)).argsort(axis=1).argsort(axis=1) < n_items
    grid = Resolution(model.at(tamed), steepest.astype(float)).joint_grid(reduction)
    if not grid.primary:
        outer = np.zeros((0, 1)), np.ones(1)
    elif len(grid.primary) < _MOST_AXES and grid.n_points <= max(_MOST_POINTS, 4 * n_scattered):
        outer = normal_points(grid.primary)
    else:
        outer = _sobol_points(len(grid.primary), n_scattered >> 3 * (grid.specific > 1))
    inner = normal_points((grid.specific,))
    z, weights = lay_out(reduction, outer, inner)
    return PriorPoints(model.population.theta(z), weights, inner[1], reduction.block)


def specific_axis(model: Model) -> tuple[Floats, Floats]:
    """Points [1, point] and weights that are exact for any whole testlet's specific factor."""
    grid = Resolution(model, np.ones((1, len(model.items)))).joint_grid(reduce(model))
    return normal_points((grid.specific,))


def _sobol_points(dimensions: int, count: int) -> tuple[Floats, Floats]:
    """Symmetric quasi-random normal points, with exactly the right covariance."""
    from scipy.stats.qmc import MultivariateNormalQMC

    half = MultivariateNormalQMC(np.zeros(dimensions), rng=0).random(count // 2).T
    half = np.linalg.solve(np.linalg.cholesky(half @ half.T / half.shape[1]), half)
    return np.hstack((half, -half)), np.full(count, 1 / count)
