"""Finding the highest optimum: from several starts where there may be rivals, and on a part of a
large sample before all of it.

A general factor can settle on any cluster of items, and a weak specific factor on any few of its
own. Nothing guarantees the highest of such optima, but each further start makes it likelier.
"""

from collections.abc import Iterator
from copy import copy
from itertools import islice

import numpy as np

from raysim.irt.arrays import Bools, Floats
from raysim.irt.estimation.maximisation import (
    FINISH,
    SEARCH,
    Position,
    begin,
    maximise,
    moved,
    with_cross_product,
)
from raysim.irt.estimation.start import Start
from raysim.irt.integration.likelihood import Likelihood
from raysim.irt.model.free import FreeParameters

# Further starts: a few, and many if those don't settle it or some factor is weak.
_FEW_STARTS, _MANY_STARTS = 2, 16
# Beyond the few, they stop at this many multiplications, which take a few seconds.
_BUDGET = 2e10
_SEARCH_ITERATIONS, _PILOT_PRECISION = 80, 0.25
# Two optima are one if no slope differs by more than this.
_SAME_SLOPE = 0.3
# A rival this far below the best is no sign of others close by.
_FAR_BELOW = 20.0
# So many rivals, if they are this close to the best on rough integrals, are compared on exact ones.
_FINALISTS, _MARGIN = 4, 2.0
# Two optima differ in a person's log-likelihood by an SD of about 1 at most. So one that is behind
# by this times the root of a pilot's size is behind in the whole sample too.
_PILOT_MARGIN = 3.0
# A factor is firm if its second and third items correlate through it by this many standard errors.
_FIRM = 4.0


def highest_optimum(
    likelihood: Likelihood, free: FreeParameters, start: Start, most: int, *, thorough: bool
) -> Position:
    """`most` is the number of iterations that any one start is given.

    A search that is not `thorough` tries only the rivals that are known to lie far apart.
    """
    best = _best_of_starts(likelihood, free, start, most, thorough=thorough)
    if not best.is_adrift:
        return best
    # Uncorrected integrals can lead an item out on a plateau, too far for corrections to undo.
    is_steep = free.at(best.point.x).is_steep
    x = np.where(is_steep[free.item] & ~free.of_population, start.x, best.point.x)
    if not is_steep.any() or not free.allows(x):
        return best
    tempered = maximise(begin(likelihood, free, x), [FINISH], most)
    is_better = tempered.iterations < most and tempered.point.value > best.point.value
    return tempered if is_better else best


def _best_of_starts(
    likelihood: Likelihood, free: FreeParameters, start: Start, most: int, *, thorough: bool
) -> Position:
    movable = _movable(likelihood, free, start, thorough=thorough)
    budget = _BUDGET if thorough else 0
    if likelihood.sample.n_persons > 3 * likelihood.pilot_size:
        position = _after_pilot(likelihood, free, start.x, movable, budget)
        return maximise(position, [SEARCH, FINISH], most)
    if not movable.any():
        return maximise(begin(likelihood, free, start.x), [SEARCH, FINISH], most)
    rivals = _rivals(likelihood, free, start.x, movable, min(most, _SEARCH_ITERATIONS), budget)
    finished: list[Position] = []
    for rival in rivals[:_FINALISTS]:
        is_behind = rival.point.value < rivals[0].point.value - _MARGIN
        if is_behind or sum(map(_cost, finished)) > budget:
            break
        finished.append(maximise(rival, [SEARCH, FINISH], most))
    return max(finished, key=lambda position: position.point.value)


def _cost(position: Position) -> float:
    return position.iterations * position.likelihood.cost(position.integrator)


def _after_pilot(
    likelihood: Likelihood, free: FreeParameters, x: Floats, movable: Bools, budget: float
) -> Position:
    """The optimum of the pilot that promises most for the whole sample."""
    pilot = likelihood.of(likelihood.sample.thinned(likelihood.pilot_size))
    # A weak prior keeps an item that is extreme in the pilot from running off.
    held = copy(free)
    held.prior_mean = np.where(free.prior_precision > 0, free.prior_mean, 0 if movable.any() else x)
    held.prior_precision = np.maximum(free.prior_precision, _PILOT_PRECISION)
    finalists = _rivals(pilot, held, x, movable, _SEARCH_ITERATIONS, budget)[:_FINALISTS]
    least = finalists[0].point.value - _PILOT_MARGIN * pilot.sample.n_persons**0.5
    optima = [rival.point.x for rival in finalists if rival.point.value > least]
    rivals = [
        begin(likelihood, free, x, optima[:k] + optima[k + 1 :]) for k, x in enumerate(optima)
    ]
    if free.model.entries.by_item.shape[1] > 2:
        rivals = list(map(with_cross_product, rivals))
    return max(rivals, key=lambda rival: rival.predicted) if len(rivals) > 1 else rivals[0]


def _movable(
    likelihood: Likelihood, free: FreeParameters, start: Start, *, thorough: bool
) -> Bools:
    """The slopes that further starts vary. There are none if the optimum should be unique."""
    model, has_general = free.model, len(likelihood.reduction.primary) == 1
    if not (start.is_ambiguous or (model.items.depth > 1 and (thorough or has_general))):
        return np.zeros(free.size, bool)
    unset = np.isnan(model.values) & model.entries.are("slope")
    return np.asarray(unset[free.first_entry] & (free.is_alone | start.is_ambiguous))


