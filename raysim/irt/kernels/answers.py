"""Expectation propagation over a student's answers in a log.

An answer has the logit a(θ + practice) + d + u. Here θ is the ability of its occasion, and u the
lasting effect of its *pair* of student and item. Each pair's likelihood gets a normal site
(`kernels.pairs`). Given the two abilities the pairs are independent, so each u is integrated out in
closed form. A sweep then costs about the same for every answer, however many items there are,
however often they are repeated, and however steep their curves.

An item that few have answered is itself uncertain, and is fitted to each pair's own noise. So a
pair sees the item as the other pairs do. Where all pairs leave the item the posterior variance V,
the others leave it W = V(1 + ρ), with ρ = W times the pair's own information. The pair's logit has
W as further noise, and moves by δ = −W·g, where g is its residual. With δ²/2W and
(log(1 + ρ) − ρ/(1 + ρ))/2 added to the log-likelihood, δ and ρ are stationary, and the sum is
expectation propagation over the item too.
"""

import math
from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Floats, Ints, Singles
from raysim.irt.kernels.compiling import inlined, kernel
from raysim.irt.kernels.pairs import (
    Normal,
    Scratch,
    combine,
    fit_one,
    fit_several,
    is_certain,
    swapped,
)

_MOST_SWEEPS, _LEAST_DAMPING = 100, 0.2
_STEEP = 4.0
DELTA, _RHO, SITE_SIZE = 5, 6, 7

BY_MEAN, BY_COVARIANCE, BY_LASTING, BY_PRACTICE = 0, 2, 5, 6
"""Where a student's derivatives begin: by the abilities' two means, by their first variance,
covariance and second variance, by the lasting effect's variance, and by each level of practice."""


class Rows(NamedTuple):
    """Student i has the pairs `students[i] : students[i + 1]`. Pair k has the item `curve[k]` and
    the rows `pairs[k] : pairs[k + 1]`, of which those from `later[k]` on are after the first visit.
    A row has a `level` of practice, and a `sign` of 1 if the event happened and −1 if not."""

    students: Ints
    pairs: Ints
    later: Ints
    curve: Ints
    level: Ints
    sign: Ints


class Values(NamedTuple):
    """`curves[curve]` is a slope and an intercept, `noise[curve]` its V, and `lasting[curve]` the
    variance of its u. The first `n_lasting` curves share that variance as a parameter. The
    abilities have this `covariance`, and the means 0 and `later_mean[student]`."""

    curves: Floats
    noise: Floats
    practice: Floats
    later_mean: Floats
    covariance: Floats
    lasting: Floats
    n_lasting: int


class Sums(NamedTuple):
    """What a pass gives.

    `gradient[curve]` is by slope and intercept, and `information[curve]` roughly minus the second
    derivatives: by slope twice, by both, and by intercept twice. `scores[student]` is laid out as
    `BY_MEAN` says. `moments[student]` is the posterior's two means, first variance, covariance and
    second variance. `residuals[row]` is the outcome less its posterior probability.
    """

    gradient: Floats
    information: Floats
    scores: Floats
    moments: Floats
    residuals: Singles

    @classmethod
    def zeros(cls, rows: Rows, values: Values) -> "Sums":
        n_curves, n_students = len(values.curves), len(values.later_mean)
        return cls(
            np.zeros((n_curves, 2)),
            np.zeros((n_curves, 3)),
            np.zeros((n_students, BY_PRACTICE + len(values.practice))),
            np.zeros((n_students, 5)),
            np.zeros(len(rows.sign), np.float32),
        )


class _Pair(NamedTuple):
    """A pair's logits are `offset` + slope · θ + u, for centred θ. Its `site` is centred on that
    offset and has the total precision `weight`. The variance `lasting` of u includes the item's
    `noise` W. Under the site, u | θ ~ N(k(n − c′θ), k)."""

    site: Normal
    slope: float
    offset1: float
    offset2: float
    weight: float
    noise: float
    lasting: float
    k: float
    n: float
    c1: float
    c2: float


@inlined
def _centred(site: Normal, x1: float, x2: float) -> Normal:
    """The same function of its argument less x, but for a constant."""
    b1, b2, p11, p12, p22 = site
    return Normal(b1 - p11 * x1 - p12 * x2, b2 - p12 * x1 - p22 * x2, p11, p12, p22)


@inlined
def _exponent(site: Normal, x1: float, x2: float) -> float:
    return x1 * (site.b1 - site.p11 * x1 / 2 - site.p12 * x2) + x2 * (site.b2 - site.p22 * x2 / 2)


@inlined
def _site(sites: Floats, pair: int) -> Normal:
    return Normal(sites[pair, 0], sites[pair, 1], sites[pair, 2], sites[pair, 3], sites[pair, 4])


