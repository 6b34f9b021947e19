"""A test's items: the type of each, and the factors on which it loads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.data.sample import first_rows
from raysim.irt.kernels.curves import FORMULAS, OWN
from raysim.irt.model.item_types import ItemType, item_type


class Rows(NamedTuple):
    """What kernels need to know of the items. A row is one category of one item.

    Item j has the formula `formula[j]` and the rows `first[j] : first[j + 1]`. A row depends on the
    own parameters `spans[row, 0] : spans[row, 1]`.
    """

    formula: Ints
    first: Ints
    spans: Ints


@dataclass(frozen=True, eq=False)
class Items:
    """Item j has the type `types[type_of[j]]`, and slopes on the factors `loads[j]`.

    `loads` is padded with −1 to the most slopes that any item has.
    """

    names: Sequence[str]
    types: Sequence[ItemType]
    type_of: Ints
    loads: Ints
    n_factors: int

    @classmethod
    def of(
        cls, names: Sequence[str], types: str | Sequence[str], categories: Ints, pattern: Bools
    ) -> "Items":
        """From the name of all items' type or of each one's, and `pattern[item, factor]`."""
        each = [types] * len(names) if isinstance(types, str) else types
        numbers: dict[tuple[str, int], int] = {}
        kinds = zip(each, categories.tolist(), strict=True)
        type_of = np.array([numbers.setdefault(kind, len(numbers)) for kind in kinds])
        order = np.argsort(~pattern, axis=1, kind="stable")[:, : pattern.sum(axis=1).max()]
        loads = np.where(pattern[np.arange(len(names))[:, None], order], order, -1)
        distinct = [item_type(name)(count) for name, count in numbers]
        return cls(names, distinct, type_of, loads.astype(np.int32, order="C"), pattern.shape[1])

    def __len__(self) -> int:
        return len(self.names)

    @property
    def depth(self) -> int:
        """The most slopes that an item has."""
        return int(self.loads.shape[1])

    @cached_property
    def n_own(self) -> int:
        """The most other parameters that an item has."""
        return max(len(kind.own) for kind in self.types)

    @property
    def type_names(self) -> list[str]:
        return [self.types[number].name for number in self.type_of.tolist()]

    @cached_property
    def categories(self) -> Ints:
        return self.each([kind.categories for kind in self.types])

    @cached_property
    def pattern(self) -> Bools:
        """Whether [item, factor] has a slope."""
        return self.by_factor(self.loads >= 0) > 0

    @cached_property
    def rows(self) -> Rows:
        spans = [
            [(span.start, span.stop) for span in map(kind.span, range(kind.categories))]
            for kind in self.types
        ]
        return Rows(
            self.each([FORMULAS.index(kind.curves) for kind in self.types]),
            first_rows(self.categories),
            np.array([span for number in self.type_of.tolist() for span in spans[number]]),
        )

    @cached_property
    def item_of_row(self) -> Ints:
        return np.arange(len(self)).repeat(self.categories)

    @cached_property
    def category_of_row(self) -> Ints:
        return np.arange(len(self.item_of_row)) - self.rows.first[self.item_of_row]

    @cached_property
    def n_curves(self) -> int:
        """How many curves `kernels.curves` keeps for each row."""
        return OWN + int((self.rows.spans[:, 1] - self.rows.spans[:, 0]).max())

    @cached_property
    def shifts(self) -> Ints:
        """`ItemType.shifts` as [item, own parameter]."""
        return self.each_own([kind.shifts for kind in self.types], 0)

    def by_type(self) -> Iterator[tuple[ItemType, Ints]]:
        """Each type with its items."""
        return zip(self.types, self._members, strict=True)

    def each(self, by_type: ArrayLike) -> NDArray[Any]:
        """One value for each type, as one for each item."""
        return np.asarray(by_type)[self.type_of]

    def each_own(self, by_type: Sequence[Sequence[Any]], padding: Any) -> NDArray[Any]:
        """One value for each own parameter of each type, as [item, own parameter]."""
        return self.each([[*row, *[padding] * (self.n_own - len(row))] for row in by_type])

    def by_factor(self, slopes: Floats | Bools) -> Floats:
        """An array like `loads`, as [item, factor] with zeros where there is no slope."""
        spread = np.zeros((len(self), self.n_factors + 1))
        spread[np.arange(len(self))[:, None], self.loads] = slopes
        return spread[:, :-1]

    def by_slope(self, by_factor: Floats) -> Floats:
        """The inverse of `by_factor`."""
        return np.where(self.loads >= 0, by_factor[np.arange(len(self))[:, None], self.loads], 0)

    @cached_property
    def _members(self) -> list[Ints]:
        return [np.flatnonzero(self.type_of == number) for number in range(len(self.types))]
