"""The log posterior of a model of a log, as a function of one vector x.

Curve j has the logit rⱼ · (unit · θ + origin) + dⱼ. The relative slopes r and the intercepts d have
priors with fixed centres, while `unit` and `origin` are free. So the priors' means are estimated,
and yet no number of items can pull the abilities away from mean 0 and variance 1.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Bools, Floats
from raysim.irt.attempts.answers import Answers
from raysim.irt.attempts.models import AttemptModel, Normal
from raysim.irt.attempts.parameters import Parameters, ability_covariance
from raysim.irt.attempts.priors import ItemPrior, starting_priors
from raysim.irt.kernels import answers as kernels

LOG_UNIT, ORIGIN, STEEPNESS, GAIN_MEAN, GAIN_SLOPE, GAIN_VARIANCE, LASTING = range(7)
"""The parameters that all items share. Skipping has the logit θ · sinh(steepness) + threshold ·
cosh(steepness), so that its curves steepen in place."""
VARIANCES = [GAIN_VARIANCE, LASTING]

# The SDs of weak normal priors around 0, which keep estimates finite where the data don't.
_WIDE, _THRESHOLD_SD, _PRACTICE_SD, _SPREAD_SD, _BAND_SD = 10.0, 4.0, 3.0, 3.0, 0.5
# The prior of the skip curves' sharpness counts once for so many choices. A large log would
# otherwise spend many steps on ever steeper curves, which barely change a score.
_SHARPNESS_SD, _CHOICES_PER_PRIOR, _LEAST_SPREAD = 10.0, 10_000, 0.1
_FIRST_VARIANCE, _ADDED_VARIANCE, _LEAST_VARIANCE = 0.2, 0.01, 0.001
_LONG_RUN, _LEAST_MEAN_SLOPE = 5, 0.1
# That of the normal distribution nearest to the logistic.
_LOGISTIC_VARIANCE = 1.7**2


class Parts(NamedTuple):
    """Views of a vector like x. `bands` add to the gain, by how much a student skipped at first."""

    slopes: Floats
    intercepts: Floats
    thresholds: Floats
    shared: Floats
    practice: Floats
    bands: Floats


class Pass(NamedTuple):
    """The log-likelihood at x with its gradient, and the kernel's sums."""

    x: Floats
    loglik: float
    gradient: Floats
    sums: kernels.Sums


def reported_moments(sums: kernels.Sums, scale: float) -> tuple[Floats, Floats]:
    """Posterior means and variances [student, (θ₁, θ₂, θ₂ − θ₁)], where θ₁ has the SD `scale`."""
    m1, m2, s11, s12, s22 = sums.moments.T
    variances = np.column_stack((s11, s22, np.maximum(s11 + s22 - 2 * s12, 0)))
    return scale * np.column_stack((m1, m2, m2 - m1)), scale**2 * variances


