"""What items and tests tell about the primary factors, with the specific ones integrated out."""

import math
from collections.abc import Iterator

import numpy as np

from raysim.irt.arrays import Floats, Ints
from raysim.irt.integration.prior import specific_axis
from raysim.irt.kernels import curves
from raysim.irt.model.coefficients import Coefficients
from raysim.irt.model.curves import trace
from raysim.irt.model.model import Model
from raysim.irt.model.reduction import reduce
from raysim.irt.model.simulation import draw_responses

# A testlet with more response patterns than this has that many drawn instead.
_MOST_PATTERNS = 2**13
_BATCH = 2**15


def item_information(model: Model, theta: Floats) -> Floats:
    """Each item's Fisher information on its own, as [point, item, primary, primary].

    `theta[point, primary]` gives the primary factors, in the model's order.
    """
    first_row, primary = model.items.rows.first, reduce(model).primary
    slopes = model.slopes[:, primary]
    amounts = []
    for _, traced, weights in _along_specific(model, theta):
        chances = np.exp(traced[:, curves.LOG_P])
        change = (chances * traced[:, curves.FIRST]) @ weights
        amounts += list(np.add.reduceat(change**2 / (chances @ weights), first_row[:-1]).T)
    return np.einsum("pj,jf,jg->pjfg", amounts, slopes, slopes)  # type: ignore[no-any-return]


def total_information(model: Model, theta: Floats) -> Floats:
    """The test's Fisher information, as [point, primary, primary].

    A testlet's items share their specific factor, so together they tell less than their sum. Its
    information is the variance of the derivative of its patterns' marginal log-likelihood.
    """
    reduction, first_row = reduce(model), model.items.rows.first
    slopes = model.slopes[:, reduction.primary]
    alone = (reduction.block >= len(reduction.specific)) | (not len(reduction.specific))
    information = item_information(model, theta)[:, alone].sum(axis=1)
    for block in range(len(reduction.specific)):
        items = np.flatnonzero(reduction.block == block)
        # Points that differ only in factors that this testlet lacks share their result.
        seen, where = np.unique(theta * slopes[items].any(axis=0), axis=0, return_inverse=True)
        amounts = []
        for points, traced, weights in _one_by_one(_along_specific(model, seen)):
            codes, drawn = _patterns(model, items, points, weights)
            chosen = np.zeros((len(codes), len(traced)))
            np.put_along_axis(chosen, codes + first_row[items], 1, axis=1)
            joint = np.exp(chosen @ traced[:, curves.LOG_P]) * weights
            mass = np.maximum(joint.sum(axis=1, keepdims=True), 1e-300)
            by_row = chosen * ((joint / mass) @ traced[:, curves.FIRST].T)
            scores = by_row @ slopes.repeat(model.items.categories, axis=0)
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
    """For each batch of points: θ[factor, point, s] along the specific axis, the curves
    [row, curve, point, s] there, and the weights."""
    primary, (z, weights) = reduce(model).primary, specific_axis(model)
    size = _BATCH // (len(weights) * len(model.items.item_of_row)) + 1
    for batch in np.split(theta, range(size, len(theta), size)):
        points = model.population.place(z)[:, None].repeat(len(batch), axis=1)
        points[primary] = batch.T[:, :, None]
        traced = trace(model, points.reshape(len(points), -1))
        yield points, traced.reshape(*traced.shape[:2], *points.shape[1:]), weights


def _one_by_one(
    batches: Iterator[tuple[Floats, Floats, Floats]],
) -> Iterator[tuple[Floats, Floats, Floats]]:
    for points, traced, weights in batches:
        for k in range(points.shape[1]):
            yield points[:, k], traced[:, :, k], weights


def _patterns(model: Model, items: Ints, points: Floats, weights: Floats) -> tuple[Ints, bool]:
    """All response patterns [pattern, item] or, if too many, a draw of them; and which it is."""
    sizes = model.items.categories[items].tolist()
    if math.prod(sizes) <= _MOST_PATTERNS:
        return np.indices(sizes).reshape(len(items), -1).T, False
    spread = np.searchsorted(weights.cumsum(), (np.arange(_MOST_PATTERNS) + 0.5) / _MOST_PATTERNS)
    return draw_responses(model, points.T[spread], np.random.default_rng(0))[:, items], True


def with_one_specific(model: Model) -> Model:
    """A general factor, and one more that stands for all the specific ones and is not integrated.

    Any correlation makes that one primary.
    """
    slopes = np.column_stack((model.slopes[:, 0], model.slopes[:, 1:].sum(axis=1)))
    merged = Coefficients(slopes, Coefficients.of(model).own, np.zeros(2), (1 + np.eye(2)) / 2)
    return merged.model(
        model.items.names, model.items.type_names, (model.factors[0], "specific factors")
    )
