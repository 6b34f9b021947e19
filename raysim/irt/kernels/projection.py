"""Posterior covariances of persons' scores, from their coefficients on orthonormal polynomials.

A person's *complete score* is the gradient that their responses would have if θ were known. It is
a sum of smooth *functions* of θ: each row that they chose has the functions
`first_function[row] : first_function[row + 1]`, and function n adds to the score's `places[n]`.
Under the posterior, a few polynomials φₖ carry nearly all of its variance, so its covariance is
Σₖ cₖ cₖ′ with cₖ = E[φₖ · score]. A *basis* row holds posterior · φₖ, which makes cₖ a dot product.
"""

import math

import numpy as np

from raysim.irt.arrays import Floats, Ints, Singles
from raysim.irt.kernels.compiling import inlined, kernel
from raysim.irt.kernels.lanes import LANES, fill, load, store, total

_TINY = 1e-10


@inlined
def _inner(posteriors: Singles, polynomials: Singles, i: int, k: int, m: int) -> float:
    lanes = fill(posteriors, 0.0)
    for q in range(0, posteriors.shape[1], LANES):
        lanes += (
            load(posteriors, (i, q)) * load(polynomials, (i, k, q)) * load(polynomials, (i, m, q))
        )
    return total(lanes)  # type: ignore[no-any-return]


@kernel
def orthonormalise(
    posteriors: Singles, coordinates: Singles, recipe: Ints, polynomials: Singles, basis: Singles
) -> None:
    """Fill `basis[unit, k, point]` by Gram-Schmidt, after the posterior itself at k = 0.

    A row of `recipe` makes the next polynomial from an earlier one and an axis of `coordinates`,
    and names the first to which that is not orthogonal already. `polynomials[lane, k, point]` is
    scratch space with 1 at k = 0. `LANES` units go together, so that no sum waits for the last.
    """
    n_points = posteriors.shape[1]
    for first in range(0, len(posteriors), LANES):
        p, out = posteriors[first : first + LANES], basis[first : first + LANES]
        for k in range(1, len(recipe) + 1):
            parent, axis, oldest = recipe[k - 1]
            for i in range(len(p)):
                for q in range(0, n_points, LANES):
                    product = load(polynomials, (i, parent, q)) * load(coordinates, (axis, q))
                    store(polynomials, (i, k, q), product)
            for earlier in range(oldest, k):
                for i in range(len(p)):
                    share = _inner(p, polynomials, i, k, earlier)
                    for q in range(0, n_points, LANES):
                        part = share * load(polynomials, (i, earlier, q))
                        store(polynomials, (i, k, q), load(polynomials, (i, k, q)) - part)
            for i in range(len(p)):
                scale = 1 / math.sqrt(_inner(p, polynomials, i, k, k) + _TINY)
                for q in range(0, n_points, LANES):
                    store(polynomials, (i, k, q), scale * load(polynomials, (i, k, q)))
                    store(out, (i, k, q), load(p, (i, q)) * load(polynomials, (i, k, q)))


@inlined
def _project(
    rows: Ints,
    functions: tuple[Ints, Ints, Singles],
    basis: Singles,
    count: int,
    at: int,
    by_place: bool,
    out: Singles,
) -> None:
    """For one unit, and `count` basis rows that share each load of a function."""
    first_function, places, values = functions
    for row in rows:
        for n in range(np.uint64(first_function[row]), np.uint64(first_function[row + 1])):
            a = b = c = d = fill(basis, 0.0)
            for q in range(0, basis.shape[1], LANES):
                value = load(values, (n, q))
                a += value * load(basis, (0, q))
                b += value * load(basis, (min(1, count - 1), q))
                c += value * load(basis, (min(2, count - 1), q))
                d += value * load(basis, (count - 1, q))
            term = np.uint64(at + places[n] if by_place else at)
            at += not by_place
            out[0, term] += total(a)
            if count > 1:
                out[1, term] += total(b)
            if count > 2:
                out[2, term] += total(c)
            if count > 3:
                out[3, term] += total(d)


