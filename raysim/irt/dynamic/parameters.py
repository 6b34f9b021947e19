"""Each item's and skill's parameters in the dynamic model, with their errors."""

from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Floats, Singles
from raysim.irt.dynamic.histories import Histories
from raysim.irt.dynamic.model import DynamicModel
from raysim.irt.kernels.states import INTERCEPT, LOG_SLOPE, OWN_PRACTICE


class Parameters(NamedTuple):
    """The logit of a first answer is `slope` · ability + `intercept` = slope · (ability −
    `difficulty`), and `practice` is the gain for each unit of log(1 + earlier answers)."""

    slope: Floats
    intercept: Floats
    difficulty: Floats
    practice: Floats


def skill_parameters(model: DynamicModel) -> tuple[Parameters, Parameters]:
    """Those of a typical item of each skill, and their errors."""
    return _parameters(model, model.effects.skills, "skill_practice")


def item_parameters(model: DynamicModel, histories: Histories) -> tuple[Parameters, Parameters]:
    """An item's slope and intercept include those of the skills in its last row."""
    skill_set = np.zeros(histories.n_items, int)
    skill_set[histories.item] = histories.skill_set
    skills = histories.skills[skill_set]
    shares = (skills >= 0) / (skills >= 0).sum(axis=1, keepdims=True).clip(1)
    blocks, both = model.effects.items.copy(), slice(OWN_PRACTICE)
    of_skills = model.effects.skills[skills]
    blocks[:, both, 0] += np.einsum("jk,jki->ji", shares, of_skills[:, :, both, 0])
    blocks[:, both, 1:] += np.einsum("jk,jkil->jil", shares**2, of_skills[:, :, both, 1:])
    return _parameters(model, blocks, "item_practice")


def _parameters(
    model: DynamicModel, blocks: Singles, practice: str
) -> tuple[Parameters, Parameters]:
    """The errors take the origin and the scale as known."""
    mean, covariance = blocks[..., 0].T.astype(float), blocks[..., 1:].astype(float)
    sd = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2)).T
    slope = np.exp(mean[LOG_SLOPE])
    intercept = mean[INTERCEPT] + model.hyperparameters["intercept"]
    difficulty = -intercept / slope
    gain = mean[OWN_PRACTICE] + model.hyperparameters.get(practice, np.nan)
    by_effect = np.column_stack((-1 / slope, -difficulty, np.zeros_like(slope)))
    difficulty_se = np.sqrt(np.einsum("ji,jik,jk->j", by_effect, covariance, by_effect))
    gain_se = np.hypot(sd[OWN_PRACTICE], _error_of(model, practice))
    return (
        Parameters(slope, intercept, difficulty, gain),
        Parameters(slope * sd[LOG_SLOPE], sd[INTERCEPT], difficulty_se, gain_se),
    )


def _error_of(model: DynamicModel, hyperparameter: str) -> float:
    """NaN if the model lacks it."""
    names = list(model.hyperparameters)
    if hyperparameter not in names:
        return np.nan
    k = names.index(hyperparameter)
    return float(np.sqrt(model.uncertainty.covariance[k, k])) if model.uncertainty else 0.0
