"""Second moments of the complete score, from the expected counts of pairs of responses.

The score is a sum of functions f of the rows that a list holds (see `projection`). So the sum of
its squares is Σ N[r, r′, point] · f_r(point) · f_r′(point)′, where N is the weight at that point of
the lists that hold both rows. Lists that share a pattern on a bundle of items are added up before
they are handed to its rows, which divides the work by the size of the bundle.

`pairs[r − first, r′ − first, point]` is N for a bundle's rows r, which start at `first`, and
for the rows r′ from there to the end of their block.
"""

from typing import TypeAlias

import numpy as np

from raysim.irt.arrays import Floats, Ints, Singles
from raysim.irt.kernels.compiling import inlined, kernel
from raysim.irt.kernels.lanes import LANES, fill, largest, load, maximum, store, total

Ragged: TypeAlias = tuple[Ints, ...]
"""The starts and rows of some lists."""

_NEGLIGIBLE = 1e-10


@inlined
def _span(weights: Singles, i: int) -> tuple[int, int]:
    """The points outside which a list has no weight to speak of. A long test's are few."""
    low, high = 0, weights.shape[1]
    while low < high and largest(load(weights, (i, low))) < _NEGLIGIBLE:
        low += LANES
    while low < high and largest(load(weights, (i, high - LANES))) < _NEGLIGIBLE:
        high -= LANES
    return low, high


@kernel
def count_pairs(
    patterns: Ragged,
    holders: Ragged,
    lists: Ragged,
    cursors: Ints,
    weights: Singles,
    first: int,
    summed: Singles,
    pairs: Singles,
) -> None:
    """Add up `pairs` for a bundle's `patterns`, counting half of each pair within the bundle.

    `holders` names the lists that have each pattern. A list has the `weights[list, point]` and
    sorted rows, and its cursor moves from this bundle's first row to the next one's.
    `summed[row, point]` is scratch space that comes in and goes out as zeros.
    """
    starts, rows = lists
    for k in range(len(patterns[0]) - 1):
        own = patterns[1][patterns[0][k] : patterns[0][k + 1]]
        lowest, highest = weights.shape[1], 0
        for i in holders[1][holders[0][k] : holders[0][k + 1]]:
            low, high = _span(weights, i)
            lowest, highest = min(lowest, low), max(highest, high)
            cursors[i] += len(own)
            later = rows[cursors[i] : starts[i + 1]]
            for q in range(low, high, LANES):
                weight = load(weights, (i, q))
                store(summed, (own[0], q), load(summed, (own[0], q)) + weight)
                for row in later:
                    store(summed, (row, q), load(summed, (row, q)) + weight)
        for q in range(lowest, highest, LANES):
            half = 0.5 * load(summed, (own[0], q))
            for row in own:
                store(summed, (row, q), half)
        for other in range(first, first + pairs.shape[1]):
            for q in range(lowest, highest, LANES):
                count = load(summed, (other, q))
                for row in own:
                    at = row - first, other - first, q
                    store(pairs, at, load(pairs, at) + count)
                store(summed, (other, q), 0.0)


@kernel
def contract_pairs(
    pairs: Singles,
    rows: Ints,
    first_function: Ints,
    places: Ints,
    functions: Singles,
    products: Floats,
    half: Floats,
) -> None:
    """Add Σ N · f_r · (f_r′)′ to `half`. `rows` gives the table's row for each r′.

    `products[place, point]` is scratch space that comes in and goes out as zeros.
    """
    for r in range(len(pairs)):
        low, high = len(products), 0
        for other, row in enumerate(rows):
            for n in range(first_function[row], first_function[row + 1]):
                low, high = min(low, places[n]), max(high, places[n] + 1)
                for q in range(0, pairs.shape[2], LANES):
                    product = load(pairs, (r, other, q)) * load(functions, (n, q))
                    store(products, (places[n], q), load(products, (places[n], q)) + product)
        for place in range(low, high):
            for n in range(first_function[rows[r]], first_function[rows[r] + 1]):
                lanes = fill(products, 0.0)
                for q in range(0, products.shape[1], LANES):
                    lanes += load(products, (place, q)) * load(functions, (n, q))
                half[places[n], place] += total(lanes)
            for q in range(0, products.shape[1], LANES):
                store(products, (place, q), 0.0)


@kernel
def spread_of_one_factor(
    starts: Ints, rows: Ints, of_row: tuple[Ints, Singles], z: Singles, out: tuple[Singles, ...]
) -> None:
    """From persons' posteriors p in `out[0]`, with the mean m and the SD s of the points z.

    `out[1]` gets p · (z − m) / s, and `out[2]` gets s times the category of each item, which
    `of_row` names. The floor on p keeps later products normal numbers.
    """
    (item, category), (posteriors, with_z, scaled) = of_row, out
    for i in range(len(posteriors)):
        linear = square = fill(z, 0.0)
        for q in range(0, len(z), LANES):
            linear += load(posteriors, (i, q)) * load(z, (q,))
        mean = total(linear)
        for q in range(0, len(z), LANES):
            distance = load(z, (q,)) - mean
            square += load(posteriors, (i, q)) * distance * distance
        sd = np.sqrt(total(square) + np.float32(_NEGLIGIBLE))
        for q in range(0, len(z), LANES):
            p = maximum(load(posteriors, (i, q)), 1e-12)
            store(posteriors, (i, q), p)
            store(with_z, (i, q), p * (load(z, (q,)) - mean) * (1 / sd))
        for row in rows[starts[i] : starts[i + 1]]:
            scaled[i, item[row]] = sd * category[row]
