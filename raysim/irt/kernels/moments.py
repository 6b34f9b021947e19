"""Expected products of up to four item scores."""

from raysim.irt.arrays import Floats, Ints
from raysim.irt.kernels.compiling import inlined, kernel
from raysim.irt.kernels.lanes import LANES, fill, load, total


@kernel
def add_fourth_moments(
    powers: Floats, group: Ints, outer: Floats, inner: Floats, rows: Ints, out: Floats
) -> None:
    """Add E[yₐ y_b y_c y_d] to the lower triangle of `out[pair(a, b), pair(c, d)]`.

    `powers[2j + k − 1, point]` is E[yⱼᵏ], for k = 1 and 2, at the points (s, g), which have the
    weights `inner[s]` and `outer[g]`. Items are sorted by `group`, and groups are independent given
    g, so each takes its own sum over s. Item 0 is the constant 1, which makes a mean a pair too.
    Each set of four is integrated once, for its three pairings. `rows[4, 2]` is scratch space.
    """
    for d in range(1, len(group)):
        for c in range(d + 1):
            for b in range(c + 1):
                for a in range(b + 1):
                    if a == c or b == d:  # Three alike can't be split into two pairs.
                        continue
                    size = 0
                    for item in (a, b, c, d):
                        if size and rows[size - 1, 0] // 2 == item:
                            rows[size - 1, 0] += 1
                        else:
                            rows[size, 0], rows[size, 1], size = 2 * item, group[item], size + 1
                    value = _integrate(powers, rows, size, outer, inner)
                    if a < b and c < d:
                        _add(out, _pair(a, b), _pair(c, d), value)
                    if b < c:
                        _add(out, _pair(a, c), _pair(b, d), value)
                    if b < c and a < b and c < d:
                        _add(out, _pair(a, d), _pair(b, c), value)


@inlined
def _integrate(powers: Floats, rows: Ints, size: int, outer: Floats, inner: Floats) -> float:
    summed = fill(powers, 0.0)
    for g in range(0, len(outer), LANES):
        product, start = load(outer, (g,)), 0
        while start < size:
            end = start + 1
            while end < size and rows[end, 1] == rows[start, 1]:
                end += 1
            mean = fill(powers, 0.0)
            for s in range(len(inner)):
                term = fill(powers, inner[s])
                for k in range(start, end):
                    term *= load(powers, (rows[k, 0], s * len(outer) + g))
                mean += term
            product, start = product * mean, end
        summed += product
    return float(total(summed))


@inlined
def _pair(low: int, high: int) -> int:
    """The place of a pair in the order of `numpy.tril_indices`."""
    return high * (high - 1) // 2 + low


@inlined
def _add(out: Floats, one: int, other: int, value: float) -> None:
    out[max(one, other), min(one, other)] += value
