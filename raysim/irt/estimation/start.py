"""Starting values from the data.

Reversing an item only changes the signs of its own starting values, so it changes nothing else
about the search, nor the optimum at which that ends.
"""

from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Floats
from raysim.irt.data.sample import Sample
from raysim.irt.model.free import FreeParameters
from raysim.irt.model.model import LOGITS_PER_PROBIT, Model
from raysim.irt.model.population import angles_of

# Loadings come from about this many answers to each item, in a test of at most this many items.
_ANSWERS, _MOST_ITEMS = 1000, 500
_USUAL_LOADING, _USUAL_CORRELATION = 0.5, 0.5
_LEAST_LOADING, _MOST_LOADING, _MOST_CORRELATION = 0.15, 0.85, 0.9
_LEAST_EXPLAINED, _CLEAR = 0.8, 50


class Start(NamedTuple):
    """`is_ambiguous` if some factor could settle on either of two clusters of its items."""

    x: Floats
    is_ambiguous: bool


def starting_values(free: FreeParameters, sample: Sample) -> Start:
    """The model's own values and, where it has none, ones that match the sample."""
    model, items, entries = free.model, free.model.items, free.model.entries
    values, is_ambiguous = model.values.copy(), False
    counts = np.zeros((items.categories.max(), len(items)))
    counts[items.category_of_row, items.item_of_row] = sample.counts + 0.5
    slopes, own, angles = entries.slopes(values), entries.own(values), entries.angles(values)
    if np.isnan(slopes).any() or np.isnan(angles).any():
        loadings, correlation, is_ambiguous = _factor_analysis(free, sample)
        np.copyto(slopes, _slopes(model, loadings, counts), where=np.isnan(slopes))
        np.copyto(angles, angles_of(correlation), where=np.isnan(angles))

    odds = np.ones(own.shape)
    for kind, members in items.by_type():
        for place, column in enumerate(kind.starting_odds(counts[: kind.categories, members])):
            odds[members, place] = column
    # Averaging over θ flattens a curve, so the sample's logits are smaller than the intercepts.
    variances = np.minimum(np.vecdot(slopes, slopes), 9)[:, None]
    flattening = np.sqrt(1 + (items.shifts != 0) * variances / LOGITS_PER_PROBIT**2)
    np.copyto(own, flattening * np.log(odds), where=np.isnan(own))
    if model.groups:
        others = entries.by_group(values)[1:]
        np.copyto(others, entries.by_group(values)[0], where=np.isnan(others))

    if free.n_entries.max(initial=1) == 1 or free.is_alone.all():
        return Start(free.within_limits(values[free.first_entry]), is_ambiguous)
    weights = np.append(counts.sum(axis=0), 1)[entries.item]
    total = free.gather(weights)
    x = free.gather(values * weights) / total
    # Tied slopes of opposite signs must not cancel, since nothing would move them from 0.
    sizes = np.copysign(free.gather(np.abs(values) * weights) / total, x)
    x = np.where(entries.are("slope")[free.first_entry], sizes, x)
    return Start(free.within_limits(x), is_ambiguous)


