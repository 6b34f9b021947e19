"""Choosing the cheapest grid that integrates a model exactly, to the digits that are printed."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Floats, Ints
from raysim.irt.grid import SPAN, Grid, Layout
from raysim.irt.kernels.curves import GPCM, GRADED, LOGISTIC
from raysim.irt.kernels.lanes import padded
from raysim.irt.model import Model
from raysim.irt.parameters import LIMIT
from raysim.irt.reduction import Reduction

# The largest spacing: in SDs of the narrowest posterior, and in logits of the steepest item.
_PER_SD, _PER_LOGIT = 1.25, 1.7
_MOST_POINTS = 2048
# Above this correlation, a blended grid is exact.
_PERFECT = 1 - 2e-6
# Beyond these, MH-RM is the better way: multiplications for each person, and bytes of tables.
_MOST_WORK, _MOST_AXES, _MOST_BYTES = 4e6, 8, 2**30


@dataclass(frozen=True)
class Accuracy:
    """`fineness` multiplies the points on each axis.

    With `blend`, two factors whose correlation is near 1 get no more points for that, at a small
    cost in accuracy: see `coupling.blended`. The optimiser stops when g′H⁻¹g is below `tolerance`,
    which by default is 0.01 standard errors from the optimum, and then takes that last step.
    """

    fineness: float = 1.0
    blend: bool = False
    tolerance: float = 1e-4


EXACT = Accuracy()


class Booklets(NamedTuple):
    """Sets of items that someone answered, as 0 or 1 in `items[booklet, item]`.

    `longest` is the most answers that anyone has in a branch.
    """

    items: Floats
    longest: int


def choose_grid(
    model: Model,
    values: Floats,
    reduction: Reduction,
    booklets: Booklets,
    accuracy: Accuracy,
    budget: float = 1,
) -> Grid | None:
    """None if no grid is affordable. `budget` multiplies the work that is."""
    latent, primary = model.latent(values), reduction.primary
    linked, prior = latent.correlated, np.ones(len(model.factors))

    def on_one_axis(layout: Layout) -> Grid:
        slopes = model.by_factor(model.by_item(values)) * latent.sd
        shares = booklets.items * _overlap(model, values)
        counts = _counts(model, slopes, shares, prior, accuracy.fineness)
        # Filling the last vector is free, unless the points are crossed many times over.
        count = int(counts[primary].max())
        count = count if len(linked) and len(primary) > 2 else padded(count)
        return Grid(layout, (count,), int(counts[reduction.specific].max(initial=1)))

    perfect = len(linked) == 2 and math.sin(latent.angles[0]) > _PERFECT
    if reduction.factorises and not len(linked):
        choices = [on_one_axis(Layout.SEPARATE)]
    elif reduction.factorises and len(primary) == 2 and (accuracy.blend or perfect):
        choices = [on_one_axis(Layout.BLENDED)]
    elif len(primary) > _MOST_AXES:
        return None
    else:
        choices = [joint_grid(model, values, reduction, booklets.items, accuracy.fineness)]
        if reduction.factorises and np.abs(latent.root.diagonal()).min() > 0.01:
            prior[linked] = (np.linalg.inv(latent.root) ** 2).sum(axis=0)
            choices.append(on_one_axis(Layout.COUPLED))

    cheapest = min(choices, key=lambda grid: _work(grid, reduction, booklets.longest))
    table_bytes = 8.0 * (model.n_slots + 2) * int(model.categories.sum()) * cheapest.n_points
    affordable = _work(cheapest, reduction, booklets.longest) <= budget * _MOST_WORK
    return cheapest if affordable and table_bytes <= _MOST_BYTES else None


def joint_grid(
    model: Model, values: Floats, reduction: Reduction, booklets: Floats, fineness: float = 1.0
) -> Grid:
    slopes = model.by_factor(model.by_item(values)) @ model.latent(values).scale
    counts = _counts(model, slopes, booklets, np.ones(len(model.factors)), fineness)
    specific = int(counts[reduction.specific].max(initial=1))
    return Grid(Layout.JOINT, tuple(counts[reduction.primary].tolist()), specific)


def _counts(model: Model, slopes: Floats, shares: Floats, prior: Floats, fineness: float) -> Ints:
    """Points for each axis, from the most precise posterior along it.

    A booklet's precision is the `prior`'s, plus its `shares` of the items' peak information.
    """
    steps = model.categories[:, None] - 1
    peak: Floats | float
    if model.family == GPCM:  # The variance of a category that is uniform.
        peak = steps * (steps + 2) / 12
    else:
        peak = np.where(steps > 1, 1 / 3, 1 / 4) if model.family == GRADED else 1 / 4
    # An item that is far steeper than a binary one at the limit is a runaway, not worth resolving.
    information = np.minimum(peak * slopes**2, LIMIT**2 / 2)
    precision = (shares @ information).max(axis=0) + prior
    # One steep item needs more points than its information suggests.
    steepest = 4 * information.max(axis=0) / _PER_LOGIT**2
    density = np.sqrt(np.maximum(precision / _PER_SD**2 + steepest / 2, steepest))
    return np.asarray(np.minimum(fineness * SPAN * density + 3, _MOST_POINTS), int)


def _overlap(model: Model, values: Floats) -> Floats | float:
    """How near its peak each item is, where the test is most precise. 1 is always safe.

    It matters for steep items, which are each precise in a narrow range of their own.
    """
    if model.loads.shape[1] > 1 or model.family != LOGISTIC:
        return 1.0
    slope, intercept = model.by_item(values).T
    if np.abs(slope).max() < 4:
        return 1.0
    theta = model.latent(values).place(np.linspace(-3, 3, 25)[None])[model.loads[:, 0]]
    odds = np.exp(-np.abs(slope[:, None] * theta + intercept[:, None]))
    shares = 4 * odds / (1 + odds) ** 2
    by_factor = (model.pattern.T * slope**2) @ shares
    return np.asarray(shares[np.arange(len(slope)), by_factor.argmax(axis=1)[model.loads[:, 0]]])


def _work(grid: Grid, reduction: Reduction, longest: int) -> float:
    """Roughly the multiplications for one person in one evaluation."""
    work = grid.n_points * reduction.n_branches * (20 + min(longest, 100))
    if grid.layout in (Layout.COUPLED, Layout.BLENDED):
        work += 3 * float(grid.primary[0]) ** reduction.n_branches
    return work
