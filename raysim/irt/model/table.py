"""The parameter table: where each parameter lies, and whether it is free, tied or fixed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.model.item_types import OWN_PARAMETERS
from raysim.irt.model.items import Items
from raysim.irt.model.population import Population, pairs_among

KINDS = ("slope", *OWN_PARAMETERS, "mean", "sd", "correlation")
FIXED = -1
_PADDING = -1

Column = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Entries:
    """The order of a model's parameters. A *column* is any array with one value for each.

    Slopes come first, then the items' own parameters, each padded to one length for all items, and
    then the factors' means, SDs and angles. The methods that take a column return views of it.
    """

    items: Items
    correlated: Ints

    def slopes(self, column: Column) -> Column:
        """[item, slope], in the order of `Items.loads`."""
        return column[: self._ends[0]].reshape(self.items.loads.shape)

    def own(self, column: Column) -> Column:
        """[item, own parameter]."""
        return column[self._ends[0] : self._ends[1]].reshape(len(self.items), -1)

    def means(self, column: Column) -> Column:
        return column[self._ends[1] : self._ends[2]]

    def sds(self, column: Column) -> Column:
        return column[self._ends[2] : self._ends[3]]

    def angles(self, column: Column) -> Column:
        return column[self._ends[3] :]

    def population(self, values: Floats) -> Population:
        return Population(
            self.means(values), self.sds(values), self.angles(values), self.correlated
        )

    def __len__(self) -> int:
        return self._ends[-1]

    def column(
        self, slopes: ArrayLike, own: ArrayLike, means: ArrayLike, sds: ArrayLike, angles: ArrayLike
    ) -> Column:
        """A new column from its parts, which are broadcast."""
        parts = [np.asarray(part) for part in (slopes, own, means, sds, angles)]
        column = np.empty(len(self), np.result_type(*parts))
        views = self.slopes, self.own, self.means, self.sds, self.angles
        for view, part in zip(views, parts, strict=True):
            view(column)[...] = part
        return column

    @cached_property
    def numbers(self) -> Ints:
        """The column 0, 1, 2 …, whose views are indices."""
        return np.arange(len(self))

    @cached_property
    def by_item(self) -> Ints:
        """The entries [item, slot]: an item's slopes, and then its own parameters."""
        return np.concatenate((self.slopes(self.numbers), self.own(self.numbers)), axis=1)

    @cached_property
    def kind(self) -> Ints:
        """Each entry's place in `KINDS`."""
        items = self.items
        own = [[KINDS.index(own.name) for own in kind.own] for kind in items.types]
        slopes = np.where(items.loads >= 0, KINDS.index("slope"), _PADDING)
        rest = map(KINDS.index, ("mean", "sd", "correlation"))
        return self.column(slopes, items.each_own(own, _PADDING), *rest)

    @cached_property
    def item(self) -> Ints:
        """Each entry's item, or −1 for the population's."""
        items = np.arange(len(self.items))[:, None]
        return self.column(items, items, -1, -1, -1)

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
        return np.array([self.column(self.items.loads, -1, every, every, side) for side in pairs])

    def are(self, kind: str) -> Bools:
        return np.asarray(self.kind == KINDS.index(kind))

    @cached_property
    def _ends(self) -> list[int]:
        items, n_angles = self.items, len(pairs_among(len(self.correlated))[0])
        sizes = items.loads.size, len(items) * items.n_own, *[items.n_factors] * 2, n_angles
        return [sum(sizes[: count + 1]) for count in range(len(sizes))]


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
