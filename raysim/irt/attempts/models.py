"""Models of repeated attempts, as presets of the engine.

Each attempt at an item is a binary item of its own, which loads on the ability of its *occasion*:
the first visit or a later one.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from raysim.errors import RaysimError
from raysim.irt.arrays import Ints
from raysim.irt.model.constraints import Constraint, Fix, Free, Prior, Tie, constrain
from raysim.irt.model.items import Items
from raysim.irt.model.model import Model
from raysim.irt.vocabulary import Ability

# In a sparse log many items have only right or only wrong answers.
SLOPE_PRIOR, INTERCEPT_PRIOR = Prior("slope", 1.5, 0.5), Prior("intercept", 0.0, 3.0)
SKIP_SLOPE_SD, SKIP_INTERCEPT_SD = 10.0, 20.0

_SECOND = ["theta_2"]
_ABILITIES: dict[Ability, list[Constraint]] = {
    "constant": [],
    "separate": [],
    "additive": [Fix("sd", 2**0.5, factors=_SECOND), Fix("correlation", 0.5**0.5)],
    "growing": [Free("mean", factors=_SECOND), Free("sd", factors=_SECOND)],
}


@dataclass(frozen=True)
class AttemptModel:
    """What to fit to a log.

    The later `ability` is the first one (constant), an independent N(0, 1) (separate), the first
    plus an independent N(0, 1) (additive), or the first plus a gain from N(μ + βθ₁, σ²) (growing).
    With `until_solved`, the likelihood ends at an item's first success, as in Tutz (1990). With
    `by_attempt`, each attempt at an item has its own parameters, unless the item is in `anchors`.
    With `choices`, whether an item was skipped is a second indicator of ability, with one slope for
    all items and an intercept for each.
    """

    ability: Ability = "separate"
    until_solved: bool = True
    by_attempt: bool = False
    anchors: tuple[int, ...] = ()
    choices: bool = False
    rasch: bool = False


GROWTH = AttemptModel("growing", until_solved=False)
SKIP_AWARE = replace(GROWTH, choices=True)


def steps_of(kind: AttemptModel, n_items: int, n_slots: int) -> Ints:
    """For each engine item, the attempt whose parameters it has, from 0, or −1 for a choice."""
    steps = np.arange(n_slots).repeat(n_items).reshape(n_slots, n_items) // 2 - kind.choices
    tied = np.isin(np.arange(n_items), kind.anchors) | (not kind.by_attempt)
    return np.where(tied, np.minimum(steps, 0), steps).ravel()


@lru_cache(maxsize=16)
def attempt_model(kind: AttemptModel, items: tuple[str, ...], n_slots: int) -> Model:
    """The model of the slots of `kernels.attempts.place_rows`."""
    size = n_slots * len(items)
    slot, item = np.divmod(np.arange(size), len(items))
    factors = ["theta_1"] if kind.ability == "constant" else ["theta_1", "theta_2"]
    pattern = (slot % len(factors))[:, None] == np.arange(len(factors))
    correlated = [0, 1] if kind.ability in ("additive", "growing") else []
    model = Model.of(
        Items.of(items * n_slots, "2pl", np.full(size, 2), pattern), factors, correlated
    )

    steps, by_item = steps_of(kind, len(items), n_slots), model.entries.by_item
    table = model.table.tied(by_item, by_item[2 * (steps + kind.choices) * len(items) + item])
    table = table.started(model.select("slope"), SLOPE_PRIOR.mean)
    # Gains are small beside abilities.
    table = table.started(model.select("correlation"), np.arcsin(0.93))
    model = constrain(
        model.having(table), [SLOPE_PRIOR, INTERCEPT_PRIOR, *_ABILITIES[kind.ability]]
    )
    if kind.rasch:
        if kind.ability == "additive":
            raise RaysimError("The additive ability needs 2PL items. Use those, or a growing one.")
        scales = [Tie("sd")] if kind.ability == "separate" else [Free("sd")]
        model = constrain(model, [Fix("slope", 1.0), *scales])

    slopes, intercepts = by_item[steps < 0].T
    table = model.table.tied(slopes, 0).with_prior(slopes, 0, SKIP_SLOPE_SD)
    return model.having(table.with_prior(intercepts, 0, SKIP_INTERCEPT_SD))
