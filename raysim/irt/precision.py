"""What items and tests tell about the primary factors, with the specific ones integrated out."""

import math
from collections.abc import Iterator

import numpy as np

from raysim.irt.arrays import Floats, Ints
from raysim.irt.grid import normal_points
from raysim.irt.kernels import curves
from raysim.irt.model import Model
from raysim.irt.reduction import reduce
from raysim.irt.responses import first_rows
from raysim.irt.scoring import Scores
from raysim.irt.simulation import draw_responses, trace

_SPECIFIC_POINTS = 41
# A testlet with more response patterns than this has that many drawn instead.
_MOST_PATTERNS = 2**13


def reliability(scores: Scores) -> Floats:
    """Each factor's var(score) / (var(score) + mean(SE²)), over the persons who have both."""
    known = np.isfinite(scores.theta) & np.isfinite(scores.se)
    variance = np.var(scores.theta, axis=0, ddof=1, where=known)
    return variance / (variance + np.mean(scores.se**2, axis=0, where=known))  # type: ignore[no-any-return]


def item_information(model: Model, theta: Floats) -> Floats:
    """Each item's Fisher information on its own, as [point, item, primary, primary].

    `theta[point, primary]` gives the primary factors, in the model's order.
    """
    first_row, primary = first_rows(model.categories), reduce(model).primary
    slopes = model.by_factor(model.by_item(model.values))[:, primary]
    amounts = []
    for _, traced, weights in _along_specific(model, theta):
        chances = np.exp(traced[:, curves.LOG_P])
        change = (chances * traced[:, curves.FIRST]) @ weights
        amounts.append(np.add.reduceat(change**2 / (chances @ weights), first_row[:-1]))
    return np.einsum("pj,jf,jg->pjfg", amounts, slopes, slopes)  # type: ignore[no-any-return]


def total_information(model: Model, theta: Floats) -> Floats:
    """The test's Fisher information, as [point, primary, primary].

    A testlet's items share their specific factor, so together they tell less than their sum. Its
    information is the variance of the derivative of its patterns' marginal log-likelihood.
    """
    reduction, first_row = reduce(model), first_rows(model.categories)
    slopes = model.by_factor(model.by_item(model.values))[:, reduction.primary]
    alone = (reduction.group >= len(reduction.specific)) | (not len(reduction.specific))
    information = item_information(model, theta)[:, alone].sum(axis=1)
    for group in range(len(reduction.specific)):
        items = np.flatnonzero(reduction.group == group)
        # Points that differ only in factors that this testlet lacks share their result.
        seen, where = np.unique(theta * slopes[items].any(axis=0), axis=0, return_inverse=True)
        amounts = []
        for points, traced, weights in _along_specific(model, seen):
            codes, drawn = _patterns(model, items, points, weights)
            chosen = np.zeros((len(codes), len(traced)))
            np.put_along_axis(chosen, codes + first_row[items], 1, axis=1)
            joint = np.exp(chosen @ traced[:, curves.LOG_P]) * weights
            mass = np.maximum(joint.sum(axis=1, keepdims=True), 1e-300)
            by_row = chosen * ((joint / mass) @ traced[:, curves.FIRST].T)
            scores = by_row @ slopes.repeat(model.categories, axis=0)
            amounts.append(scores.T @ (scores * (1 / len(codes) if drawn else mass)))
        information += np.array(amounts)[where]
    return information  # type: ignore[no-any-return]


def conditional_errors(information: Floats) -> Floats:
    """The standard errors [point, primary] that go with a test's information. NaN if singular."""
    regular = np.linalg.matrix_rank(information, hermitian=True) == information.shape[1]
    errors = np.full(information.shape[:2], np.nan)
    errors[regular] = np.sqrt(np.linalg.inv(information[regular]).diagonal(axis1=1, axis2=2))
    return errors


def _along_specific(model: Model, theta: Floats) -> Iterator[tuple[Floats, Floats, Floats]]:
    """For each point: θ[factor, s] along the specific axis, the curves there, and the weights."""
    reduction, latent = reduce(model), model.latent(model.values)
    z, weights = normal_points((_SPECIFIC_POINTS if len(reduction.specific) else 1,))
    for point in theta:
        points = latent.place(z)
        points[reduction.primary] = point[:, None]
        yield points, trace(model, points), weights


def _patterns(model: Model, items: Ints, points: Floats, weights: Floats) -> tuple[Ints, bool]:
    """All response patterns [pattern, item] or, if too many, a draw of them; and which it is."""
    sizes = model.categories[items].tolist()
    if math.prod(sizes) <= _MOST_PATTERNS:
        return np.indices(sizes).reshape(len(items), -1).T, False
    spread = np.searchsorted(weights.cumsum(), (np.arange(_MOST_PATTERNS) + 0.5) / _MOST_PATTERNS)
    return draw_responses(model, points.T[spread], np.random.default_rng(0))[:, items], True
