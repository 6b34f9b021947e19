"""A model as data: an item family, a loading pattern, and parameters free, tied or fixed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from raysim.errors import RaysimError, unknown
from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.kernels.curves import GRADED, GUESSING, OWN
from raysim.irt.latent import Latent

Parameter = Literal["slope", "intercept", "guessing", "mean", "sd", "correlation"]
FIXED = -1


@dataclass(frozen=True, eq=False)
class Model:
    """Item parameters as in `kernels.curves`, and factors as in `Latent`.

    Every parameter is one entry of the flat array `values`: first each item's slopes and own
    parameters, then the factors' means, SDs and angles. An intercept of NaN starts from the data.
    Entries with the same number in `ties` are one free parameter, unless that is `FIXED`. A
    normal prior has a `prior_precision` above zero.
    """

    family: int
    items: Sequence[str]
    factors: Sequence[str]
    categories: Ints
    loads: Ints
    correlated: Ints
    values: Floats
    ties: Ints
    prior_mean: Floats
    prior_precision: Floats

    @classmethod
    def of(
        cls,
        family: int,
        items: Sequence[str],
        factors: Sequence[str],
        categories: Ints,
        pattern: Bools,
        correlated: Sequence[int] = (),
    ) -> "Model":
        """Free item parameters where `pattern[item, factor]` holds, and standard normal factors."""
        depth = int(pattern.sum(axis=1).max())
        order = np.argsort(~pattern, axis=1, kind="stable")[:, :depth]
        used = pattern[np.arange(len(items))[:, None], order]
        n_own = categories - (family != GUESSING)
        free = np.concatenate((used, np.arange(n_own.max()) < n_own[:, None]), axis=1)
        start = np.where(free, np.nan, 0.0)
        start[:, :depth] = used / np.sqrt(used.sum(axis=1, keepdims=True))
        linked = np.array(sorted(correlated) if len(correlated) > 1 else [], np.intp)
        n_factors, n_angles = len(factors), len(linked) * (len(linked) - 1) // 2
        latent = [0.0] * n_factors + [1.0] * n_factors + [0.5] * n_angles
        values = np.concatenate((start.ravel(), latent))
        ties = np.arange(len(values))
        ties[: free.size][~free.ravel()] = ties[free.size : len(ties) - n_angles] = FIXED
        loads = np.ascontiguousarray(np.where(used, order, -1), np.int32)
        prior_mean, prior_precision = np.zeros((2, len(values)))
        return cls(
            family,
            items,
            factors,
            categories,
            loads,
            linked,
            values,
            ties,
            prior_mean,
            prior_precision,
        )

    @cached_property
    def width(self) -> int:
        """Entries for each item."""
        return int(self.loads.shape[1] + self.categories.max()) - (self.family != GUESSING)

    @property
    def n_slots(self) -> int:
        """What `kernels.curves` keeps for each category at each point."""
        return OWN + self.width - int(self.loads.shape[1])

    @cached_property
    def n_item_entries(self) -> int:
        return len(self.items) * self.width

    @cached_property
    def pattern(self) -> Bools:
        """Whether [item, factor] has a slope."""
        return self.by_factor(self.loads >= 0) > 0

    def at(self, values: Floats) -> "Model":
        return replace(self, values=values)

    def by_item(self, entries: NDArray[Any]) -> NDArray[Any]:
        """The items' part of an array like `values`, as a view [item, parameter]."""
        return entries[: self.n_item_entries].reshape(len(self.items), self.width)

    def by_factor(self, by_item: Floats | Bools) -> Floats:
        """The slopes' part of an array [item, parameter], as [item, factor]."""
        spread = np.zeros((len(self.items), len(self.factors) + 1))
        spread[np.arange(len(self.items))[:, None], self.loads] = by_item[:, : self.loads.shape[1]]
        return spread[:, :-1]

    def latent(self, values: Floats) -> Latent:
        rest, n = values[self.n_item_entries :], len(self.factors)
        return Latent(rest[:n], rest[n : 2 * n], rest[2 * n :], self.correlated)

    def allows(self, values: Floats) -> bool:
        """Graded intercepts must fall, and no SD's sign may reverse a fixed correlation."""
        if len(self._signed_sds) and (values[self._signed_sds] < 0).any():
            return False
        if self.family != GRADED:
            return True
        gaps = np.diff(self.by_item(values)[:, self.loads.shape[1] :])
        return bool((gaps[np.arange(gaps.shape[1]) < self.categories[:, None] - 2] < 0).all())

    @cached_property
    def _signed_sds(self) -> Ints:
        if not len(self.correlated):
            return self.correlated
        angles = self.entries("correlation")
        fixed = (self.ties[angles] == FIXED) & (self.values[angles] != 0)
        return self.entries("sd")[self.correlated if fixed.any() else []]

    def entries(
        self,
        parameter: Parameter,
        items: Sequence[str] | None = None,
        factors: Sequence[str] | None = None,
    ) -> Ints:
        """Where a kind of parameter lies in `values`, for these items and factors, in order."""
        places = _places("factor", self.factors, factors)
        wanted, n = places >= 0, len(places)
        if parameter in ("mean", "sd"):
            chosen = np.flatnonzero(wanted)
            return self.n_item_entries + (parameter == "sd") * n + chosen[places[chosen].argsort()]
        if parameter == "correlation":
            both = [wanted[f] and wanted[g] for f, g in combinations(self.correlated, 2)]
            return self.n_item_entries + 2 * n + np.flatnonzero(both)
        depth, rank = self.loads.shape[1], np.full((len(self.items), self.width), -1)
        if parameter == "slope":
            rank[:, :depth] = np.where(self.loads >= 0, places[self.loads], -1)
        elif parameter == "intercept":
            steps = np.arange(self.width - depth)
            rank[:, depth:] = np.where(steps < self.categories[:, None] - 1, steps, -1)
        elif parameter == "guessing":
            rank[:, -1] = 0 if self.family == GUESSING else -1
        else:
            raise unknown("parameter", parameter, get_args(Parameter))
        rows = _places("item", self.items, items)
        item, slot = np.nonzero((rank >= 0) & (rows >= 0)[:, None])
        return np.asarray((item * self.width + slot)[np.lexsort((rank[item, slot], rows[item]))])

    def owner(self, entry: int) -> str:
        """The item, factor or pair of factors that an entry of `values` belongs to."""
        if entry < self.n_item_entries:
            return self.items[entry // self.width]
        pairs = combinations((self.factors[f] for f in self.correlated), 2)
        owners = [*self.factors, *self.factors, *(" with ".join(pair) for pair in pairs)]
        return owners[entry - self.n_item_entries]


def _places(kind: str, names: Sequence[str], wanted: Sequence[str] | None) -> Ints:
    """Each name's place among the wanted ones, or −1."""
    if wanted is None:
        return np.arange(len(names))
    if isinstance(wanted, str):
        raise RaysimError(f"Give {kind}s as a list: [{wanted!r}].")
    place = {name: k for k, name in enumerate(wanted)}
    if strangers := place.keys() - set(names):
        raise unknown(kind, str(min(strangers, key=str)), names)
    return np.array([place.get(name, -1) for name in names])
