"""The population: the normal distribution of the factors, which is each person's prior."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from raysim.irt.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Population:
    """θ = mean + sd · (L z), where z is standard normal and L L′ is the correlation matrix.

    L is the identity outside the `correlated` factors. Among them, each pair has an angle, whose
    sine is the pair's correlation given the factors before both. Any angles and any signed `sd`
    make a valid distribution, and a variance of 0 or a correlation of ±1 is an ordinary smooth
    optimum in them, so the optimiser needs no bounds and doesn't crawl there.

    A person's covariates x add x′ `regression[covariate, factor]` to their mean.
    """

    mean: Floats
    sd: Floats
    angles: Floats
    correlated: Ints
    regression: Floats

    @property
    def pairs(self) -> tuple[Ints, Ints]:
        """For each angle, its earlier and its later factor."""
        earlier, later = pairs_among(len(self.correlated))
        return self.correlated[earlier], self.correlated[later]

    @cached_property
    def root(self) -> Floats:
        """L."""
        root = np.eye(len(self.mean))
        if len(self.angles):
            root[self.correlated[:, None], self.correlated] = _unit_rows(self._angle_matrix)
        return root

    @cached_property
    def root_changes(self) -> Floats:
        """For each angle, the derivative of the row of L that it moves, which is its later one."""
        changes = np.zeros((len(self.angles), len(self.mean)))
        column, row = pairs_among(len(self.correlated))
        places = np.arange(len(self.correlated))
        # A quarter turn takes sine and cosine to their derivatives.
        turned = _unit_rows(self._angle_matrix[row] + np.pi / 2 * (places == column[:, None]))
        changes[:, self.correlated] = turned * (places >= column[:, None])
        return changes

    @property
    def scale(self) -> Floats:
        """The matrix S with θ = mean + S z."""
        return self.sd[:, None] * self.root

    @cached_property
    def correlation(self) -> Floats:
        return self.root @ self.root.T

    @property
    def covariance(self) -> Floats:
        return self.correlation * self.sd[:, None] * self.sd

    @cached_property
    def correlation_changes(self) -> Floats:
        """The derivative of each pair's correlation by each angle, as [pair, angle]."""
        (earlier, later), moved = self.pairs, self.root @ self.root_changes.T
        return np.asarray(
            moved[earlier] * (later[:, None] == later) + moved[later] * (earlier[:, None] == later)
        )

    def correlate(self, z: Floats) -> Floats:
        """L z, for points z[factor, point]."""
        return self.root @ z if len(self.angles) else z

    def place(self, standard: Floats) -> Floats:
        """θ at points whose factors are standardised and already correlated."""
        return self.mean[:, None] + self.sd[:, None] * standard

    def theta(self, z: Floats, covariates: Floats | None = None) -> Floats:
        """With `covariates`, each point is a person's."""
        theta = self.place(self.correlate(z))
        return theta if covariates is None else theta + (covariates @ self.regression).T

    def shifts(self, covariates: Floats) -> Floats:
        """δ[person, factor]: how many SDs each person's own mean lies from `mean`."""
        return covariates @ (self.regression / self._divisors)

    def by_regression(self, by_shifts: Floats) -> tuple[Floats, Floats]:
        """Derivatives by the regression and by the SDs, from the products of covariates and
        derivatives by the shifts, as [..., covariate, factor]."""
        by_regression = by_shifts / self._divisors
        return by_regression, -(by_regression * self.regression).sum(axis=-2) / self._divisors

    def by_angles(self, z: Floats, by_theta: Floats) -> Floats:
        """The derivative by the angles of a sum over the points z, from that by θ at each."""
        by_root = (self.sd[:, None] * by_theta) @ z.T
        return np.asarray(np.vecdot(self.root_changes, by_root[self.pairs[1]]))

    @property
    def _divisors(self) -> Floats:
        return np.where(self.sd == 0, 1e-9, self.sd)

    @cached_property
    def _angle_matrix(self) -> Floats:
        """A right angle on the diagonal gives a row of L whatever length it has left."""
        matrix = np.pi / 2 * np.eye(len(self.correlated))
        matrix.T[pairs_among(len(self.correlated))] = self.angles
        return matrix


@cache
def pairs_among(count: int) -> tuple[Ints, Ints]:
    """The earlier and the later member of each pair, in the order of the angles."""
    earlier, later = np.triu_indices(count, 1)
    return earlier, later


def angles_of(correlation: Floats) -> Floats:
    """The angles of a correlation matrix, which may be singular."""
    size = len(correlation)
    root, left, angles = np.zeros((size, size)), np.ones(size), [np.empty(0)]
    for column in range(size - 1):
        later = slice(column + 1, size)
        unexplained = correlation[later, column] - root[later] @ root[column]
        room = left[later] * left[column]
        sines = np.clip(unexplained / np.maximum(room, 1e-12), -1, 1) * (room > 1e-12)
        root[later, column] = left[later] * sines
        left[later] *= np.sqrt(1 - sines**2)
        angles.append(np.arcsin(sines))
    return np.concatenate(angles)


def _unit_rows(angles: Floats) -> Floats:
    """Each column takes the sine of its angle from the length that the earlier ones have left."""
    rows = np.sin(angles)
    rows[:, 1:] *= np.cos(angles[:, :-1]).cumprod(axis=1)
    return rows