@dataclass(frozen=True, eq=False)
class Objective:
    """`kind` says with True which optional terms are estimated.

    `noise[curve]` is the posterior variance of its logits, if its prior is estimated. `sites` last
    from pass to pass.
    """

    answers: Answers
    kind: AttemptModel
    priors: tuple[ItemPrior, ItemPrior]
    noise: Floats
    sites: Floats

    @classmethod
    def of(cls, answers: Answers, kind: AttemptModel) -> "Objective":
        noise = np.zeros(len(answers.n_pairs))
        return cls(answers, kind, starting_priors(answers, kind), noise, answers.flat_sites())

    def on(self, answers: Answers) -> "Objective":
        """For more or fewer students of the same log, who tell more or less about each item."""
        ratio = len(answers.band) / len(self.answers.band)
        slopes, intercepts = (prior.with_information_times(ratio) for prior in self.priors)
        noise = self.noise / ratio
        return Objective(answers, self.kind, (slopes, intercepts), noise, answers.flat_sites())

    @property
    def size(self) -> int:
        return self._bounds[-1]

    def parts(self, x: Floats) -> Parts:
        return Parts(*(x[start:end] for start, end in pairwise(self._bounds)))

    def place(self, shared: int) -> int:
        """Where in x a shared parameter lies."""
        return self._bounds[3] + shared

    @property
    def variances(self) -> list[int]:
        """Where in x the two variances lie."""
        return [self.place(shared) for shared in VARIANCES]

    @cached_property
    def is_free(self) -> Bools:
        kind, is_free = self.kind, np.ones(self.size)
        free = self.parts(is_free)
        free.slopes[:] = not kind.rasch
        free.thresholds[:] = self.answers.n_pairs[self.answers.n_curves :]
        free.shared[LOG_UNIT] = kind.rasch or not kind.slope_prior
        free.shared[ORIGIN] = not kind.intercept_prior
        free.shared[STEEPNESS] = kind.choices
        free.shared[GAIN_MEAN:LASTING] = kind.ability == "growing"
        free.shared[LASTING] = bool(kind.lasting_effect)
        is_late = (self.answers.repeats >= _LONG_RUN) & kind.late_practice
        free.practice[:] = self.answers.repeats if kind.practice else is_late * free.shared[LASTING]
        free.bands[:] = bool(kind.gain_by_skipping) * self.answers.band_shares
        return is_free > 0

    def start(self, earlier: Floats | None = None) -> Floats:
        """From the data, or from a smaller model or sample. A variance starts above 0."""
        x = np.zeros(self.size) if earlier is None else earlier.copy()
        if earlier is None:
            at = self.parts(x)
            at.slopes[:] = self.priors[0].mean
            at.intercepts[:], at.thresholds[:] = np.split(self.answers.logits, [len(at.slopes)])
        first = _FIRST_VARIANCE if earlier is None else _ADDED_VARIANCE
        least = np.where(x[self.variances] > 0, _LEAST_VARIANCE, first)
        x[self.variances] = np.maximum(x[self.variances], least * self.is_free[self.variances])
        return x

    def unit(self, x: Floats) -> float:
        return math.exp(x[self.place(LOG_UNIT)])

    def scale(self, x: Floats) -> float:
        """The first ability's SD as it is reported: 1, or with Rasch items in logits."""
        return self.unit(x) if self.kind.rasch else 1.0

    def curves(self, x: Floats) -> Floats:
        """[curve, (slope, intercept)], of answers and then of skipping."""
        at, n = self.parts(x), self.answers.n_curves
        curves = np.empty((n + len(at.thresholds), 2))
        curves[:n, 0] = self.unit(x) * at.slopes
        curves[:n, 1] = at.shared[ORIGIN] * at.slopes + at.intercepts
        curves[n:, 0] = math.sinh(at.shared[STEEPNESS])
        curves[n:, 1] = math.cosh(at.shared[STEEPNESS]) * at.thresholds
        return curves

    def covariance(self, x: Floats) -> Floats:
        """Of the two abilities, within a band."""
        shared = self.parts(x).shared
        return ability_covariance(self.kind.ability, shared[GAIN_SLOPE], shared[GAIN_VARIANCE])

    def band_gains(self, x: Floats) -> Floats:
        """What each band adds to the gain, which is 0 on average over the students."""
        bands = self.parts(x).bands
        return np.asarray(bands - bands @ self.answers.band_shares)

    def later_means(self, x: Floats) -> Floats:
        """Each student's prior mean of θ₂."""
        return np.asarray((x[self.place(GAIN_MEAN)] + self.band_gains(x))[self.answers.band])

    def moments(self, at: Pass) -> tuple[Floats, Floats]:
        return reported_moments(at.sums, self.scale(at.x))

    def evaluate(self, x: Floats, tolerance: float) -> Pass:
        """One pass over the log, with the sites converged to `tolerance`."""
        answers, at, curves = self.answers, self.parts(x), self.curves(x)
        population = self.later_means(x), self.covariance(x)
        lasting = at.shared[LASTING] * (np.arange(len(curves)) < answers.n_curves)
        values = kernels.Values(
            curves, self.noise, at.practice, *population, lasting, answers.n_curves
        )
        loglik, sums = answers.propagate(values, tolerance, self.sites)
        return Pass(x, loglik, self._gradient(x, sums), sums)

    def loglik(self, x: Floats, tolerance: float) -> float:
        """At these item parameters, as if they were known."""
        sites = self.sites * (np.arange(kernels.SITE_SIZE) < kernels.DELTA)
        return replace(self, noise=0 * self.noise, sites=sites).evaluate(x, tolerance).loglik

    def by_population(self, x: Floats, scores: Floats) -> Floats:
        """[student, parameter]: the derivatives by all from `GAIN_MEAN` on, from the kernel's."""
        _, by_mean, _, by_covariance, by_variance = scores.T[: kernels.BY_LASTING]
        by_slope = by_covariance + 2 * (1 + x[self.place(GAIN_SLOPE)]) * by_variance
        shares = self.answers.band_shares
        by_bands = by_mean[:, None] * (np.eye(len(shares)) - shares)[self.answers.band]
        others = scores[:, kernels.BY_LASTING :]
        return np.column_stack((by_mean, by_slope, by_variance, others, by_bands))

    def penalty(self, x: Floats) -> tuple[float, Floats]:
        """What the priors take off the log-likelihood, and the gradient of that."""
        gradient = self.precision * x
        penalty = float(gradient @ x) / 2
        at, by = self.parts(x), self.parts(gradient)
        for prior, values, by_values in zip(self.priors, at, by, strict=False):
            by_values[:] = prior.gradient(values)
            penalty += float(by_values @ (values - prior.mean)) / 2
        by.shared[VARIANCES] = 1 / (2 * _SPREAD_SD**2)
        penalty += at.shared[VARIANCES].sum() / (2 * _SPREAD_SD**2)
        return penalty + self._determinant(at, by) + self._sharpness(at, by), gradient

    def _determinant(self, at: Parts, by: Parts) -> float:
        """What `noise` leaves out of Laplace's determinant, whose gradient is added to `by`.

        A relative slope is the better known, the wider the abilities' logits spread. They narrow as
        the relative slopes grow, and widen with the lasting effect. Without this term, the joint
        mode would shrink the slopes of a sparse log without end.
        """
        learnt, variance = self.priors[0].learnt, _LOGISTIC_VARIANCE + at.shared[LASTING]
        if not (total := float(np.sum(learnt))):
            return 0.0
        mean_slope = max(float(np.sum(learnt * at.slopes)) / total, _LEAST_MEAN_SLOPE)
        by.slopes[:] -= learnt / mean_slope
        by.shared[LASTING] += total / (2 * variance)
        return total * (math.log(variance) / 2 - math.log(mean_slope))

    def _sharpness(self, at: Parts, by: Parts) -> float:
        """The penalty on the skip slope times the thresholds' SD, whose gradient is added to `by`.

        Where ability decides what is skipped, only this keeps the slope finite. A prior on the
        slope alone would be evaded by spreading the students and the thresholds out.
        """
        if not self.kind.choices:
            return 0.0
        weights = self.answers.n_pairs[self.answers.n_curves :]
        sd = _SHARPNESS_SD / math.sqrt(max(weights.sum() / _CHOICES_PER_PRIOR, 1))
        weights = weights / max(weights.sum(), 1)
        distances = at.thresholds - weights @ at.thresholds
        spread = float(weights @ distances**2) + _LEAST_SPREAD**2
        slope = math.sinh(at.shared[STEEPNESS]) / sd
        by.shared[STEEPNESS] = spread * slope * math.cosh(at.shared[STEEPNESS]) / sd
        by.thresholds[:] += slope**2 * weights * distances
        return slope**2 * spread / 2

    def ascent(self, at: Pass) -> Floats:
        """The gradient of the log posterior by the free parameters."""
        return (at.gradient - self.penalty(at.x)[1]) * self.is_free

    @cached_property
    def precision(self) -> Floats:
        """Of the priors that are normal around 0 in x itself."""
        precision = np.zeros(self.size)
        of = self.parts(precision)
        of.thresholds[:] = _THRESHOLD_SD**-2
        of.shared[[ORIGIN, GAIN_MEAN, GAIN_SLOPE]] = _WIDE**-2
        of.shared[LOG_UNIT] = _SPREAD_SD**-2
        of.practice[:] = _PRACTICE_SD**-2
        of.bands[:] = _BAND_SD**-2
        return precision

    def parameters(self, x: Floats) -> Parameters:
        answers, at, unit = self.answers, self.parts(x), self.unit(x)
        of_answers, of_skips = np.split(self.curves(x), [answers.n_curves])
        slope, intercept = (
            prior.overall(part) for prior, part in zip(self.priors, at, strict=False)
        )
        slope = Normal(1.0, 0.0) if self.kind.rasch else slope
        origin = float(at.shared[ORIGIN])
        gain_sd, lasting_sd = np.sqrt(at.shared[VARIANCES]).tolist()
        is_chosen = answers.n_pairs[answers.n_curves :] > 0
        return Parameters(
            item=answers.item,
            step=answers.step,
            slopes=of_answers[:, 0],
            intercepts=of_answers[:, 1],
            noise=self.noise[: answers.n_curves],
            slope_prior=Normal(unit * slope.mean, unit * slope.sd),
            intercept_prior=Normal(
                intercept.mean + origin * slope.mean, math.hypot(intercept.sd, origin * slope.sd)
            ),
            gain_mean=float(at.shared[GAIN_MEAN]),
            gain_slope=float(at.shared[GAIN_SLOPE]),
            gain_sd=gain_sd,
            band_gains=self.band_gains(x),
            lasting_sd=lasting_sd,
            repeats=answers.repeats,
            practice=at.practice.copy(),
            skip_slope=math.sinh(at.shared[STEEPNESS]),
            skip_intercepts=np.where(is_chosen, of_skips[:, 1], np.nan),
        )

    @cached_property
    def _bounds(self) -> list[int]:
        answers = self.answers
        of_items = answers.n_curves, answers.n_curves, answers.n_choices
        sizes = *of_items, LASTING + 1, len(answers.repeats), len(answers.band_shares)
        return list(accumulate(sizes, initial=0))

    def _gradient(self, x: Floats, sums: kernels.Sums) -> Floats:
        gradient = np.zeros(self.size)
        at, by, unit = self.parts(x), self.parts(gradient), self.unit(x)
        of_answers, of_skips = np.split(sums.gradient, [self.answers.n_curves])
        sinh, cosh = math.sinh(at.shared[STEEPNESS]), math.cosh(at.shared[STEEPNESS])
        by.slopes[:] = of_answers @ [unit, at.shared[ORIGIN]]
        by.intercepts[:] = of_answers[:, 1]
        by.thresholds[:] = cosh * of_skips[:, 1]
        by.shared[[LOG_UNIT, ORIGIN]] = at.slopes @ of_answers * [unit, 1]
        by.shared[STEEPNESS] = cosh * of_skips[:, 0].sum() + sinh * at.thresholds @ of_skips[:, 1]
        gradient[self.place(GAIN_MEAN) :] = self.by_population(x, sums.scores).sum(axis=0)
        return gradient
