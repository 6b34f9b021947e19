"""Choosing the cheapest grid that integrates a model exactly, to the digits that are printed."""

import math
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache

import numpy as np

from raysim.irt.arrays import Floats, Ints
from raysim.irt.kernels.curves import GPCM, GRADED, LOGISTIC
from raysim.irt.kernels.lanes import padded
from raysim.irt.model import Model
from raysim.irt.parameters import LIMIT
from raysim.irt.reduction import Reduction

# An axis reaches ±6 SDs. Its points are even in u, with z = 4 sinh(u / 4), so that they thin out
# in the tails, where few persons are. The trapezoid rule then converges geometrically.
_REACH, _BEND = 6.0, 4.0
_SPAN = 2 * _BEND * math.asinh(_REACH / _BEND)
# The largest spacing: in SDs of the narrowest posterior, and in logits of the steepest item.
_PER_SD, _PER_LOGIT = 1.25, 1.7
_MOST_POINTS = 2048
# Above this correlation, a blended grid is exact.
_PERFECT = 1 - 2e-6

# Beyond these, MH-RM is the better way: multiplications for each person, and bytes of tables.
_MOST_WORK, _MOST_AXES = 4e6, 8
_MOST_BYTES = 2**30


class Layout(Enum):
    """How the primary factors lie on the grid."""

    SEPARATE = "independent branches, on one axis"
    COUPLED = "correlated branches, on one axis, joined by their joint prior"
    BLENDED = "two correlated branches, on an axis that need not resolve their correlation"
    JOINT = "one axis for each factor, rotated to independence"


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


@dataclass(frozen=True)
class Grid:
    """The points on each primary axis, and on the specific axis (1 if there is none)."""

    layout: Layout
    primary: tuple[int, ...]
    specific: int

    def joined(self, other: "Grid") -> "Grid":
        """A grid at least as accurate as both. Of two layouts, the other's is taken."""
        if self.layout != other.layout:
            return other
        primary = tuple(map(max, self.primary, other.primary))
        return Grid(self.layout, primary, max(self.specific, other.specific))


@lru_cache(maxsize=64)
def axis(count: int) -> tuple[Floats, Floats]:
    """Points on a standard normal axis, and the log of the width that each stands for."""
    u = np.linspace(-_SPAN / 2, _SPAN / 2, count) / _BEND * (count > 1)
    return _BEND * np.sinh(u), np.log(np.cosh(u))


