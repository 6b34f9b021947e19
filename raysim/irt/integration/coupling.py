"""The joint prior of correlated branches."""

import math
from collections.abc import Callable
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raysim.irt.arrays import Floats, Ints
from raysim.irt.data.sample import weighted
from raysim.irt.integration.grid import Axis
from raysim.irt.model.population import Population

# A lattice shows a normal distribution well if its SD is at least this share of the spacing.
_RESOLVED = 0.7
# Below this, the floors of float32 tables would show in a person's likelihood.
_LEAST_MASS = 1e-12


class Lattice(NamedTuple):
    """Weights W[q₁, q₂, …], and the map from derivatives by W to derivatives by the angles."""

    weights: Floats
    by_angles: Callable[[Floats], Floats]


class Coupling:
    """Joins branches' likelihoods: L = Σ W(q₁, q₂, …) · L₁(q₁) · L₂(q₂) ⋯.

    The sum is a few matrix products for a whole batch of persons, however long the test is.
    """

    def __init__(self, lattice: Lattice) -> None:
        self._lattice, self._count = lattice, len(lattice.weights)
        self._exact = lattice.weights.reshape(self._count, -1)
        # The floor keeps float32 products normal numbers.
        self._single = np.maximum(self._exact, 1e-18, dtype=np.float32)
        self._by_weight = np.zeros(self._exact.shape)

    def priors(self, likelihoods: NDArray[Any], out: NDArray[Any], weights: Floats | None) -> Ints:
        """As `given_others`, for persons who then count towards the gradient.

        Returns the persons whose branches disagree too much for float32. They are not counted, and
        must be given again in float64.
        """
        first, rest = self.given_others(likelihoods, out)
        masses = np.vecdot(first, out[:, 0, : self._count])
        discordant = np.flatnonzero(masses < _LEAST_MASS * (likelihoods.dtype == np.float32))
        masses[discordant] = np.inf
        self._by_weight += weighted(first / masses[:, None], weights).T @ rest
        return discordant

    def given_others(
        self, likelihoods: NDArray[Any], out: NDArray[Any]
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each branch's prior given the other branches' responses, as [person, branch, point].

        Returns the first branch's likelihoods, and the others' joint ones.
        """
        n, count = len(likelihoods), self._count
        matrix: NDArray[Any] = self._single if likelihoods.dtype == np.float32 else self._exact
        first, *others = likelihoods[:, :, :count].swapaxes(0, 1)
        rest = reduce(lambda a, b: (a[:, :, None] * b[:, None, :]).reshape(n, -1), others)
        out[:, :, count:] = 0
        np.matmul(rest, matrix.T, out=out[:, 0, :count])
        if len(others) == 1:
            np.matmul(first, matrix, out=out[:, 1, :count])
            return first, rest
        given_first = (first @ matrix).reshape(n, *[count] * len(others))
        for branch in range(1, len(others) + 1):
            tensor = np.moveaxis(given_first, branch, 1)
            for other in reversed(others[: branch - 1] + others[branch:]):
                tensor = tensor.reshape(n, -1, count) @ other[:, :, None]
            out[:, branch, :count] = tensor.reshape(n, count)
        return first, rest

    def clear(self) -> None:
        """Forget the persons seen so far."""
        self._by_weight.fill(0)

    def gradient(self) -> Floats:
        """The derivative by the angles, for all persons seen so far."""
        return self._lattice.by_angles(self._by_weight.reshape(self._lattice.weights.shape))


def normal(population: Population, primary: Ints, axis: Axis) -> Lattice:
    """The normal density, which is accurate while the lattice resolves every conditional SD."""
    inverse = np.linalg.inv(population.root[np.ix_(primary, primary)])
    precision = inverse.T @ inverse
    z, widths = _points(axis, len(primary))
    logs = widths - (z * (precision @ z)).sum(axis=0) / 2
    weights = np.exp(logs - logs.max())
    weights /= weights.sum()

    def by_angles(by_weight: Floats) -> Floats:
        counts = by_weight.ravel() * weights
        by_root = precision @ ((z * (counts - counts.sum() * weights)) @ z.T) @ inverse.T
        rows = np.searchsorted(primary, population.pairs[1])
        return np.asarray(np.vecdot(population.root_changes[:, primary], by_root[rows]))

    return Lattice(weights.reshape([axis.count] * len(primary)), by_angles)


def blended(angle: float, axis: Axis) -> Lattice:
    """Two factors with the correlation sin(angle), however close to 1.

    A normal density that is narrower than the spacing is replaced by a mixture of the diagonal,
    where the correlation is 1, and one that is just wide enough. The mixture has the right margins
    and correlation, and is exact at a correlation of 1. Between that and a resolved density its
    fourth moment is a little off, which moves scores in their third decimal.
    """
    (first, second), widths = _points(axis, 2)
    (points, log_widths), count = axis.nodes(), axis.count
    gap, least = 1 - math.sin(angle), (_RESOLVED * np.diff(points).min()) ** 2 / 2
    wide = min((gap**6 + least**6) ** (1 / 6), 2 - least)
    share, r = min(gap / wide, 1), 1 - wide
    product, exponent = first * second, (first**2 + second**2) / 2
    exponent = (r * product - exponent) / (1 - r * r)
    spread = np.exp(widths + exponent)
    spread /= spread.sum()
    diagonal = np.exp(log_widths - points**2 / 2)
    diagonal /= diagonal.sum()
    weights = share * spread
    weights[:: count + 1] += (1 - share) * diagonal

    def by_angles(by_weight: Floats) -> Floats:
        counts = by_weight.ravel() * spread
        by_share = counts.sum() - by_weight.diagonal() @ diagonal
        by_r = (counts - counts.sum() * spread) @ (product + 2 * r * exponent) / (1 - r * r)
        by_gap = by_share * (1 - share**6) / wide - by_r * share**6
        return np.array([-math.cos(angle) * by_gap])

    return Lattice(weights.reshape(count, count), by_angles)


@lru_cache(maxsize=8)
def _points(axis: Axis, dimensions: int) -> tuple[Floats, Floats]:
    """The lattice's z[dimension, point], and the log of the volume that each stands for."""
    z, widths = (np.stack(np.meshgrid(*[x] * dimensions, indexing="ij")) for x in axis.nodes())
    return z.reshape(dimensions, -1), widths.sum(axis=0).ravel()
