"""Item response functions and their derivatives.

An item sees a person through one number, η = a′θ, for its `slopes[item]` on the factors
`loads[item]` (padded with −1). `own[item]` holds its other parameters:

    logistic   d           P(1) = σ(η + d)
    guessing   d, logit g  P(1) = g + (1 − g) σ(η + d)
    graded     d₁ > d₂ …   P(k or more) = σ(η + dₖ)
    adjacent   d₁, d₂ …    P(k) ∝ exp(kη + dₖ), with d₀ = 0

Each category of each item is a row, from `first_row[item]` on. `curves[row, :, point]` holds
log P, its first and second derivatives by η, and then its derivatives by the own parameters in the
row's span, which are those on which it depends.
"""

import math

from raysim.irt.arrays import Floats, Ints, Singles
from raysim.irt.kernels.compiling import inlined, kernel
from raysim.irt.kernels.lanes import LANES, Lanes, exp, fill, load, log, maximum, store, total

FORMULAS = ("logistic", "guessing", "graded", "adjacent")
_LOGISTIC, _GUESSING, _GRADED, _ADJACENT = range(len(FORMULAS))
LOG_P, FIRST, SECOND, OWN = range(4)


@inlined
def _logistic(u: Lanes) -> tuple[Lanes, Lanes]:
    """σ(u) and log σ(u)."""
    u = maximum(u, -500.0)
    odds = 1.0 + exp(-u)
    return 1.0 / odds, -log(odds)


@inlined
def _put(curves: Floats, row: int, q: int, log_p: Lanes, first: Lanes, second: Lanes) -> None:
    store(curves, (row, LOG_P, q), log_p)
    store(curves, (row, FIRST, q), first)
    store(curves, (row, SECOND, q), second)


@inlined
def _binary(guessing: bool, own: Floats, eta: Lanes, curves: Floats, row: int, q: int) -> None:
    u = eta + own[0]
    p, log_p = _logistic(u)
    log_q, first, second = log_p - u, 1.0 - p, p * (p - 1.0)
    wrong_second = second
    if guessing:
        g = 1.0 / (1.0 + math.exp(-own[1]))
        right = g + (1.0 - g) * p
        known = (1.0 - g) * p / right
        log_p, log_q = log(right), log_q + math.log1p(-g)
        store(curves, (row, OWN + 1, q), -g)
        store(curves, (row + 1, OWN + 1, q), g * (1.0 - g) * first / right)
        first = known * first
        second = first * (1.0 - 2.0 * p - first)
    _put(curves, row, q, log_q, -p, wrong_second)
    _put(curves, row + 1, q, log_p, first, second)
    store(curves, (row, OWN, q), -p)
    store(curves, (row + 1, OWN, q), first)


@inlined
def _graded(count: int, own: Floats, eta: Lanes, curves: Floats, row: int, q: int) -> None:
    """P(k) = σ(η + dₖ) · σ(−η − dₖ₊₁) · (1 − exp(dₖ₊₁ − dₖ)), which loses no digits."""
    upper, log_upper = fill(curves, 1.0), fill(curves, 0.0)
    for k in range(count):
        lower, log_lower, log_p, by_gap = fill(curves, 0.0), log_upper, log_upper, 0.0
        if k < count - 1:
            lower, log_lower = _logistic(eta + own[k])
            log_p += log_lower - eta - own[k]
            if k > 0:
                by_gap = 1.0 / math.expm1(own[k - 1] - own[k])
                log_p -= math.log1p(by_gap)
            store(curves, (row + k, OWN + min(k, 1), q), -lower - by_gap)
        if k > 0:
            store(curves, (row + k, OWN, q), 1.0 - upper + by_gap)
        second = upper * (upper - 1.0) + lower * (lower - 1.0)
        _put(curves, row + k, q, log_p, 1.0 - upper - lower, second)
        upper, log_upper = lower, log_lower


@inlined
def _adjacent(count: int, own: Floats, eta: Lanes, curves: Floats, row: int, q: int) -> None:
    peak = fill(curves, 0.0)
    store(curves, (row, LOG_P, q), 0.0)
    for k in range(1, count):
        store(curves, (row + k, LOG_P, q), k * eta + own[k - 1])
        peak = maximum(peak, k * eta + own[k - 1])
    mass = mean = square = fill(curves, 0.0)
    for k in range(count):
        weight = exp(load(curves, (row + k, LOG_P, q)) - peak)
        store(curves, (row + k, FIRST, q), weight)
        mass, mean, square = mass + weight, mean + k * weight, square + k * k * weight
    share, log_mass = 1.0 / mass, peak + log(mass)
    mean *= share
    for m in range(1, count):
        p = load(curves, (row + m, FIRST, q)) * share
        for k in range(count):
            store(curves, (row + k, OWN + m - 1, q), (1.0 if k == m else 0.0) - p)
    for k in range(count):
        log_p = load(curves, (row + k, LOG_P, q)) - log_mass
        _put(curves, row + k, q, log_p, k - mean, mean * mean - square * share)