def _rivals(
    likelihood: Likelihood,
    free: FreeParameters,
    x: Floats,
    movable: Bools,
    most: int,
    budget: float,
) -> list[Position]:
    """Distinct optima, the highest first."""
    costs = []

    def climbed(start: Floats) -> Position:
        position = maximise(begin(likelihood, free, start), [SEARCH], most)
        costs.append(_cost(position))
        return position

    found = [climbed(x)]
    if not movable.any():
        return found
    is_firm = _is_firm(found[0])
    starts = islice(_further_starts(likelihood, free, x, movable), _MANY_STARTS)
    for count, start in enumerate(starts):
        if count >= _FEW_STARTS and (sum(costs) > budget or (is_firm and _is_settled(found))):
            break
        rival = climbed(start)
        is_new = not any(_is_same(other, rival) for other in found)
        mixed = _mixed(found[0], rival) if is_new else None
        found += [rival] if mixed is None else [rival, climbed(mixed)]
        found.sort(key=lambda position: -position.point.value)
    return [a for k, a in enumerate(found) if not any(_is_same(a, b) for b in found[:k])]


def _is_settled(found: list[Position]) -> bool:
    """Whether the best optimum was reached again, and every other lies far below it."""
    best = found[0]
    near = [other for other in found[1:] if other.point.value > best.point.value - _FAR_BELOW]
    return bool(near) and all(_is_same(best, other) for other in near)


def _is_same(one: Position, other: Position) -> bool:
    return bool(_differences(one, other).max() < _SAME_SLOPE)


def _further_starts(
    likelihood: Likelihood, free: FreeParameters, x: Floats, movable: Bools
) -> Iterator[Floats]:
    """Random slopes, with the signs of the first start's so that reversing an item changes nothing.

    Each of a few specific factors first gets a start in which the general one takes its place.
    """
    rng, reduction = np.random.default_rng(0), likelihood.reduction
    factor = free.model.entries.factors[0, free.first_entry]
    trades = reduction.specific.tolist() if len(reduction.primary) == 1 else []
    for specific in trades[: _MANY_STARTS // 3]:
        own = movable & (factor == specific)
        general = movable & ~own & np.isin(free.item, free.item[own])
        yield x * np.where(own, rng.normal(0, 0.3, free.size), np.where(general, 2**0.5, 1))
    is_two_tier = len(reduction.primary) > 1 and len(reduction.specific) > 0
    kept = is_two_tier & np.isin(factor, reduction.primary)
    while True:
        yield np.where(movable & ~kept, x * rng.normal(0.3, 1, free.size), x)
        if len(trades):
            by_testlet = rng.normal(0.3, 1, reduction.block.max() + 1)[reduction.block[free.item]]
            yield np.where(movable & (factor == reduction.primary), x * by_testlet, x)


def _is_firm(position: Position) -> bool:
    """Whether every factor has three items that it clearly binds, and none that stands out."""
    model, sample = position.free.at(position.point.x), position.likelihood.sample
    information = 0.6 * model.items.each([kind.peak_information for kind in model.items.types])
    shares = information[:, None] * (model.slopes * model.population.sd) ** 2
    squares = np.sort(shares / (1 + shares.sum(axis=1, keepdims=True)), axis=0)[-3:]
    n_pairs = sample.n_persons * sample.density**2
    return bool((squares[:-1].prod(axis=0) * n_pairs > _FIRM**2).all())


def _aligned(best: Position, rival: Position) -> tuple[Floats, Floats]:
    """Both optima's values, with the rival's slopes reflected to point as the best one's do."""
    entries, items = best.free.model.entries, best.free.model.items
    own, other = best.point.values, rival.point.values.copy()
    agreement = items.by_factor(entries.slopes(own) * entries.slopes(other)).sum(axis=0)
    entries.slopes(other)[:] *= np.where(agreement < 0, -1, 1)[items.loads]
    return own, other


def _differences(best: Position, rival: Position) -> Floats:
    """The largest difference in each item's slopes."""
    own, other = _aligned(best, rival)
    return np.asarray(np.abs(best.free.model.entries.slopes(own - other)).max(axis=1))


def _mixed(one: Position, other: Position) -> Floats | None:
    """The better of two optima with each of the other's testlets that improves it, if any does.

    Testlets hardly affect each other, so their best optima combine.
    """
    best, rival = sorted((one, other), key=lambda position: -position.point.value)
    free, reduction = best.free, best.likelihood.reduction
    differing = np.unique(reduction.block[_differences(best, rival) >= _SAME_SLOPE])
    if len(differing) < 2:
        return None
    theirs, ours = _aligned(best, rival)[1][free.first_entry], best.point.x
    finer = max(best, rival, key=lambda position: position.integrator.grid.n_points).integrator
    x, kept = ours, moved(best, finer, ours).predicted
    for block in differing:
        inside = ~free.of_population & (reduction.block[free.item] == block)
        taken = np.where(inside, theirs, ours)
        if free.allows(taken) and moved(best, finer, taken).predicted > kept:
            x = np.where(inside, theirs, x)
    return None if x is ours else x
