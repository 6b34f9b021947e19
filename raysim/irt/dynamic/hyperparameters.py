"""The numbers that govern the dynamic model for all students, skills and items."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from raysim.irt.arrays import Floats, Singles
from raysim.irt.kernels import states as rule
from raysim.irt.kernels.lanes import LANES, aligned
from raysim.irt.kernels.states import ITEM, LEVELS, OVERALL, RULES, SKILL

Need = Literal["skills", "times", "repeats", "slopes"]


@dataclass(frozen=True)
class Hyperparameter:
    """One that a log can't show, since it lacks one of the `needs`, is 0."""

    levels: tuple[int, ...]
    rule: int
    kind: Literal["mean", "sd", "rate"]
    typical: float
    needs: tuple[Need, ...] = ()

    @property
    def prior(self) -> tuple[float, float]:
        """The mean and SD of its normal prior, on the scale on which it is estimated.

        A state that decays within an answer or two can't be told from the curve's own noise, and
        would only inflate the scale. Rates are therefore held closer than the rest.
        """
        if self.kind == "mean":
            return self.typical, 2.0 if self.rule == rule.MEAN_INTERCEPT else 1.0
        return float(np.log(self.typical)), 1.0 if self.kind == "sd" else 0.1

    def value(self, estimated: Floats) -> Floats:
        """SDs and rates are estimated as logarithms."""
        return estimated if self.kind == "mean" else np.exp(estimated)


def _of(
    level: int, rule: int, kind: Literal["mean", "sd", "rate"], typical: float, *needs: Need
) -> Hyperparameter:
    return Hyperparameter(
        (level,), rule, kind, typical, (*needs, "skills") if level == SKILL else needs
    )


HYPERPARAMETERS = {
    "intercept": _of(OVERALL, rule.MEAN_INTERCEPT, "mean", 0),
    "ability_sd": _of(OVERALL, rule.LASTING, "sd", 1),
    "ability_drift": _of(OVERALL, rule.DRIFT, "sd", 0.02),
    "ability_break_drift": _of(OVERALL, rule.BREAK_DRIFT, "sd", 0.1, "times"),
    "ability_passing_sd": _of(OVERALL, rule.PASSING, "sd", 0.3),
    "ability_decay": _of(OVERALL, rule.DECAY, "rate", 0.07),
    "break_decay": Hyperparameter((OVERALL, SKILL), rule.BREAK_DECAY, "rate", 0.3, ("times",)),
    "ability_practice": _of(OVERALL, rule.PRACTICE, "mean", 0),
    "ability_trend": _of(OVERALL, rule.TREND, "mean", 0),
    "ability_fading": _of(OVERALL, rule.FADING, "mean", 0, "times"),
    "ability_growth": _of(OVERALL, rule.GROWTH, "mean", 0, "times"),
    "skill_ability_sd": _of(SKILL, rule.LASTING, "sd", 0.4),
    "skill_drift": _of(SKILL, rule.DRIFT, "sd", 0.05),
    "skill_passing_sd": _of(SKILL, rule.PASSING, "sd", 0.3),
    "skill_decay": _of(SKILL, rule.DECAY, "rate", 0.07),
    "skill_practice": _of(SKILL, rule.PRACTICE, "mean", 0),
    "skill_recency": _of(SKILL, rule.RECENCY, "mean", 0),
    "skill_fading": _of(SKILL, rule.FADING, "mean", 0, "times"),
    "skill_intercept_sd": _of(SKILL, rule.INTERCEPT, "sd", 0.5),
    "skill_log_slope_sd": _of(SKILL, rule.LOG_SLOPE, "sd", 0.15, "slopes"),
    "skill_practice_sd": _of(SKILL, rule.OWN_PRACTICE, "sd", 0.1),
    "skill_outcomes_sd": _of(SKILL, rule.OUTCOMES, "sd", 0.1),
    "item_ability_sd": _of(ITEM, rule.LASTING, "sd", 0.5, "repeats"),
    "item_practice": _of(ITEM, rule.PRACTICE, "mean", 0, "repeats"),
    "item_recency": _of(ITEM, rule.RECENCY, "mean", 0, "repeats"),
    "item_fading": _of(ITEM, rule.FADING, "mean", 0, "repeats", "times"),
    "item_intercept_sd": _of(ITEM, rule.INTERCEPT, "sd", 1),
    "item_log_slope_sd": _of(ITEM, rule.LOG_SLOPE, "sd", 0.2, "slopes"),
    "item_practice_sd": _of(ITEM, rule.OWN_PRACTICE, "sd", 0.2, "repeats"),
    "attempt_sd": _of(ITEM, rule.OUTCOMES, "sd", 0.2, "repeats"),
}


def as_rules(values: Mapping[str, ArrayLike]) -> Singles:
    """The kernel's `rules[level, rule, lane]`, from one value of each, or one for every lane."""
    rules = aligned(len(LEVELS), len(RULES), LANES)
    rules.fill(0)
    for name, value in values.items():
        each = HYPERPARAMETERS[name]
        rules[each.levels, each.rule] = np.square(value) if each.kind == "sd" else value
    return rules
