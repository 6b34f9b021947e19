"""The two halves of Louis's (1982) identity, for any integrator that has points.

The observed information is the expected *complete* information, which the responses would hold if
θ were known, minus the posterior covariance of the complete score. See `kernels.projection`.
"""

from functools import cache
from itertools import combinations_with_replacement, pairwise
from typing import NamedTuple

import numpy as np

from raysim.irt import progress
from raysim.irt.arrays import Floats, Ints, Singles
from raysim.irt.data.lists import Lists
from raysim.irt.data.sample import weighted
from raysim.irt.kernels import projection
from raysim.irt.kernels.curves import FIRST, OWN
from raysim.irt.kernels.lanes import LANES, aligned
from raysim.irt.model.curves import Curves, Predictors
from raysim.irt.model.free import FreeParameters

_STEP = 1e-6
# Where persons have less than this share of the places, their products are taken one by one.
_SPARSE = 0.12


class Functions(NamedTuple):
    """Row r has the functions `values[first[r] : first[r + 1]]`, which add to their `places`."""

    first: Ints
    places: Ints
    values: Singles


class CompleteScores:
    """The derivatives of each row's log-probability by the free parameters, at some points.

    At a point, an item has η = offset + Σ slope · (mean + sd · standard), over its slopes. Each
    item is given its own copy of those means and SDs, which makes all its parameters local.

    A *place* is a free parameter within one of the items' `blocks`. Places are sorted by block.
    """

    def __init__(
        self, free: FreeParameters, values: Floats, standard: Floats, offset: Floats, blocks: Ints
    ) -> None:
        """From `standard[item, slope, point]` and `offset[item, point]`."""
        items, entries = free.model.items, free.model.entries
        self.free, self._standard, self._offset = free, standard, offset
        numbers = entries.numbers
        of_factors = [view(numbers)[items.loads] for view in (entries.means, entries.sds)]
        local = np.hstack((entries.slopes(numbers), *of_factors, entries.own(numbers)))
        self._local, self._numbers = values[local], free.number[local]
        self._numbers[:, : 3 * items.depth][np.tile(items.loads < 0, 3)] = -1
        self._curves = Curves(items, offset.shape[1])
        self._loads = np.arange(len(items) * (items.depth + 1), dtype=np.int32).reshape(
            len(items), -1
        )

        first, numbers, functions = self._functions()
        block = blocks[items.item_of_row].repeat(np.diff(first)).astype(np.int64)
        keys, places = np.unique(block * free.size + numbers, return_inverse=True)
        self.functions = Functions(first, places, functions)
        self.parameter_of_place = keys % free.size
        self.first_place = np.searchsorted(keys, np.arange(blocks.max() + 2) * free.size)

    @property
    def n_places(self) -> int:
        return len(self.parameter_of_place)

    def by_parameter(self, matrix: Floats) -> Floats:
        """A symmetric matrix of places, as one of free parameters."""
        numbers, gather = self.parameter_of_place, self.free.gather_rows
        if np.array_equal(numbers, np.arange(self.free.size)):
            return matrix
        return gather(gather(matrix, numbers).T.copy(), numbers)

    def complete_information(self, counts: Floats) -> Floats:
        """At the expected `counts[row, point]`, by differences that move all items at once."""
        size, active = self.free.size, np.flatnonzero((self._numbers >= 0).any(axis=0))
        start, steps = self._gradient(self._local, counts), _STEP * np.eye(self._local.shape[1])
        falls = [start - self._gradient(self._local + steps[slot], counts) for slot in active]
        blocks = np.stack(falls, axis=1)[:, :, active] / _STEP
        numbers = self._numbers[:, active] % (size + 1)
        cells = numbers[:, :, None] * (size + 1) + numbers[:, None]
        summed = np.bincount(cells.ravel(), (blocks + blocks.mT).ravel() / 2, (size + 1) ** 2)
        return np.asarray(summed.reshape(size + 1, -1)[:size, :size], float)

    def _tabulate(self, local: Floats) -> Floats:
        """Returns θ[item, slope, point]."""
        depth = self._standard.shape[1]
        means, sds = local[:, depth : 2 * depth, None], local[:, 2 * depth : 3 * depth, None]
        theta = np.concatenate((means + sds * self._standard, self._offset[:, None]), axis=1)
        slopes = np.column_stack((local[:, :depth], np.ones(len(local))))
        predictors = Predictors(self._loads, slopes, theta.reshape(slopes.size, -1))
        self._curves.tabulate(predictors, local[:, 3 * depth :].copy())
        return theta[:, :depth]

    def _gradient(self, local: Floats, counts: Floats) -> Floats:
        progress.report()
        depth = self._tabulate(local).shape[1]
        found = self._curves.contract(counts, with_information=False)
        by_theta = found.by_theta.reshape(len(local), depth + 1, -1)[:, :depth]
        by_factors = by_theta.sum(axis=2), np.vecdot(by_theta, self._standard)
        return np.hstack((found.gradient[:, :depth], *by_factors, found.gradient[:, depth + 1 :]))

    def _functions(self) -> tuple[Ints, Ints, Singles]:
        """Each row's first function, and each function's free parameter and values."""
        items, theta = self._curves.items, self._tabulate(self._local)
        item, spans, n_shared = items.item_of_row, items.rows.spans, 3 * items.depth
        slopes = self._local[:, : items.depth, None]
        rates = np.hstack((theta, np.broadcast_to(slopes, theta.shape), slopes * self._standard))
        own = spans[:, :1] + np.arange(items.n_curves - OWN)
        inside = own < spans[:, 1:]
        of_own = np.where(inside, self._numbers[item[:, None], n_shared + own * inside], -1)
        of_shared = np.where(rates.any(axis=2), self._numbers[:, :n_shared], -1)
        numbers = np.hstack((of_shared[item], of_own))
        row, slot = np.nonzero(numbers >= 0)
        shared, traced = slot < n_shared, self._curves.traced
        values = aligned(len(row), traced.shape[2])
        values[:] = traced[row, np.where(shared, FIRST, OWN + slot - n_shared)]
        values[shared] *= rates[item[row[shared]], slot[shared]]
        return np.searchsorted(row, np.arange(len(item) + 1)), numbers[row, slot], values


