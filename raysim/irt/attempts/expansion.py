"""A log as a test whose items are its attempts, for the engine's exact grid.

That is the fastest way to fit a model with fixed priors and independent answers, like that of Li et
al. (2022). Each attempt is a binary item, which loads on the ability of its occasion.
"""

from functools import lru_cache

import numpy as np

from raysim.irt.arrays import Ints
from raysim.irt.attempts.log import Log
from raysim.irt.attempts.models import AttemptModel
from raysim.irt.data.sample import Sample
from raysim.irt.kernels import attempts as kernels
from raysim.irt.model.constraints import Constraint, Fix, Free, Prior, Tie, constrain
from raysim.irt.model.items import Items
from raysim.irt.model.model import Model
from raysim.irt.vocabulary import Ability

# Every item gets a place for each attempt that anybody made at any item.
_MOST_PLACES = 5000

_SECOND = ["theta_2"]
_ABILITIES: dict[Ability, list[Constraint]] = {
    "constant": [],
    "separate": [],
    "additive": [Fix("sd", 2**0.5, factors=_SECOND), Fix("correlation", 0.5**0.5)],
    "growing": [Free("mean", factors=_SECOND), Free("sd", factors=_SECOND)],
}


def can_expand(log: Log, kind: AttemptModel) -> bool:
    is_plain = kind.lasting_effect is False and kind.practice is False and not kind.choices
    return is_plain and kind.has_fixed_priors and len(log.items) * log.attempt.max() <= _MOST_PLACES


def expand(log: Log, kind: AttemptModel) -> tuple[Model, Sample]:
    n_items = len(log.items)
    out = np.empty((3, len(log.person) + 1), np.int32)
    size = kernels.place_rows(
        log.person, log.item, log.visit, log.attempt, log.correct, kind.until_solved,
        kind.by_attempt, np.full((n_items, kernels.N_STATES), -1, np.int32), out,
    )  # fmt: skip
    person, item, code = out[:, :size]
    n_slots = 2 * (int(item.max(initial=0)) // (2 * n_items) + 1)
    sample = Sample.from_rows(person, item, code, log.n_persons, np.full(n_slots * n_items, 2))
    model = _model(kind, log.items, n_slots)
    return _without_unseen(model, sample) if kind.by_attempt else model, sample


def population_model(kind: AttemptModel, items: Items) -> Model:
    """Free items, and the abilities with what `kind` fixes of them and of the slopes."""
    factors = ["theta_1", "theta_2"][: items.n_factors]
    model = Model.of(items, factors, [0, 1] if kind.ability in ("additive", "growing") else [])
    # Gains are small beside abilities.
    model = model.having(model.table.started(model.select("correlation"), np.arcsin(0.93)))
    scales = [Tie("sd") if kind.ability == "separate" else Free("sd")] * kind.rasch
    return constrain(model, [*_ABILITIES[kind.ability], *scales])


@lru_cache(maxsize=16)
def _model(kind: AttemptModel, names: tuple[str, ...], n_slots: int) -> Model:
    """The model of the slots of `kernels.attempts.place_rows`."""
    size, n_factors = n_slots * len(names), kind.n_abilities
    slot, item = np.divmod(np.arange(size), len(names))
    pattern = (slot % n_factors)[:, None] == np.arange(n_factors)
    model = population_model(kind, Items.of(names * n_slots, "2pl", np.full(size, 2), pattern))
    by_item = model.entries.by_item
    table = model.table.tied(by_item, by_item[2 * _steps(kind, slot, item) * len(names) + item])
    slopes = model.select("slope")
    if kind.rasch:
        table = table.fixed(slopes, 1.0)
    elif kind.slope_prior:
        table = table.started(slopes, kind.slope_prior.mean).with_prior(slopes, *kind.slope_prior)
    priors = [Prior("intercept", *kind.intercept_prior)] if kind.intercept_prior else []
    return constrain(model.having(table), priors)


def _steps(kind: AttemptModel, slot: Ints, item: Ints) -> Ints:
    """The attempt whose parameters a slot has, from 0."""
    return np.asarray(slot // 2 * (kind.by_attempt & ~np.isin(item, kind.anchors)))


def _without_unseen(model: Model, sample: Sample) -> Model:
    """An attempt that nobody made at an item has no parameters to count."""
    by_item = model.entries.by_item
    seen = model.table.linked(by_item[sample.answers > 0].ravel())
    unseen = np.setdiff1d(by_item, seen)
    return model.having(model.table.fixed(unseen[model.table.is_free[unseen]], 0))
