"""The sample: persons' responses, held sparsely."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from raysim.irt.arrays import Bools, Ints
from raysim.irt.data.lists import Lists
from raysim.irt.kernels import lists as kernels


@dataclass(frozen=True, eq=False)
class Sample:
    """Each person's responses as a list of rows, where a row is one category of one item.

    Item j has the rows `first_row[j] : first_row[j + 1]`. A missing response takes no space.
    """

    lists: Lists
    first_row: Ints

    @classmethod
    def from_matrix(cls, codes: Ints, categories: ArrayLike) -> "Sample":
        """From `codes[person, item]`: 0 up to the item's `categories` − 1, or −1 for missing."""
        first_row = first_rows(np.broadcast_to(categories, codes.shape[1]))
        sizes = first_row[1:] - first_row[:-1]
        if codes.max(initial=0) >= sizes.min() and (codes >= sizes.astype(codes.dtype)).any():
            raise ValueError("A response lies outside its item's categories.")
        lists = Lists.empty(len(codes), int(np.count_nonzero(codes >= 0)))
        kernels.from_matrix(np.require(codes, np.int8, ["C", "W"]), first_row, *lists)
        return cls(lists, first_row)

    @classmethod
    def from_rows(
        cls, person: Ints, item: Ints, code: Ints, n_persons: int, categories: Ints
    ) -> "Sample":
        """From one entry for each response. A person answers an item at most once."""
        first_row = first_rows(categories)
        if len(person) and (
            min(person.min(), item.min(), code.min()) < 0
            or person.max() >= n_persons
            or (code >= categories.take(item)).any()
        ):
            raise ValueError("A response lies outside the persons or its item's categories.")
        return cls(Lists.of(person, first_row.take(item) + code, n_persons), first_row)

    @property
    def n_persons(self) -> int:
        return self.lists.n_lists

    @property
    def n_respondents(self) -> int:
        """Persons with at least one response."""
        return int(np.count_nonzero(self.lists.lengths))

    @property
    def n_items(self) -> int:
        return len(self.first_row) - 1

    @cached_property
    def density(self) -> float:
        """The share of the persons × items matrix that is filled."""
        return max(len(self.lists.listed), 1) / max(self.n_persons * self.n_items, 1)

    @cached_property
    def item_of_row(self) -> Ints:
        items = np.arange(self.n_items, dtype=np.uint32)
        return items.repeat(self.first_row[1:] - self.first_row[:-1])

    @cached_property
    def counts(self) -> Ints:
        """How many persons gave each row's response."""
        counts = np.zeros(self.first_row[-1], np.int64)
        kernels.tally(self.lists.listed, counts)
        return counts

    @property
    def answers(self) -> Ints:
        """How many persons answered each item."""
        return np.add.reduceat(self.counts, self.first_row[:-1])

    def matrix(self) -> Ints:
        """The responses as `codes[person, item]`, with −1 for missing."""
        codes = np.full((self.n_persons, self.n_items), -1, np.int8)
        kernels.to_matrix(*self.lists, self.item_of_row, self.first_row, codes)
        return codes

    def take(self, persons: Ints) -> "Sample":
        return replace(self, lists=self.lists.take(persons))

    def only(self, items: Bools) -> "Sample":
        """The same persons and items, with the responses to the other items missing."""
        halves = self.lists.split(items[self.item_of_row].astype(np.int32), 2)
        return replace(self, lists=halves.take(2 * np.arange(self.n_persons) + 1))

    def renumbered(self, rows: Ints, categories: Ints) -> "Sample":
        """With row r as `rows[r]`, for items that have these numbers of categories."""
        lists = Lists.empty(self.n_persons, len(self.lists.listed))
        lists.starts[:] = self.lists.starts - self.lists.starts[0]
        lists.listed[:] = rows.astype(np.uint32)[self.lists.listed]
        return Sample(lists, first_rows(categories))

    def thinned(self, size: int) -> "Sample":
        """A fixed random sample of at most `size` persons."""
        if size >= self.n_persons:
            return self
        return self.take(np.sort(np.random.default_rng(0).choice(self.n_persons, size, False)))

    def parts(self, most: int) -> Iterator["Sample"]:
        """Runs of persons of about equal size."""
        if self.n_persons <= most:
            yield self
            return
        size = -(-self.n_persons // -(-self.n_persons // most))
        for start in range(0, self.n_persons, size):
            yield replace(self, lists=self.lists.part(start, start + size))


def first_rows(categories: Ints) -> Ints:
    first_row = np.zeros(len(categories) + 1, np.int32)
    categories.cumsum(out=first_row[1:])
    return first_row