def orthonormal(posteriors: Singles, coordinates: Floats, degree: int) -> Singles:
    """Each posterior times its polynomials from 1 up to this total degree, as [unit, k, point]."""
    recipe, (n_units, n_points) = _recipe(len(coordinates), degree), posteriors.shape
    basis = aligned(n_units, len(recipe) + 1, n_points)
    basis[:, 0] = posteriors
    polynomials = aligned(LANES, len(recipe) + 1, n_points)
    polynomials[:, 0] = 1
    projection.orthonormalise(
        posteriors, coordinates.astype(np.float32), recipe, polynomials, basis
    )
    return basis


def by_roots(by_person: Singles, weights: Floats | None, axis: int = 0) -> Singles:
    """Times the roots of the persons' weights, so that its products have the weights."""
    return weighted(by_person, None if weights is None else np.sqrt(weights), axis)


def dense(
    units: Lists, functions: Functions, basis: Singles, n_branches: int, n_places: int
) -> Singles:
    """The coefficients of the units' complete scores on `basis[unit, k, point]`, as
    [k, person, place] with a spare vector of places."""
    out = np.zeros((basis.shape[1], units.n_lists // n_branches, n_places + LANES), np.float32)
    offsets = np.arange(units.n_lists) // n_branches * out.shape[2]
    _project(units, functions, basis, offsets, out.reshape(len(out), -1), by_place=True)
    return out


def add_squares(
    halves: Floats,
    units: Lists,
    functions: Functions,
    basis: Singles,
    bounds: Ints,
    between: Singles | None,
) -> None:
    """Add the squares of the scores' means to `halves[0]`, and their covariances to `halves[1]`.

    The branches' places start at `bounds`. `between` is that of `add_mixed`, or None if they are
    independent.
    """
    n_branches = len(bounds) - 1
    lengths = units.lengths * np.diff(functions.first).mean()
    if (lengths**2).mean() * n_branches > ((_SPARSE * np.diff(bounds)) ** 2).sum():
        coefficients = dense(units, functions, basis, n_branches, halves.shape[1])
        add_own(halves[0], coefficients[:1], bounds)
        add_own(halves[1], coefficients[1:], bounds)
        if between is not None:
            add_mixed(halves[1], coefficients[1:], bounds, between)
        return
    places = units.through(Lists(functions.first, functions.places.astype(np.uint32)))
    terms = np.zeros((basis.shape[1], len(places.listed)), np.float32)
    _project(units, functions, basis, places.starts, terms, by_place=False)
    apart, scratch = np.empty((0,) * 5, np.float32), np.empty(len(terms))
    projection.add_pairs(*places, terms[:1], n_branches, apart, scratch, halves[0])
    if len(terms) > 1:
        mixing = apart if between is None else between
        projection.add_pairs(*places, terms[1:], n_branches, mixing, scratch, halves[1])


def _project(
    units: Lists, functions: Functions, basis: Singles, at: Ints, out: Singles, *, by_place: bool
) -> None:
    projection.project(*units, functions[:], basis, at, by_place, out)


def add_own(half: Floats, coefficients: Singles, bounds: Ints) -> None:
    """Add the products of `coefficients[k, person, place]` within branches as `half` + `half`′."""
    flat = coefficients.reshape(-1, coefficients.shape[2])
    for own in map(slice, bounds[:-1], bounds[1:]):
        half[own, own] += flat[:, own].T @ flat[:, own] / 2


def add_mixed(half: Floats, coefficients: Singles, bounds: Ints, between: Singles) -> None:
    """Likewise, add the product of branch f's coefficient k and branch g's coefficient l times
    `between[person, f, k, g, l]`."""
    flat, mixed = coefficients.reshape(-1, coefficients.shape[2]), np.empty_like(coefficients)
    for f, (start, stop) in enumerate(pairwise(bounds)):
        if between[:, f].any():
            projection.mix(between, f, bounds, coefficients, mixed)
            products = flat[:, start:stop].T @ mixed.reshape(flat.shape)[:, start : len(half)]
            products[:, : stop - start] /= 2
            half[start:stop, start:] += products


@cache
def _recipe(n_axes: int, degree: int) -> Ints:
    """See `projection.orthonormalise`. A product is orthogonal to all three degrees lower."""
    axes = range(n_axes)
    monomials = [m for d in range(degree + 1) for m in combinations_with_replacement(axes, d)]
    return np.array(
        [
            (monomials.index(m[:-1]), m[-1], monomials.index((0,) * (len(m) - 2)))
            for m in monomials[1:]
        ],
        int,
    ).reshape(-1, 3)
