"""The information in an estimate, and the covariance of its parameters."""

from typing import NamedTuple

import numpy as np

from raysim.errors import RaysimError
from raysim.irt.arrays import Bools, Floats
from raysim.irt.estimation import Estimate
from raysim.irt.parameters import MOST_DENSE
from raysim.irt.scoring import Scores

_STEP, _NUDGE = 0.01, 0.05
# A direction is flat if its information is no more than the noise in a matrix that is scaled to a
# unit diagonal. It is weak if it has a standard error above 5, on the scale of logits.
_NOISE = {"grid": 1e-5, "differences": 1e-4, "sampled": 2e-3}
_WEAK = 5.0**-2
# A parameter with this share of the largest squared weight in some directions lies along them.
_SHARE = 0.02


class Inverse(NamedTuple):
    """The covariance of the free parameters, and those that no data or prior determine."""

    covariance: Floats
    undetermined: Bools


def observed(estimate: Estimate, held: Bools) -> Inverse:
    """From the curvature of the log posterior, with `held` parameters taken as known.

    The curvature is the central difference of the exact gradient. Without a grid the cross-product
    of persons' gradients stands in for it.
    """
    parameters, likelihood = estimate.parameters, estimate.likelihood
    if parameters.size > MOST_DENSE:
        raise RaysimError(
            f"Standard errors take up to {MOST_DENSE:,} parameters, and this model has "
            f"{parameters.size:,}. Leave them out, or fit fewer items at once."
        )
    if estimate.grid is None:
        return cross_product(estimate, held, likelihood.responses.n_persons)
    quadrature = likelihood.on(estimate.grid)
    information = np.zeros((parameters.size, parameters.size))
    for k in np.flatnonzero(~held):
        step = _STEP * (np.arange(parameters.size) == k)
        # Graded intercepts can lie closer together than the step.
        while not all(
            parameters.model.allows(parameters.values(estimate.x + s))
            for s in (20 * step, -20 * step)
        ):
            step /= 2
        below, above = (
            quadrature.evaluate(parameters.values(estimate.x + s)).gradient for s in (-step, step)
        )
        information[k] = parameters.gather(below - above) / (2 * step[k])
    return _invert(estimate, (information + information.T) / 2, held, _NOISE["differences"])


def cross_product(estimate: Estimate, held: Bools, persons: int) -> Inverse:
    """From the gradients of that many persons, which is far cheaper for a large sample."""
    parameters, grid = estimate.parameters, estimate.grid
    product = estimate.likelihood.cross_product(parameters, estimate.x, grid, persons)
    return _invert(estimate, product, held, _NOISE["grid" if grid else "sampled"])


def calibrated_scores(estimate: Estimate, covariance: Floats) -> Scores:
    """EAP scores whose errors include that of the parameters (Cheng & Yuan, 2010), on a grid.

    The parameters move a little along each principal axis of their `covariance`.
    """
    theta, se = estimate.scores()
    if estimate.grid is None:
        return Scores(theta, se)
    variances, axes = np.linalg.eigh(np.nan_to_num(covariance))
    squares = se**2
    for step in (_NUDGE * axes * np.sqrt(np.abs(variances))).T:
        values = estimate.parameters.values(estimate.x + step)
        squares += ((estimate.likelihood.moments(values, estimate.grid)[0] - theta) / _NUDGE) ** 2
    return Scores(theta, np.sqrt(squares))


def _invert(estimate: Estimate, information: Floats, held: Bools, noise: float) -> Inverse:
    kept = np.ix_(~held, ~held)
    matrix = (information + np.diag(estimate.parameters.prior_precision))[kept]
    scale = np.maximum(matrix.diagonal(), _WEAK) ** -0.5
    sizes, directions = np.linalg.eigh(matrix * np.outer(scale, scale))
    unscaled = directions * scale[:, None]
    flat, weak = sizes < noise, sizes < _WEAK * (unscaled**2).sum(axis=0)

    def along(which: Bools) -> Bools:
        weights = np.zeros(len(held))
        weights[~held] = (directions[:, which] ** 2).sum(axis=1)
        return weights > _SHARE * float(weights.max(initial=0))

    covariance = np.full(information.shape, np.nan)
    covariance[kept] = (unscaled[:, ~flat] / sizes[~flat]) @ unscaled[:, ~flat].T
    covariance[along(flat)] = covariance[:, along(flat)] = np.nan
    # Near a singular matrix, an angle can be far from known while every correlation is.
    parameters = estimate.parameters
    undetermined = along(flat) | (along(weak) & ~parameters.is_angle)
    return Inverse(covariance, undetermined & (parameters.prior_precision == 0))
