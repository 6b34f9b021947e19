"""Where a curve that is known only with Monte Carlo error crosses a target.

At a distance d from the crossing the curve is a + b d + c d² + e d³ + r(d). The higher terms have
normal priors that make them as large as b d at a distance called the length, and the remainder r
is independent noise that grows as d⁴. So near points fix the crossing, further ones help with the
slope, and the interval includes the error of interpolating. Rates are on the arcsine scale.

The interval holds the places at which the curve does not differ from the target (Fieller's), which
allows for a slope that is poorly known.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

import numpy as np
from scipy import optimize

from raysim.analysis.results import Floats

Z = 2.05
"""A little above 1.96, since the points were chosen with the help of the earlier ones."""
CLEAR = 3.3
"""The z from which a single point is on one side of the target, however often that is asked."""
SURE = 60
"""With so many replications, a point that is no rate must be twice as far off to be clear."""
LENGTHS = 0.4 / 2.0 ** np.arange(7)
"""The likeliest of these is taken. Places run from 0 to 1."""

_OFFSETS = np.sinh(np.linspace(-12, 12, 1201)) / np.sinh(12)
"""From −1 to 1, and densest near 0."""


@dataclass(frozen=True)
class Curve:
    """A measure at some increasing places, from independent replications."""

    place: Floats
    value: Floats
    mcse: Floats
    n: Floats
    is_rate: bool

    @cached_property
    def pooled_mcse(self) -> Floats:
        """A skewed measure's own MCSE is small just when its value is off, so neighbours help."""
        weights = self.n * np.exp(-abs(np.subtract.outer(self.place, self.place)) / 0.05)
        log_sd = weights @ np.log(self.mcse * np.sqrt(self.n)) / weights.sum(axis=1)
        return np.asarray(np.exp(log_sd) / np.sqrt(self.n))

    def sides(self, target: float) -> Floats:
        """1 for a point that is clearly above the target, −1 for one below, and otherwise 0."""
        if self.is_rate:
            errors = np.sqrt(target * (1 - target) / self.n)
        else:
            # The MCSE of a few replications may be far too small.
            errors = np.maximum(self.mcse, self.pooled_mcse) * (1 + SURE / self.n)
        gap = self.value - target
        return np.asarray(np.sign(gap) * (abs(gap) > CLEAR * errors))


@dataclass(frozen=True)
class Crossing:
    """A place with its 95% interval. What lies beyond the curve's points is infinite."""

    place: float
    lower: float
    upper: float


@dataclass(frozen=True)
class _Fit:
    coefficients: Floats
    covariance: Floats
    deviance: float
    """−2 times the marginal log-likelihood."""


def crossing(curve: Curve, target: float) -> Crossing:
    """For a curve that rises or falls. It needs two points."""
    gap, variance = _gaps(curve, target)
    direction, monotone = _isotonic(gap, variance)
    place, gap = curve.place, direction * gap
    middle = _zero(place, monotone)
    for _ in range(3):
        centre = float(np.clip(middle, place[0], place[-1]))
        fits = (_fit(place - centre, gap, variance, length) for length in LENGTHS)
        fit = min(fits, key=attrgetter("deviance"))
        grid = np.unique((centre + _OFFSETS).clip(place[0], place[-1]))
        x = np.vander(grid - centre, 4, increasing=True)
        fitted, start = x @ fit.coefficients, int(np.searchsorted(grid, centre))
        nearer = _zero(grid, fitted, start)
        middle = nearer if math.isfinite(nearer) else middle
    margin = Z * np.sqrt(((x @ fit.covariance) * x).sum(axis=1))
    # Where the fit says too little, points that are clearly on one side still bound the crossing.
    sides = direction * curve.sides(target)
    lower = place[(sides < 0) & (place <= middle)].max(initial=_zero(grid, fitted + margin, start))
    upper = place[(sides > 0) & (place >= middle)].min(initial=_zero(grid, fitted - margin, start))
    return Crossing(middle, min(lower, middle, place[-1]), max(upper, middle, place[0]))


def _gaps(curve: Curve, target: float) -> tuple[Floats, Floats]:
    """Each point's distance above the target, and the variance of that."""
    n = curve.n
    if curve.is_rate:
        # The quarter removes the transformation's bias to first order.
        angle = np.arcsin(np.sqrt((n * curve.value + 0.25) / (n + 0.5)))
        return angle - math.asin(math.sqrt(target)), 1 / (4 * n)
    return curve.value - target, curve.pooled_mcse**2


def _isotonic(gap: Floats, variance: Floats) -> tuple[int, Floats]:
    """Whether the gaps rise (1) or fall (−1), and the rising regression of them times that."""
    fits = {way: optimize.isotonic_regression(way * gap, weights=1 / variance).x for way in (1, -1)}
    way = min(fits, key=lambda way: ((fits[way] - way * gap) ** 2 / variance).sum())
    return way, np.asarray(fits[way], np.float64)


def _zero(place: Floats, gap: Floats, start: int = 0) -> float:
    """Where a rising gap is 0: the first such place on the way from the point `start`."""
    if gap[start] < 0:
        if not (above := np.flatnonzero(gap[start:] >= 0)).size:
            return math.inf
        before = start + above[0] - 1
    else:
        if not (below := np.flatnonzero(gap[:start] < 0)).size:
            return -math.inf
        before = below[-1]
    pair = slice(before, before + 2)
    return float(np.interp(0, gap[pair], place[pair]))


def _fit(distance: Floats, gap: Floats, variance: Floats, length: float) -> _Fit:
    x = np.vander(distance / length, 4, increasing=True)
    # The priors are in units of b × length, which is found in turns with the fit.
    size = math.sqrt(np.median(gap**2 + variance))
    for _ in range(4):
        total = variance + (size * (distance / length) ** 4) ** 2
        rows = np.vstack([x / np.sqrt(total)[:, None], np.eye(4)[2:] / size])
        values = np.append(gap / np.sqrt(total), [0, 0])
        inverse = np.linalg.pinv(rows, rcond=1e-14)
        coefficients, covariance = inverse @ values, inverse @ inverse.T
        volume = np.log(total).sum() + 4 * math.log(size) - np.linalg.slogdet(covariance)[1]
        size = math.sqrt(coefficients[1] ** 2 + covariance[1, 1])
    misfit = ((values - rows @ coefficients) ** 2).sum()
    units = length ** -np.arange(4.0)
    deviance = misfit + volume + 2 * math.log(length)
    return _Fit(coefficients * units, covariance * np.outer(units, units), float(deviance))
