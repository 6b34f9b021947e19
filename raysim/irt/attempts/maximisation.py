"""Maximising the log posterior of a model of a log, while its priors are estimated."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from raysim.irt import progress
from raysim.irt.arrays import Bools, Floats
from raysim.irt.attempts.objective import LOG_UNIT, Objective, Pass
from raysim.irt.attempts.preconditioning import Preconditioner, item_information
from raysim.irt.attempts.priors import reestimated
from raysim.irt.estimation.optimiser import Lbfgs, Point

STEEPEST = 6.0
"""The limit of the items' mean slope, and of the SDs of the gain and the lasting effect."""

_STEPS_BETWEEN_PRIORS, _MOST_PRIORS = 5, 20
# The priors are settled when their SDs change by less than this share.
_SETTLED = 0.02
# On a flat ridge, steps may go on while they gain less than the integrals' own error.
_STALLED = 0.01
# Less information than this about an item says nothing.
_FLAT = 0.01


class Stage(NamedTuple):
    """A stage ends within the squared distance `tolerance` of the optimum, in standard errors.
    Its `sites` are converged to so many logits."""

    tolerance: float
    sites: float


SEARCH, FINISH = Stage(1.0, 2e-2), Stage(2e-3, 1e-3)


@dataclass(frozen=True, eq=False)
class Maximum:
    objective: Objective
    at: Pass
    iterations: int
    converged: bool


class Ascent:
    """L-BFGS steps, a few of which alternate with an estimate of the priors.

    The steps are in signed SDs, in which a variance of 0 is an ordinary optimum.
    """

    def __init__(self, objective: Objective, x: Floats, iterations: int = 0) -> None:
        self._objective, self._signed, self._iterations = objective, x.copy(), iterations
        self._signed[objective.variances] **= 0.5
        self._memory = Lbfgs(np.full(len(x), np.inf))

    def through(self, stage: Stage, most_iterations: int) -> Maximum:
        point, memory = _evaluated(self._objective, stage.sites, self._signed), self._memory
        converged = False
        for turn in range(most_iterations):
            before, point = point, self._steps(point, stage, most_iterations)
            if self._iterations >= most_iterations:
                break
            is_at_rest = memory.decrement < stage.tolerance or point.value - before.value < _STALLED
            updated = _with_new_priors(self._objective, point.evaluation)
            change = _change(self._objective, updated) * (turn < _MOST_PRIORS)
            if change < _SETTLED and is_at_rest:
                # At a limit the integrals are too rough to come any closer.
                converged = memory.decrement < SEARCH.tolerance or bool(point.pinned.any())
                break
            if change > 10 * _SETTLED:
                memory.forget()
            if change >= _SETTLED:
                self._objective, point = updated, _evaluated(updated, stage.sites, point.x)
        self._signed = point.x
        return Maximum(self._objective, point.evaluation, self._iterations, converged)

    def _steps(self, point: Point[Pass], stage: Stage, most_iterations: int) -> Point[Pass]:
        objective, variances = self._objective, self._objective.variances
        evaluate = partial(_evaluated, objective, stage.sites)
        for _ in range(min(_STEPS_BETWEEN_PRIORS, most_iterations - self._iterations)):
            at = point.evaluation
            # At an SD of 0 the scores vanish, and the curvature is twice the variance's gradient.
            bends = 2 * np.abs(at.gradient[variances]) + math.sqrt(len(at.sums.scores)) / 4
            precondition = Preconditioner.at(objective, at, 2 * point.x[variances], bends)
            unpinned = partial(_without, point.pinned, precondition)
            better = self._memory.step(evaluate, point, unpinned, stage.tolerance)
            if better is None:
                break
            point = better
            self._iterations += 1
            progress.report(
                f"Fitting: iteration {self._iterations}, log-likelihood {at.loglik:.2f}"
            )
        return point


def _limits(objective: Objective) -> Floats:
    """Beyond these, curves are steps that the pairs' points no longer resolve."""
    limits = np.full(objective.size, np.inf)
    limits[objective.place(LOG_UNIT)] = math.log(STEEPEST)
    limits[objective.variances] = STEEPEST
    return limits


def _without(pinned: Bools, precondition: Preconditioner, gradient: Floats) -> Floats:
    return precondition(gradient * ~pinned) * ~pinned


def _evaluated(objective: Objective, tolerance: float, signed: Floats) -> Point[Pass]:
    signed = np.minimum(signed, _limits(objective))
    signed[objective.variances] = np.maximum(signed[objective.variances], -STEEPEST)
    x = signed.copy()
    x[objective.variances] **= 2
    return _point(objective, signed, objective.evaluate(x, tolerance))


def _point(objective: Objective, signed: Floats, at: Pass) -> Point[Pass]:
    gradient, variances = objective.ascent(at), objective.variances
    gradient[variances] *= 2 * signed[variances]
    pinned = (signed >= _limits(objective)) & (gradient > 0)
    pinned[variances] |= (signed[variances] <= -STEEPEST) & (gradient[variances] < 0)
    # Only sites that failed to converge give a likelihood above 1.
    value = at.loglik - objective.penalty(at.x)[0] if at.loglik < 1 else -math.inf
    return Point(signed, at.x, value, gradient * ~pinned, at, pinned, np.zeros_like(pinned))


def _with_new_priors(objective: Objective, at: Pass) -> Objective:
    values = np.array(objective.parts(at.x)[:2])
    gradient = np.array(objective.parts(at.gradient * objective.is_free)[:2])
    information = item_information(objective, at)
    priors = reestimated(objective.priors, values, gradient, information)
    # Over an item's pairs, variance times information adds up to the parameters that are learnt.
    noise = np.zeros(len(objective.noise))
    noise[: len(information.T)] = (priors[0].learnt + priors[1].learnt) / (information[2] + _FLAT)
    return replace(objective, priors=priors, noise=noise)


def _change(old: Objective, new: Objective) -> float:
    """The largest relative change in an SD: of the priors, or of the noise in the logits."""
    sds = [
        [*(prior.sd for prior in each.priors), math.sqrt(each.noise.mean() + 1e-9)]
        for each in (old, new)
    ]
    return float(np.abs(np.diff(np.log(sds), axis=0)).max())
