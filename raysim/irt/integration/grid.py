"""Grids of points for integrating over normal factors."""

import math
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, lru_cache

import numpy as np

from raysim.irt.arrays import Floats
from raysim.irt.kernels.lanes import padded
from raysim.irt.model.reduction import Reduction

USUAL_REACH = 6.0
_BEND = 4.0


@dataclass(frozen=True)
class Axis:
    """Points within ±`reach` SDs, on which the trapezoid rule converges geometrically.

    At the usual reach they are even in u, with z = 4 sinh(u / 4), so that they thin out in the
    tails, where few persons are. A longer reach is for persons who are there, and is even in z.
    """

    count: int
    reach: float = USUAL_REACH

    def nodes(self) -> tuple[Floats, Floats]:
        """The points, and the log of the width that each stands for."""
        u = np.linspace(-0.5, 0.5, self.count) * span(self.reach) * (self.count > 1)
        if self.reach > USUAL_REACH:
            return u, np.zeros(self.count)
        return _BEND * np.sinh(u / _BEND), np.log(np.cosh(u / _BEND))


def span(reach: float) -> float:
    """The length of an axis on the scale on which its points are even."""
    return 2 * (reach if reach > USUAL_REACH else _BEND * math.asinh(reach / _BEND))


class Arrangement(Enum):
    """How the primary factors lie on the grid."""

    SEPARATE = "independent branches, on one axis"
    COUPLED = "correlated branches, on one axis, joined by their joint prior"
    BLENDED = "two correlated branches, on an axis that need not resolve their correlation"
    JOINT = "one axis for each factor, rotated to independence"
    SITES = "one even axis for every site of expectation propagation"


@dataclass(frozen=True)
class Grid:
    """The points on each primary axis, and on the specific axis (1 if there is none)."""

    arrangement: Arrangement
    primary: tuple[int, ...]
    specific: int = 1
    reach: float = USUAL_REACH

    @cached_property
    def n_points(self) -> float:
        """Roughly how many there are in one branch."""
        axes = len(self.primary)
        ball = math.pi ** (axes / 2) / math.gamma(axes / 2 + 1) / 1.7**axes
        return min(ball, 1) * math.prod(map(float, self.primary)) * self.specific

    def joined(self, other: "Grid") -> "Grid":
        """A grid at least as accurate as both. Of two arrangements, the other's is taken."""
        if self.arrangement != other.arrangement:
            return other
        primary = tuple(map(max, self.primary, other.primary))
        specific, reach = max(self.specific, other.specific), max(self.reach, other.reach)
        return Grid(self.arrangement, primary, specific, reach)


@lru_cache(maxsize=32)
def normal_points(counts: tuple[int, ...], reach: float = USUAL_REACH) -> tuple[Floats, Floats]:
    """Points [axis, point] and weights for independent standard normals, without far corners."""
    axes, widths = zip(*(Axis(count, reach).nodes() for count in counts), strict=True)
    z = np.stack(np.meshgrid(*axes, indexing="ij")).reshape(len(counts), -1)
    squares = (z**2).sum(axis=0)
    weights = np.exp(np.ravel(sum(np.ix_(*widths))) - squares / 2)
    inside = squares <= reach**2 + 3 * len(counts)
    return z[:, inside], weights[inside] / weights[inside].sum()


def lay_out(
    reduction: Reduction, outer: tuple[Floats, Floats], inner: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    """Cross the primary factors' points and weights with those of a specific axis.

    Returns z[factor, point], where the specific axis varies slowest, and the primary weights,
    padded with zeros to whole vectors. One primary axis serves all factors.
    """
    (points, weights), n_factors = outer, len(reduction.primary) + len(reduction.specific)
    z = np.zeros((n_factors, len(inner[1]), padded(len(weights))))
    z[reduction.primary, :, : len(weights)] = points[:, None, :]
    z[reduction.specific] = inner[0].T
    padded_weights = np.zeros(z.shape[2])
    padded_weights[: len(weights)] = weights
    return z.reshape(n_factors, -1), padded_weights
