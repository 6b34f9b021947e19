"""The priors of items' slopes and intercepts, and their estimation from a log."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from raysim.irt.arrays import Floats
from raysim.irt.attempts.answers import Answers
from raysim.irt.attempts.models import AttemptModel, Normal

_LEAST_SD, _MOST_SD = 1e-3, 20.0
_MOST_STEPS, _LEAST_STEP = 50, 1e-4
_FEWEST_FOR_SLOPE = 10
# The SD of relative slopes in a log that says nothing of it.
_USUAL_SLOPE_SD = 0.25
# How far relative slopes and intercepts may plausibly differ, among items or kinds of items.
_SLOPE_SCALE, _INTERCEPT_SCALE = 0.5, 5.0


@dataclass(frozen=True, eq=False)
class ItemPrior:
    """value ~ N(mean + covariates · w, sd²), with standard normal weights w integrated out.

    An SD that is to be estimated has a `scale` s, and the prior sd · exp(−sd / s). That vanishes
    at 0, so a few items that happen to be alike are not declared equal.

    `learnt` is the share of each item's prior variance that its answers remove, if the prior is
    estimated.
    """

    mean: float
    sd: float
    covariates: Floats
    scale: float | None = None
    learnt: Floats | float = 0.0

    def expected(self, values: Floats) -> Floats:
        """Each item's prior mean, at the weights that these values suggest."""
        return np.asarray(self.mean + self.covariates @ (self._regression @ (values - self.mean)))

    def gradient(self, values: Floats) -> Floats:
        """Of minus the log density, which is half its product with `values − mean`."""
        return (values - self.expected(values)) / self.sd**2

    def with_information_times(self, ratio: float) -> "ItemPrior":
        return replace(self, learnt=ratio * self.learnt / (1 + (ratio - 1) * self.learnt))

    def overall(self, values: Floats) -> Normal:
        """The prior of an item whose covariates are unknown."""
        return Normal(self.mean, math.hypot(self.sd, self.expected(values).std()))

    @cached_property
    def _regression(self) -> Floats:
        x = self.covariates
        return np.asarray(np.linalg.solve(x.T @ x + self.sd**2 * np.eye(x.shape[1]), x.T), float)


def starting_priors(answers: Answers, kind: AttemptModel) -> tuple[ItemPrior, ItemPrior]:
    """Of relative slopes and of intercepts.

    Items that come late in a course may differ from the early ones, and retries from first
    attempts. An estimated prior allows for that, or it would link occasions that no answers link.
    """
    kinds = np.column_stack((answers.lateness, answers.step > 0)).astype(float)
    # Centred on the typical answer's item, they can't trade its slope against the unit.
    kinds -= np.average(kinds, axis=0, weights=answers.n_pairs[: answers.n_curves])
    centre = float(answers.logits[: answers.n_curves].mean())
    slopes = ItemPrior(1.0, _USUAL_SLOPE_SD, _SLOPE_SCALE * kinds, _USUAL_SLOPE_SD)
    intercepts = ItemPrior(centre, 1.5, _INTERCEPT_SCALE * kinds, _INTERCEPT_SCALE)
    if fixed := Normal(1.0, 1.0) if kind.rasch else kind.slope_prior:
        slopes = ItemPrior(*fixed, kinds[:, :0])
    if fixed := kind.intercept_prior:
        intercepts = ItemPrior(*fixed, kinds[:, :0])
    return slopes, intercepts


def reestimated(
    priors: tuple[ItemPrior, ItemPrior],
    values: Floats,
    gradient: Floats,
    information: Floats,
    n_students: Floats,
) -> tuple[ItemPrior, ItemPrior]:
    """The priors of slopes and intercepts whose SDs maximise the marginal likelihood.

    Each item's parameters are integrated out by Laplace's method: its log-likelihood is taken as
    quadratic, with `gradient[parameter, item]` at `values[parameter, item]`. The rows of
    `information` are by slope twice, by both, and by intercept twice.

    The answers of very few students are far from quadratic in a slope. Thousands of such items
    would raise the slopes' SD without end, so they have no say in it.
    """
    unknown = [k for k, prior in enumerate(priors) if prior.scale]
    if not unknown:
        return priors
    scales = np.array([priors[k].scale for k in unknown])
    sds = np.array([prior.sd for prior in priors])
    slope, intercept = (
        each - prior.expected(each) for prior, each in zip(priors, values, strict=True)
    )
    aa, ad, dd = information
    has_say = np.array([n_students >= _FEWEST_FOR_SLOPE, n_students > 0])
    by_slope = gradient[0] + aa * slope + ad * intercept
    by_intercept = gradient[1] + ad * slope + dd * intercept

    def posterior() -> tuple[Floats, Floats]:
        """The squared means in prior SDs, and the learnt shares, as [parameter, item]."""
        u, v = sds**2
        inverse = 1 / ((1 + u * aa) * (1 + v * dd) - u * v * ad**2)
        unlearnt = np.array([1 + v * dd, 1 + u * aa]) * inverse
        crossed = ad * inverse * np.array([v * by_intercept, u * by_slope])
        means = sds[:, None] * (unlearnt * (by_slope, by_intercept) - crossed)
        return means**2, 1 - unlearnt

    # Newton's steps in the logs of the SDs, which the expected information keeps short.
    for _ in range(_MOST_STEPS):
        squares, learnt = posterior()
        of_prior = sds[unknown] / scales
        score = (squares - learnt).sum(axis=1, where=has_say)[unknown] + 1 - of_prior
        observed = (learnt * (1 - learnt) - squares * (1 - 2 * learnt)).sum(axis=1, where=has_say)
        expected = (learnt**2).sum(axis=1, where=has_say)
        curvature = 2 * np.maximum(observed, expected)[unknown] + of_prior
        step = score / (curvature + np.abs(score))
        if np.abs(step).max() < _LEAST_STEP:
            break
        sds[unknown] = np.clip(sds[unknown] * np.exp(step), _LEAST_SD, _MOST_SD)
    found = [
        replace(prior, sd=float(sd), learnt=share) if prior.scale else prior
        for prior, sd, share in zip(priors, sds, learnt, strict=True)
    ]
    return found[0], found[1]
