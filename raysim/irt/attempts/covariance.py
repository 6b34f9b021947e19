"""The error in the estimates of a model of a log, and what it adds to each student's."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr
from scipy.special import erfcx

from raysim.errors import RaysimError
from raysim.irt import progress
from raysim.irt.arrays import Floats
from raysim.irt.attempts.maximisation import FINISH, with_reestimated_priors
from raysim.irt.attempts.objective import (
    GAIN_MEAN,
    GAIN_VARIANCE,
    LASTING,
    LOG_UNIT,
    ORIGIN,
    STEEPNESS,
    Objective,
    Pass,
)
from raysim.irt.attempts.parameters import Parameters
from raysim.irt.attempts.preconditioning import Preconditioner
from raysim.irt.model.free import MOST_DENSE

# Derivatives are differences over this many logits, with the sites converged far beyond that.
_STEP, SITES = 2e-3, 2e-5
# A variance is settled when what its residual could plainly add is below this share of it.
_SETTLED, _MOST_ROUNDS = 1e-3, 12
# Below this noise in the typical pair's item, the priors hardly bear on the lasting effect.
_LEAST_NOISE = 0.03
_PRIOR_UPDATES, _MOST_FEEDBACK = 3, 0.75


class SharedError(NamedTuple):
    """The error in what all students share, as parameters at which to score them again.

    Each of `nearby` lies so many standard errors from the `centre`, in an independent direction.
    `widened` has as large a variance of the gains as the log leaves likely.
    """

    centre: Parameters
    nearby: list[tuple[float, Parameters]]
    widened: Parameters | None


def added_variances(
    means: Floats, variances: Floats, rates: Iterable[Floats], widened: tuple[Floats, Floats] | None
) -> Floats:
    """From how fast posterior means move with each independent error, and the `widened` moments."""
    added = np.zeros(means.shape)
    for rate in rates:
        added += rate**2
    if widened:
        added += widened[1] - variances + (widened[0] - means) ** 2
    return added


@dataclass(frozen=True, eq=False)
class Covariance:
    """The inverse of the observed information H, as far as it is needed.

    H is known only through its products with directions, each of which is one pass over the log.
    Conjugate gradients give a few directions Q with Q′HQ = I, such that QQ′ is the covariance of
    everything that all students share. The items' own errors take one more pass for each.
    """

    objective: Objective
    optimum: Pass

    @property
    def x(self) -> Floats:
        return self.optimum.x

    def variance(self, gradient: Floats) -> float:
        """Of a function of the shared parameters."""
        return float(((self._basis[0] @ gradient) ** 2).sum())

    @cached_property
    def students(self) -> Floats:
        """What the error in the estimates adds to the variances [student, (θ₁, θ₂, θ₂ − θ₁)]."""
        moments, x = self.objective.moments, self._widened
        widened = None if x is None else moments(self._near(x))
        return added_variances(*moments(self.optimum), self._basis[2], widened)

    @property
    def shared_error(self) -> SharedError:
        """What `students` needs, for the students of another log."""
        parameters, x, centre = self.objective.parameters, self._widened, self._at.x
        steps = ((self._step(direction), direction) for direction in self._basis[0])
        nearby = [(step, parameters(centre + step * direction)) for step, direction in steps]
        return SharedError(parameters(centre), nearby, None if x is None else parameters(x))

    @property
    def _widened(self) -> Floats | None:
        """The gains' variance is often estimated as 0 when it is not, and no student's interval
        should claim that. This sets it to its own posterior mean, given that it is positive."""
        x, place = self.x.copy(), self.objective.place(GAIN_VARIANCE)
        if not self.objective.is_free[place]:
            return None
        sd = float(np.linalg.norm(self._basis[0][:, place]))
        x[place] += sd * np.sqrt(2 / np.pi) / erfcx(-x[place] / sd / np.sqrt(2))
        return x

    @cached_property
    def matrix(self) -> Floats:
        """The covariance of all of x."""
        free, (directions, products, _) = np.flatnonzero(self.objective.is_free), self._basis
        if len(free) > MOST_DENSE:
            raise RaysimError(
                f"Items' standard errors take up to {MOST_DENSE:,} parameters, and this model has "
                f"{len(free):,}. Leave them out, or fit fewer items at once."
            )
        progress.report("Computing the information in the estimates")
        rest = free[qr(directions[:, free], mode="r", pivoting=True)[1][len(directions) :]]
        others = np.eye(len(self.x))[rest] - products[:, rest].T @ directions
        information = others @ np.reshape([self._along(one)[0] for one in others], others.shape).T
        sizes, axes = np.linalg.eigh((information + information.T) / 2)
        directions = np.vstack((directions, (axes / np.sqrt(np.abs(sizes))).T @ others))
        return np.asarray(directions.T @ directions)

    @cached_property
    def _at(self) -> Pass:
        """Where derivatives are taken: so far inside that no step makes a variance negative."""
        x, variances = self.x.copy(), self.objective.variances
        x[variances] = np.maximum(x[variances], _STEP * self.objective.is_free[variances])
        return self.objective.evaluate(x, SITES)

    @cached_property
    def _basis(self) -> tuple[Floats, Floats, list[Floats]]:
        """The rows of Q′ and of Q′H, and how fast the students' means change along each.

        A larger lasting effect stretches all logits. Estimated priors stretch with it, and push
        it further by a share f. So its error at fixed priors is multiplied by 1 / (1 − f).
        """
        directions, products, changes = self._at_fixed_priors()
        objective, place = self.objective, self.objective.place(LASTING)
        n_pairs = objective.answers.n_pairs
        if not objective.is_free[place] or n_pairs @ objective.noise < _LEAST_NOISE * n_pairs.sum():
            return directions, products, changes
        axis = directions[:, place] / np.linalg.norm(directions[:, place])
        error = axis @ directions
        feedback = error @ (self._pull_of_priors(self.x + error) - self._pull_of_priors(self.x))
        extra = 1 / (1 - np.clip(feedback, 0, _MOST_FEEDBACK)) - 1
        change = sum(share * each for share, each in zip(axis.tolist(), changes, strict=True))
        return (
            directions + extra * np.outer(axis, error),
            products - extra / (1 + extra) * np.outer(axis, axis @ products),
            [
                each + float(extra * share) * change
                for share, each in zip(axis, changes, strict=True)
            ],
        )

    def _pull_of_priors(self, x: Floats) -> Floats:
        """What estimating the priors anew at x adds to the gradient there."""
        objective, x = replace(self.objective, sites=self.objective.sites.copy()), x.copy()
        x[objective.variances] = np.maximum(x[objective.variances], 0)
        at = objective.evaluate(x, FINISH.sites)
        before = objective.ascent(at)
        for _ in range(_PRIOR_UPDATES):
            objective = with_reestimated_priors(objective, at)
            at = objective.evaluate(x, FINISH.sites)
        return objective.ascent(at) - before

    def _at_fixed_priors(self) -> tuple[Floats, Floats, list[Floats]]:
        precondition = Preconditioner.at(self.objective, self._at)
        wanted = self._shared_quantities()
        directions, products = np.empty((2, 0, len(self.x)))
        changes = []
        for _ in range(_MOST_ROUNDS):
            size = len(directions)
            for gradient in wanted:
                # This is I but for the error of the differences, which would otherwise build up.
                gram = products @ directions.T
                shares = np.linalg.solve(gram.T, directions @ gradient)
                residual = gradient - shares @ products
                direction = precondition(residual)
                is_settled = direction @ residual <= _SETTLED * (shares @ shares)
                if is_settled or len(directions) == self.objective.is_free.sum():
                    continue
                direction -= np.linalg.solve(gram, products @ direction) @ directions
                product, change = self._along(direction)
                # Just off a ridge, the curvature can have either sign.
                curvature = float(direction @ product)
                length = np.sqrt(abs(curvature))
                directions = np.vstack((directions, direction / length))
                products = np.vstack((products, product * length / curvature))
                changes.append((change / length).astype(np.float32))
            if len(directions) == size:
                break
        return directions, products, changes

    def _shared_quantities(self) -> Floats:
        """The gradients of the items' mean intercept and slope, which set the origin and scale of
        ability, and of the population's parameters but for practice."""
        objective, at = self.objective, self.objective.parts(self.x)
        places = objective.parts(np.arange(len(self.x), dtype=float))
        wanted = np.append(places.shared[GAIN_MEAN:], places.bands).astype(int)
        gradients = np.zeros((2 + len(wanted), len(self.x)))
        origin, scale = map(objective.parts, gradients[:2])
        weights = self._at.sums.information[: objective.answers.n_curves, 2] * at.slopes
        origin.intercepts[:] = scale.slopes[:] = weights
        origin.slopes[:] = at.shared[ORIGIN] * weights
        origin.shared[ORIGIN] = scale.shared[LOG_UNIT] = weights @ at.slopes
        gradients[2:, wanted] = np.eye(len(wanted))
        return np.asarray(gradients * objective.is_free)

    def _step(self, direction: Floats) -> float:
        steepness = np.cosh(self.x[self.objective.place(STEEPNESS)])
        of_thresholds = np.abs(self.objective.parts(direction).thresholds).max(initial=0)
        return float(_STEP / max(np.abs(direction).max(), np.sqrt(steepness) * of_thresholds))

    def _along(self, direction: Floats) -> tuple[Floats, Floats]:
        """H times a direction, and the derivative of the students' means along it."""
        objective, step = self.objective, self._step(direction)
        gradient = objective.ascent(self._at)
        near = self._near(self._at.x + step * direction)
        product = (gradient - objective.ascent(near)) / step
        # A variance that its gradient presses against 0 has an exponential posterior of that rate.
        rates = np.minimum(objective.ascent(self.optimum)[objective.variances], 0)
        product[objective.variances] += rates**2 * direction[objective.variances]
        return product, (objective.moments(near)[0] - objective.moments(self._at)[0]) / step

    def _near(self, x: Floats) -> Pass:
        """Leaves the sites as `_at` had them, for the next pass to start from."""
        return replace(self.objective, sites=self.objective.sites.copy()).evaluate(x, SITES)
