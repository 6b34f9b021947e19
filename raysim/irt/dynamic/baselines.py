"""What a platform would predict without a model.

Each takes the rows that are not `held_out` first, and goes on learning as it predicts the others.
"""

import numpy as np

from raysim.irt.arrays import Bools, Floats
from raysim.irt.dynamic.histories import Histories
from raysim.irt.kernels.elo import rate

_PRIOR_ANSWERS = 5


def item_means(histories: Histories, held_out: Bools) -> Floats:
    """The share of the item's earlier answers that were right, shrunk toward that of all items."""
    right, answered = histories.correct == 1, histories.answered
    overall = (right[~held_out].sum() + 1) / (answered[~held_out].sum() + 2)
    order = np.lexsort((held_out, histories.item))
    first = np.searchsorted(histories.item[order], histories.item[order])
    rights, counts = (x[order].cumsum() - x[order] for x in (right, answered))
    p = np.empty(len(histories))
    p[order] = (rights - rights[first] + _PRIOR_ANSWERS * overall) / (
        counts - counts[first] + _PRIOR_ANSWERS
    )
    return p[held_out]


def elo(histories: Histories, held_out: Bools) -> Floats:
    ordered = histories.take(np.argsort(held_out, kind="stable"))
    person, item, correct = (
        x.astype(np.int32) for x in (ordered.person, ordered.item, ordered.correct)
    )
    p = np.empty(len(histories))
    rate(
        person, item, correct, np.zeros((person.max() + 1, 2)), np.zeros((histories.n_items, 2)), p
    )
    return p[len(p) - held_out.sum() :]