@kernel
def project(
    starts: Ints,
    rows: Ints,
    functions: tuple[Ints, Ints, Singles],
    basis: Singles,
    offsets: Ints,
    by_place: bool,
    out: Singles,
) -> None:
    """Add the cₖ of each function of each unit's rows to `out[k, offsets[unit] + term]`.

    A function's term is its place or, unless `by_place`, its turn within the unit. Each number of
    basis rows that go together is compiled as a loop of its own.
    """
    for i in range(len(starts) - 1):
        own = rows[starts[i] : starts[i + 1]]
        for k in range(0, len(out), 4):
            if len(out) - k == 1:
                _project(own, functions, basis[i, k:], 1, offsets[i], by_place, out[k:])
            elif len(out) - k == 2:
                _project(own, functions, basis[i, k:], 2, offsets[i], by_place, out[k:])
            elif len(out) - k == 3:
                _project(own, functions, basis[i, k:], 3, offsets[i], by_place, out[k:])
            else:
                _project(own, functions, basis[i, k:], 4, offsets[i], by_place, out[k:])


@kernel
def mix(between: Singles, f: int, bounds: Ints, coefficients: Singles, out: Singles) -> None:
    """For the places of each branch g from f on, `out[k, person, place]` is the sum over l of
    `between[person, f, k, g, l]` · `coefficients[l, person, place]`. Both have a spare vector."""
    for k in range(len(out)):
        for person in range(out.shape[1]):
            for g in range(f, len(bounds) - 1):
                for q in range(bounds[g], bounds[g + 1], LANES):
                    mixed = fill(out, 0.0)
                    for m in range(len(out)):
                        mixed += between[person, f, k, g, m] * load(coefficients, (m, person, q))
                    store(out, (k, person, q), mixed)


@kernel
def add_pairs(
    starts: Ints,
    places: Ints,
    terms: Singles,
    n_branches: int,
    between: Singles,
    mixed: Floats,
    half: Floats,
) -> None:
    """Add each person's covariance as `half` + `half`′, touching only the places that they have.

    Each unit lists its places, and `terms[k]` has their cₖ. Unless it is empty,
    `between[person, f, k, g, l]` is the covariance of branch f's polynomial k with branch g's
    polynomial l. `mixed` is scratch space with a place for each polynomial.
    """
    degree = len(terms)
    for unit in range(len(starts) - 1):
        person, f = unit // n_branches, unit % n_branches
        for a in range(starts[unit], starts[unit + 1]):
            for g in range(f, n_branches if len(between) else f + 1):
                for m in range(degree):
                    mixed[m] = terms[m, a] if g == f else 0.0
                    for k in range(degree * (g > f)):
                        mixed[m] += terms[k, a] * between[person, f, k, g, m]
                for b in range(max(starts[unit + g - f], a), starts[unit + g - f + 1]):
                    product = 0.0
                    for m in range(degree):
                        product += mixed[m] * terms[m, b]
                    half[places[a], places[b]] += product / 2 if a == b else product


@kernel
def project_specific(
    starts: Ints,
    rows: Ints,
    functions: tuple[Ints, Ints, Singles],
    posteriors: Singles,
    first: Ints,
    offsets: Ints,
    out: Singles,
) -> None:
    """Set `out[offsets[pattern] + place, g]` to the mean score of each testlet pattern, given the
    primary point g, under `posteriors[pattern, (s, g)]` of the specific factor.

    A pattern has the rows of `out` from `first[pattern]` on.
    """
    (first_function, places, values), width = functions, out.shape[1]
    for i in range(len(starts) - 1):
        for place in range(first[i], first[i + 1]):
            for g in range(0, width, LANES):
                store(out, (place, g), 0.0)
        for row in rows[starts[i] : starts[i + 1]]:
            for n in range(first_function[row], first_function[row + 1]):
                for g in range(0, width, LANES):
                    at = offsets[i] + places[n], g
                    mean = fill(out, 0.0)
                    for q in range(g, posteriors.shape[1], width):
                        mean += load(values, (n, q)) * load(posteriors, (i, q))
                    store(out, at, load(out, at) + mean)
