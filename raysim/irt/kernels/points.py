"""Likelihoods at a point of each person's own, for modal scores and for sampling.

Persons are taken `LANES` at a time, as a tile. Tile t has the cells `starts[t] : starts[t + 1]`,
one for each item that any of its persons answered: `items[cell]`, and `codes[cell, lane]` with −1
for missing. `theta[factor, person]` and every result have persons on their last axis.
"""

from raysim.irt.arrays import Floats, Ints, Singles
from raysim.irt.kernels.compiling import inlined, kernel
from raysim.irt.kernels.curves import FIRST, LOG_P, OWN, SECOND, predictor, trace
from raysim.irt.kernels.lanes import LANES, Lanes, exp, fill, load, maximum, store


@kernel
def tile(
    lists: Ints,
    rows: Ints,
    item_of_row: Ints,
    first_row: Ints,
    cell_of_item: Ints,
    starts: Ints,
    items: Ints,
    codes: Singles,
) -> None:
    """Lay persons' lists of rows out as tiles. `cell_of_item` is scratch space filled with −1."""
    size = starts[0] = 0
    for person in range(len(lists) - 1):
        t, lane = person // LANES, person % LANES
        first_cell = starts[t]
        for row in rows[lists[person] : lists[person + 1]]:
            item = item_of_row[row]
            if cell_of_item[item] < first_cell:
                cell_of_item[item], items[size] = size, item
                store(codes, (size, 0), -1.0)
                size += 1
            codes[cell_of_item[item], lane] = row - first_row[item]
        starts[t + 1] = size


@inlined
def _chose(codes: Singles, cell: int, category: int) -> Lanes:
    """1 in the lanes that hold this category, else 0."""
    gap = load(codes, (cell, 0)) - category
    return maximum(1.0 - gap * gap, 0.0)


@inlined
def _chosen(curves: Floats, slot: int, count: int, codes: Singles, cell: int) -> Lanes:
    value = fill(curves, 0.0)
    for k in range(count):
        value += load(curves, (k, slot, 0)) * _chose(codes, cell, k)
    return value


@inlined
def _project(
    loads: Ints, slopes: Floats, j: int, q: int, x: Lanes, xx: Lanes, one: Floats, two: Floats
) -> None:
    """Add a·x to the vectors `one` and a a′·xx to the matrices `two`, for item j's slopes a."""
    for d in range(loads.shape[1]):
        f = loads[j, d]
        if f >= 0:
            store(one, (f, q), load(one, (f, q)) + slopes[j, d] * x)
            for e in range(loads.shape[1]):
                g = loads[j, e]
                if g >= 0:
                    store(two, (f, g, q), load(two, (f, g, q)) + slopes[j, d] * slopes[j, e] * xx)


@inlined
def _add(scores: Floats, item: int, slot: int, value: Lanes) -> None:
    store(scores, (item, slot, 0), load(scores, (item, slot, 0)) + value)


@kernel
def observe(
    formula: Ints,
    first_row: Ints,
    spans: Ints,
    loads: Ints,
    slopes: Floats,
    own: Floats,
    starts: Ints,
    items: Ints,
    codes: Singles,
    theta: Floats,
    curves: Floats,
    loglik: Floats,
    gradient: Floats,
    information: Floats,
    scores: Floats,
) -> None:
    """Add up each person's log-likelihood, its gradient by θ and its observed information.

    With an empty `gradient` it is only the first. Unless it is empty, `scores[item, slot, lane]`
    gains the derivatives by the item's parameters. `curves` is scratch space for one item.
    """
    depth = loads.shape[1]
    for t in range(len(starts) - 1):
        q = t * LANES
        for cell in range(starts[t], starts[t + 1]):
            j = items[cell]
            count = first_row[j + 1] - first_row[j]
            eta = predictor(loads, slopes, j, theta, q)
            trace(formula[j], count, own[j], eta, curves, 0, 0)
            store(loglik, (q,), load(loglik, (q,)) + _chosen(curves, LOG_P, count, codes, cell))
            if not len(gradient):
                continue
            first = _chosen(curves, FIRST, count, codes, cell)
            second = _chosen(curves, SECOND, count, codes, cell)
            _project(loads, slopes, j, q, first, -second, gradient, information)
            if len(scores):
                for d in range(depth):
                    _add(scores, j, d, first * load(theta, (max(loads[j, d], 0), q)))
                for k in range(count):
                    start, stop = spans[first_row[j] + k]
                    for m in range(start, stop):
                        by_own = load(curves, (k, OWN + m - start, 0))
                        _add(scores, j, depth + m, by_own * _chose(codes, cell, k))


@kernel
def expect(
    formula: Ints,
    first_row: Ints,
    spans: Ints,
    loads: Ints,
    slopes: Floats,
    own: Floats,
    starts: Ints,
    items: Ints,
    codes: Singles,
    theta: Floats,
    curves: Floats,
    inverse: Floats,
    gradient: Floats,
    information: Floats,
) -> None:
    """Add up each person's Fisher information I over the items that they answered.

    Given `inverse` = I⁻¹ from an earlier call, `gradient` gains that of ½ log det I.
    """
    depth = loads.shape[1]
    for t in range(len(starts) - 1):
        q = t * LANES
        for cell in range(starts[t], starts[t + 1]):
            j = items[cell]
            count = first_row[j + 1] - first_row[j]
            eta = predictor(loads, slopes, j, theta, q)
            trace(formula[j], count, own[j], eta, curves, 0, 0)
            fisher = change = answered = leverage = fill(curves, 0.0)
            for k in range(count):
                first = load(curves, (k, FIRST, 0))
                weighted = exp(load(curves, (k, LOG_P, 0))) * first
                fisher += weighted * first
                change += weighted * (0.5 * first * first + load(curves, (k, SECOND, 0)))
                answered += _chose(codes, cell, k)
            for d in range(depth):
                for e in range(depth):
                    f, g = loads[j, d], loads[j, e]
                    if f >= 0 and g >= 0:
                        leverage += slopes[j, d] * slopes[j, e] * load(inverse, (f, g, q))
            change *= answered * leverage
            _project(loads, slopes, j, q, change, answered * fisher, gradient, information)
