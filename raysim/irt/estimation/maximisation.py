"""Maximising a likelihood times its priors, on integrators that keep up with the parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from raysim.irt import progress
from raysim.irt.arrays import Floats
from raysim.irt.estimation.optimiser import Lbfgs, Point
from raysim.irt.estimation.preconditioning import CrossProduct, ExpandedEm
from raysim.irt.integration.integrator import Correction, Evaluation, Integrator
from raysim.irt.integration.likelihood import LARGE_GRID, Likelihood
from raysim.irt.model.free import MOST_DENSE, FreeParameters

# The cross-product information of a sample with no missing responses costs about this many
# evaluations of that sample, on a small grid and on a large one.
_CROSS_PRODUCT_COST = 15, 8
_STEPS_BETWEEN_GRIDS = 8
# A parameter stays at a limit that it reaches, unless in the end its gradient points back by this.
_INWARD_GRADIENT = 0.1
# A move of this size may call for another grid, and for another correction.
_NOTABLE_MOVE, _CORRECTION_HOLDS = 0.05, 0.15
# Along a ridge, further corrections would only follow their own Monte Carlo error.
_MOST_CORRECTIONS = 8


@dataclass(frozen=True)
class Stage:
    """A stage ends when the decrement g′H⁻¹g is below `tolerance`, which is the squared distance
    from the optimum in standard errors. A `rough` one takes cheaper, less exact integrals."""

    tolerance: float
    rough: bool


SEARCH, FINISH = Stage(0.05, rough=True), Stage(1e-4, rough=False)


@dataclass(frozen=True, eq=False)
class Position:
    """How far a maximisation has come."""

    likelihood: Likelihood
    free: FreeParameters
    integrator: Integrator
    point: Point[Evaluation]
    preconditioner: ExpandedEm | CrossProduct
    memory: Lbfgs
    iterations: int = 0
    correction: Correction | None = None
    n_corrections: int = 0

    @property
    def is_adrift(self) -> bool:
        """Whether every correction led on to where another was needed."""
        return self.n_corrections == _MOST_CORRECTIONS

    @property
    def predicted(self) -> float:
        """The objective that one more step should reach."""
        gradient = self.point.gradient
        precondition = self.preconditioner(
            self.point.values, self.point.evaluation, self.point.pinned
        )
        return self.point.value + float(gradient @ precondition(gradient)) / 2


def begin(
    likelihood: Likelihood, free: FreeParameters, x: Floats, rivals: Sequence[Floats] = ()
) -> Position:
    """The first integrator suits the `rivals` too, so that positions at them can be compared."""
    integrator = likelihood.integrator(*map(free.values, (x, *rivals)), rough=True)
    point = objective(free, integrator, None, x)
    assert point is not None
    return Position(
        likelihood, free, integrator, point, ExpandedEm(free, likelihood), Lbfgs(free.limit)
    )


def maximise(position: Position, stages: Sequence[Stage], most_iterations: int) -> Position:
    for stage in stages:
        position = (_ascend if stage.rough else _ascend_exactly)(position, stage, most_iterations)
    return position


def with_cross_product(position: Position) -> Position:
    """Precondition with the cross-product information from here on, if it is small enough."""
    likelihood, free = position.likelihood, position.free
    if free.size > min(MOST_DENSE, likelihood.sample.n_persons / 3):
        return position
    product = likelihood.cross_product(
        position.integrator, free, position.point.x, likelihood.pilot_size
    )
    return replace(
        position, preconditioner=CrossProduct(free, product, likelihood.sample.n_persons)
    )


def _ascend_exactly(position: Position, stage: Stage, most_iterations: int) -> Position:
    """Go on until the integrals are accurate where the steps end, and no limit holds in vain."""
    is_checked = not position.likelihood.is_trivial(position.integrator)
    if is_checked:
        position = _accurate(position, stage)
    while True:
        start, position = position.point, _ascend(position, stage, most_iterations)
        point = position.point
        if point.inward.any() and position.iterations < most_iterations:
            position = replace(position, iterations=position.iterations + 1)
            position = moved(position, position.integrator, point.x * (1 - 0.01 * point.inward))
            continue
        at_rest = np.abs(point.x - start.x).max() < _NOTABLE_MOVE
        if is_checked and at_rest and not position.likelihood.cuts_off(point.evaluation):
            return position
        if (accurate := _accurate(position, stage)) is position:
            return position
        position, is_checked = accurate, True


def _accurate(position: Position, stage: Stage) -> Position:
    """The same position, if its integrator is exact and suits it."""
    position = _on_fitting_integrator(position, stage)
    values, earlier = position.point.values, position.correction
    holds = earlier and np.abs(values - earlier.values).max() < _CORRECTION_HOLDS
    if holds or position.is_adrift:
        return position
    if (correction := position.integrator.correction(values)) is None:
        return position
    position = replace(position, correction=correction, n_corrections=position.n_corrections + 1)
    return moved(position, position.integrator, position.point.x)


def _ascend(position: Position, stage: Stage, most_iterations: int) -> Position:
    """The preconditioner is at first the cheap one. The cross-product is taken whenever the steps
    since the last have cost twice what it does, which an easy small fit never reaches."""
    likelihood, n_points = position.likelihood, position.integrator.grid.n_points
    n_persons, density = likelihood.sample.n_persons, likelihood.sample.density
    cost = _CROSS_PRODUCT_COST[n_points > LARGE_GRID] / density + position.free.size / 50
    interval = max(round(2 * cost * min(likelihood.pilot_size / n_persons, 1)), 10)
    first_look = _STEPS_BETWEEN_GRIDS * 2 if likelihood.is_trivial(position.integrator) else 2
    while position.iterations < most_iterations:
        point = position.point
        better = position.memory.step(
            partial(_trial, position),
            point,
            position.preconditioner(point.values, point.evaluation, point.pinned),
            stage.tolerance,
        )
        if better is None:
            break
        position = replace(position, point=better, iterations=position.iterations + 1)
        loglik = better.evaluation.loglik
        progress.report(f"Fitting: iteration {position.iterations}, log-likelihood {loglik:.2f}")
        if position.iterations % interval == 0:
            position = with_cross_product(position)
        is_due = position.iterations in range(first_look, most_iterations, _STEPS_BETWEEN_GRIDS)
        if is_due or likelihood.model.covariates:
            position = _on_fitting_integrator(position, stage)
    return position


def _trial(position: Position, x: Floats) -> Point[Evaluation] | None:
    """Covariates can take persons off the grid in one step. The grid follows shorter ones."""
    likelihood, free = position.likelihood, position.free
    if free.model.covariates and not likelihood.covers(position.integrator, free.values(x)):
        return None
    return objective(free, position.integrator, position.correction, x)


def _on_fitting_integrator(position: Position, stage: Stage) -> Position:
    """The same position if its integrator is as accurate as the stage needs."""
    point = position.point
    integrator = position.likelihood.updated(
        position.integrator, point.values, point.evaluation, rough=stage.rough
    )
    return position if integrator is position.integrator else moved(position, integrator, point.x)


def moved(position: Position, integrator: Integrator, x: Floats) -> Position:
    point = objective(position.free, integrator, position.correction, x)
    assert point is not None
    return replace(position, integrator=integrator, point=point)


def objective(
    free: FreeParameters, integrator: Integrator, correction: Correction | None, x: Floats
) -> Point[Evaluation] | None:
    x = free.within_limits(x)
    values = free.values(x)
    if not free.model.allows(values):
        return None
    try:
        evaluation = integrator.evaluate(values)
    except np.linalg.LinAlgError:  # A correlation of exactly ±1 has no coupled grid.
        return None
    if correction:
        evaluation = correction.applied(evaluation, values)
    penalty, by_priors = free.penalty(x)
    gradient = free.gather(evaluation.gradient) - by_priors
    pinned = np.abs(x) >= free.limit - 1e-6
    inward = pinned & (x * gradient < -_INWARD_GRADIENT)
    gradient[pinned] = 0
    return Point(x, values, evaluation.loglik - penalty, gradient, evaluation, pinned, inward)
