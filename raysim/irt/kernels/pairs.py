"""Fitting a normal site to the likelihood of one student's answers to one item.

Such a *pair* sees the student through two logits, s₁ on the first visit and s₂ on later ones. Its
site is exp(ν′s − s′Λs/2), and is right when the posterior's means and covariances are the same
with the site as with the answers in its place.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from raysim.irt.arrays import Floats, Ints, Singles
from raysim.irt.kernels.compiling import inlined
from raysim.irt.kernels.lanes import (
    LANES,
    Lanes,
    aligned,
    exp,
    fill,
    largest,
    load,
    log,
    maximum,
    store,
    total,
)

_MOST_POINTS = 7
# Gauss-Hermite points resolve one curve up to this variance. Beyond it, the logistic distribution
# is taken as a mixture of normals, with these shares and variances.
_NARROW = 3.0
_MIXTURE = (0.2522015781, 1.2130941), (0.5852250592, 2.9954637), (0.1625733627, 7.5458349)
_CERTAIN = 14.0
# Up to this variance of the later logit given the first, three points serve for it.
_NEARLY_KNOWN = 0.4


@cache
def hermite_rules() -> Singles:
    """Row n holds the points, and then the weights, of the rule with n points."""
    rules = np.zeros((LANES + 1, 2, LANES), np.float32)
    for n in range(1, LANES + 1):
        points, weights = hermegauss(n)
        rules[n, :, :n] = points, weights / weights.sum()
    return rules


class Normal(NamedTuple):
    """A distribution N(b, P) of two variables, or the function exp(b′x − x′Px/2) of them."""

    b1: float
    b2: float
    p11: float
    p12: float
    p22: float


class Update(NamedTuple):
    """A `step` for a site, as a function of s less its posterior mean.

    With the same argument, the answers' likelihood over the old site has the posterior mean
    `mass` · exp(`shift`).
    """

    step: Normal
    mass: float
    shift: float


class Scratch(NamedTuple):
    """`misses[row, point]` and `points[4, point]` are room for vectors, and `shifts[row]` for what
    practice adds to each logit of a pair. `rules` are the `hermite_rules`."""

    rules: Singles
    misses: Singles
    points: Singles
    shifts: Floats


def scratch_for(most_rows: int) -> Scratch:
    misses, points = aligned(most_rows, _MOST_POINTS, LANES), aligned(4, _MOST_POINTS, LANES)
    return Scratch(hermite_rules(), misses, points, np.empty(most_rows))


@inlined
def combine(site: Normal, v11: float, v12: float, v22: float) -> tuple[Normal, float]:
    """N(0, V) times a site, as N(m, S), and det(I + VP). V may be singular."""
    b1, b2, p11, p12, p22 = site
    volume = v11 * v22 - v12 * v12
    determinant = 1 + v11 * p11 + 2 * v12 * p12 + v22 * p22 + volume * (p11 * p22 - p12 * p12)
    inverse = 1 / determinant
    s11 = (v11 + volume * p22) * inverse
    s12 = (v12 - volume * p12) * inverse
    s22 = (v22 + volume * p11) * inverse
    return Normal(s11 * b1 + s12 * b2, s12 * b1 + s22 * b2, s11, s12, s22), determinant


@inlined
def swapped(x: Normal, is_swapped: bool) -> Normal:
    return Normal(x.b2, x.b1, x.p22, x.p12, x.p11) if is_swapped else x


@inlined
def is_certain(mean: float, variance: float) -> bool:
    """Whether σ(η) is 1 for all that matters, with η ~ N(mean, variance)."""
    excess = mean - _CERTAIN
    return excess > 0 and (excess > variance / 2 or excess * excess > 25 * variance)


@inlined
def logistic_normal(
    mean: float, variance: float, rules: Singles
) -> tuple[float, float, float, float]:
    """For Z = E σ(η) with η ~ N(mean, variance): t and z with Z = eᵗ·z, and the first and minus
    the second derivative of log Z by the mean.

    Since σ(η) = e^η σ(−η), an unlikely event is integrated as a likely one.
    """
    is_unlikely = mean < -variance / 2
    shift = mean + variance / 2 if is_unlikely else 0.0
    centre = -mean - variance if is_unlikely else mean
    mass = first = second = 0.0
    if is_certain(centre, variance):
        mass = 1.0
    elif variance < _NARROW:
        odds = exp(load(rules, (LANES, 0, 0)) * math.sqrt(variance) - centre)
        p = 1.0 / (1.0 + odds)
        q = odds * p
        weighted = load(rules, (LANES, 1, 0)) * p
        mass, first, second = total(weighted), total(weighted * q), total(weighted * q * (q - p))
    else:
        for share, spread in _MIXTURE:
            root = 1 / math.sqrt(variance + spread)
            z = max(centre * root, -20.0)
            density = share * math.exp(-z * z / 2) * root / math.sqrt(2 * math.pi)
            mass += share * math.erfc(-z / math.sqrt(2)) / 2
            first += density
            second -= density * z * root
    inverse = 1 / mass
    slope = first * inverse
    curvature = max(slope * slope - second * inverse, 0.0)
    return shift, mass, 1 - slope if is_unlikely else slope, curvature


@inlined
def fit_one(site: Normal, logits: Normal, sign: int, scratch: Scratch) -> Update:
    """For a single answer, on the first logit. The `site` is centred on the `logits`' mean.

    The answer is integrated against the posterior without its site, which suits any steepness.
    """
    widening = 1 / max(1 - site.p11 * logits.p11, 1e-6)
    variance = logits.p11 * widening
    centre = -site.b1 * variance
    mean = sign * (logits.b1 + scratch.shifts[0] + centre)
    shift, mass, slope, curvature = logistic_normal(mean, variance, scratch.rules)
    sharpening = 1 / max(1 - curvature * variance, 1e-6)
    linear = (sign * slope + curvature * centre) * sharpening
    step = Normal(linear - site.b1, 0.0, curvature * sharpening - site.p11, 0.0, 0.0)
    return Update(step, mass * math.sqrt(widening), shift - site.b1 * centre / 2)


@inlined
def _answers(
    logit: Lanes, signs: Ints, start: int, end: int, point: int, scratch: Scratch
) -> tuple[Lanes, Lanes, Lanes]:
    """The log-likelihood of some rows, with its first and minus its second derivative."""
    value = first = second = fill(scratch.rules, 0.0)
    for r in range(start, end):
        odds = exp(-maximum((logit + scratch.shifts[r]) * signs[r], -60.0))
        p = 1.0 / (1.0 + odds)
        miss = odds * p * signs[r]
        store(scratch.misses, (r, point, 0), miss)
        value, first, second = value + log(p), first + miss, second + odds * p * p
    return value, first, second


@inlined
def fit_several(
    site: Normal, logits: Normal, signs: Ints, n_first: int, scratch: Scratch, residuals: Singles
) -> Update:
    """For several answers, of which `n_first` are on the first logit. Also gives their residuals.

    They are integrated together, since a site for each would understate how alike they are. The
    points follow the posterior, and are weighed by the likelihood over the site, exp(ρ). With
    g = E ρ′ and H = −E ρ″ − Cov ρ′, the posterior's mean moves by Vg, and its covariance by −VHV.
    """
    rules, points, n_rows = scratch.rules, scratch.points, len(signs)
    sd = math.sqrt(logits.p11 + 1e-12)
    shared = math.copysign(min(abs(logits.p12) / sd, math.sqrt(logits.p22)), logits.p12)
    own = math.sqrt(max(logits.p22 - shared * shared, 0.0))
    n = 1 if n_first == n_rows else 3 if own * own < _NEARLY_KNOWN else _MOST_POINTS
    z = load(rules, (LANES, 0, 0))
    x1 = z * sd
    value1, first1, second1 = _answers(x1 + logits.b1, signs, 0, n_first, 0, scratch)
    value1 -= x1 * (site.b1 - x1 * (site.p11 / 2))
    top = fill(rules, -1e30)
    for k in range(n):
        x2 = z * shared + own * rules[n, 0, k]
        value2, first2, second2 = _answers(x2 + logits.b2, signs, n_first, n_rows, k, scratch)
        value = value1 + value2 - x2 * (site.b2 - x1 * site.p12 - x2 * (site.p22 / 2))
        top = maximum(top, value)
        store(points, (0, k, 0), value)
        store(points, (1, k, 0), first1 - site.b1 + x1 * site.p11 + x2 * site.p12)
        store(points, (2, k, 0), first2 - site.b2 + x1 * site.p12 + x2 * site.p22)
        store(points, (3, k, 0), second2)

    peak = np.float64(largest(top))
    masses = e1 = e2 = e11 = e12 = e22 = second2 = fill(rules, 0.0)
    for k in range(n):
        weight = exp(load(points, (0, k, 0)) - peak) * load(rules, (LANES, 1, 0)) * rules[n, 1, k]
        store(points, (0, k, 0), weight)
        by1, by2 = load(points, (1, k, 0)), load(points, (2, k, 0))
        masses, e1, e2 = masses + weight, e1 + weight * by1, e2 + weight * by2
        e11, e12, e22 = e11 + weight * by1 * by1, e12 + weight * by1 * by2, e22 + weight * by2 * by2
        second2 += weight * load(points, (3, k, 0))
    mass = np.float64(total(masses))
    inverse = 1 / mass
    g1, g2 = total(e1) * inverse, total(e2) * inverse
    bend1 = total(masses * second1) * inverse - site.p11
    bend2 = total(second2) * inverse - site.p22
    h11 = bend1 - total(e11) * inverse + g1 * g1
    h12 = -site.p12 - total(e12) * inverse + g1 * g2
    h22 = bend2 - total(e22) * inverse + g2 * g2
    # With one row on each logit, the site itself gives the residuals.
    if n_first > 1 or n_rows > 2:
        for r in range(n_rows):
            misses = fill(rules, 0.0)
            for k in range(n):
                point = 0 if r < n_first else k
                misses += load(points, (0, k, 0)) * load(scratch.misses, (r, point, 0))
            residuals[r] = total(misses) * inverse

    _, _, v11, v12, v22 = logits
    distance = g1 * g1 * v11 + 2 * g1 * g2 * v12 + g2 * g2 * v22
    if distance > 1 or abs(h11 * v11 + 2 * h12 * v12 + h22 * v22) > 0.6:
        # Far from the posterior the points are too few for a covariance, so take Newton's step.
        at = total(masses * z) * inverse
        b1 = g1 + (bend1 * sd - site.p12 * shared) * at
        b2 = g2 + (bend2 * shared - site.p12 * sd) * at
        return Update(Normal(b1, b2, bend1, -site.p12, bend2), mass, peak)
    # The step in Λ is (H⁻¹ − V)⁻¹.
    (_, _, p11, p12, p22), _ = combine(Normal(0.0, 0.0, -v11, -v12, -v22), h11, h12, h22)
    m1, m2 = v11 * g1 + v12 * g2, v12 * g1 + v22 * g2
    step = Normal(g1 + p11 * m1 + p12 * m2, g2 + p12 * m1 + p22 * m2, p11, p12, p22)
    return Update(step, mass, peak)
