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
from raysim.irt.kernels.lanes import LANES, Lanes, exp, fill, load, log, store, total
from raysim.irt.kernels.sums import sum_rows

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
    """Fill `basis[unit, k, point]` by Gram-Schmidt, leaving out the constant polynomial.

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
                    store(out, (i, k - 1, q), load(p, (i, q)) * load(polynomials, (i, k, q)))


@kernel
def project(
    starts: Ints,
    rows: Ints,
    first_function: Ints,
    places: Ints,
    functions: Singles,
    basis: Singles,
    term_starts: Ints,
    term_places: Ints,
    terms: Singles,
) -> None:
    """List a term for each function of each unit's rows: its place, and `terms[term, k]` = cₖ.

    Three basis rows share each load of a function. `terms` is padded to a multiple of three.
    """
    size, last = 0, basis.shape[1] - 1
    term_starts[0] = 0
    for i in range(len(starts) - 1):
        for row in rows[starts[i] : starts[i + 1]]:
            for n in range(first_function[row], first_function[row + 1]):
                for k in range(0, last + 1, 3):
                    second, third = min(k + 1, last), min(k + 2, last)
                    a = b = c = fill(basis, 0.0)
                    for q in range(0, basis.shape[2], LANES):
                        value = load(functions, (n, q))
                        a += value * load(basis, (i, k, q))
                        b += value * load(basis, (i, second, q))
                        c += value * load(basis, (i, third, q))
                    terms[size, k] = total(a)
                    terms[size, k + 1] = total(b)
                    terms[size, k + 2] = total(c)
                term_places[size] = places[n]
                size += 1
        term_starts[i + 1] = size


@kernel
def densify(starts: Ints, places: Ints, terms: Singles, n_branches: int, out: Singles) -> None:
    """Set `out[k, person, place]` to the sum of the terms of each person's units."""
    for person in range(out.shape[1]):
        own = range(starts[person * n_branches], starts[(person + 1) * n_branches])
        for k in range(len(out)):
            row = out[k, person]
            row[:] = 0
            for term in own:
                row[places[term]] += terms[np.uint64(term), k]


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

    Unless it is empty, `between[person, f, k, g, l]` is the covariance of branch f's polynomial k
    with branch g's polynomial l. `mixed` is scratch space with a place for each polynomial.
    """
    degree = len(mixed)
    for unit in range(len(starts) - 1):
        person, f = unit // n_branches, unit % n_branches
        for a in range(starts[unit], starts[unit + 1]):
            for g in range(f, n_branches if len(between) else f + 1):
                for m in range(degree):
                    mixed[m] = terms[a, m] if g == f else 0.0
                    for k in range(degree * (g > f)):
                        mixed[m] += terms[a, k] * between[person, f, k, g, m]
                for b in range(max(starts[unit + g - f], a), starts[unit + g - f + 1]):
                    product = 0.0
                    for m in range(degree):
                        product += mixed[m] * terms[b, m]
                    half[places[a], places[b]] += product / 2 if a == b else product


@inlined
def _over_specific(left: Singles, k: int, right: Singles, n: int, g: int, width: int) -> Lanes:
    """Σₛ left[k] · right[n] at the primary points from g on."""
    summed = fill(left, 0.0)
    for q in range(g, left.shape[1], width):
        summed += load(left, (k, q)) * load(right, (n, q))
    return summed


@kernel
def conditional_bases(
    starts: Ints,
    rows: Ints,
    table: Singles,
    log_weights: Singles,
    z: Singles,
    integrals: Singles,
    polynomials: Singles,
    bases: Singles,
) -> None:
    """Fill `bases[pattern, k, (s, g)]` for the specific factor z[s], given each primary point g.

    Row 0 is the posterior itself. `table` and `integrals` are those of `sums.integrate_specific`,
    and `polynomials[k, (s, g)]` is scratch space that comes in with 1 at k = 0.
    """
    width = integrals.shape[1]
    for i in range(len(starts) - 1):
        basis = bases[i]
        sum_rows(table, rows[starts[i] : starts[i + 1]], basis[0])
        for g in range(0, width, LANES):
            for s in range(len(z)):
                q = s * width + g
                log_posterior = load(basis, (0, q)) - load(integrals, (i, g)) + log_weights[s]
                store(basis, (0, q), exp(log_posterior))
            for k in range(1, len(basis)):
                for s in range(len(z)):
                    q = s * width + g
                    store(polynomials, (k, q), z[s] * load(polynomials, (k - 1, q)))
                # In one dimension, all but the last two are orthogonal to it already.
                for earlier in range(max(k - 2, 0), k):
                    share = _over_specific(basis, earlier, polynomials, k, g, width)
                    for q in range(g, basis.shape[1], width):
                        left = load(polynomials, (k, q)) - share * load(polynomials, (earlier, q))
                        store(polynomials, (k, q), left)
                        store(basis, (k, q), left * load(basis, (0, q)))
                scale = exp(-0.5 * log(_over_specific(basis, k, polynomials, k, g, width) + _TINY))
                for q in range(g, basis.shape[1], width):
                    store(polynomials, (k, q), scale * load(polynomials, (k, q)))
                    store(basis, (k, q), scale * load(basis, (k, q)))


@kernel
def project_specific(
    starts: Ints,
    rows: Ints,
    first_function: Ints,
    places: Ints,
    functions: Singles,
    first_place: int,
    bases: Singles,
    out: Singles,
) -> None:
    """Set `out[k, place − first_place, pattern, g]` to the cₖ of each pattern's item rows, given g.

    Four basis rows share each load of a function. `out` is padded to a multiple of four of them.
    """
    width, last = out.shape[3], bases.shape[1] - 1
    for i in range(len(starts) - 1):
        for k in range(len(out)):
            for place in range(out.shape[1]):
                for g in range(0, width, LANES):
                    store(out, (k, place, i, g), 0.0)
        for row in rows[starts[i] : starts[i + 1]]:
            for n in range(first_function[row], first_function[row + 1]):
                place = places[n] - first_place
                for k in range(0, last + 1, 4):
                    for g in range(0, width, LANES):
                        a = b = c = d = fill(out, 0.0)
                        for q in range(g, bases.shape[2], width):
                            value = load(functions, (n, q))
                            a += value * load(bases, (i, k, q))
                            b += value * load(bases, (i, min(k + 1, last), q))
                            c += value * load(bases, (i, min(k + 2, last), q))
                            d += value * load(bases, (i, min(k + 3, last), q))
                        for m, found in enumerate((a, b, c, d)):
                            store(
                                out, (k + m, place, i, g), load(out, (k + m, place, i, g)) + found
                            )
