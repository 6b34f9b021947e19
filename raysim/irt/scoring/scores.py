"""Persons' scores and their standard errors."""

from typing import NamedTuple, get_args

import numpy as np

from raysim.errors import RaysimError, unknown
from raysim.irt import progress
from raysim.irt.arrays import Floats
from raysim.irt.data.sample import Sample, weighted
from raysim.irt.estimation.estimate import Optimum
from raysim.irt.integration.groups import in_order, likelihood_of
from raysim.irt.integration.integrator import Integrator
from raysim.irt.integration.points import (
    Local,
    Points,
    Target,
    batch_size,
    find_modes,
    log_posterior,
    transformed,
)
from raysim.irt.model.model import Model
from raysim.irt.vocabulary import Scoring

# ML and WLE get this much prior precision, which stops a score that runs off without moving any
# other. A standard error above `_UNDETERMINED` then shows that the responses don't determine it.
_RIDGE, _UNDETERMINED = 1e-8, 100.0
_MOST_MODAL_FACTORS, _STEP = 100, 1e-4
# The share of a standard error by which the estimates move, to see what that does to the scores.
_NUDGE = 0.1


class Scores(NamedTuple):
    """Arrays [person, factor], with NaN for a person without responses."""

    theta: Floats
    se: Floats


def score(
    model: Model, sample: Sample, method: Scoring = "eap", integrator: Integrator | None = None
) -> Scores:
    """Score persons on every factor, with the `integrator` of their fit if they have one.

    EAP is the posterior mean and MAP its mode. ML maximises the likelihood: it is infinite for an
    extreme pattern, and NaN for a factor with no responses. WLE weighs the likelihood by the root
    of the information's determinant, which is Warm's estimator for canonical items.
    The standard error of a mode comes from the curvature there.
    """
    if method not in get_args(Scoring):
        raise unknown("scoring method", method, get_args(Scoring))
    if method != "eap" and len(model.factors) > _MOST_MODAL_FACTORS:
        raise RaysimError(f"{method.upper()} takes up to {_MOST_MODAL_FACTORS} factors. Use EAP.")
    progress.report("Scoring")
    theta = np.zeros((sample.n_persons, len(model.factors)))
    # With one factor, an EAP score costs less than one of the Newton steps that it saves.
    if method == "eap" or (len(model.factors) == 1 and not model.covariates):
        integrator = integrator or likelihood_of(model, sample).at(model.values)
        theta, se = integrator.moments(model.values)
    if method != "eap":
        persons, parts = zip(*sample.by_group(len(model.groups)), strict=True)
        groups = zip(model.by_group, parts, persons, strict=True)
        found = [
            _modal(own, part, method, theta[its].T) for own, part, its in groups if part.n_persons
        ]
        theta, se = (in_order(persons, parts) for parts in zip(*found, strict=True))
    absent = sample.lists.lengths == 0
    theta[absent] = se[absent] = np.nan
    return Scores(theta, se)


def score_fitted(optimum: Optimum, method: Scoring = "eap", *, item_error: bool = False) -> Scores:
    """The scores of a fit's own persons.

    With `item_error`, their standard errors include the error in the estimates (Cheng & Yuan,
    2010), which move a little along each principal axis of their covariance.
    """

    def at(model: Model) -> Scores:
        return score(model, optimum.sample, method, optimum.integrator)

    theta, se = at(optimum.model)
    if not item_error:
        return Scores(theta, se)
    variances, axes = np.linalg.eigh(np.nan_to_num(optimum.covariance.uncertainty.covariance))
    squares = se**2
    for axis in (axes * np.sqrt(np.abs(variances))).T:
        share = _NUDGE
        while not optimum.free.allows(optimum.x + share * axis):
            share /= 2
        with np.errstate(invalid="ignore"):
            squares += ((at(optimum.free.at(optimum.x + share * axis)).theta - theta) / share) ** 2
    return Scores(theta, np.sqrt(squares))


def reliability(scores: Scores, method: Scoring, weights: Floats | None = None) -> Floats:
    """Each factor's, over the persons who have a score and its error.

    A shrunken score's variance lacks the error's: var / (var + mean SE²). That of an ML or WLE
    score includes it: 1 − mean SE² / var.
    """
    known = np.isfinite(scores.theta) & np.isfinite(scores.se)
    theta, se = (np.where(known, part, 0) for part in scores)
    shares = weighted(1.0 * known, weights)
    shares /= shares.sum(axis=0)
    squares = (theta - (shares * theta).sum(axis=0)) ** 2
    variance = (shares * squares).sum(axis=0) / (1 - (shares**2).sum(axis=0))
    error = (shares * se**2).sum(axis=0)
    return np.asarray(1 - error / (variance + error * (method in ("eap", "map"))))


def _modal(model: Model, sample: Sample, method: Scoring, starts: Floats) -> Scores:
    values, population = model.values, model.population
    target = log_posterior(model, values) if method == "map" else _weighted(model, values, method)
    if method == "map" and len(starts) == 1:
        starts = (starts - population.theta(0 * starts, sample.covariates)) / (
            population.sd[0] or 1
        )
    modes, variances = [], []
    for part in sample.parts(batch_size(model)):
        start, starts = starts[:, : part.n_persons], starts[:, part.n_persons :]
        mode, covariance = find_modes(target, Points(model, part), start)
        if method == "map":
            mode = population.theta(mode, part.covariates)
            covariance = transformed(population.scale, covariance)
        modes.append(mode.T)
        variances.append(covariance.diagonal())
    theta, variance = np.concatenate(modes), np.concatenate(variances)
    loose = (variance < 0) | (variance > _UNDETERMINED**2)
    theta[loose] = np.where(np.abs(theta[loose]) > 4, np.copysign(np.inf, theta[loose]), np.nan)
    return Scores(theta, np.sqrt(np.where(loose, np.nan, variance)))


def _weighted(model: Model, values: Floats, method: Scoring) -> Target:
    if np.linalg.matrix_rank(model.slopes) < len(model.factors):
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
