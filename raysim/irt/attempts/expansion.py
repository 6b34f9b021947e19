"""Expanding a log into a sample and a model, in which each attempt is an item of its own."""

import math
from statistics import NormalDist

import numpy as np

from raysim.irt.arrays import Ints
from raysim.irt.attempts.log import Log
from raysim.irt.attempts.models import AttemptModel, attempt_model, steps_of
from raysim.irt.data.sample import Sample
from raysim.irt.kernels import attempts as kernels
from raysim.irt.model.model import Model

_NORMAL = NormalDist()
# Where skipping follows ability strictly, its slope has no finite estimate, and is held at this.
# A steeper curve needs a finer grid and many more steps, and barely improves the scores.
STRICT_SLOPE = 5.0


def expand(log: Log, kind: AttemptModel) -> tuple[Model, Sample]:
    n_items = len(log.items)
    out = np.empty((3, (1 + kind.choices) * len(log.person) + 1), np.int32)
    size = kernels.place_rows(
        log.person, log.item, log.visit, log.attempt, log.correct, log.required,
        kind.until_solved, kind.by_attempt, kind.choices,
        np.full((n_items, kernels.N_STATES), -1, np.int32), out,
    )  # fmt: skip
    person, item, code = out[:, :size]
    n_slots = 2 * max(int(item.max(initial=0)) // (2 * n_items) + 1, 1 + kind.choices)
    sample = Sample.from_rows(person, item, code, log.n_persons, np.full(n_slots * n_items, 2))
    model = attempt_model(kind, log.items, n_slots)
    if kind.by_attempt:
        model = _without_unseen(model, sample)
    if kind.choices:
        model = with_skip_start(model, sample, log)
    return model, sample


def links_occasions(kind: AttemptModel, sample: Sample, n_items: int) -> bool:
    """Whether some item parameters were met on both occasions, which growth needs."""
    seen = np.flatnonzero(sample.answers)
    slot, item = np.divmod(seen, n_items)
    steps = steps_of(kind, n_items, sample.n_items // n_items)[seen]
    keys, later = steps * n_items + item, slot % 2 == 1
    return bool(np.intersect1d(keys[later & (steps >= 0)], keys[~later]).size)


def _without_unseen(model: Model, sample: Sample) -> Model:
    """An attempt that nobody made at an item has no parameters to count."""
    by_item = model.entries.by_item
    seen = model.table.linked(by_item[sample.answers > 0].ravel())
    unseen = np.setdiff1d(by_item, seen)
    return model.having(model.table.fixed(unseen[model.table.is_free[unseen]], 0))


def with_skip_start(model: Model, sample: Sample, log: Log, slope: float | None = None) -> Model:
    """Start the skip parameters from the data, since steps from a fixed start would take long."""
    n_items = len(log.items)
    by_item = sample.counts[: 2 * n_items].reshape(n_items, 2)
    slope = _skip_slope(log, by_item) if slope is None else slope
    rates = (by_item[:, 1] + 0.5) / (by_item.sum(axis=1) + 1)
    logits = np.array([_NORMAL.inv_cdf(rate) for rate in rates]) * math.hypot(1.7, slope)
    slopes, intercepts = model.entries.by_item[: 2 * n_items].T
    table = model.table.started(intercepts, np.tile(logits, 2))
    strict = abs(slope) == STRICT_SLOPE
    return model.having(table.fixed(slopes, slope) if strict else table.started(slopes, slope))


def _skip_slope(log: Log, by_item: Ints) -> float:
    """From how much persons and items differ in skipping on the first visit.

    With probit curves, a share r of the latent variance gives skip rates the variance
    φ(z)² · arcsin r, where Φ(z) is the overall rate.
    """
    first = (log.visit == 1) & ~log.required
    tallies = np.bincount((3 * log.person + log.correct + 1)[first], minlength=3 * log.n_persons)
    skips, wrong, right = tallies.reshape(-1, 3).T
    rate = (by_item[:, 1].sum() + 0.5) / (by_item.sum() + 1)

    def share(skipped: Ints, met: Ints) -> float:
        excess = ((skipped - rate * met) ** 2).sum() - rate * (1 - rate) * met.sum()
        variance = excess / max(float(met @ (met - 1)), 1)
        return math.sin(np.clip(variance / _NORMAL.pdf(_NORMAL.inv_cdf(rate)) ** 2, 0, math.pi / 2))

    answers = wrong + right
    of_persons, of_items = share(skips, skips + answers), share(by_item[:, 1], by_item.sum(axis=1))
    size = min(1.7 * math.sqrt(of_persons / max(1 - of_persons - of_items, 1e-3)), STRICT_SLOPE)
    ease = right - answers * right.sum() / max(answers.sum(), 1)
    return size if ease @ (skips - rate * (skips + answers)) > 0 else -size
