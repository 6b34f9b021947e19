"""The dynamic model, and its predictions and trajectories for a log."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from raysim.errors import unknown
from raysim.irt.arrays import Bools, Floats, Singles
from raysim.irt.dynamic.effects import Effects, priors
from raysim.irt.dynamic.histories import Histories
from raysim.irt.dynamic.hyperparameters import HYPERPARAMETERS, as_rules
from raysim.irt.kernels import states
from raysim.irt.kernels.curves import FORMULAS, OWN
from raysim.irt.kernels.filtering import Rows, filter_rows
from raysim.irt.kernels.lanes import LANES, aligned
from raysim.irt.kernels.states import UNIT_EFFECTS, Filter
from raysim.irt.model.item_types import INTERCEPT, ITEM_TYPES, ItemType

ITEM_TYPE_NAMES = tuple(
    name for name, kind in ITEM_TYPES.items() if not kind.ordered and kind().own == (INTERCEPT,)
)


def binary_type(name: str) -> ItemType:
    """The filter takes any binary item whose only parameters are a slope and an intercept."""
    if name not in ITEM_TYPE_NAMES:
        raise unknown("item type for the dynamic model", name, ITEM_TYPE_NAMES)
    return ITEM_TYPES[name]()


class Trajectories(NamedTuple):
    """`theta[row, k]` and its `se`, given that row's answer and the earlier ones.

    k = 0 is the ability overall. The others are those in the row's skills, padded with NaN.
    """

    theta: Singles
    se: Singles
    practised: Singles
    """The part of `theta` that anyone would gain from the same practice."""


class Uncertainty(NamedTuple):
    """The `covariance` of the hyperparameters, and the number of students who set ability's 0."""

    covariance: Floats
    n_persons: int


@dataclass(frozen=True, eq=False)
class DynamicModel:
    itemtype: str
    hyperparameters: Mapping[str, float]
    effects: Effects
    uncertainty: Uncertainty | None = None

    @classmethod
    def from_prior(
        cls, itemtype: str, hyperparameters: Mapping[str, float], n_skills: int, n_items: int
    ) -> Self:
        """A model that knows nothing yet of any skill or item."""
        rules = as_rules(hyperparameters)[..., :1]
        return cls(itemtype, hyperparameters, Effects.of(*priors(rules, n_skills, n_items)))

    def extended(self, n_skills: int, n_items: int) -> Self:
        """With new skills and items, at their priors, after those that it knows."""
        wider = self.from_prior(self.itemtype, self.hyperparameters, n_skills, n_items)
        for effects, known in zip(wider.effects, self.effects, strict=True):
            effects[: len(known)] = known
        return replace(wider, uncertainty=self.uncertainty)

    def without_change(self) -> Self:
        """Students differ as before, but no ability moves, and no answer affects a later one."""
        lasting = (
            states.MEAN_INTERCEPT,
            states.LASTING,
            states.INTERCEPT,
            states.LOG_SLOPE,
        )
        values = {
            name: value * (HYPERPARAMETERS[name].rule in lasting)
            for name, value in self.hyperparameters.items()
        }
        kept = np.arange(UNIT_EFFECTS) != states.OWN_PRACTICE
        mask = np.outer(kept, [True, *kept])
        skills, items, outcomes, attempts = self.effects
        effects = Effects(skills * mask, items * mask, 0 * outcomes, 0 * attempts)
        return replace(self, hyperparameters=values, effects=effects, uncertainty=None)

    def predict(self, histories: Histories, teaches: Bools | None = None) -> Floats:
        """Each row's probability of a right answer, from the student's earlier rows.

        Skills and items stay as they are, but for what they learn from the rows marked `teaches`.
        """
        log_odds = run(self.filter(histories), histories, teaches)[:, 0]
        return np.asarray(expit(log_odds, dtype=float))

    def trajectories(self, histories: Histories) -> Trajectories:
        """Their errors include those of the gains from practice, and of the scale's origin."""
        state, origin_variance = self.filter(histories), 0.0
        if self.uncertainty:
            state = state._replace(rules=as_rules(self._gains_by_lane(self.uncertainty.covariance)))
            origin_variance = self.hyperparameters["ability_sd"] ** 2 / self.uncertainty.n_persons
        abilities = empty_abilities(len(histories), histories)
        run(state, histories, abilities=abilities)
        theta, variance, practised = np.moveaxis(abilities, -1, 0)
        return Trajectories(theta, np.sqrt(variance + origin_variance), practised)

    def _gains_by_lane(self, covariance: Floats) -> dict[str, Floats]:
        """The estimates, and in later lanes the gains moved by each column of a Cholesky factor."""
        by_lane = np.repeat([*self.hyperparameters.values()], LANES).reshape(-1, LANES)
        gains = np.flatnonzero([HYPERPARAMETERS[n].kind == "mean" for n in self.hyperparameters])
        by_lane[gains, 1 : 1 + len(gains)] += np.linalg.cholesky(covariance[np.ix_(gains, gains)])
        return dict(zip(self.hyperparameters, by_lane, strict=True))

    def taught(self, histories: Histories) -> Self:
        """The model after one pass in which the shared effects learn from every answer."""
        state = self.filter(histories)
        run(state, histories, histories.answered)
        return replace(self, effects=Effects.of(state.effects, state.patterns))

    def filter(self, histories: Histories) -> Filter:
        rules = as_rules(self.hyperparameters)
        return new_filter(self.itemtype, rules, *self.effects.in_lanes(), histories)


