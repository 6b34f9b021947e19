"""The sample: persons' responses, held sparsely."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.data.lists import Lists
from raysim.irt.kernels import lists as kernels

_LEAST_OF_GROUP = 200


@dataclass(frozen=True, eq=False)
class Sample:
    """Each person's responses as a list of rows, where a row is one category of one item.

    Item j has the rows `first_row[j] : first_row[j + 1]`. A missing response takes no space.
    Persons may have sampling `weights`, `covariates[person, covariate]`, and `groups` from 0.
    """

    lists: Lists
    first_row: Ints
    weights: Floats | None = None
    covariates: Floats | None = None
    groups: Ints | None = None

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
    def person_weights(self) -> Floats:
        return np.ones(self.n_persons) if self.weights is None else self.weights

    @property
    def total_weight(self) -> float:
        return self.n_persons if self.weights is None else float(self.weights.sum())

    @cached_property
    def design_effect(self) -> float:
        """Kish's: the persons' weights sum to this many times their effective number."""
        if self.weights is None:
            return 1.0
        weights = self.weights[self.lists.lengths > 0]
        return float(weights @ weights / weights.sum())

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

    @cached_property
    def weighted_counts(self) -> Floats:
        if self.weights is None:
            return self.counts.astype(float)
        by_response = self.weights.repeat(self.lists.lengths)
        return np.asarray(np.bincount(self.lists.listed, by_response, self.first_row[-1]), float)

    @property
    def answers(self) -> Ints:
        """How many persons answered each item."""
        return np.add.reduceat(self.counts, self.first_row[:-1])

    def sums(self, by_row: NDArray[Any]) -> NDArray[Any]:
        """Each person's sum of a value for each of their rows."""
        running = np.zeros(len(self.lists.listed) + 1, by_row.dtype)
        by_row.take(self.lists.listed).cumsum(out=running[1:])
        return np.asarray(np.diff(running[self.lists.starts - self.lists.starts[0]]))

    @cached_property
    def booklets(self) -> Ints:
        """A number for each person, which those share who answered the same items."""
        if self.density == 1:
            return np.zeros(self.n_persons, np.intp)
        salt = np.random.PCG64(0).random_raw(self.n_items)
        return np.unique(self.sums(salt[self.item_of_row]), return_inverse=True)[1]

    def matrix(self) -> Ints:
        """The responses as `codes[person, item]`, with −1 for missing."""
        codes = np.full((self.n_persons, self.n_items), -1, np.int8)
        kernels.to_matrix(*self.lists, self.item_of_row, self.first_row, codes)
        return codes

    def take(self, persons: Ints) -> "Sample":
        return self._of(self.lists.take(persons), persons)

    def by_group(self, n_groups: int) -> list[tuple[Ints, "Sample"]]:
        """Each group's persons, and their sample."""
        if self.groups is None:
            return [(np.arange(self.n_persons), self)]
        nobody = np.arange(0)
        lacking = range(n_groups - len(self._by_group))
        return [
            *self._by_group,
            *((nobody, replace(self, groups=None).take(nobody)) for _ in lacking),
        ]

    @cached_property
    def _by_group(self) -> list[tuple[Ints, "Sample"]]:
        assert self.groups is not None
        order, ends = self.groups.argsort(kind="stable"), np.bincount(self.groups).cumsum()
        together = replace(self, groups=None)
        return [(each, together.take(each)) for each in np.split(order, ends[:-1])]

    def only(self, items: Bools) -> "Sample":
        """The same persons and items, with the responses to the other items missing."""
        halves = self.lists.split(items[self.item_of_row].astype(np.int32), 2)
        return replace(self, lists=halves.take(2 * np.arange(self.n_persons) + 1))

    def renumbered(self, rows: Ints, categories: Ints) -> "Sample":
        """With row r as `rows[r]`, for items that have these numbers of categories."""
        lists = Lists.empty(self.n_persons, len(self.lists.listed))
        lists.starts[:] = self.lists.starts - self.lists.starts[0]
        lists.listed[:] = rows.astype(np.uint32)[self.lists.listed]
        return replace(self, lists=lists, first_row=first_rows(categories))

    def thinned(self, size: int) -> "Sample":
        """A fixed random sample of `size` persons, and some more of any small group."""
        if size >= self.n_persons:
            return self
        rng = np.random.default_rng(0)
        chosen = rng.choice(self.n_persons, size, False)
        counts = np.ones(0) if self.groups is None else np.bincount(self.groups)
        if self.groups is not None and counts.min() * size < _LEAST_OF_GROUP * self.n_persons:
            lacking = _LEAST_OF_GROUP / np.maximum(counts, 1) - size / self.n_persons
            is_added = rng.random(self.n_persons) < np.where(
                counts > _LEAST_OF_GROUP, lacking, 1
            ).take(self.groups)
            chosen = np.union1d(chosen, np.flatnonzero(is_added))
        return self.take(np.sort(chosen))

    def parts(self, most: int) -> Iterator["Sample"]:
        """Runs of persons of about equal size."""
        if self.n_persons <= most:
            yield self
            return
        size = -(-self.n_persons // -(-self.n_persons // most))
        for start in range(0, self.n_persons, size):
            yield self._of(self.lists.part(start, start + size), slice(start, start + size))

    def of_persons(self, persons: Ints | slice) -> tuple[Floats | None, Floats | None]:
        """Their weights and their covariates."""
        return (
            None if self.weights is None else self.weights[persons],
            None if self.covariates is None else self.covariates[persons],
        )

    def _of(self, lists: Lists, persons: Ints | slice) -> "Sample":
        groups = None if self.groups is None else self.groups[persons]
        return Sample(lists, self.first_row, *self.of_persons(persons), groups)


def weighted(by_person: NDArray[Any], weights: Floats | None, axis: int = 0) -> NDArray[Any]:
    """An array times the persons' weights. On that axis each person has a run of places."""
    if weights is None:
        return by_person
    each, run = weights.astype(by_person.dtype), by_person.shape[axis] // len(weights)
    each = each if run == 1 else each.repeat(run)
    return np.asarray(by_person * each.reshape(-1, *[1] * (~axis % by_person.ndim)))


def first_rows(categories: Ints) -> Ints:
    first_row = np.zeros(len(categories) + 1, np.int32)
    categories.cumsum(out=first_row[1:])
    return first_row
