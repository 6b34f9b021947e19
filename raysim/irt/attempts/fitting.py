"""Fitting an expanded log, and each student's abilities."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Floats
from raysim.irt.attempts.expansion import STRICT_SLOPE, with_skip_start
from raysim.irt.attempts.log import Log
from raysim.irt.attempts.models import AttemptModel
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.estimate import Optimum, estimate
from raysim.irt.model.model import Model
from raysim.irt.scoring.scores import Scores, score_fitted

_TILT = 0.05


def fit_expanded(
    log: Log, kind: AttemptModel, model: Model, sample: Sample, max_iterations: int | None = None
) -> "AttemptFit":
    """Estimate what `expand` gave."""
    optimum = estimate(model, sample, max_iterations=max_iterations)
    if kind.choices and abs(slope := optimum.model.values[_skip_slope(model)]) > STRICT_SLOPE:
        model = with_skip_start(model, sample, log, math.copysign(STRICT_SLOPE, slope))
        optimum = estimate(model, sample, max_iterations=max_iterations)
    return AttemptFit(optimum, kind, log)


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

    optimum: Optimum
    kind: AttemptModel
    log: Log

    @cached_property
    def abilities(self) -> Scores:
        """EAP scores [person, occasion]. Only those who returned have a later one."""
        (theta, se), (origin, unit) = self._scores, self._scale
        later, known = theta.shape[1] - 1, np.where(self.log.returned, 1 / unit, np.nan)
        return Scores(
            *(np.array((x[:, 0] / unit, x[:, later] * known)).T for x in (theta - origin, se))
        )

    def gain_errors(self) -> Floats:
        """The posterior SD of θ₂ − θ₁.

        Moving the prior's mean by tΣc tilts every posterior by exp(t·c′θ), and the derivative of
        the tilted mean of c′θ is its variance. That needs nothing but scores, from any integrator.
        """
        model, contrast = self.optimum.model, np.array([-1, 1])
        shift = model.entries.column(0, 0, _TILT * model.population.covariance @ contrast, 0, 0)
        up, down = (self.optimum.integrator.moments(model.values + s)[0] for s in (shift, -shift))
        variances = np.maximum((up - down) @ contrast / (2 * _TILT), 0) / self._scale[1] ** 2
        if self.holds_skip_slope:
            # The held curve takes a spread of gains that is below its own error for noise.
            noise = np.nanmedian(self.abilities.se**2, axis=0).sum()
            variances += max(noise - self.gain.sd**2, 0)
        return np.where(self.log.returned, np.sqrt(variances), np.nan)

    @property
    def gain(self) -> Gain:
        population, (origin, unit) = self.optimum.model.population, self._scale
        (first, _), (shared, own) = population.scale
        slope = shared / first - 1
        return Gain((population.mean[1] + slope * origin) / unit, slope, abs(own) / unit)

    @property
    def unit(self) -> float:
        """The length, on the engine's scale, of one unit of this one."""
        return self._scale[1]

    @cached_property
    def model(self) -> Model:
        """The estimates on this scale."""
        model, (origin, unit) = self.optimum.model, self._scale
        if not self.holds_skip_slope:
            return model
        entries, (mean, slope, sd) = model.entries, self.gain
        slopes, intercepts = entries.slopes(model.values), entries.own(model.values)
        sds, angle = [1, math.hypot(1 + slope, sd)], math.atan2(1 + slope, sd)
        return model.at(
            entries.column(slopes * unit, intercepts + origin * slopes, [0, mean], sds, angle)
        )

    @property
    def holds_skip_slope(self) -> bool:
        model = self.optimum.model
        return self.kind.choices and not model.table.is_free[_skip_slope(model)]

    @cached_property
    def _scores(self) -> Scores:
        return score_fitted(self.optimum)

    @cached_property
    def _scale(self) -> tuple[float, float]:
        """The mean and SD of the first ability, over the students' posteriors."""
        if not self.holds_skip_slope:
            return 0.0, 1.0
        theta, se = (x[:, 0] for x in self._scores)
        spread = math.sqrt(np.nanvar(theta) + np.nanmean(se**2))
        return float(np.nanmean(theta)), spread / abs(self.optimum.model.population.sd[0])


def _skip_slope(model: Model) -> int:
    """The entry of the slope of skipping, whose items come first."""
    return int(model.select("slope")[0])
