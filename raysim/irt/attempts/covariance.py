"""The error in the estimates of a model of a log, and what it adds to each student's."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import qr
from scipy.special import erfcx

from raysim.errors import RaysimError
from raysim.irt import progress
from raysim.irt.arrays import Floats
from raysim.irt.attempts.objective import (
    GAIN_MEAN,
    GAIN_VARIANCE,
    LOG_UNIT,
    ORIGIN,
    STEEPNESS,
    Objective,
    Pass,
)
from raysim.irt.attempts.preconditioning import Preconditioner
from raysim.irt.model.free import MOST_DENSE

# Derivatives are differences over this many logits, with the sites converged far beyond that.
_STEP, _SITES = 2e-3, 2e-5
# A variance is settled when what its residual could plainly add is below this share of it.
_SETTLED, _MOST_ROUNDS = 1e-3, 12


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
        """What the error in the estimates adds to the variances [student, (θ₁, θ₂, θ₂ − θ₁)].

        The gains' variance is often estimated as 0 when it is not, and no student's interval
        should claim that. So it is set to its own posterior mean, given that it is positive.
        """
        objective, (directions, _, changes) = self.objective, self._basis
        means, variances = objective.moments(self.optimum)
        added = np.zeros(means.shape)
        for change in changes:
            added += change**2
        place = objective.place(GAIN_VARIANCE)
        if objective.is_free[place]:
            sd = float(np.linalg.norm(directions[:, place]))
            x = self.x.copy()
            x[place] += sd * np.sqrt(2 / np.pi) / erfcx(-x[place] / sd / np.sqrt(2))
            moved, wider = objective.moments(self._near(x))
            added += wider - variances + (moved - means) ** 2
        return added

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
        return self.objective.evaluate(x, _SITES)

    @cached_property
    def _basis(self) -> tuple[Floats, Floats, list[Floats]]:
        """The rows of Q′ and of Q′H, and how fast the students' means change along each."""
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

    def _along(self, direction: Floats) -> tuple[Floats, Floats]:
        """H times a direction, and the derivative of the students' means along it."""
        objective = self.objective
        steepness = np.cosh(self.x[objective.place(STEEPNESS)])
        of_thresholds = np.abs(objective.parts(direction).thresholds).max(initial=0)
        step = _STEP / max(np.abs(direction).max(), np.sqrt(steepness) * of_thresholds)
        gradient = objective.ascent(self._at)
        near = self._near(self._at.x + step * direction)
        product = (gradient - objective.ascent(near)) / step
        # A variance that its gradient presses against 0 has an exponential posterior of that rate.
        rates = np.minimum(objective.ascent(self.optimum)[objective.variances], 0)
        product[objective.variances] += rates**2 * direction[objective.variances]
        return product, (objective.moments(near)[0] - objective.moments(self._at)[0]) / step

    def _near(self, x: Floats) -> Pass:
        """Leaves the sites as `_at` had them, for the next pass to start from."""
        return replace(self.objective, sites=self.objective.sites.copy()).evaluate(x, _SITES)
