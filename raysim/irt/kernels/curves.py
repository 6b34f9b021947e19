"""Item response functions and their derivatives.

An item sees a person through one number, η = a′θ. `values[item]` holds its slopes a, on the
factors `loads[item]` (padded with −1), and then its own parameters:

    LOGISTIC   d           P(1) = σ(η + d)
    GUESSING   d, logit g  P(1) = g + (1 − g) σ(η + d)
    GRADED     d₁ > d₂ …   P(k or more) = σ(η + dₖ)
    GPCM       d₁, d₂ …    P(k) ∝ exp(kη + dₖ), with d₀ = 0

Each category of each item is a row, from `first_row[item]` on. `curves[row, :, point]` holds
log P, its first and second derivatives by η, and then its derivatives by the own parameters.
"""

import math

from raysim.irt.arrays import Floats, Ints, Singles
from raysim.irt.kernels.compiling import inlined, kernel
from raysim.irt.kernels.lanes import LANES, Lanes, exp, fill, load, log, maximum, store, total

LOGISTIC, GUESSING, GRADED, GPCM = range(4)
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
        lower, log_lower, log_p, pull = fill(curves, 0.0), log_upper, log_upper, 0.0
        for m in range(count - 1):
            store(curves, (row + k, OWN + m, q), 0.0)
        if k < count - 1:
            lower, log_lower = _logistic(eta + own[k])
            log_p += log_lower - eta - own[k]
            if k > 0:
                pull = 1.0 / math.expm1(own[k - 1] - own[k])
                log_p -= math.log1p(pull)
            store(curves, (row + k, OWN + k, q), -lower - pull)
        if k > 0:
            store(curves, (row + k, OWN + k - 1, q), 1.0 - upper + pull)
        second = upper * (upper - 1.0) + lower * (lower - 1.0)
        _put(curves, row + k, q, log_p, 1.0 - upper - lower, second)
        upper, log_upper = lower, log_lower


@inlined
def _gpcm(count: int, own: Floats, eta: Lanes, curves: Floats, row: int, q: int) -> None:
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
def predictor(loads: Ints, values: Floats, item: int, theta: Floats, q: int) -> Lanes:
    """η at the points `theta[:, q : q + LANES]`, or enough of it that exp(−η) is finite."""
    eta = fill(theta, 0.0)
    for d in range(loads.shape[1]):
        if loads[item, d] >= 0:
            eta += values[item, d] * load(theta, (loads[item, d], q))
    return maximum(eta, -300.0)


@inlined
def trace(family: int, count: int, own: Floats, eta: Lanes, out: Floats, row: int, q: int) -> None:
    """Write the curves of an item with `count` categories to `out[row : row + count, :, q:]`."""
    if family == GRADED:
        _graded(count, own, eta, out, row, q)
    elif family == GPCM:
        _gpcm(count, own, eta, out, row, q)
    else:
        _binary(family == GUESSING, own, eta, out, row, q)


@kernel
def tabulate(
    family: int,
    first_row: Ints,
    loads: Ints,
    values: Floats,
    theta: Floats,
    curves: Floats,
    table: Singles,
) -> None:
    """Fill `curves` at the points `theta[factor, point]`, and `table[row, point]` with log P."""
    for item in range(len(loads)):
        row, end = first_row[item], first_row[item + 1]
        own = values[item, loads.shape[1] :]
        for q in range(0, theta.shape[1], LANES):
            trace(family, end - row, own, predictor(loads, values, item, theta, q), curves, row, q)
            for k in range(row, end):
                store(table, (k, q), load(curves, (k, LOG_P, q)))


@kernel
def contract(
    first_row: Ints,
    loads: Ints,
    values: Floats,
    theta: Floats,
    curves: Floats,
    table: Singles,
    counts: Floats,
    scores: Floats,
    gradient: Floats,
    information: Floats,
    pull: Floats,
) -> float:
    """Turn expected `counts[row, point]` into derivatives of the log-likelihood.

    With s the derivative of log P by an item's parameters, `gradient[item]` = Σ count · s and
    `information[item]` = Σ count · s s′, which is what the data would hold if θ were known.
    `pull[factor, point]` gains the derivative by the point's coordinate. `scores` is scratch space
    for one item. Returns the log-likelihood that was lost in rounding `table` to float32.
    """
    slopes, width = loads.shape[1], values.shape[1]
    lost = fill(counts, 0.0)
    for item in range(len(loads)):
        size = 0
        for row in range(first_row[item], first_row[item + 1]):
            for q in range(0, theta.shape[1], LANES):
                count, first = load(counts, (row, q)), load(curves, (row, FIRST, q))
                lost += count * (load(curves, (row, LOG_P, q)) - load(table, (row, q)))
                store(scores, (width, size), count)
                for d in range(slopes):
                    f = max(loads[item, d], 0)
                    store(scores, (d, size), first * load(theta, (f, q)))
                    store(pull, (f, q), load(pull, (f, q)) + values[item, d] * count * first)
                for m in range(width - slopes):
                    store(scores, (slopes + m, size), load(curves, (row, OWN + m, q)))
                size += LANES
        for v in range(width):
            for w in range(v + 1):
                linear = square = fill(counts, 0.0)
                for q in range(0, size, LANES):
                    weighted = load(scores, (width, q)) * load(scores, (v, q))
                    linear, square = linear + weighted, square + weighted * load(scores, (w, q))
                information[item, v, w] = information[item, w, v] = total(square)
            gradient[item, v] = total(linear)
    return float(total(lost))