@inlined
def _is_flat(sites: Floats, pair: int) -> bool:
    """Most of a steep curve's sites are, since the student is far to one side of it."""
    return bool(abs(sites[pair, 0]) + abs(sites[pair, 1]) + sites[pair, 2] + sites[pair, 4] < 1e-9)


@inlined
def _pair(rows: Rows, values: Values, i: int, sites: Floats, pair: int) -> _Pair:
    curve = rows.curve[pair]
    slope, intercept = values.curves[curve, 0], values.curves[curve, 1] + sites[pair, DELTA]
    noise = values.noise[curve] * (1 + sites[pair, _RHO])
    lasting = values.lasting[curve] + noise
    offset1, offset2 = intercept, slope * values.later_mean[i] + intercept
    site = _centred(_site(sites, pair), offset1, offset2)
    weight = site.p11 + 2 * site.p12 + site.p22
    k, n = lasting / (1 + lasting * weight), site.b1 + site.b2
    c1, c2 = slope * (site.p11 + site.p12), slope * (site.p12 + site.p22)
    return _Pair(site, slope, offset1, offset2, weight, noise, lasting, k, n, c1, c2)


@inlined
def _others_share(pair: _Pair, logits: Normal) -> float:
    """V / W: the share of an item's precision that does not come from this pair."""
    q1, q2 = pair.site.p11 + pair.site.p12, pair.site.p12 + pair.site.p22
    spent = q1 * (q1 * logits.p11 + 2 * q2 * logits.p12) + q2 * q2 * logits.p22
    return min(max(1 - pair.noise * (pair.weight - spent), _LEAST_DAMPING), 1.0)


@inlined
def _update_item(pair: _Pair, logits: Normal, damping: float, site: Floats) -> float:
    """Move a pair's δ and ρ, and return the larger squared change in δ and W."""
    if pair.noise == 0:
        return 0.0
    centred, widening = _centred(pair.site, logits.b1, logits.b2), 1 / _others_share(pair, logits)
    by_delta = (-pair.noise * (centred.b1 + centred.b2) - site[DELTA]) * widening
    by_rho = widening - 1 - site[_RHO]
    site[DELTA] += damping * by_delta
    site[_RHO] += damping * by_rho
    return float(max(by_delta**2, (pair.noise * by_rho) ** 2))


@inlined
def _added(message: Normal, pair: _Pair, power: float) -> Normal:
    """A function of θ times a power of the pair's site, with its u integrated out."""
    site, a, _, _, _, _, _, k, n, c1, c2 = pair
    return Normal(
        message.b1 + power * (a * site.b1 - k * n * c1),
        message.b2 + power * (a * site.b2 - k * n * c2),
        message.p11 + power * (a * a * site.p11 - k * c1 * c1),
        message.p12 + power * (a * a * site.p12 - k * c1 * c2),
        message.p22 + power * (a * a * site.p22 - k * c2 * c2),
    )


@inlined
def _posterior(message: Normal, values: Values) -> tuple[Normal, float]:
    prior = values.covariance
    return combine(message, prior[0, 0], prior[0, 1], prior[1, 1])


@inlined
def _message(rows: Rows, values: Values, i: int, sites: Floats) -> tuple[Normal, float]:
    """The product of a student's sites with every u integrated out, and the log of its constant."""
    message, constant, determinant = Normal(0.0, 0.0, 0.0, 0.0, 0.0), 0.0, 1.0
    for pair in range(rows.students[i], rows.students[i + 1]):
        if _is_flat(sites, pair):
            continue
        own = _pair(rows, values, i, sites, pair)
        message = _added(message, own, 1.0)
        constant += own.k * own.n * own.n / 2 - _exponent(own.site, -own.offset1, -own.offset2)
        determinant *= 1 + own.lasting * own.weight
        if own.noise > 0:
            inverse, noise = 1 / own.noise, values.noise[rows.curve[pair]]
            constant += ((sites[pair, DELTA] ** 2 + noise) * inverse - 1) / 2
            determinant *= noise * inverse
        if not 1e-200 < determinant < 1e200:
            constant, determinant = constant - math.log(determinant) / 2, 1.0
    return message, constant - math.log(determinant) / 2


@inlined
def _logits(pair: _Pair, posterior: Normal) -> tuple[Normal, float]:
    """The posterior of a pair's logits less their offsets, and tr(Λ · Cov(logits, θ))."""
    m1, m2, s11, s12, s22 = posterior
    a, k, site = pair.slope, pair.k, pair.site
    # u has the mean `lasting`, the covariances −t with θ, and the variance `spread`.
    t1, t2 = k * (s11 * pair.c1 + s12 * pair.c2), k * (s12 * pair.c1 + s22 * pair.c2)
    lasting = k * (pair.n - pair.c1 * m1 - pair.c2 * m2)
    spread = k * (1 + pair.c1 * t1 + pair.c2 * t2)
    v11 = max(a * (a * s11 - 2 * t1) + spread, 0.0)
    v22 = max(a * (a * s22 - 2 * t2) + spread, 0.0)
    v12 = a * (a * s12 - t1 - t2) + spread
    trace = (
        site.p11 * (a * s11 - t1) + site.p12 * (2 * a * s12 - t1 - t2) + site.p22 * (a * s22 - t2)
    )
    return Normal(a * m1 + lasting, a * m2 + lasting, v11, v12, v22), trace


