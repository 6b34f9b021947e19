"""The parameter table: where each parameter lies, and whether it is free, tied or fixed."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.model.item_types import OWN_PARAMETERS
from raysim.irt.model.items import Items
from raysim.irt.model.population import Population, pairs_among

KINDS = ("slope", *OWN_PARAMETERS, "mean", "sd", "correlation", "regression")
FIXED = -1
_PADDING = -1

Column = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Entries:
    """The order of a model's parameters. A *column* is any array with one value for each.

    Slopes come first, then the items' own parameters, each padded to one length for all items, and
    then the factors' means, SDs, angles and regression. Each further group repeats all that.

    The methods that take a column return views of the first group's part, which is the reference.
    Given the column `by_group`, they return every group's.
    """

    items: Items
    correlated: Ints
    n_covariates: int = 0
    n_groups: int = 1

    def by_group(self, column: Column) -> Column:
        """[group, entry]."""
        return column.reshape(self.n_groups, -1)

    def slopes(self, column: Column) -> Column:
        """[item, slope], in the order of `Items.loads`."""
        return column[..., : self._ends[0]].reshape(column.shape[:-1] + self.items.loads.shape)

    def own(self, column: Column) -> Column:
        """[item, own parameter]."""
        part = column[..., self._ends[0] : self._ends[1]]
        return part.reshape(*column.shape[:-1], -1, self.items.n_own)

    def means(self, column: Column) -> Column:
        return column[..., self._ends[1] : self._ends[2]]

    def sds(self, column: Column) -> Column:
        return column[..., self._ends[2] : self._ends[3]]

    def angles(self, column: Column) -> Column:
        return column[..., self._ends[3] : self._ends[4]]

    def regression(self, column: Column) -> Column:
        """[covariate, factor]."""
        part = column[..., self._ends[4] : self._ends[5]]
        return part.reshape(*column.shape[:-1], self.n_covariates, self.items.n_factors)

    def population(self, values: Floats) -> Population:
        parts = self.means(values), self.sds(values), self.angles(values)
        return Population(*parts, self.correlated, self.regression(values))

    def of_population(self, values: Floats) -> Floats:
        """All that `population` reads."""
        return values[self._ends[1] :]

    def __len__(self) -> int:
        return self._ends[-1] * self.n_groups

    def column(
        self,
        slopes: ArrayLike,
        own: ArrayLike,
        means: ArrayLike,
        sds: ArrayLike,
        angles: ArrayLike,
        regression: ArrayLike = False,
    ) -> Column:
        """A new column from its parts, which are broadcast, and the same in every group."""
        parts = [np.asarray(part) for part in (slopes, own, means, sds, angles, regression)]
        column = np.empty(self._ends[-1], np.result_type(*parts))
        for part, (start, stop, shape) in zip(parts, self._parts, strict=True):
            if stop > start:
                column[start:stop].reshape(shape)[...] = part
        return column if self.n_groups == 1 else np.concatenate([column] * self.n_groups)

    @cached_property
    def of_group(self) -> "Entries":
        """Those of any one group."""
        return self if self.n_groups == 1 else replace(self, n_groups=1)

    @cached_property
    def group(self) -> Ints:
        """Each entry's."""
        return self.numbers // self._ends[-1]

    @cached_property
    def numbers(self) -> Ints:
        """The column 0, 1, 2 …, whose views are indices."""
        return np.arange(len(self))

    @cached_property
    def by_item(self) -> Ints:
        """The entries [item, slot]: an item's slopes, and then its own, group after group."""
        numbers = self.by_group(self.numbers)
        slots = np.concatenate((self.slopes(numbers), self.own(numbers)), axis=2)
        return slots.reshape(-1, slots.shape[2])

    @cached_property
    def kind(self) -> Ints:
        """Each entry's place in `KINDS`."""
        items = self.items
        own = [[KINDS.index(own.name) for own in kind.own] for kind in items.types]
        slopes = np.where(items.loads >= 0, KINDS.index("slope"), _PADDING)
        rest = map(KINDS.index, ("mean", "sd", "correlation", "regression"))
        return self.column(slopes, items.each_own(own, _PADDING), *rest)

    @cached_property
    def item(self) -> Ints:
        """Each entry's item, or −1 for the population's."""
        items = np.arange(len(self.items))[:, None]
        return self.column(items, items, -1, -1, -1, -1)

    @cached_property
    def slot(self) -> Ints:
        """Each item entry's place in its row of `by_item`."""
        slots = np.arange(self.by_item.shape[1])
        return self.column(slots[: self.items.depth], slots[self.items.depth :], 0, 0, 0)

    @cached_property
    def factors(self) -> Ints:
        """Two columns: both factors of a correlation, twice that of anything else, or −1."""
        every = np.arange(self.items.n_factors)
        pairs = (self.correlated[side] for side in pairs_among(len(self.correlated)))
        loads = self.items.loads
        return np.array([self.column(loads, -1, every, every, side, every) for side in pairs])

    def are(self, kind: str) -> Bools:
        return np.asarray(self.kind == KINDS.index(kind))

    @cached_property
    def _parts(self) -> list[tuple[int, int, tuple[int, ...]]]:
        """Where each of a group's parts starts and stops, and its shape."""
        items = self.items
        shapes = items.loads.shape, (-1, items.n_own), (-1,), (-1,), (-1,), (-1, items.n_factors)
        return list(zip([0, *self._ends], self._ends, shapes, strict=False))

    @cached_property
    def _ends(self) -> list[int]:
        items, n_angles = self.items, len(pairs_among(len(self.correlated))[0])
        of_factors = items.n_factors, items.n_factors, n_angles, self.n_covariates * items.n_factors
        return list(accumulate((items.loads.size, len(items) * items.n_own, *of_factors)))


