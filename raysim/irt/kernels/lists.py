"""Building and rearranging lists of rows. List i is `rows[starts[i] : starts[i + 1]]`."""

import numpy as np
from numpy.typing import NDArray

from raysim.irt.arrays import Ints
from raysim.irt.kernels.compiling import kernel


@kernel
def from_matrix(codes: Ints, first_row: Ints, starts: Ints, rows: Ints) -> None:
    """List each person's rows from `codes[person, item]`, where −1 is missing.

    `rows` has one spare place, so that the loop needs no branch.
    """
    size = starts[0] = 0
    for person in range(len(codes)):
        for item in range(codes.shape[1]):
            code = codes[person, item]
            rows[size] = first_row[item] + code
            size += code >= 0
        starts[person + 1] = size


@kernel
def to_matrix(starts: Ints, rows: Ints, item_of_row: Ints, first_row: Ints, codes: Ints) -> None:
    for person in range(len(codes)):
        for row in rows[starts[person] : starts[person + 1]]:
            item = item_of_row[row]
            codes[person, item] = row - first_row[item]


@kernel
def distribute(owners: Ints, entries: Ints, starts: Ints, rows: Ints) -> None:
    """Put each entry in its owner's list, keeping their order. `starts` comes in as zeros."""
    for k in range(len(owners)):
        starts[owners[k]] += 1
    for i in range(1, len(starts)):
        starts[i] += starts[i - 1]
    for k in range(len(owners) - 1, -1, -1):
        starts[owners[k]] -= 1
        rows[starts[owners[k]]] = entries[k]


@kernel
def take(starts: Ints, rows: Ints, which: Ints, new_starts: Ints, new_rows: Ints) -> None:
    """Copy the lists `which`, in that order."""
    size = new_starts[0] = 0
    for k in range(len(which)):
        for row in rows[starts[which[k]] : starts[which[k] + 1]]:
            new_rows[size] = row
            size += 1
        new_starts[k + 1] = size


@kernel
def tally(rows: Ints, counts: Ints) -> None:
    """Count how often each row is listed."""
    for row in rows:
        counts[row] += 1


@kernel
def split(
    starts: Ints, rows: Ints, block: Ints, n_blocks: int, new_starts: Ints, new_rows: Ints
) -> None:
    """Cut list i into the lists i · n_blocks + g, by `block[row]`. `new_rows` has a spare place."""
    size = new_starts[0] = 0
    for i in range(len(starts) - 1):
        for g in range(n_blocks):
            for row in rows[starts[i] : starts[i + 1]]:
                new_rows[size] = row
                size += block[row] == g
            new_starts[i * n_blocks + g + 1] = size


@kernel
def find_patterns(
    starts: Ints,
    rows: Ints,
    block: Ints,
    salt: NDArray[np.int64],
    keys: NDArray[np.int64],
    touched: Ints,
    slots: NDArray[np.int64],
    pattern_starts: Ints,
    pattern_rows: Ints,
    new_starts: Ints,
    new_rows: Ints,
) -> int:
    """Number the distinct patterns that lists hold within each block of rows.

    Writes the patterns as lists of rows, and the old lists as lists of patterns. Returns how many
    patterns there are. A pattern's key is the sum of its rows' random 64-bit `salt`. `slots` is an
    empty hash table of (key, pattern + 1); `keys` (zeros) and `touched` have one place a block.
    """
    n_patterns = size = new_size = pattern_starts[0] = new_starts[0] = 0
    mask = len(slots) - 1
    for i in range(len(starts) - 1):
        own, n_touched, last, key = rows[starts[i] : starts[i + 1]], 0, -1, 0
        for row in own:
            # Rows of one block mostly come together, and a run of them adds up in a register.
            g = block[row]
            if g != last:
                key, last, touched[n_touched] = keys[g], g, g
                n_touched += key == 0
            keys[g] = key = key + salt[row]
        for g in touched[:n_touched]:
            key, keys[g] = keys[g], 0
            slot = key & mask
            while slots[slot, 0] != key and slots[slot, 1] != 0:
                slot = (slot + 1) & mask
            if slots[slot, 1] == 0:
                for row in own:
                    pattern_rows[size] = row
                    size += block[row] == g
                n_patterns += 1
                slots[slot, 0], slots[slot, 1], pattern_starts[n_patterns] = key, n_patterns, size
            new_rows[new_size] = slots[slot, 1] - 1
            new_size += 1
        new_starts[i + 1] = new_size
    return n_patterns
