"""Differential item functioning: whether an item's slopes and intercepts differ between groups.

Every model here ties some items of the one in which each group has its own. One matrix of observed
information in that model's parameters chooses the anchors, and brings each item's fit within a step
or two of its optimum.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from raysim.errors import RaysimError
from raysim.irt import progress
from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.data.replicates import Replicates
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.estimate import Optimum, estimate
from raysim.irt.estimation.optimiser import Point
from raysim.irt.estimation.refitting import Neighbourhood, Refit
from raysim.irt.integration.integrator import Evaluation
from raysim.irt.model.free import MOST_DENSE, FreeParameters
from raysim.irt.model.model import Model

# An item is no anchor if its score test has a p below this.
_SUSPECT, _MOST_ROUNDS = 0.05, 2
# A likelihood ratio is left within about a tenth of this.
_TOLERANCE = 0.02
# A difference with less of its information left than this share is needed to hold the scale.
_NEEDED = 1e-3
# This much information holds a parameter that has run off.
_RIDGE = 0.01


class Tests(NamedTuple):
    """For each item. The likelihood ratio follows χ² once it is divided by its `scaling`."""

    lr: Floats
    df: Ints
    scaling: Floats
    wald: Floats

    @property
    def p(self) -> Floats:
        return np.asarray(chdtrc(self.df, self.lr / self.scaling), float)

    @property
    def wald_p(self) -> Floats:
        return np.asarray(chdtrc(self.df, self.wald), float)


class Dif(NamedTuple):
    """`base` has only the anchors tied. `apart` has each item as its test estimates it by group."""

    anchors: Bools
    base: Optimum
    tests: Tests
    apart: Model


def dif(
    model: Model, sample: Sample, anchors: Bools | None, replicates: Replicates | None = None
) -> Dif:
    """For a model whose groups share all items. Without `anchors`, the data choose them."""
    family = _Family(model, sample)
    if family.free.size > MOST_DENSE:
        raise RaysimError(
            f"DIF takes up to {MOST_DENSE:,} parameters, counting each group's, and this has "
            f"{family.free.size:,}. Test fewer groups or items at once."
        )
    base = family.fit(np.ones(len(model.items), bool) if anchors is None else anchors, replicates)
    # Score tests hold only near the fit that they come from, so each choice is checked at its own.
    for _ in range(_MOST_ROUNDS if anchors is None else 0):
        if np.array_equal(chosen := base.purified(), base.anchors):
            break
        base = family.fit(chosen, replicates, base.x)
    found = [base.test(item) for item in range(len(model.items))]
    lr, scaling, wald = np.array([statistics for statistics, _ in found]).T
    x = base.x.copy()
    for item, (_, own) in enumerate(found):
        np.copyto(x, own, where=family.free.item == item)
    df = np.array([len(copies) for copies in family.copies])
    return Dif(base.anchors, base.optimum, Tests(lr, df, scaling, wald), family.free.at(x))


class _Family:
    """The model in which every group that answered an item has its own slopes and intercepts.

    Parameter p is a copy of the first group's `original[p]`, and `copies[item]` are an item's.
    Items of one `kin` have the same factors and groups, and so can hold the scale for each other.
    """

    def __init__(self, model: Model, sample: Sample) -> None:
        entries, self.sample, self._shared = model.entries, sample, FreeParameters(model)
        number, item = self._shared.number, entries.item
        answered = np.array([part.answers > 0 for _, part in sample.by_group(len(model.groups))])
        is_later = answered[entries.group, item] & (entries.group > answered.argmax(axis=0)[item])
        own = model.table.own_by_group()
        self._apart = own[is_later[own]]
        self.free = free = FreeParameters(self._tying(np.zeros(len(model.items), bool)))
        self.original = free.number[self._shared.first_entry[number[free.first_entry]]]
        copies = np.flatnonzero(self.original != np.arange(free.size))
        self.copies = [copies[free.item[copies] == j] for j in range(len(model.items))]
        kinds = zip(model.items.loads.tolist(), answered.T.tolist(), strict=True)
        numbers: dict[str, int] = {}
        self.kin = np.array([numbers.setdefault(str(kind), len(numbers)) for kind in kinds])

    def fit(
        self, anchors: Bools, replicates: Replicates | None, x: Floats | None = None
    ) -> "_Base":
        optimum = self.estimate(anchors, None if x is None else self.free.values(x))
        own = optimum.model.values[self.free.first_entry]
        information = optimum.likelihood.information(optimum.integrator, self.free, own)
        numbers, gather = optimum.free.number[self.free.first_entry], optimum.free.gather_rows
        observed = gather(gather(information, numbers).T, numbers)
        optimum = replace(optimum, observed=observed, replicates=replicates)
        inverse = np.nan_to_num(optimum.covariance.inverse)[np.ix_(numbers, numbers)]
        return _Base(self, anchors, optimum, own, information, inverse)

    def estimate(self, anchors: Bools, values: Floats | None) -> Optimum:
        model = self._tying(anchors)
        return estimate(model if values is None else model.at(values), self.sample)

    def _tying(self, anchors: Bools) -> Model:
        model = self._shared.model
        apart = ~anchors[model.entries.item[self._apart]]
        return model.having(model.table.apart(self._apart[apart]))


@dataclass(frozen=True, eq=False)
class _Base:
    """The fit with these anchors. The arrays are in the parameters of the whole `family`."""

    family: _Family
    anchors: Bools
    optimum: Optimum
    x: Floats
    information: Floats
    inverse: Floats

    def purified(self) -> Bools:
        """Set free the item with the most significant score test, given those before it, until
        none is left or half of each kin are free. Testing each item against all the others instead
        would blame sound items for DIF that runs one way."""
        copies = self.family.copies
        df = np.array([len(own) for own in copies])
        size, used = int(df.max()), np.arange(df.max()) < df[:, None]
        moves = np.zeros((len(self.x), *used.shape))
        moves[:, used] = self._freeing(np.concatenate(copies), self._inverse_if_tied)
        moves = moves.reshape(len(self.x), -1)
        # The tests start where all items are tied, at the gradient that this fit predicts there.
        gradient = self._point.gradient + self.information @ (self.x - self.x[self.family.original])
        information, gradient = moves.T @ self.information @ moves, gradient @ moves
        scaling = np.ones(len(df))
        ridge = np.diag(1e-9 + _NEEDED * np.abs(information.diagonal()))
        items, anchors = np.arange(len(df)), np.ones(len(df), bool)

        def blocks(matrix: Floats) -> Floats:
            return matrix.reshape(len(df), size, len(df), size)[items, :, items]

        if self._middle is not None:
            ratios = np.linalg.solve(
                blocks(information + ridge), blocks(moves.T @ self._middle @ moves)
            )
            scaling = np.maximum(ratios.trace(axis1=1, axis2=2) / np.maximum(df, 1), 1e-9)
        information += ridge
        kin = self.family.kin
        room = np.maximum(np.bincount(kin) // 2, 1)
        for _ in range(np.count_nonzero(df) // 2):
            by_item = gradient.reshape(len(df), size)
            steps = np.linalg.solve(blocks(information), by_item[..., None])[..., 0]
            statistics = np.abs(np.vecdot(steps, by_item)) / scaling * anchors * (room[kin] > 0)
            # Far in the tail, p rounds to 0, and the cube root still orders the tests.
            spread = 2 / (9 * np.maximum(df, 1))
            item = np.argmax((np.cbrt(statistics / np.maximum(df, 1)) - 1 + spread) / spread**0.5)
            if not chdtrc(df[item], statistics[item]) < _SUSPECT:
                break
            own, anchors[item] = slice(item * size, (item + 1) * size), False
            room[kin[item]] -= 1
            shares = np.linalg.solve(information[own, own], information[own])
            gradient = gradient - gradient[own] @ shares
            information -= information[:, own] @ shares
            information[own, own] = np.eye(size)
        return anchors

    def test(self, item: int) -> tuple[tuple[float, float, float], Floats]:
        """The likelihood ratio, its scaling and Wald's statistic, and the fit with the item free.

        An anchor is set free, and any other item is tied. Either adds a term of low rank to the
        inverse information.
        """
        progress.report(f"Testing item {item + 1}")
        copies, is_anchor = self.family.copies[item], self.anchors[item]
        originals, kin = self.family.original[copies], self.family.kin
        if not len(copies):
            return (np.nan,) * 3, self.x
        if is_anchor:
            moves = self._freeing(copies, self.inverse)
            inner = self.information[copies] @ moves
        else:
            moves = self.inverse[:, copies] - self.inverse[:, originals]
            inner = moves[copies] - moves[originals]
        sizes, directions = np.linalg.eigh(inner)
        floor = max(_NEEDED * self.information[copies, copies].max(), 1e-12)
        is_alone = np.count_nonzero(self.anchors & (kin == kin[item])) == 1
        if is_anchor and is_alone and sizes[0] < floor:
            return (np.nan,) * 3, self.x
        is_regular = sizes[0] > 1e-12
        if is_anchor and not is_regular:
            return self._freed(item)
        core = directions / np.maximum(sizes, 1e-12) @ directions.T
        sign, start = (1, self._point) if is_anchor else (-1, None)
        if is_regular and not is_anchor:
            start = self._near.at(self.x - moves @ (core @ (self.x[copies] - self.x[originals])))

        def inverse(gradient: Floats) -> Floats:
            return np.asarray(self.inverse @ gradient + sign * moves @ (core @ (gradient @ moves)))

        other = self._near.maximise(start, inverse, _TOLERANCE) if start else self._tied(item)
        lr = max(2 * sign * (other.value - self._point.value), 0)
        apart, scaling = other.x if is_anchor else self.x, 1.0
        if not is_regular:
            return (lr, self.optimum.sample.design_effect, np.nan), apart
        # The differences' scores, whose covariance is `inner` unless there are weights.
        scores = apart[copies] - apart[originals]
        scores = inner @ scores if is_anchor else scores
        if self._middle is not None:
            inner = moves.T @ self._middle @ moves
            scaling, core = (core @ inner).trace() / len(copies), np.linalg.pinv(inner)
        return (lr, scaling, scores @ core @ scores), apart

    @property
    def _inverse_if_tied(self) -> Floats:
        originals, numbers = np.unique(self.family.original, return_inverse=True)
        ties = np.eye(len(originals))[numbers]
        priors = np.diag(self.family.free.prior_precision[originals] + _RIDGE)
        inverse = np.linalg.inv(ties.T @ self.information @ ties + priors)
        return np.asarray(inverse[np.ix_(numbers, numbers)], float)

    def _freeing(self, copies: Ints, inverse: Floats) -> Floats:
        """The directions in which these copies move, with the others following by an `inverse`."""
        moves = -inverse @ self.information[:, copies]
        moves[copies, np.arange(len(copies))] += 1
        return moves

    def _freed(self, item: int) -> tuple[tuple[float, float, float], Floats]:
        """The test of an anchor that differs so much that this fit's curvature says nothing."""
        others = self.anchors & (np.arange(len(self.anchors)) != item)
        freed = self.family.fit(others, self.optimum.replicates)
        (_, scaling, wald), apart = freed.test(item)
        return (max(2 * (freed._point.value - self._point.value), 0), scaling, wald), apart

    def _tied(self, item: int) -> Refit:
        """A whole fit, for an item whose estimates ran off in some group. It starts anew."""
        model, is_item = self.family.free.model, np.arange(len(self.anchors)) == item
        is_reset = (model.entries.item == item) & model.table.is_free
        values = np.where(is_reset, np.nan, self.optimum.model.values)
        found = self.family.estimate(self.anchors | is_item, values)
        x = found.model.values[self.family.free.first_entry]
        return Refit(x, found.loglik - found.free.penalty(found.x)[0])

    @cached_property
    def _near(self) -> Neighbourhood:
        return self.optimum.near._replace(free=self.family.free)

    @cached_property
    def _point(self) -> Point[Evaluation]:
        return self._near.start(self.x)

    @cached_property
    def _middle(self) -> Floats | None:
        """The covariance of the gradient under the sampling design, if there is one."""
        optimum, near = self.optimum, self._near
        if optimum.sample.weights is None:
            return None
        if (replicates := optimum.replicates) is None:
            everyone = optimum.sample.n_persons
            return optimum.likelihood.cross_product(near.integrator, near.free, self.x, everyone, 2)
        others = (near.reweighted(optimum.likelihood, ratios) for ratios in replicates.ratios)
        gradients = np.array([other.start(self.x).gradient for other in others])
        return replicates.covariance(gradients - self._point.gradient)
