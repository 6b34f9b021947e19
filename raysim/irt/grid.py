"""Grids of points for integrating over normal factors."""

import math
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache

import numpy as np

from raysim.irt.arrays import Floats
from raysim.irt.kernels.lanes import padded
from raysim.irt.reduction import Reduction

# An axis reaches ±6 SDs. Its points are even in u, with z = 4 sinh(u / 4), so that they thin out
# in the tails, where few persons are. The trapezoid rule then converges geometrically.
_REACH, _BEND = 6.0, 4.0
SPAN = 2 * _BEND * math.asinh(_REACH / _BEND)


class Layout(Enum):
    """How the primary factors lie on the grid."""

    SEPARATE = "independent branches, on one axis"
    COUPLED = "correlated branches, on one axis, joined by their joint prior"
    BLENDED = "two correlated branches, on an axis that need not resolve their correlation"
    JOINT = "one axis for each factor, rotated to independence"


@dataclass(frozen=True)
class Grid:
    """The points on each primary axis, and on the specific axis (1 if there is none)."""

    layout: Layout
    primary: tuple[int, ...]
    specific: int

    @property
    def n_points(self) -> float:
        """Roughly how many there are in one branch."""
        axes = len(self.primary)
        ball = math.pi ** (axes / 2) / math.gamma(axes / 2 + 1) / 1.7**axes
        return min(ball, 1) * math.prod(map(float, self.primary)) * self.specific

    def joined(self, other: "Grid") -> "Grid":
        """A grid at least as accurate as both. Of two layouts, the other's is taken."""
        if self.layout != other.layout:
            return other
        primary = tuple(map(max, self.primary, other.primary))
        return Grid(self.layout, primary, max(self.specific, other.specific))


@lru_cache(maxsize=64)
def axis(count: int) -> tuple[Floats, Floats]:
    """Points on a standard normal axis, and the log of the width that each stands for."""
    u = np.linspace(-SPAN / 2, SPAN / 2, count) / _BEND * (count > 1)
    return _BEND * np.sinh(u), np.log(np.cosh(u))


@lru_cache(maxsize=16)
def normal_points(counts: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Points [axis, point] and weights for independent standard normals, without far corners."""
    axes, widths = zip(*map(axis, counts), strict=True)
    z = np.stack(np.meshgrid(*axes, indexing="ij")).reshape(len(counts), -1)
    squares = (z**2).sum(axis=0)
    weights = np.exp(np.ravel(sum(np.ix_(*widths))) - squares / 2)
    inside = squares <= _REACH**2 + 3 * len(counts)
    return z[:, inside], weights[inside] / weights[inside].sum()


def lay_out(
    reduction: Reduction, outer: tuple[Floats, Floats], n_specific: int
) -> tuple[Floats, Floats, Floats]:
    """Cross the primary factors' points and weights with a specific axis.

    Returns z[factor, point], where the specific axis varies slowest, the primary weights, padded
    with zeros to whole vectors, and the specific weights. One primary axis serves all factors.
    """
    (points, weights), (inner, inner_weights) = outer, normal_points((n_specific,))
    z = np.zeros(
        (len(reduction.primary) + len(reduction.specific), n_specific, padded(len(weights)))
    )
    z[reduction.primary, :, : len(weights)] = points[:, None, :]
    z[reduction.specific] = inner.T
    outer_weights = np.zeros(z.shape[2])
    outer_weights[: len(weights)] = weights
    return z.reshape(len(z), -1), outer_weights, inner_weights
