"""Estimating the dynamic model.

The hyperparameters maximise the likelihood of one-step-ahead predictions, in which skills and
items too are known only from earlier answers. The skills and items are then refined.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from raysim.irt import progress
from raysim.irt.arrays import Floats, Singles
from raysim.irt.dynamic.effects import priors
from raysim.irt.dynamic.histories import Histories
from raysim.irt.dynamic.hyperparameters import HYPERPARAMETERS, as_rules
from raysim.irt.dynamic.model import (
    DynamicModel,
    Uncertainty,
    binary_type,
    new_filter,
    run,
)
from raysim.irt.kernels.lanes import LANES
from raysim.irt.kernels.threads import side_by_side

MOST_ROWS = 250_000
"""The hyperparameters of a longer log are estimated from a random part of its students."""
MAX_ITERATIONS = 100
REFINEMENTS = 4
_FEWEST_STUDENTS = 100
_DIFFERENCE = 0.01
_LONGEST_STEP = 1.0
_NEGLIGIBLE_GAIN = 0.5


@dataclass(frozen=True, eq=False)
class DynamicFit:
    model: DynamicModel
    iterations: int
    converged: bool


def estimate(histories: Histories, itemtype: str, max_iterations: int | None = None) -> DynamicFit:
    objective = _Objective(_part(histories), itemtype, _estimable(histories, itemtype))
    point, iterations, converged = _maximise(objective, max_iterations or MAX_ITERATIONS)
    values = {name: float(value) for name, value in objective.values(point.x).items()}
    by_x = [1 if HYPERPARAMETERS[name].kind == "mean" else values[name] for name in values]
    covariance = np.linalg.inv(point.information) * np.outer(by_x, by_x)
    uncertainty = Uncertainty(covariance, len(histories.first_row) - 1)
    prior = DynamicModel.from_prior(itemtype, values, histories.n_skills, histories.n_items)
    return DynamicFit(
        replace(_refined(prior, histories), uncertainty=uncertainty), iterations, converged
    )


def marginal_loglik(model: DynamicModel, histories: Histories) -> float:
    """Σ log P(answer | all earlier rows), with skills and items starting at their priors."""
    prior = model.from_prior(
        model.itemtype, model.hyperparameters, histories.n_skills, histories.n_items
    )
    return _loglik(
        histories, run(prior.filter(histories), histories, histories.answered)[:, 0].astype(float)
    )


def _loglik(histories: Histories, log_odds: Floats) -> float:
    return float(
        log_expit(np.where(histories.correct == 1, log_odds, -log_odds)) @ histories.answered
    )


def _estimable(histories: Histories, itemtype: str) -> list[str]:
    pairs = histories.person.astype(np.int64) * histories.n_items + histories.item
    pairs.sort()
    has = {
        "skills": histories.n_skills > 0,
        "times": histories.time is not None,
        "repeats": (pairs[1:] == pairs[:-1]).any(),
        "slopes": binary_type(itemtype).slopes == "free",
    }
    return [name for name, each in HYPERPARAMETERS.items() if all(map(has.get, each.needs))]


def _part(histories: Histories) -> Histories:
    if len(histories) <= MOST_ROWS:
        return histories
    lengths = np.diff(histories.first_row)
    order = np.random.default_rng(0).permutation(len(lengths))
    # A few very long histories would leave too few students to show how they differ.
    longest = MOST_ROWS // min(len(lengths), _FEWEST_STUDENTS)
    chosen = order[lengths[order].clip(max=longest).cumsum() <= MOST_ROWS]
    return histories.take(histories.rows_of(np.sort(chosen), longest)[0])


class _Point(NamedTuple):
    """The log posterior at `x`, its gradient and its expected information."""

    x: Floats
    value: float
    gradient: Floats
    information: Floats


@dataclass(frozen=True)
class _Objective:
    histories: Histories
    itemtype: str
    names: list[str]

    @property
    def prior(self) -> Floats:
        """The means, and the SDs."""
        return np.transpose([HYPERPARAMETERS[name].prior for name in self.names])

    def values(self, x: Floats) -> dict[str, Floats]:
        return {name: HYPERPARAMETERS[name].value(x[k]) for k, name in enumerate(self.names)}

    def at(self, x: Floats) -> _Point:
        """The first lane of a pass has `x`, and each other lane moves one hyperparameter."""
        firsts = range(0, len(x), LANES - 1)
        moves = [np.eye(len(x), LANES, 1 - first) * (np.arange(LANES) > 0) for first in firsts]
        passes = side_by_side(self._log_odds, [x[:, None] + _DIFFERENCE * each for each in moves])
        jacobian = np.hstack([each[:, 1:] - each[:, :1] for each in passes])[:, : len(x)]
        correct, base = self.histories.correct, passes[0][:, 0].astype(float)
        answered, p = correct >= 0, expit(base)
        residuals = ((correct - p) * answered / _DIFFERENCE).astype(np.float32)
        gradient = residuals @ jacobian
        jacobian *= (np.sqrt(p * (1 - p)) * answered / _DIFFERENCE).astype(np.float32)[:, None]
        mean, sd = self.prior
        return _Point(
            x=x,
            value=_loglik(self.histories, base) - np.square((x - mean) / sd).sum() / 2,
            gradient=gradient - (x - mean) / sd**2,
            information=jacobian.T @ jacobian + np.diag(sd**-2),
        )

    def _log_odds(self, by_lane: Floats) -> Singles:
        histories, rules = self.histories, as_rules(self.values(by_lane))
        effects = priors(rules, histories.n_skills, histories.n_items)
        state = new_filter(self.itemtype, rules, *effects, histories)
        return run(state, histories, histories.answered, lanes=LANES)


def _maximise(objective: _Objective, max_iterations: int) -> tuple[_Point, int, bool]:
    """Fisher scoring, with Levenberg-Marquardt steps no longer than a trusted length."""
    point, longest = objective.at(objective.prior[0]), _LONGEST_STEP
    for iteration in range(max_iterations):
        progress.report(f"Fitting, iteration {iteration + 1}")
        step, damping = np.linalg.solve(point.information, point.gradient), 1.0
        while np.abs(step).max() > longest:
            damped = point.information + damping * np.eye(len(step))
            step, damping = np.linalg.solve(damped, point.gradient), 2 * damping
        if step @ (point.gradient - point.information @ step / 2) < _NEGLIGIBLE_GAIN:
            return point, iteration, True
        trial = objective.at(point.x + step)
        if trial.value > point.value:
            point, longest = trial, min(2 * longest, _LONGEST_STEP)
        else:
            longest = np.abs(step).max() / 3
    return point, max_iterations, False


def _refined(prior: DynamicModel, histories: Histories) -> DynamicModel:
    """One pass judges the first answers by items that it hardly knows, so more passes follow.

    Each multiplies the posterior by the prior and the likelihood once more, and takes the square
    root. The fixed point counts both once.
    """
    model = prior.taught(histories)
    for _ in range(REFINEMENTS):
        progress.report("Refining the items")
        model = replace(model, effects=model.effects.times(prior.effects)).taught(histories)
        model = replace(model, effects=model.effects.square_root())
    return model
