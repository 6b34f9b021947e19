"""Persons' scores and their standard errors."""

from typing import NamedTuple, get_args

import numpy as np

from raysim.errors import RaysimError, unknown
from raysim.irt.arrays import Floats
from raysim.irt.grid import Grid
from raysim.irt.likelihood import Likelihood
from raysim.irt.model import Model
from raysim.irt.points import (
    Local,
    Points,
    Target,
    batch_size,
    find_modes,
    log_posterior,
    transformed,
)
from raysim.irt.vocabulary import Scoring

# ML and WLE get this much prior precision, which stops a score that runs off without moving any
# other. A standard error above `_UNDETERMINED` then shows that the responses don't determine it.
_RIDGE, _UNDETERMINED = 1e-8, 100.0
_MOST_MODAL_FACTORS, _STEP = 100, 1e-4


class Scores(NamedTuple):
    """Arrays [person, factor], with NaN for a person without responses."""

    theta: Floats
    se: Floats


def score(
    likelihood: Likelihood, values: Floats, method: Scoring = "eap", grid: Grid | None = None
) -> Scores:
    """Score the likelihood's persons on every factor, on the grid of their fit if there is one.

    EAP is the posterior mean and MAP its mode. ML maximises the likelihood: it is infinite for an
    extreme pattern, and NaN for a factor with no responses. WLE weighs the likelihood by the root
    of the information's determinant, which is Warm's estimator for Rasch, 2PL and GPCM items.
    The standard error of a mode comes from the curvature there.
    """
    if method not in get_args(Scoring):
        raise unknown("scoring method", method, get_args(Scoring))
    model = likelihood.model
    if method == "eap":
        theta, se = likelihood.moments(values, grid or likelihood.grid(values))
    elif len(model.factors) <= _MOST_MODAL_FACTORS:
        theta, se = _modal(likelihood, values, method, grid)
    else:
        raise RaysimError(f"{method.upper()} takes up to {_MOST_MODAL_FACTORS} factors. Use EAP.")
    absent = likelihood.responses.lists.lengths == 0
    theta[absent] = se[absent] = np.nan
    return Scores(theta, se)


def _modal(likelihood: Likelihood, values: Floats, method: Scoring, grid: Grid | None) -> Scores:
    model, latent = likelihood.model, likelihood.model.latent(values)
    target = log_posterior(model, values) if method == "map" else _weighted(model, values, method)
    starts = np.zeros((len(model.factors), likelihood.responses.n_persons))
    if len(starts) == 1 and latent.sd[0] and (grid := grid or likelihood.grid(values)):
        # With one factor, an EAP score costs less than one of the Newton steps that it saves.
        starts = likelihood.moments(values, grid)[0].T
        starts = (starts - latent.mean) / latent.sd if method == "map" else starts
    modes, variances = [], []
    for part in likelihood.responses.parts(batch_size(model)):
        start, starts = starts[:, : part.n_persons], starts[:, part.n_persons :]
        mode, covariance = find_modes(target, Points(model, part), start)
        if method == "map":
            mode, covariance = latent.theta(mode), transformed(latent.scale, covariance)
        modes.append(mode.T)
        variances.append(covariance.diagonal())
    theta, variance = np.concatenate(modes), np.concatenate(variances)
    loose = (variance < 0) | (variance > _UNDETERMINED**2)
    theta[loose] = np.where(np.abs(theta[loose]) > 4, np.copysign(np.inf, theta[loose]), np.nan)
    return Scores(theta, np.sqrt(np.where(loose, np.nan, variance)))


def _weighted(model: Model, values: Floats, method: Scoring) -> Target:
    if np.linalg.matrix_rank(model.by_factor(model.by_item(values))) < len(model.factors):
        raise RaysimError(
            f"{method.upper()} scores don't exist for this model: its factors' slopes are linearly "
            "dependent, so only a prior tells the factors apart. Use EAP or MAP."
        )
    ridge = _RIDGE * np.eye(len(model.factors))[:, :, None]

    def target(points: Points, theta: Floats) -> Local:
        value, gradient, curvature = points.observe(values, theta)
        value, gradient = value - _RIDGE * (theta**2).sum(axis=0) / 2, gradient - _RIDGE * theta
        if method == "ml":
            return Local(value, gradient, curvature + ridge)
        weight = points.jeffreys(values, theta, _RIDGE)
        nudged = (theta + _STEP * along[:, None] for along in np.eye(len(theta)))
        slopes = np.array([points.jeffreys(values, near, _RIDGE).gradient for near in nudged])
        bend = (slopes - weight.gradient) / _STEP
        curvature = curvature + ridge - (bend + bend.swapaxes(0, 1)) / 2
        return Local(value + weight.value, gradient + weight.gradient, curvature)

    return target