@inlined
def predictor(loads: Ints, slopes: Floats, item: int, theta: Floats, q: int) -> Lanes:
    """η at the points `theta[:, q : q + LANES]`, or enough of it that exp(−η) is finite."""
    eta = fill(theta, 0.0)
    for d in range(loads.shape[1]):
        if loads[item, d] >= 0:
            eta += slopes[item, d] * load(theta, (loads[item, d], q))
    return maximum(eta, -300.0)


@inlined
def trace(formula: int, count: int, own: Floats, eta: Lanes, out: Floats, row: int, q: int) -> None:
    """Write the curves of an item with `count` categories to `out[row : row + count, :, q:]`."""
    if formula == _GRADED:
        _graded(count, own, eta, out, row, q)
    elif formula == _ADJACENT:
        _adjacent(count, own, eta, out, row, q)
    else:
        _binary(formula == _GUESSING, own, eta, out, row, q)


@kernel
def tabulate(
    formula: Ints,
    first_row: Ints,
    loads: Ints,
    slopes: Floats,
    theta: Floats,
    own: Floats,
    curves: Floats,
    table: Singles,
) -> None:
    """Fill `curves` at the points `theta[factor, point]`, and `table[row, point]` with log P."""
    for item in range(len(loads)):
        row, end = first_row[item], first_row[item + 1]
        for q in range(0, theta.shape[1], LANES):
            eta = predictor(loads, slopes, item, theta, q)
            trace(formula[item], end - row, own[item], eta, curves, row, q)
            for k in range(row, end):
                store(table, (k, q), load(curves, (k, LOG_P, q)))


@kernel
def contract(
    first_row: Ints,
    spans: Ints,
    loads: Ints,
    slopes: Floats,
    theta: Floats,
    curves: Floats,
    table: Singles,
    counts: Floats,
    scores: Floats,
    gradient: Floats,
    information: Floats,
    by_theta: Floats,
) -> float:
    """Turn expected `counts[row, point]` into derivatives of the log-likelihood.

    With s the derivative of log P by an item's parameters, `gradient[item]` gains Σ count · s and,
    unless it is empty, `information[item]` gains Σ count · s s′, which is what the data would hold
    if θ were known. `by_theta[factor, point]` gains the derivative by the point's coordinate.
    `scores` is scratch space. Returns the log-likelihood lost in rounding `table` to float32.
    """
    depth, n_points = loads.shape[1], theta.shape[1]
    lost = fill(counts, 0.0)
    for item in range(len(loads)):
        for row in range(first_row[item], first_row[item + 1]):
            skipped, n_scores = spans[row, 0], depth + spans[row, 1] - spans[row, 0]
            for q in range(0, n_points, LANES):
                count, first = load(counts, (row, q)), load(curves, (row, FIRST, q))
                lost += count * (load(curves, (row, LOG_P, q)) - load(table, (row, q)))
                for d in range(depth):
                    f = max(loads[item, d], 0)
                    store(scores, (d, q), first * load(theta, (f, q)))
                    store(
                        by_theta, (f, q), load(by_theta, (f, q)) + slopes[item, d] * count * first
                    )
                for v in range(depth, n_scores):
                    store(scores, (v, q), load(curves, (row, OWN + v - depth, q)))
            for v in range(n_scores):
                slot = v + skipped * (v >= depth)
                linear = fill(counts, 0.0)
                for q in range(0, n_points, LANES):
                    linear += load(counts, (row, q)) * load(scores, (v, q))
                gradient[item, slot] += total(linear)
                for w in range(v + 1 if len(information) else 0):
                    other, square = w + skipped * (w >= depth), fill(counts, 0.0)
                    for q in range(0, n_points, LANES):
                        square += (
                            load(counts, (row, q)) * load(scores, (v, q)) * load(scores, (w, q))
                        )
                    information[item, slot, other] += total(square)
                    information[item, other, slot] = information[item, slot, other]
    return float(total(lost))
