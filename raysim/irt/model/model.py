"""A model as data: items, factors, and a table of parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from raysim.errors import RaysimError, unknown
from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.model.item_types import ItemType
from raysim.irt.model.items import Items
from raysim.irt.model.population import Population
from raysim.irt.model.table import KINDS, Entries, ParameterTable

LOGITS_PER_PROBIT = 1.7


@dataclass(frozen=True, eq=False)
class Model:
    """With `groups`, its `slopes` and `population` are those of the first, the reference.

    `covariates` gives each one's unit: the sample holds it divided by that.
    """

    factors: Sequence[str]
    table: ParameterTable
    groups: Sequence[str] = ()
    covariates: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, items: Items, factors: Sequence[str], correlated: Sequence[int] = ()) -> "Model":
        """Free item parameters, and standard normal factors of which some are `correlated`."""
        linked = np.array(sorted(correlated) if len(correlated) > 1 else [], np.intp)
        return cls(factors, ParameterTable.of(Entries(items, linked)))

    @property
    def entries(self) -> Entries:
        return self.table.entries

    @property
    def items(self) -> Items:
        return self.table.entries.items

    @property
    def correlated(self) -> Ints:
        return self.table.entries.correlated

    @property
    def values(self) -> Floats:
        return self.table.values

    @property
    def slopes(self) -> Floats:
        """[item, factor], with zeros where there is none."""
        return self.items.by_factor(self.entries.slopes(self.values))

    @property
    def directions(self) -> Ints:
        """±1 for each item: whether its score rises or falls with its first factor."""
        return np.where(self.entries.slopes(self.values)[:, 0] < 0, -1, 1)

    @cached_property
    def population(self) -> Population:
        return self.entries.population(self.values)

    def at(self, values: Floats) -> "Model":
        table = self.table
        columns = values, table.ties, table.prior_mean, table.prior_precision
        return self.having(ParameterTable(table.entries, *columns))

    def having(self, table: ParameterTable) -> "Model":
        return Model(self.factors, table, self.groups, self.covariates)

    @cached_property
    def by_group(self) -> list["Model"]:
        """Each group's own model."""
        if not self.groups:
            return [self]
        return [Model(self.factors, table, (), self.covariates) for table in self.table.by_group()]

    @property
    def is_steep(self) -> Bools:
        """The items of whose latent response, on the probit scale, the factors explain over 80%,
        in any group."""
        slopes = [group.slopes @ group.population.scale for group in self.by_group]
        return np.asarray(np.linalg.norm(slopes, axis=2).max(axis=0) > 2 * LOGITS_PER_PROBIT)

    def allows(self, values: Floats) -> bool:
        """Each item's type must, and no SD's sign may reverse a fixed correlation or a shift."""
        if not (len(self._signed) or self._ordered):
            return True
        values = self.entries.by_group(values)
        if len(self._signed) and (self.entries.sds(values)[:, self._signed] < 0).any():
            return False
        own = self.entries.own(values)
        return all(kind.allows(own[:, items, : len(kind.own)]) for kind, items in self._ordered)

    def select(
        self,
        kind: str,
        items: Sequence[str] | None = None,
        factors: Sequence[str] | None = None,
        groups: Sequence[str] | None = None,
    ) -> Ints:
        """The entries of one kind that belong to these groups, items and factors, in that order."""
        if kind not in KINDS:
            raise unknown("parameter", kind, KINDS)
        found = np.flatnonzero(self.entries.are(kind))
        if items is None and factors is None and groups is None:
            return found
        item = _places("item", self.items.names, items)[self.entries.item[found]]
        one, other = _places("factor", self.factors, factors)[self.entries.factors[:, found]]
        group = self.entries.group[found]
        if groups is not None:
            group = _places("group", self.groups, groups)[group]
        order = np.lexsort((one * (kind != "correlation"), item, group))
        is_named = np.min([item, one, other, group], axis=0) >= 0
        return np.asarray(found[order[is_named[order]]])

    def owner(self, entry: int) -> str:
        """The item, factor or pair of factors that an entry belongs to, and any one group."""
        entries, ties = self.entries, self.table.ties
        if (item := entries.item[entry]) >= 0:
            name = str(self.items.names[item])
        else:
            factors = dict.fromkeys(entries.factors[:, entry].tolist())
            name = " with ".join(self.factors[factor] for factor in factors)
        if self.groups and len(set(entries.group[ties == ties[entry]].tolist())) == 1:
            return f"{name} in {self.groups[entries.group[entry]]}"
        return name

    @cached_property
    def _ordered(self) -> list[tuple[ItemType, Ints]]:
        """The types that restrict their own parameters, with their items."""
        return [
            pair for pair in self.items.by_type() if type(pair[0]).allows is not ItemType.allows
        ]

    @cached_property
    def _signed(self) -> Ints:
        """The factors whose SDs must stay positive."""
        held = self.entries.are("correlation") & ~self.table.is_free & (self.values != 0)
        signed = self.correlated if held.any() else self.correlated[:0]
        if not self.covariates:
            return signed
        return np.union1d(signed, np.flatnonzero(self.entries.regression(self.table.is_free)[0]))


def _places(kind: str, names: Sequence[str], wanted: Sequence[str] | None) -> Ints:
    """Each name's place among the wanted ones, or −1. A last 0 serves entries that have none."""
    if wanted is None:
        return np.append(np.arange(len(names)), 0)
    if isinstance(wanted, str):
        raise RaysimError(f"Give {kind}s as a list: [{wanted!r}].")
    place = {name: k for k, name in enumerate(wanted)}
    if strangers := place.keys() - set(names):
        raise unknown(kind, str(min(strangers, key=str)), names)
    return np.array([*(place.get(name, -1) for name in names), 0])
