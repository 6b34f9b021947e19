"""Items that run against the others, or have nothing in common with them."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Bools
from raysim.irt.assessment.direction import StandardScores
from raysim.irt.data.sample import Sample
from raysim.irt.model.model import Model
from raysim.irt.model.table import FIXED

# Where the typical correlation is below this, as in an adaptive test, or within chance of 0, no
# item stands out.
_LEAST_TYPICAL = 0.1
# The chance of naming any item that is as good as the others.
_ALPHA = 0.005


class Suspects(NamedTuple):
    """`opposed` items fall where the model has them rise, and the `reversed` among them plainly
    so. `unrelated` ones are far weaker than the others on each of their factors."""

    opposed: Bools
    reversed: Bools
    unrelated: Bools


def can_turn(model: Model) -> Bools:
    """The items whose first slope takes whichever sign the responses ask for."""
    items, entries = model.items, model.entries
    ties = entries.slopes(model.table.ties)[:, 0]
    is_own = (ties != FIXED) & (np.bincount(ties - FIXED)[ties - FIXED] == 1)
    return np.asarray(is_own & items.each([kind.reversible for kind in items.types]))


def suspects(model: Model, sample: Sample) -> Suspects:
    """By each item's correlation with the keyed sum of the other items of a factor."""
    scores, items, is_free = StandardScores(sample), model.items, can_turn(model)
    signs = np.where(items.pattern, np.copysign(1, model.slopes), 0)
    # Guessing belongs at the bottom of the scale, whatever sign the slope has taken.
    signs[~items.each([kind.reversible for kind in items.types])] **= 2
    margin = NormalDist().inv_cdf(1 - _ALPHA / len(items))
    opposed, reversed_, unrelated = np.zeros((3, len(items)), bool)
    is_related = np.zeros(len(items), bool)
    for factor, expected in enumerate(signs.T):
        members = expected != 0
        keys = expected if is_free[members].all() else scores.directions(expected)
        correlation, se = scores.item_rest(keys)
        weights = members / se**2
        typical = weights @ (correlation * keys) / (weights.sum() or 1)
        if typical < max(_LEAST_TYPICAL, 2 * se[members].min()):
            continue
        along = correlation * expected
        is_weak = np.abs(along) < np.maximum(2.5 * se, typical / 4)
        is_below = members & (typical - along > margin * se)
        falls = is_below & (along < 0) & (items.loads[:, 0] == factor) & ~is_free
        opposed |= falls
        reversed_ |= falls & ~is_weak
        unrelated |= is_weak & is_below
        is_related |= members & ~(is_weak & is_below)
    return Suspects(opposed, reversed_, unrelated & ~is_related)