def new_filter(
    itemtype: str, rules: Singles, effects: Singles, patterns: Singles, histories: Histories
) -> Filter:
    first_item = 1 + histories.n_skills
    n_units, in_row = first_item + histories.n_items, 2 + histories.skills.shape[1]
    return Filter(
        formula=FORMULAS.index(binary_type(itemtype).curves),
        own=np.zeros(1),
        first_item=first_item,
        rules=rules,
        effects=effects,
        patterns=patterns,
        clocks=np.empty(len(states.PAST_FIELDS)),
        owner=np.full(n_units, -1, np.int32),
        slot_of=np.empty(n_units, np.int32),
        states=aligned(n_units, len(states.STATE_FIELDS), LANES),
        past=np.empty((n_units, len(states.PAST_FIELDS))),
        units=np.zeros(in_row, np.int64),
        parts=aligned(in_row, LANES),
        by_effect=aligned(in_row, UNIT_EFFECTS, LANES),
        with_eta=aligned(in_row, UNIT_EFFECTS, LANES),
        curves=aligned(2, OWN + 1, LANES),
        spare=aligned(LANES),
    )


def empty_abilities(n_rows: int, like: Histories) -> Singles:
    return np.full((n_rows, 1 + like.skills.shape[1], 3), np.nan, np.float32)


def as_rows(histories: Histories) -> Rows:
    pause = np.zeros(len(histories), np.float32)
    if histories.time is not None:
        pause[1:] = np.diff(histories.time).clip(0)
    columns = histories.item, histories.skill_set, histories.skills, histories.correct
    item, skill_set, skills, correct = (np.require(x, np.int32, ["C", "W"]) for x in columns)
    return Rows(histories.first_row, item, skill_set, skills, correct, pause)


def run(
    state: Filter,
    histories: Histories,
    teaches: Bools | None = None,
    *,
    lanes: int = 1,
    abilities: Singles | None = None,
) -> Singles:
    """Filter a log, and return the predicted `log_odds[row, lane]`."""
    log_odds = aligned(len(histories), lanes)
    filter_rows(
        state,
        as_rows(histories),
        np.zeros(len(histories), bool) if teaches is None else teaches,
        log_odds,
        np.empty((0, 0, 0), np.float32) if abilities is None else abilities,
    )
    return log_odds