def _factor_analysis(free: FreeParameters, sample: Sample) -> tuple[Floats, Floats, bool]:
    """Each factor's loadings [item, factor] as if it were its items' only one, the
    correlations among the correlated factors, and whether much is left unexplained."""
    model, pattern = free.model, free.model.items.pattern
    usual = _USUAL_CORRELATION + (1 - _USUAL_CORRELATION) * np.eye(len(model.correlated))
    if len(pattern) > _MOST_ITEMS:
        return np.where(pattern, _USUAL_LOADING, 0), usual, False
    products, pairs = _products(sample.thinned(int(_ANSWERS / sample.density)))

    hubs = ((np.abs(products) @ pattern + 1) * pattern).argmax(axis=0)
    loadings = _USUAL_LOADING * np.sign(products[:, hubs]) * pattern
    loadings[hubs, np.arange(len(hubs))] = _USUAL_LOADING
    # Sums of n·r² over each factor's pairs of items, of which chance alone gives 1 to each.
    total = np.vecdot(((products**2 / np.maximum(pairs, 1) - (pairs > 0)) @ pattern).T, pattern.T)
    for rounds in (3 if sample.density == 1 else 10, 40):
        # Alternating least squares spreads out from each factor's most central item.
        for _ in range(rounds):
            loadings += pattern * (products @ loadings) / (pairs @ loadings**2 + 1)
            loadings /= 2
        explained = np.vecdot(loadings.T, (products @ loadings).T)
        is_ambiguous = bool((explained < np.maximum(_LEAST_EXPLAINED * total, _CLEAR)).any())
        if not is_ambiguous:
            break

    # A factor points the way of any slopes and priors that it is given, or else of most items, and
    # a further factor of those items the way of their first.
    items, entries = model.items, model.entries
    slopes = entries.slopes(model.values)
    fixed = items.by_factor(np.where(np.isnan(slopes), 0, slopes))
    given = fixed + items.by_factor(entries.slopes(model.table.prior_mean))
    loadings *= np.copysign(1, np.vecdot(loadings.T, given.T + 1e-6))
    if items.depth > 1:
        firsts = items.by_factor(items.by_slope(loadings)[:, [0] * items.depth])
        loadings *= np.copysign(1, np.vecdot(loadings.T, given.T + 1e-6 * firsts.T))
    loadings[pattern & (loadings == 0)] = _USUAL_LOADING
    if not len(model.correlated):
        return loadings, usual, is_ambiguous

    linked = np.where(fixed != 0, np.copysign(loadings, fixed), loadings)[:, model.correlated]
    correlation = linked.T @ products @ linked / (linked.T**2 @ pairs @ linked**2 + 1e-3)
    # Factors that share items look alike however they correlate.
    shared = (linked.T != 0) @ (linked != 0)
    correlation = np.where(shared, np.copysign(usual, correlation), correlation)
    least = np.linalg.eigvalsh(correlation)[0]
    shrinkage = _MOST_CORRELATION / max(1 - least, _MOST_CORRELATION)
    shrunk = shrinkage * correlation + (1 - shrinkage) * np.eye(len(correlation))
    return loadings, shrunk, is_ambiguous


def _products(sample: Sample) -> tuple[Floats, Floats]:
    """For each two different items, the sum of products of standard scores, and its persons."""
    codes = sample.matrix()
    scores = codes.astype(np.float32)
    pairs: Floats = np.full((sample.n_items,) * 2, float(len(codes)))
    if sample.density == 1:
        scores -= np.ones(len(codes), np.float32) @ scores / len(codes)
    else:
        answered = (codes >= 0).astype(np.float32)
        pairs[:] = answered.T @ answered
        scores -= np.einsum("pj,pj->j", scores, answered) / np.maximum(pairs.diagonal(), 1)
        scores *= answered
    products = (scores.T @ scores).astype(float)
    scale = np.sqrt(pairs.diagonal() / np.maximum(products.diagonal(), 1e-3))
    others = 1 - np.eye(sample.n_items)
    return products * scale * scale[:, None] * others, pairs * others


def _slopes(model: Model, loadings: Floats, counts: Floats) -> Floats:
    """Slopes that give about these loadings, and that share them among an item's factors."""
    items, shares = model.items, counts / counts.sum(axis=0)
    # An item's score correlates less with θ than a continuous one would, the fewer its values.
    attenuation = 0.95 * (1 - (shares**3).sum(axis=0)) ** 0.42
    sizes = np.abs(items.by_slope(loadings)) / attenuation[:, None]
    sizes = np.minimum(np.maximum(sizes, _LEAST_LOADING), _MOST_LOADING)
    steepness = items.each([max(3 * kind.peak_information, 1) ** 0.5 for kind in items.types])
    divisor = steepness * np.sqrt((items.loads >= 0).sum(axis=1))
    slopes = LOGITS_PER_PROBIT * sizes / np.sqrt(1 - sizes**2) / divisor[:, None]
    return np.asarray(np.copysign(slopes, items.by_slope(loadings)))
