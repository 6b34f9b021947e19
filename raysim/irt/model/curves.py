"""Item curves at a set of points, and the derivatives that counts at those points give."""

from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Floats, Ints
from raysim.irt.kernels import curves as kernels
from raysim.irt.kernels.lanes import aligned, padded
from raysim.irt.model.items import Items
from raysim.irt.model.model import Model


class Predictors(NamedTuple):
    """η[item, point] = Σ `slopes[item, d]` · `theta[loads[item, d], point]`."""

    loads: Ints
    slopes: Floats
    theta: Floats


class Contraction(NamedTuple):
    """See `kernels.curves.contract`. A slot is a slope or, after those, an own parameter."""

    rounding: float
    gradient: Floats
    information: Floats
    by_theta: Floats


class Curves:
    """Buffers for the curves of some items at a number of points that fills whole vectors."""

    def __init__(self, items: Items, n_points: int) -> None:
        n_rows = len(items.item_of_row)
        self.items = items
        self.traced = aligned(n_rows, items.n_curves, n_points, dtype=float)
        self.traced.fill(0)
        self.log_p = aligned(n_rows, n_points)

    def tabulate(self, predictors: Predictors, own: Floats) -> None:
        self._predictors = predictors
        rows = self.items.rows
        kernels.tabulate(rows.formula, rows.first, *predictors, own, self.traced, self.log_p)

    def contract(self, counts: Floats, *, with_information: bool = True) -> Contraction:
        """From expected `counts[row, point]`, at the parameters last tabulated."""
        items, predictors = self.items, self._predictors
        n_slots = predictors.loads.shape[1] + items.n_own
        gradient, by_theta = np.zeros((len(items), n_slots)), np.zeros(predictors.theta.shape)
        information = np.zeros((len(items) * with_information, n_slots, n_slots))
        rounding = kernels.contract(
            items.rows.first, items.rows.spans, *predictors, self.traced, self.log_p, counts,
            np.empty((n_slots, counts.shape[1])), gradient, information, by_theta,
        )  # fmt: skip
        return Contraction(rounding, gradient, information, by_theta)


def trace(model: Model, theta: Floats) -> Floats:
    """The curves [row, curve, point] of `kernels.curves` at any points theta[factor, point]."""
    count, entries = theta.shape[1], model.entries
    points = np.zeros((len(theta), padded(count)))
    points[:, :count] = theta
    curves = Curves(model.items, points.shape[1])
    predictors = Predictors(model.items.loads, entries.slopes(model.values), points)
    curves.tabulate(predictors, entries.own(model.values))
    return curves.traced[:, :, :count]


def expected_scores(items: Items, traced: Floats, times: Floats | float = 1.0) -> Floats:
    """Σ k · P(k) · `times[row]` over each item's categories k, as [item, point]."""
    scored = np.exp(traced[:, kernels.LOG_P]) * items.category_of_row[:, None]
    return np.add.reduceat(scored * times, items.rows.first[:-1])
