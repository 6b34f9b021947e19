"""Maximising the log posterior of a model of a log, while its priors are estimated."""

import math
from collections import deque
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

_STEPS_BETWEEN_PRIORS, _MOST_PRIORS = 2, 40
# The priors are settled when their SDs change by less than this share.
_SETTLED = 0.02
# On a flat ridge, steps may go on while they gain less than the integrals' own error.
_STALLED, _STALLED_STEPS = 0.01, 5
# Less information than this about an item says nothing.
_FLAT = 0.01


class Stage(NamedTuple):
    """A stage ends within the squared distance `tolerance` of the optimum, in standard errors.
    Its `sites` are converged to so many logits, and the items' `noise` to such a `_shift`."""

    tolerance: float
    sites: float
    noise: float


SEARCH, FINISH = Stage(1.0, 2e-2, 1.0), Stage(2e-3, 1e-3, 0.2)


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
        point = _evaluated(self._objective, stage.sites, self._signed)
        gains: deque[float] = deque([math.inf], _STALLED_STEPS)
        converged, n_priors = False, 0
        while self._iterations < most_iterations:
            better = self._step(point, stage)
            if better:
                gains.append(better.value - point.value)
                point = better
            is_at_rest = not better or sum(gains) < _STALLED
            if not is_at_rest and self._iterations % _STEPS_BETWEEN_PRIORS:
                continue
            if n_priors < _MOST_PRIORS and (updated := self._with_new_priors(point, stage)):
                point, n_priors = updated, n_priors + 1
                gains.append(math.inf)
            elif is_at_rest:
                # At a limit the integrals are too rough to come any closer.
                converged = self._memory.decrement < SEARCH.tolerance or bool(point.pinned.any())
                break
        self._signed = point.x
        return Maximum(self._objective, point.evaluation, self._iterations, converged)

    def _step(self, point: Point[Pass], stage: Stage) -> Point[Pass] | None:
        objective, variances, at = self._objective, self._objective.variances, point.evaluation
        # At an SD of 0 the scores vanish, and the curvature is twice the variance's gradient.
        bends = 2 * np.abs(at.gradient[variances]) + math.sqrt(len(at.sums.scores)) / 4
        precondition = Preconditioner.at(objective, at, 2 * point.x[variances], bends)
        unpinned = partial(_without, point.pinned, precondition)
        evaluate = partial(_evaluated, objective, stage.sites)
        better = self._memory.step(evaluate, point, unpinned, stage.tolerance)
        if better:
            self._iterations += 1
            progress.report(
                f"Fitting: iteration {self._iterations}, log-likelihood {at.loglik:.2f}"
            )
        return better

    def _with_new_priors(self, point: Point[Pass], stage: Stage) -> Point[Pass] | None:
        """The point under the priors that it suggests, or None if they are settled."""
        old = self._objective
        if old.kind.has_fixed_priors:
            return None
        new = with_reestimated_priors(old, point.evaluation)
        change, keeps_noise = _change(old, new), _shift(old, new) < stage.noise
        if change < _SETTLED and keeps_noise:
            return None
        if change > 10 * _SETTLED:
            self._memory.forget()
        if keeps_noise:
            # The likelihood is as before, so it needs no pass.
            self._objective = replace(new, noise=old.noise)
            return _point(self._objective, point.x, point.evaluation)
        self._objective = new
        return _evaluated(new, stage.sites, point.x)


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


def with_reestimated_priors(objective: Objective, at: Pass) -> Objective:
    """With the priors, and the items' noise, that a pass suggests."""
    values = np.array(objective.parts(at.x)[:2])
    gradient = np.array(objective.parts(at.gradient * objective.is_free)[:2])
    information = item_information(objective, at)
    n_students = objective.answers.n_pairs[: objective.answers.n_curves]
    priors = reestimated(objective.priors, values, gradient, information, n_students)
    # Over an item's pairs, variance times information adds up to the parameters that are learnt.
    noise = np.zeros(len(objective.noise))
    noise[: len(information.T)] = (priors[0].learnt + priors[1].learnt) / (information[2] + _FLAT)
    return replace(objective, priors=priors, noise=noise)


def _change(old: Objective, new: Objective) -> float:
    """The larger relative change in the priors' SDs."""
    return max(abs(math.log(a.sd / b.sd)) for a, b in zip(old.priors, new.priors, strict=True))


def _shift(old: Objective, new: Objective) -> float:
    """The mean change in the pairs' noise, times the root of their number.

    Noise stands in for the lasting effect, so it must be settled to well within that variance's
    standard error. A shift of 1 moves a gain by up to about half of its own.
    """
    n_pairs = old.answers.n_pairs
    return float(n_pairs @ np.abs(new.noise - old.noise) / math.sqrt(n_pairs.sum() + 1))
