"""Expected products of up to four item scores."""

from raysim.irt.arrays import Floats, Ints
from raysim.irt.kernels.compiling import inlined, kernel
from raysim.irt.kernels.lanes import LANES, fill, load, store, total


@kernel
def add_fourth_moments(
    powers: Floats,
    block: Ints,
    outer: Floats,
    inner: Floats,
    means: Floats,
    d: int,
    rows: Ints,
    weights: Floats,
    out: Floats,
) -> None:
    """For a ≤ b ≤ c ≤ d, add E[yₐ y_b y_c y_d] to the lower triangle of `out[pair, pair]`.

    `powers[2j + k − 1, point]` is E[yⱼᵏ], for k = 1 and 2, at the points (s, g), which have the
    weights `inner[s]` and `outer[g]`. Items are sorted by `block`, and blocks are independent given
    g, so each takes its own sum over s. For one item that is `means[j, g]`. Item 0 is the constant
    1, which makes a mean a pair too. Each set of four is integrated once, for its three pairings.
    `rows[3, 2]` and `weights[2, point]` are scratch space.
    """
    for c in range(d + 1):
        # Three alike can't be split into two pairs.
        for b in range(min(c + 1, d)):
            if b < c:
                _weigh(powers, block, outer, inner, 2 * b + 1, c, d, rows, weights)
                value = _dot(weights, 1, means, 0, len(outer))
                _add(out, _pair(b, c), _pair(b, d), value)
            _weigh(powers, block, outer, inner, 2 * b, c, d, rows, weights)
            for a in range(b):
                if block[a] == block[b]:
                    value = _dot(weights, 0, powers, 2 * a, powers.shape[1])
                else:
                    value = _dot(weights, 1, means, a, len(outer))
                if c < d:
                    _add(out, _pair(a, b), _pair(c, d), value)
                if b < c:
                    _add(out, _pair(a, c), _pair(b, d), value)
                if b < c < d:
                    _add(out, _pair(a, d), _pair(b, c), value)


@inlined
def _weigh(
    powers: Floats,
    block: Ints,
    outer: Floats,
    inner: Floats,
    first: int,
    c: int,
    d: int,
    rows: Ints,
    weights: Floats,
) -> None:
    """The points' weights times the row `first` and the items c and d.

    `weights[0]` is by the points (s, g) of the first row's block, and `weights[1]` sums out s.
    """
    size, rows[0, 0], rows[0, 1] = 1, first, block[first // 2]
    for item in (c, d):
        if rows[size - 1, 0] // 2 == item:
            rows[size - 1, 0] += 1
        else:
            rows[size, 0], rows[size, 1], size = 2 * item, block[item], size + 1
    for g in range(0, len(outer), LANES):
        product, end = load(outer, (g,)), size
        while end:
            start = end - 1
            while start and rows[start - 1, 1] == rows[start, 1]:
                start -= 1
            summed = fill(powers, 0.0)
            for s in range(len(inner)):
                term = product * inner[s]
                for k in range(start, end):
                    term *= load(powers, (rows[k, 0], s * len(outer) + g))
                if not start:
                    store(weights, (0, s * len(outer) + g), term)
                summed += term
            product, end = summed, start
        store(weights, (1, g), product)


@inlined
def _dot(left: Floats, i: int, right: Floats, j: int, length: int) -> float:
    summed = fill(left, 0.0)
    for q in range(0, length, LANES):
        summed += load(left, (i, q)) * load(right, (j, q))
    return float(total(summed))


@inlined
def _pair(low: int, high: int) -> int:
    """The place of a pair in the order of `numpy.tril_indices`."""
    return high * (high - 1) // 2 + low


@inlined
def _add(out: Floats, one: int, other: int, value: float) -> None:
    out[max(one, other), min(one, other)] += value
