"""The normal distribution of the factors."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from raysim.irt.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Latent:
    """θ = mean + sd · (L z), where z is standard normal and L L′ is the correlation matrix.

    L is the identity outside the `correlated` factors. Among them, each pair has an angle, whose
    sine is the pair's correlation given the factors before both. Any angles and any signed `sd`
    make a valid distribution, and a variance of 0 or a correlation of ±1 is an ordinary smooth
    optimum in them, so the optimiser needs no bounds and doesn't crawl there.
    """

    mean: Floats
    sd: Floats
    angles: Floats
    correlated: Ints

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """For each angle, its two places among the correlated factors."""
        return list(combinations(range(len(self.correlated)), 2))

    @cached_property
    def root(self) -> Floats:
        """L among the correlated factors."""
        return self._root(self.angles)

    @cached_property
    def scale(self) -> Floats:
        """The matrix S with θ = mean + S z."""
        scale = np.diag(self.sd)
        if len(self.correlated):
            scale[np.ix_(self.correlated, self.correlated)] @= self.root
        return scale

    @property
    def covariance(self) -> Floats:
        return self.scale @ self.scale.T

    @cached_property
    def root_changes(self) -> Floats:
        """The derivative of L by each angle, as [angle, row, column]."""
        changes = np.zeros((len(self.angles), *self.root.shape))
        for k, (column, row) in enumerate(self.pairs):
            # A quarter turn takes sine and cosine to their derivatives.
            turned = self._root(self.angles + np.pi / 2 * (np.arange(len(self.angles)) == k))
            changes[k, row, column:] = turned[row, column:]
        return changes

    def correlate(self, z: Floats) -> Floats:
        """L z, for points z[factor, point]."""
        if len(self.correlated):
            z = z.copy()
            z[self.correlated] = self.root @ z[self.correlated]
        return z

    def place(self, standard: Floats) -> Floats:
        """θ at points whose factors are standardised and already correlated."""
        return self.mean[:, None] + self.sd[:, None] * standard

    def theta(self, z: Floats) -> Floats:
        return self.place(self.correlate(z))

    def gradient(self, z: Floats, pull: Floats) -> Floats:
        """From derivatives by θ at the points z to [mean, sd and angle, point]."""
        stretched = (pull * self.sd[:, None])[self.correlated]
        turns = np.einsum("krp,rp->kp", self.root_changes @ z[self.correlated], stretched)
        return np.concatenate((pull, pull * self.correlate(z), turns))

    def _root(self, angles: Floats) -> Floats:
        root = np.eye(len(self.correlated))
        for (column, row), angle in zip(self.pairs, angles, strict=True):
            _turn(root, row, column, angle)
        return root


def angles_of(correlation: Floats) -> Floats:
    """The angles of a correlation matrix, which may be singular."""
    root, angles = np.eye(len(correlation)), []
    for column, row in combinations(range(len(correlation)), 2):
        left = correlation[row, column] - root[row, :column] @ root[column, :column]
        room = root[row, row] * root[column, column]
        angles.append(np.arcsin(np.clip(left / room, -1, 1)) if room > 1e-12 else 0.0)
        _turn(root, row, column, angles[-1])
    return np.array(angles)


def _turn(root: Floats, row: int, column: int, angle: float) -> None:
    """Move part of a row's remaining length from the diagonal to a column."""
    root[row, column] = root[row, row] * np.sin(angle)
    root[row, row] *= np.cos(angle)