@inlined
def _says_nothing(
    rows: Rows, values: Values, i: int, posterior: Normal, sites: Floats, pair: int
) -> bool:
    """Whether a single event is as good as certain, and its site is flat already."""
    row, curve = rows.pairs[pair], rows.curve[pair]
    if not _is_flat(sites, pair) or rows.pairs[pair + 1] - row > 1:
        return False
    slope, is_late = values.curves[curve, 0], rows.later[pair] == row
    theta = values.later_mean[i] + posterior.b2 if is_late else posterior.b1
    mean = slope * (theta + values.practice[rows.level[row]]) + values.curves[curve, 1]
    variance = slope * slope * (posterior.p22 if is_late else posterior.p11)
    return is_certain(rows.sign[row] * mean, variance + values.lasting[curve] + values.noise[curve])


@inlined
def _sweep(
    rows: Rows,
    values: Values,
    i: int,
    message: Normal,
    damping: float,
    sites: Floats,
    scratch: Scratch,
    residuals: Singles,
) -> tuple[float, float]:
    """Update a student's sites from their `message`. Most share one posterior, so that no pair
    waits for another, but it follows each steep curve, since several would overshoot together.

    Returns the largest squared change, and the log of the sites' constants.
    """
    change, constant, product = 0.0, 0.0, 1.0
    posterior = _posterior(message, values)[0]
    for pair in range(rows.students[i], rows.students[i + 1]):
        start, later, end = rows.pairs[pair], rows.later[pair], rows.pairs[pair + 1]
        if _says_nothing(rows, values, i, posterior, sites, pair):
            continue
        own = _pair(rows, values, i, sites, pair)
        centred_logits = _logits(own, posterior)[0]
        m1, m2, v11, v12, v22 = centred_logits
        mean1, mean2 = m1 + own.offset1, m2 + own.offset2
        for r in range(start, end):
            scratch.shifts[r - start] = own.slope * values.practice[rows.level[r]]
        is_late = later == start
        site = swapped(_centred(own.site, m1, m2), is_late)
        logits = swapped(Normal(mean1, mean2, v11, v12, v22), is_late)
        if end - start == 1:
            update = fit_one(site, logits, rows.sign[start], scratch)
        else:
            n_first = int(end if is_late else later) - int(start)
            signs = rows.sign[start:end]
            update = fit_several(site, logits, signs, n_first, scratch, residuals[start:end])

        b1, b2, p11, p12, p22 = swapped(update.step, is_late)
        moved = b1 * b1 + b2 * b2 + (p11 * p11 + p12 * p12 + p22 * p22) * (1 + logits.p11)
        by_item = _update_item(own, centred_logits, damping, sites[pair])
        change = max(change, moved * (1 + logits.p11), by_item)
        step = Normal(damping * b1, damping * b2, damping * p11, damping * p12, damping * p22)
        for place, by in enumerate(_centred(step, -mean1, -mean2)):
            sites[pair, place] += by
        if abs(own.slope) > _STEEP:
            message = _added(_added(message, own, -1.0), _pair(rows, values, i, sites, pair), 1.0)
            posterior = _posterior(message, values)[0]
        after, determinant = combine(step, v11, v12, v22)
        constant += update.shift - (step.b1 * after.b1 + step.b2 * after.b2) / 2
        constant -= _exponent(_site(sites, pair), mean1, mean2)
        product *= update.mass * math.sqrt(abs(determinant))
        if not 1e-100 < product < 1e100:
            constant, product = constant + math.log(product), 1.0
    return change, constant + math.log(product)


@inlined
def _add_rows(
    rows: Rows,
    values: Values,
    i: int,
    start: int,
    end: int,
    residual: float,
    slope: float,
    out: Sums,
) -> tuple[float, float, float]:
    """Make the residuals of a pair's rows on one occasion add up to that of its site.

    Returns their sum when weighed by practice, and the mean and variance of that practice.
    """
    if start == end:
        return 0.0, 0.0, 0.0
    share, excess = 1 / (end - start), -residual
    for r in range(start, end):
        excess += out.residuals[r]
    weighed = mean = square = 0.0
    for r in range(start, end):
        own, practice = out.residuals[r] - share * excess, values.practice[rows.level[r]]
        out.residuals[r] = own
        out.scores[i, BY_PRACTICE + rows.level[r]] += slope * own
        weighed += own * practice
        mean += share * practice
        square += share * practice * practice
    return weighed, mean, square - mean * mean


