"""A cheap approximation to the inverse information of a model of a log."""

import math
from dataclasses import dataclass

import numpy as np

from raysim.irt.arrays import Floats
from raysim.irt.attempts.objective import (
    GAIN_MEAN,
    LOG_UNIT,
    ORIGIN,
    STEEPNESS,
    VARIANCES,
    Objective,
    Pass,
)
from raysim.irt.kernels.answers import BY_COVARIANCE, BY_LASTING, BY_MEAN, BY_PRACTICE

_N_COMMON, _RIDGE = 4, 1e-4


@dataclass(frozen=True, eq=False)
class Preconditioner:
    """The sum of two inverses. One is of each item's own information. The other is of the
    cross-product of students' scores along the few `directions` that concern all items at once."""

    objective: Objective
    diagonal: Floats
    within_items: Floats
    directions: Floats
    covariance: Floats

    @classmethod
    def at(
        cls, objective: Objective, at: Pass, rates: Floats | float = 1, bends: Floats | float = 0
    ) -> "Preconditioner":
        """For coordinates in which the two variances change at `rates`, and `bends` adds to
        their curvature."""
        directions, scores = _directions(objective, at)
        variances = _N_COMMON + np.array(VARIANCES) - GAIN_MEAN
        scores[:, variances] *= rates
        information = scores.T @ scores + directions * objective.precision @ directions.T
        information[variances, variances] += bends
        information += np.diag(_RIDGE * information.diagonal() + 1)
        for k, direction in enumerate(directions[:_N_COMMON]):
            for prior, part in zip(objective.priors, objective.parts(direction), strict=False):
                information[k, k] += part @ prior.gradient(prior.mean + part)
        moves = directions.any(axis=1)
        covariance = np.linalg.inv(information[np.ix_(moves, moves)]).astype(float)
        return cls(objective, *_blocks(objective, at), directions[moves], covariance)

    def __call__(self, gradient: Floats) -> Floats:
        step = self.diagonal * gradient
        of_step, of_gradient = self.objective.parts(step), self.objective.parts(gradient)
        of_step.slopes[:] += self.within_items * of_gradient.intercepts
        of_step.intercepts[:] += self.within_items * of_gradient.slopes
        step += self.covariance @ (self.directions @ gradient) @ self.directions
        return step * self.objective.is_free


def item_information(objective: Objective, at: Pass) -> Floats:
    """By relative slope twice, by both, and by intercept twice, as [3, curve]."""
    aa, ad, dd = at.sums.information[: objective.answers.n_curves].T
    # Rounding may leave the information of a step-like curve just short of positive.
    aa, dd = np.maximum(aa, 0), np.maximum(dd, 0)
    ad = np.copysign(np.minimum(np.abs(ad), np.sqrt(aa * dd)), ad)
    rates = np.array([objective.unit(at.x), at.x[objective.place(ORIGIN)]])
    unit, origin = rates * (not objective.kind.rasch)
    both = unit * ad + origin * dd
    return np.array([unit * (unit * aa + origin * ad) + origin * both, both, dd])


def _blocks(objective: Objective, at: Pass) -> tuple[Floats, Floats]:
    """The diagonal of the items' inverse, and its entries between a slope and its intercept."""
    x, n_curves = objective.parts(at.x), objective.answers.n_curves
    aa, ad, dd = item_information(objective, at)
    aa, dd = aa + objective.priors[0].sd ** -2, dd + objective.priors[1].sd ** -2
    determinant = aa * dd - ad**2
    diagonal = np.zeros(objective.size)
    inverse = objective.parts(diagonal)
    inverse.slopes[:], inverse.intercepts[:] = dd / determinant, aa / determinant

    cosh, moved = math.cosh(x.shared[STEEPNESS]), math.sinh(x.shared[STEEPNESS]) * x.thresholds
    aa_skip, ad_skip, dd_skip = at.sums.information[n_curves:].T
    by_steepness = cosh**2 * aa_skip + 2 * cosh * moved * ad_skip + moved**2 * dd_skip
    inverse.shared[STEEPNESS] = 1 / (by_steepness.sum() + 1)
    inverse.thresholds[:] = 1 / (cosh**2 * dd_skip + 1)
    return diagonal, -ad / determinant


def _directions(objective: Objective, at: Pass) -> tuple[Floats, Floats]:
    """[direction, parameter], and each student's derivative along them, as [student, direction].

    The first two shift and stretch the abilities. The next two trade the origin and the unit for
    the items' own parameters, which only the priors notice. The rest are the population's.
    """
    x, scores, first = objective.parts(at.x), at.sums.scores, objective.place(GAIN_MEAN)
    directions = np.zeros((_N_COMMON + objective.size - first, objective.size))
    directions[_N_COMMON:, first:] = np.eye(objective.size - first)
    shift, stretch, by_origin, by_unit = map(objective.parts, directions[:_N_COMMON])
    unit, origin, tanh = objective.unit(at.x), x.shared[ORIGIN], math.tanh(x.shared[STEEPNESS])
    if objective.is_free[objective.place(ORIGIN)]:
        shift.shared[ORIGIN] = unit
        by_origin.shared[ORIGIN], by_origin.intercepts[:] = 1, -x.slopes
    else:
        shift.intercepts[:] = unit * x.slopes
    if objective.is_free[objective.place(LOG_UNIT)]:
        stretch.shared[LOG_UNIT] = 1
    else:
        stretch.slopes[:], stretch.shared[ORIGIN] = x.slopes, -origin
    if objective.is_free[objective.place(LOG_UNIT)] and not objective.kind.rasch:
        by_unit.slopes[:], by_unit.shared[[LOG_UNIT, ORIGIN]] = x.slopes, (-1, -origin)
    shift.thresholds[:] = tanh
    stretch.shared[STEEPNESS], stretch.thresholds[:] = tanh, -(tanh**2) * x.thresholds

    common = np.zeros((len(scores), _N_COMMON))
    common[:, 0] = scores[:, BY_MEAN] + scores[:, BY_MEAN + 1]
    common[:, 1] = (
        objective.later_means(at.x) * scores[:, BY_MEAN + 1]
        + 2 * scores[:, BY_COVARIANCE:BY_LASTING] @ objective.covariance(at.x)[np.triu_indices(2)]
        + scores[:, BY_PRACTICE:] @ x.practice
    )
    by_population = objective.by_population(at.x, scores)
    return directions * objective.is_free, np.hstack((common, by_population))
