"""Ragged lists of table rows, the one sparse format of the engine."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from raysim.irt.arrays import Ints
from raysim.irt.kernels import lists as kernels


class Lists(NamedTuple):
    """List i is `rows[starts[i] : starts[i + 1]]`. Kernels take the two as `*lists`.

    Rows are unsigned, which spares numba a check for a negative index at every use.
    """

    starts: Ints
    rows: Ints

    @classmethod
    def empty(cls, n_lists: int, n_rows: int) -> "Lists":
        """Room for a kernel to write to, with one spare row."""
        return cls(np.zeros(n_lists + 1, np.int64), np.empty(n_rows + 1, np.uint32))

    @classmethod
    def of(cls, owners: Ints, rows: Ints, n_lists: int) -> "Lists":
        """Put each of `rows` in its owner's list."""
        lists = cls.empty(n_lists, len(rows))
        owners, rows = (np.require(x, np.int32, ["C", "W"]) for x in (owners, rows))
        kernels.distribute(owners, rows, *lists)
        return lists

    @classmethod
    def singles(cls, n_lists: int) -> "Lists":
        """List i holds row i alone."""
        return cls(np.arange(n_lists + 1), np.arange(n_lists, dtype=np.uint32))

    @property
    def n_lists(self) -> int:
        return len(self.starts) - 1

    @property
    def listed(self) -> Ints:
        """The rows of all lists, end to end."""
        return self.rows[self.starts[0] : self.starts[-1]]

    @property
    def lengths(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    @property
    def owners(self) -> Ints:
        """The list that each of `listed` is in."""
        return np.repeat(np.arange(self.n_lists), self.lengths)

    def part(self, start: int, stop: int) -> "Lists":
        """A run of the lists, without a copy."""
        return Lists(self.starts[start : stop + 1], self.rows)

    def take(self, which: Ints) -> "Lists":
        which = np.require(which, np.int64, ["C", "W"])
        taken = Lists.empty(len(which), int((self.starts[which + 1] - self.starts[which]).sum()))
        kernels.take(*self, which, *taken)
        return Lists(taken.starts, taken.rows[:-1])

    def transposed(self, n_rows: int) -> "Lists":
        """For each row, the lists that hold it."""
        return Lists.of(self.listed, self.owners, n_rows)

    def through(self, inner: "Lists") -> "Lists":
        """These lists of `inner`'s lists, as lists of its rows."""
        taken = inner.take(self.listed.astype(np.int64))
        return Lists(taken.starts[self.starts - self.starts[0]], taken.rows)

    def split(self, block: Ints, n_blocks: int) -> "Lists":
        """Cut each list into `n_blocks` lists, by `block[row]`."""
        if n_blocks == 1:
            return self
        parts = Lists.empty(self.n_lists * n_blocks, len(self.listed))
        kernels.split(*self, block, n_blocks, *parts)
        return parts

    def patterns(self, block: Ints, most: int) -> tuple["Lists", "Lists"]:
        """The distinct patterns within each `block[row]`, and these lists in terms of them.

        `most` is an upper bound on the number of patterns.
        """
        size, n_blocks = len(self.listed), int(block.max()) + 1
        most = min(most, size)
        patterns, lists = Lists.empty(most, size), Lists.empty(self.n_lists, size)
        count = kernels.find_patterns(
            *self,
            block.astype(np.uint32),
            _salt(len(block).bit_length()),
            np.zeros(n_blocks, np.int64),
            np.empty(n_blocks + 1, np.uint32),
            np.zeros((4 << most.bit_length(), 2), np.int64),
            *patterns,
            *lists,
        )
        return patterns.part(0, count)._trimmed(), lists._trimmed()

    def _trimmed(self) -> "Lists":
        return Lists(self.starts.copy(), self.listed.copy())


@cache
def _salt(bits: int) -> NDArray[np.int64]:
    """Random keys for 2^bits rows. Two of a shard's patterns share a sum with odds below 1e-8."""
    return np.random.PCG64(0).random_raw(1 << bits).view(np.int64)