@inlined
def _add_pairs(
    rows: Rows, values: Values, i: int, posterior: Normal, sites: Floats, out: Sums
) -> None:
    """The derivatives by what belongs to items, pairs and rows."""
    m1, m2, s11, s12, s22 = posterior
    theta1, theta2 = m1, values.later_mean[i] + m2
    for pair in range(rows.students[i], rows.students[i + 1]):
        start, later, end = rows.pairs[pair], rows.later[pair], rows.pairs[pair + 1]
        if end - start == 1 and _is_flat(sites, pair):
            continue
        own, curve = _pair(rows, values, i, sites, pair), rows.curve[pair]
        logits, trace = _logits(own, posterior)
        g1, g2, p11, p12, p22 = _centred(own.site, logits.b1, logits.b2)
        by1, mean1, variance1 = _add_rows(rows, values, i, start, later, g1, own.slope, out)
        by2, mean2, variance2 = _add_rows(rows, values, i, later, end, g2, own.slope, out)
        out.gradient[curve, 0] += g1 * theta1 + g2 * theta2 - trace + by1 + by2
        out.gradient[curve, 1] += g1 + g2

        shrinkage = 1 - own.k * own.weight
        shared = shrinkage * (own.c1**2 * s11 + 2 * own.c1 * own.c2 * s12 + own.c2**2 * s22)
        by_lasting = ((g1 + g2) ** 2 - shrinkage * (own.weight - shared)) / 2
        out.scores[i, BY_LASTING] += by_lasting * (curve < values.n_lasting)

        # The share of a pair's information that is not spent on the student's abilities.
        left = max(1 - shared / (own.weight + 1e-12), 0.0)
        left *= 1 + sites[pair, _RHO]
        x1, x2 = theta1 + mean1, theta2 + mean2
        moment = (p11 + p12) * x1 + (p12 + p22) * x2
        square = p11 * (x1 * x1 + variance1) + 2 * p12 * x1 * x2 + p22 * (x2 * x2 + variance2)
        out.information[curve, 0] += left * (square - own.k * moment * moment)
        out.information[curve, 1] += left * shrinkage * moment
        out.information[curve, 2] += left * shrinkage * own.weight


@inlined
def _add_student(message: Normal, posterior: Normal, mean: float, i: int, out: Sums) -> None:
    """With g = b − Pm, the derivative by the prior's mean is g, and by its covariance it is
    (gg′ − P + PSP) / 2."""
    m1, m2, s11, s12, s22 = posterior
    g1, g2, p11, p12, p22 = _centred(message, m1, m2)
    t11, t12 = p11 * s11 + p12 * s12, p11 * s12 + p12 * s22
    t21, t22 = p12 * s11 + p22 * s12, p12 * s12 + p22 * s22
    scores, moments = out.scores[i], out.moments[i]
    scores[BY_MEAN], scores[BY_MEAN + 1] = g1, g2
    scores[BY_COVARIANCE] = (g1 * g1 - p11 + t11 * p11 + t12 * p12) / 2
    scores[BY_COVARIANCE + 1] = g1 * g2 - p12 + t11 * p12 + t12 * p22
    scores[BY_COVARIANCE + 2] = (g2 * g2 - p22 + t21 * p12 + t22 * p22) / 2
    moments[0], moments[1] = m1, mean + m2
    moments[2], moments[3], moments[4] = s11, s12, s22


@kernel
def propagate(
    rows: Rows, values: Values, tolerance: float, sites: Floats, scratch: Scratch, out: Sums
) -> float:
    """Sweep until no site moves by `tolerance`, add to `out`, and return the log-likelihood.

    `sites[pair]` is a `Normal` and then δ and ρ, kept from the last call. A student whose sweeps
    swing takes shorter steps.
    """
    loglik = 0.0
    for i in range(len(rows.students) - 1):
        damping, change, of_sites = 1.0, math.inf, 0.0
        for sweep in range(_MOST_SWEEPS + 1):
            message, of_message = _message(rows, values, i, sites)
            posterior, determinant = _posterior(message, values)
            if change < tolerance**2 or sweep == _MOST_SWEEPS:
                break
            last = change
            change, of_sites = _sweep(
                rows, values, i, message, damping, sites, scratch, out.residuals
            )
            if change > last / 2:
                damping = max(0.7 * damping, _LEAST_DAMPING) if change > last else min(damping, 0.7)
        exponent = message.b1 * posterior.b1 + message.b2 * posterior.b2
        loglik += of_sites + of_message + (exponent - math.log(determinant)) / 2
        _add_pairs(rows, values, i, posterior, sites, out)
        _add_student(message, posterior, values.later_mean[i], i, out)
    return loglik
