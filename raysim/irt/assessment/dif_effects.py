"""How much an item's curves differ between groups."""

from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Floats
from raysim.irt.integration.prior import prior_points, specific_axis
from raysim.irt.model.curves import expected_scores, trace
from raysim.irt.model.delta_method import difficulties
from raysim.irt.model.model import Model
from raysim.irt.model.reduction import reduce

_SCATTERED_POINTS = 2**11


class Effects(NamedTuple):
    """[group, item], for the groups after the reference.

    `signed` is the mean of a group's expected score less that by the reference's curve, over the
    group's own abilities, and `unsigned` the mean size of that difference (Meade, 2010).
    `difficulty` is how much harder its steps are, on average.
    """

    signed: Floats
    unsigned: Floats
    difficulty: Floats


def effects(model: Model) -> Effects:
    reference, *others = model.by_group
    found = []
    for group in others:
        points = prior_points(group, 4, _SCATTERED_POINTS)
        own, usual = (
            expected_scores(model.items, trace(x, points.theta)) for x in (group, reference)
        )
        harder = np.nanmean(difficulties(group) - difficulties(reference), axis=1)
        found.append([(own - usual) @ points.weights, np.abs(own - usual) @ points.weights, harder])
    return Effects(*np.stack(found, axis=1))


def item_curves(model: Model, axis: Floats) -> Floats:
    """One group's expected scores [item, point], with every primary factor at that point of the
    axis and the specific ones integrated out."""
    z, weights = specific_axis(model)
    theta = model.population.place(z).repeat(len(axis), axis=1)
    theta[reduce(model).primary] = np.tile(axis, len(weights))
    scores = expected_scores(model.items, trace(model, theta))
    return np.asarray(weights @ scores.reshape(len(scores), len(weights), -1))