@lru_cache(maxsize=16)
def normal_points(counts: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Points [axis, point] and weights for independent standard normals, without far corners."""
    axes, widths = zip(*map(axis, counts), strict=True)
    z = np.stack(np.meshgrid(*axes, indexing="ij")).reshape(len(counts), -1)
    squares = (z**2).sum(axis=0)
    weights = np.exp(np.ravel(sum(np.ix_(*widths))) - squares / 2)
    inside = squares <= _REACH**2 + 3 * len(counts)
    return z[:, inside], weights[inside] / weights[inside].sum()


def lay_out(
    reduction: Reduction, outer: tuple[Floats, Floats], n_specific: int
) -> tuple[Floats, Floats, Floats]:
    """Cross the primary factors' points and weights with a specific axis.

    Returns z[factor, point], where the specific axis varies slowest, the primary weights, padded
    with zeros to whole vectors, and the specific weights. One primary axis serves all factors.
    """
    (points, weights), (inner, inner_weights) = outer, normal_points((n_specific,))
    z = np.zeros(
        (len(reduction.primary) + len(reduction.specific), n_specific, padded(len(weights)))
    )
    z[reduction.primary, :, : len(weights)] = points[:, None, :]
    z[reduction.specific] = inner.T
    outer_weights = np.zeros(z.shape[2])
    outer_weights[: len(weights)] = weights
    return z.reshape(len(z), -1), outer_weights, inner_weights


def choose_grid(
    model: Model,
    values: Floats,
    reduction: Reduction,
    longest: int,
    accuracy: Accuracy,
    budget: float = 1,
) -> Grid | None:
    """The cheapest accurate grid for persons with up to `longest` responses in a branch.

    Returns None if no grid is affordable. `budget` multiplies the work that is.
    """
    latent, primary = model.latent(values), reduction.primary
    linked, prior = latent.correlated, np.ones(len(model.factors))

    def on_one_axis(layout: Layout) -> Grid:
        slopes = model.by_factor(model.by_item(values)) * latent.sd
        counts = _counts(model, values, slopes, prior, longest, accuracy.fineness)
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
        everything = longest * reduction.n_branches
        choices = [joint_grid(model, values, reduction, everything, accuracy.fineness)]
        if reduction.factorises and np.abs(latent.root.diagonal()).min() > 0.01:
            prior[linked] = (np.linalg.inv(latent.root) ** 2).sum(axis=0)
            choices.append(on_one_axis(Layout.COUPLED))

    work = {grid: _work(grid, reduction, longest) for grid in choices}
    fitting = [
        g
        for g in choices
        if work[g] <= budget * _MOST_WORK and _table_bytes(model, g) <= _MOST_BYTES
    ]
    return min(fitting, key=work.__getitem__, default=None)


def joint_grid(
    model: Model, values: Floats, reduction: Reduction, longest: int, fineness: float = 1.0
) -> Grid:
    slopes = model.by_factor(model.by_item(values)) @ model.latent(values).scale
    counts = _counts(model, values, slopes, np.ones(len(model.factors)), longest, fineness)
    specific = int(counts[reduction.specific].max(initial=1))
    return Grid(Layout.JOINT, tuple(counts[reduction.primary].tolist()), specific)


def _table_bytes(model: Model, grid: Grid) -> float:
    """The memory that the item curves, tables and counts take on a grid."""
    return 8.0 * (model.n_slots + 2) * int(model.categories.sum()) * n_points(grid)


def _counts(
    model: Model, values: Floats, slopes: Floats, prior: Floats, longest: int, fineness: float
) -> Ints:
    """Points for each axis, from the most information that any person can have along it."""
    steps = model.categories[:, None] - 1
    peak: Floats | float
    if model.family == GPCM:  # The variance of a category that is uniform, at the item's peak.
        peak = steps * (steps + 2) / 12
    else:
        peak = np.where(steps > 1, 1 / 3, 1 / 4) if model.family == GRADED else 1 / 4
    # An item that is steeper than a binary one at the limit is a runaway, not worth resolving.
    information = np.minimum(peak * slopes**2, LIMIT**2 / 2)
    answered = np.minimum(longest / np.maximum((slopes != 0).sum(axis=0), 1), 1)
    precision = (
        answered
        * (_overlap(model, values, rotated=(slopes != 0).sum() > len(slopes)) @ information)
        + prior
    )
    # One steep item needs more points than its information suggests.
    steepest = 4 * information.max(axis=0) / _PER_LOGIT**2
    density = np.sqrt(np.maximum(precision / _PER_SD**2 + steepest / 2, steepest))
    return np.asarray(np.minimum(fineness * _SPAN * density + 3, _MOST_POINTS), int)


def _overlap(model: Model, values: Floats, rotated: bool) -> Floats:
    """How near its peak each item is, where the test is most precise. 1 is always safe.

    It matters for steep items, which are each precise in a narrow range of their own.
    """
    if model.loads.shape[1] > 1 or model.family != LOGISTIC or rotated:
        return np.ones(len(model.items))
    slope, intercept = model.by_item(values).T
    if np.abs(slope).max() < 4:
        return np.ones(len(model.items))
    theta = model.latent(values).place(np.linspace(-3, 3, 25)[None])[model.loads[:, 0]]
    odds = np.exp(-np.abs(slope[:, None] * theta + intercept[:, None]))
    shares = 4 * odds / (1 + odds) ** 2
    by_factor = (model.pattern.T * slope**2) @ shares
    return np.asarray(shares[np.arange(len(slope)), by_factor.argmax(axis=1)[model.loads[:, 0]]])


def n_points(grid: Grid) -> float:
    dimensions = len(grid.primary)
    ball = math.pi ** (dimensions / 2) / math.gamma(dimensions / 2 + 1) / 1.7**dimensions
    return min(ball, 1) * math.prod(map(float, grid.primary)) * grid.specific


def _work(grid: Grid, reduction: Reduction, longest: int) -> float:
    """Roughly the multiplications for one person in one evaluation."""
    work = n_points(grid) * reduction.n_branches * (20 + min(longest, 100))
    if grid.layout in (Layout.COUPLED, Layout.BLENDED):
        work += 3 * float(grid.primary[0]) ** reduction.n_branches
    return work
