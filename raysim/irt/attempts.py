"""Fitting a log of attempts, and each student's abilities."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.attempt_models import AttemptModel, attempt_model
from raysim.irt.diagnosis import standard_errors
from raysim.irt.estimation import Estimate, estimate
from raysim.irt.kernels import attempts as kernels
from raysim.irt.model import FIXED, Model
from raysim.irt.natural import Natural
from raysim.irt.responses import Responses
from raysim.irt.scoring import Scores

SKIPPED = -1
# The entry of the first item's slope, which is that of skipping in a model with choices.
SKIP_SLOPE = 0
_TILT, _NORMAL = 0.05, NormalDist()
# Where skipping follows ability strictly, its slope has no finite estimate, and is held at this.
# A steeper curve needs a finer grid and many more steps, and barely improves the scores.
STRICT_SLOPE = 5.0


@dataclass(frozen=True, eq=False)
class Log:
    """One row for each item that a student met, student by student and in order of time.

    Persons and items count from 0, and visits and a person's attempts at an item from 1. `correct`
    is 1, 0 or `SKIPPED`. `required` marks a row that could not have been skipped.
    """

    person: Ints
    item: Ints
    visit: Ints
    attempt: Ints
    correct: Ints
    required: Bools
    n_persons: int
    items: tuple[str, ...]

    @cached_property
    def returned(self) -> Bools:
        """Who has a row after the first visit."""
        returned = np.zeros(self.n_persons, bool)
        returned[self.person[self.visit > 1]] = True
        return returned


def prepare(log: Log, kind: AttemptModel) -> tuple[Model, Responses]:
    """The engine's model and responses for a log."""
    n_items = len(log.items)
    out = np.empty((3, (1 + kind.choices) * len(log.person) + 1), np.int32)
    size = kernels.place_rows(
        log.person, log.item, log.visit, log.attempt, log.correct, log.required,
        kind.until_solved, kind.by_attempt, kind.choices,
        np.full((n_items, kernels.N_STATES), -1, np.int32), out,
    )  # fmt: skip
    person, item, code = out[:, :size]
    n_slots = 2 * max(int(item.max(initial=0)) // (2 * n_items) + 1, 1 + kind.choices)
    responses = Responses.from_rows(
        person, item, code, log.n_persons, np.full(n_slots * n_items, 2)
    )
    model = attempt_model(kind, log.items, n_slots)
    if kind.by_attempt:
        model = _without_unseen(model, responses)
    if kind.choices:
        model = with_skip_start(model, responses, log)
    return model, responses


def fit_prepared(
    log: Log, kind: AttemptModel, model: Model, responses: Responses, **options: Any
) -> "AttemptFit":
    """Estimate what `prepare` gave, with the options of `estimate`."""
    found = estimate(model, responses, method="quadrature", **options)
    if kind.choices and abs(found.values[SKIP_SLOPE]) > STRICT_SLOPE:
        model = with_skip_start(
            model, responses, log, math.copysign(STRICT_SLOPE, found.values[SKIP_SLOPE])
        )
        found = estimate(model, responses, method="quadrature", **options)
    return AttemptFit(found, kind, log)


class Gain(NamedTuple):
    """θ₂ − θ₁ ~ N(mean + slope · θ₁, sd²)."""

    mean: float
    slope: float
    sd: float


@dataclass(frozen=True, eq=False)
class AttemptFit:
    """An estimate, on the scale where the first ability has mean 0 and variance 1.

    That is the engine's own scale unless the skip slope is held at `STRICT_SLOPE`. The likelihood
    then makes skipping look stricter by spreading the students out, which this undoes.
    """

    estimate: Estimate
    kind: AttemptModel
    log: Log

    @cached_property
    def abilities(self) -> Scores:
        """EAP scores [person, occasion]. Only those who returned have a later one."""
        (theta, se), (origin, unit) = self._scores, self._scale
        theta, se = (np.broadcast_to(x / unit, (len(x), 2)).copy() for x in (theta - origin, se))
        theta[~self.log.returned, 1] = se[~self.log.returned, 1] = np.nan
        return Scores(theta, se)

    def gain_errors(self) -> Floats:
        """The posterior SD of θ₂ − θ₁.

        Moving the prior's mean by tΣc tilts every posterior by exp(t·c′θ), and the derivative of
        the tilted mean of c′θ is its variance. That needs nothing but scores, on any kind of grid.
        """
        fit, model, contrast = self.estimate, self.estimate.model, np.array([-1, 1])
        shift = np.zeros(len(model.values))
        shift[model.entries("mean")] = _TILT * model.latent(model.values).covariance @ contrast
        up, down = (fit.likelihood.moments(model.values + s, fit.grid)[0] for s in (shift, -shift))
        variances = np.maximum((up - down) @ contrast / (2 * _TILT), 0) / self._scale[1] ** 2
        if self.holds_skip_slope:
            # The held curve takes a spread of gains that is below its own error for noise.
            noise = np.nanmedian(self.abilities.se**2, axis=0).sum()
            variances += max(noise - self.gain.sd**2, 0)
        return np.where(self.log.returned, np.sqrt(variances), np.nan)

    @property
    def gain(self) -> Gain:
        model, (origin, unit) = self.estimate.model, self._scale
        latent = model.latent(model.values)
        (first, _), (shared, own) = latent.scale
        slope = shared / first - 1
        return Gain((latent.mean[1] + slope * origin) / unit, slope, abs(own) / unit)

    @property
    def parameters(self) -> Natural:
        found, (origin, unit) = Natural.of(self.estimate.model), self._scale
        if unit == 1:
            return found
        intercepts = found.intercepts + origin * np.nansum(found.slopes, axis=1, keepdims=True)
        mean, slope, sd = self.gain
        root = np.array([[1, 0], [1 + slope, sd]])
        return Natural(found.slopes * unit, intercepts, None, np.array([0, mean]), root @ root.T)

    @property
    def errors(self) -> Natural:
        se, unit = standard_errors(self.estimate), self._scale[1]
        return Natural(
            se.slopes * unit, se.intercepts, None, se.means / unit, se.covariance / unit**2
        )

    @property
    def holds_skip_slope(self) -> bool:
        return self.kind.choices and self.estimate.parameters.model.ties[SKIP_SLOPE] == FIXED

    @cached_property
    def _scores(self) -> Scores:
        return self.estimate.scores()

    @cached_property
    def _scale(self) -> tuple[float, float]:
        """The mean and SD of the first ability, over the students' posteriors."""
        if not self.holds_skip_slope:
            return 0.0, 1.0
        theta, se = (x[:, 0] for x in self._scores)
        unit = math.sqrt(np.nanvar(theta) + np.nanmean(se**2))
        return float(np.nanmean(theta)), unit / abs(
            self.estimate.model.latent(self.estimate.values).sd[0]
        )


def _without_unseen(model: Model, responses: Responses) -> Model:
    """An attempt that nobody made at an item has no parameters to count."""
    seen = responses.answers > 0
    ties, values = model.ties.copy(), model.values.copy()
    unseen = ~np.isin(model.by_item(ties), model.by_item(ties)[seen])
    model.by_item(ties)[unseen] = FIXED
    model.by_item(values)[unseen] = 0
    return replace(model, ties=ties, values=values)


def with_skip_start(
    model: Model, responses: Responses, log: Log, slope: float | None = None
) -> Model:
    """Start the skip parameters from the data, since steps from a fixed start would take long."""
    n_items = len(log.items)
    by_item = responses.counts[: 2 * n_items].reshape(n_items, 2)
    slope = _skip_slope(log, by_item) if slope is None else slope
    rates = (by_item[:, 1] + 0.5) / (by_item.sum(axis=1) + 1)
    intercepts = np.array([_NORMAL.inv_cdf(rate) for rate in rates]) * math.hypot(1.7, slope)
    values, ties, choices = model.values.copy(), model.ties.copy(), slice(2 * n_items)
    model.by_item(values)[choices, 0] = slope
    model.by_item(values)[choices, 1] = np.tile(intercepts, 2)
    if abs(slope) == STRICT_SLOPE:
        model.by_item(ties)[choices, 0] = FIXED
    return replace(model, values=values, ties=ties)


def _skip_slope(log: Log, by_item: Ints) -> float:
    """From how much persons and items differ in skipping on the first visit.

    With probit curves, a share r of the latent variance gives skip rates the variance
    φ(z)² · arcsin r, where Φ(z) is the overall rate.
    """
    first = (log.visit == 1) & ~log.required
    tallies = np.bincount((3 * log.person + log.correct + 1)[first], minlength=3 * log.n_persons)
    skips, wrong, right = tallies.reshape(-1, 3).T
    rate = (by_item[:, 1].sum() + 0.5) / (by_item.sum() + 1)

    def share(skipped: Ints, met: Ints) -> float:
        excess = ((skipped - rate * met) ** 2).sum() - rate * (1 - rate) * met.sum()
        variance = excess / max(float(met @ (met - 1)), 1)
        return math.sin(np.clip(variance / _NORMAL.pdf(_NORMAL.inv_cdf(rate)) ** 2, 0, math.pi / 2))

    answers = wrong + right
    of_persons, of_items = share(skips, skips + answers), share(by_item[:, 1], by_item.sum(axis=1))
    size = min(1.7 * math.sqrt(of_persons / max(1 - of_persons - of_items, 1e-3)), STRICT_SLOPE)
    ease = right - answers * right.sum() / max(answers.sum(), 1)
    return size if ease @ (skips - rate * (skips + answers)) > 0 else -size
