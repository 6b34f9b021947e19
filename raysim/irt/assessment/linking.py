"""Putting a new form on the scale of anchor items whose parameters are known.

The `known` model here is the new form's, at the old form's values for the anchors and population.
"""

from typing import NamedTuple

import numpy as np

from raysim.errors import RaysimError
from raysim.irt.arrays import Bools, Floats
from raysim.irt.estimation.estimate import Optimum
from raysim.irt.integration.prior import prior_points
from raysim.irt.kernels.curves import FIRST, LOG_P
from raysim.irt.model.curves import expected_scores, trace
from raysim.irt.model.model import Model
from raysim.irt.model.populations import shiftable

_SCATTERED_POINTS, _MOST_STEPS, _TOLERANCE = 2**11, 200, 1e-8
# An anchor drifts if it moves by so many logits, and by so many standard errors.
_LOGITS, _ERRORS = 0.3, 3.0


class Link(NamedTuple):
    """The old θ is `shift` + `stretch` · the new one. `error` is that of the shift, from the choice
    of anchors. `drift` is how much harder each anchor has become than the typical one."""

    shift: Floats
    stretch: Floats
    error: Floats
    drift: Floats
    drift_se: Floats
    drifts: Bools


def with_fixed_anchors(model: Model, known: Model, anchors: Bools) -> Model:
    """The anchors then hold the scale, so the means and SDs of their factors are free.

    A group that has an anchor's parameters to itself keeps them free.
    """
    entries, table = model.entries, model.table
    is_anchor = np.append(anchors, False)[entries.item]
    where = np.flatnonzero(is_anchor & table.is_free & (entries.group == 0))
    by_tie = dict(zip(table.ties[where].tolist(), known.values[where], strict=True))
    linked = table.linked(where)
    table = table.fixed(linked, [by_tie[tie] for tie in table.ties[linked].tolist()])
    anchored = model.items.pattern[anchors].any(axis=0)
    means, sds = entries.means(entries.numbers), entries.sds(entries.numbers)
    population = np.append(means[anchored & shiftable(model)], sds[anchored])
    return model.having(table.freed(population))


def on_scale(separate: Optimum, link: Link) -> Model:
    """The same fit, started and identified on the old scale."""
    model, values = separate.model, separate.model.values.copy()
    entries, items = model.entries, model.items
    own = entries.by_group(values)
    entries.slopes(own)[:] /= link.stretch[items.loads]
    lift = (entries.slopes(own) * link.shift[items.loads]).sum(axis=2, keepdims=True)
    entries.own(own)[:] -= np.where(
        entries.own(entries.by_group(model.table.is_free)), lift * items.shifts, 0
    )
    entries.means(own)[:] = link.shift + link.stretch * entries.means(own)
    entries.sds(own)[:] *= link.stretch
    entries.regression(own)[:] *= link.stretch
    return model.at(values)


def stocking_lord(separate: Optimum, known: Model, anchors: Bools) -> Link:
    """The line under which the anchors' summed curves differ least, over the old population.

    Its error is the jackknife's over anchors (Monseur & Berezner, 2007).
    """
    model, primary = separate.model.by_group[0], separate.likelihood.reduction.primary
    items, points = model.items, prior_points(known, 4, _SCATTERED_POINTS)
    roots, n = np.sqrt(points.outer), len(primary)
    has_slopes = items.by_factor(model.entries.slopes(model.table.is_free))[anchors].sum(axis=0) > 0
    members = items.pattern[anchors][:, primary]
    slopes = model.slopes[anchors][:, primary]

    def given_primary(by_item: Floats) -> Floats:
        return np.asarray(
            points.inner @ by_item[anchors].reshape(-1, len(points.inner), len(roots))
        )

    old = given_primary(expected_scores(items, trace(known, points.theta)))
    theta = model.population.place(
        (points.theta - known.population.mean[:, None]) / known.population.sd.clip(1e-9)[:, None]
    )
    outer = points.theta[primary, : len(roots)]
    # The new θ is offset + rate · the old, which is nearly linear in both.
    agreement = np.vecdot(slopes.T, known.slopes[anchors][:, primary].T)
    rates = np.where(has_slopes[primary], agreement / np.vecdot(slopes.T, slopes.T), 1)
    offsets = -rates * known.population.mean[primary]
    for _ in range(_MOST_STEPS):
        theta[primary] = offsets[:, None] + rates[:, None] * points.theta[primary]
        traced = trace(model, theta)
        gaps = (old - given_primary(expected_scores(items, traced))) * roots
        rises = given_primary(expected_scores(items, traced, traced[:, FIRST])) * roots
        by_offset = rises[:, None] * slopes[:, :, None]
        changes = np.concatenate((by_offset, by_offset * outer * has_slopes[primary, None]), axis=1)
        step = _least_squares(members, changes, gaps)
        step /= max(np.abs(step).max() / 0.5, 1)
        offsets, rates = offsets + step[:n], rates + step[n:]
        if np.abs(step).max() < _TOLERANCE:
            break
    else:
        raise RaysimError(
            "No line matches the anchors' curves in the two forms. Check their keys and directions."
        )

    shift, stretch, error = np.zeros(len(theta)), np.ones(len(theta)), np.full(len(theta), np.nan)
    shift[primary], stretch[primary] = -offsets / rates, 1 / rates
    each = np.arange(len(gaps))
    steps = np.array([_least_squares(members & (each != j)[:, None], changes, gaps) for j in each])
    shifts, counts = -(offsets + steps[:, :n]) / (rates + steps[:, n:]), members.sum(axis=0)
    spread = np.sqrt((counts - 1) * shifts.var(axis=0, where=members))
    error[primary] = np.where(counts > 1, spread, np.nan)

    logits = np.vecdot(rises, gaps) / np.vecdot(rises, rises)
    factor, steepness = members.argmax(axis=1), slopes / stretch[primary]
    steepness = steepness[each, factor]
    drift = logits / steepness
    drift -= np.array([np.median(drift[own]) for own in members.T])[factor]
    squares = np.exp(traced[:, LOG_P]) * traced[:, FIRST] ** 2
    information = given_primary(np.add.reduceat(squares, items.rows.first[:-1])) @ points.outer
    persons = separate.sample.answers[anchors] / separate.sample.design_effect
    # The old form's sample is taken to be as large as the new one.
    se = np.sqrt(2 / (persons * information)) / np.abs(steepness)
    drifts = (np.abs(drift * steepness) > _LOGITS) & (np.abs(drift) > _ERRORS * se)
    return Link(shift, stretch, error, drift, se, drifts)


def _least_squares(members: Bools, changes: Floats, gaps: Floats) -> Floats:
    """The step that best closes the gaps [anchor, point], summed over each factor's anchors."""
    summed = np.tensordot(1.0 * members.T, changes, 1).swapaxes(1, 2).reshape(-1, changes.shape[1])
    return np.asarray(np.linalg.lstsq(summed, (members.T @ gaps).ravel())[0], float)