@dataclass(frozen=True, eq=False)
class ParameterTable:
    """The columns that say what is known of each of the `entries`.

    A value of NaN starts from the data. Entries with the same number in `ties` are one free
    parameter, unless that is `FIXED`. A normal prior has a `prior_precision` above zero.
    """

    entries: Entries
    values: Floats
    ties: Ints
    prior_mean: Floats
    prior_precision: Floats

    @classmethod
    def of(cls, entries: Entries) -> "ParameterTable":
        """Free item parameters and correlations, for factors with mean 0 and variance 1."""
        used = entries.kind != _PADDING
        values = entries.column(np.nan, np.nan, 0.0, 1.0, np.nan)
        values[~used] = 0
        ties = np.where(used, entries.numbers, FIXED)
        entries.means(ties)[:] = entries.sds(ties)[:] = FIXED
        return cls(entries, values, ties, np.zeros(len(entries)), np.zeros(len(entries)))

    def rearranged(self, entries: Entries, source: Ints) -> "ParameterTable":
        """Each of these entries is like its `source` among the present ones, or for −1 is 0."""
        columns = self.values, self.ties, self.prior_mean, self.prior_precision
        padded = zip(columns, (0, FIXED, 0, 0), strict=True)
        return ParameterTable(entries, *(np.append(column, pad)[source] for column, pad in padded))

    def by_group(self) -> list["ParameterTable"]:
        columns = self.values, self.ties, self.prior_mean, self.prior_precision
        parts = zip(*map(self.entries.by_group, columns), strict=True)
        return [ParameterTable(self.entries.of_group, *part) for part in parts]

    @property
    def is_free(self) -> Bools:
        return np.asarray(self.ties != FIXED)

    def started(self, where: Ints, values: ArrayLike) -> "ParameterTable":
        return replace(self, values=_with(self.values, where, values))

    def fixed(self, where: Ints, values: ArrayLike) -> "ParameterTable":
        return replace(self.started(where, values), ties=_with(self.ties, where, FIXED))

    def tied(self, where: Ints, sets: ArrayLike) -> "ParameterTable":
        """One new free parameter for each number in `sets`, apart from any earlier ties."""
        return replace(self, ties=_with(self.ties, where, self.ties.max() + 1 + np.asarray(sets)))

    def freed(self, where: Ints) -> "ParameterTable":
        return self.tied(where, np.arange(len(where)))

    def apart(self, where: Ints) -> "ParameterTable":
        """With these entries' ties cut between groups, and kept within each."""
        entries = self.entries
        return self.tied(where, self.ties[where] * entries.n_groups + entries.group[where])

    def own_by_group(self) -> Ints:
        """The free slopes and intercepts that no two items share."""
        entries = self.entries
        where = np.flatnonzero((entries.are("slope") | entries.are("intercept")) & self.is_free)
        _, first, tie = np.unique(self.ties[where], return_index=True, return_inverse=True)
        item = entries.item[where]
        return np.asarray(where[np.bincount(tie, item != item[first][tie])[tie] == 0])

    def with_prior(self, where: Ints, mean: float, sd: float) -> "ParameterTable":
        """The prior of these entries, and of those that are tied to them."""
        linked = self.linked(where)
        return replace(
            self,
            prior_mean=_with(self.prior_mean, linked, mean),
            prior_precision=_with(self.prior_precision, linked, sd**-2.0),
        )

    def linked(self, where: Ints) -> Ints:
        """These entries, and those that are tied to them."""
        linked = np.isin(self.ties, self.ties[where]) & self.is_free
        linked[where] = True
        return np.flatnonzero(linked)


def _with(column: Column, where: Ints, values: ArrayLike) -> Column:
    changed = column.copy()
    changed[where] = values
    return changed
