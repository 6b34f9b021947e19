"""A fitted model of a log: its parameters, its gain, each student's abilities, and its problems."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from raysim.irt.arrays import Floats, Ints
from raysim.irt.attempts.answers import Answers
from raysim.irt.attempts.covariance import Covariance
from raysim.irt.attempts.log import Log
from raysim.irt.attempts.maximisation import FINISH, STEEPEST, Maximum
from raysim.irt.attempts.models import AttemptModel
from raysim.irt.attempts.objective import GAIN_MEAN, GAIN_SLOPE, GAIN_VARIANCE, LOG_UNIT, Objective
from raysim.irt.attempts.parameters import Parameters
from raysim.irt.estimation.covariance import VANISHED
from raysim.irt.estimation.diagnosis import Problem, evident_problems
from raysim.irt.estimation.estimate import Optimum
from raysim.irt.scoring.scores import Scores, score_fitted
from raysim.irt.vocabulary import Method

_Z = NormalDist().inv_cdf(0.975)
# A mean gain with a larger standard error, in SDs of ability, could be anything that is ever seen.
_MOST_GAIN_ERROR = 0.5
_MOST_LASTING_SD, _STRICT_SLOPE, _SITES = 4.0, 5.0, 1e-4


class _Gain(NamedTuple):
    mean: float
    slope: float
    sd: float


class Gain(_Gain):
    """θ₂ − θ₁ ~ N(mean + slope · θ₁, sd²). It unpacks to those three.

    `se` is the mean's standard error, and `lower` to `upper` its 95% interval.
    """

    se: float

    def __new__(cls, mean: float, slope: float, sd: float, se: float = np.nan) -> "Gain":
        gain = super().__new__(cls, mean, slope, sd)
        gain.se = se
        return gain

    @property
    def lower(self) -> float:
        return self.mean - _Z * self.se

    @property
    def upper(self) -> float:
        return self.mean + _Z * self.se

    def _asdict(self) -> dict[str, Any]:
        return {k: getattr(self, k) for k in ("mean", "se", "lower", "upper", "slope", "sd")}

    def __repr__(self) -> str:
        return f"Gain({', '.join(f'{k}={value:.3f}' for k, value in self._asdict().items())})"


@dataclass(frozen=True, eq=False)
class AttemptFit(ABC):
    """`kind` says which of its optional terms were estimated.

    Abilities and the gain are in SDs of the first ability, or with Rasch items in logits.
    """

    log: Log
    kind: AttemptModel

    @property
    @abstractmethod
    def maximum(self) -> Maximum: ...

    @property
    @abstractmethod
    def method(self) -> Method: ...

    @property
    @abstractmethod
    def loglik(self) -> float: ...

    @property
    @abstractmethod
    def converged(self) -> bool: ...

    @property
    @abstractmethod
    def evident_problems(self) -> list[Problem]:
        """Those that the estimates show by themselves, without their errors."""

    @abstractmethod
    def _posteriors(self) -> Scores: ...

    @property
    def answers(self) -> Answers:
        return self.maximum.objective.answers

    @cached_property
    def parameters(self) -> Parameters:
        return self.maximum.objective.parameters(self.maximum.at.x)

    @property
    def holds_skip_slope(self) -> bool:
        """Whether ability all but decides what is skipped, so that a prior holds the slope."""
        return abs(self.parameters.skip_slope) > _STRICT_SLOPE

    @cached_property
    def covariance(self) -> Covariance:
        return Covariance(self.maximum.objective, self.maximum.at)

    @cached_property
    def abilities(self) -> Scores:
        """EAP scores [person, occasion] with their posterior SDs at the estimates. Only those who
        returned have a later one."""
        known = np.where(self.log.returned, 1.0, np.nan)
        return Scores(*(np.array((x[:, 0], x[:, -1] * known)).T for x in self._posteriors()))

    def scores(self, *, with_estimates_error: bool) -> Scores:
        """[person, (θ₁, θ₂, θ₂ − θ₁)]. The estimates' error is that in what all students share."""
        theta, se = self.abilities
        # Only propagation gives the growth's variance, as a share of the two abilities'.
        first, later, between = self.maximum.objective.moments(self.maximum.at)[1].T
        variances = np.column_stack((se**2, (se**2).sum(axis=1) * between / (first + later)))
        if with_estimates_error:
            variances += self.covariance.students
        return Scores(np.hstack((theta, np.diff(theta))), np.sqrt(np.maximum(variances, 0)))

    @cached_property
    def gain(self) -> Gain:
        objective, known = self.maximum.objective, self.parameters
        scale, gradient = objective.scale(self.maximum.at.x), np.zeros(objective.size)
        gradient[objective.place(GAIN_MEAN)] = scale
        gradient[objective.place(LOG_UNIT)] = scale * known.gain_mean * self.kind.rasch
        se = self.covariance.variance(gradient) ** 0.5
        (_, shared), (_, later) = self.ability_covariance(self.maximum.at.x)
        sd = math.sqrt(max(later - shared**2, 0))
        return Gain(scale * known.gain_mean, float(shared - 1), scale * sd, se)

    def ability_covariance(self, x: Floats) -> Floats:
        """On the standard scale, over all bands."""
        gains = self.maximum.objective.band_gains(x)
        with_first, variance = gains @ self._first_by_band, gains**2 @ self.answers.band_shares
        added = np.array([[0, with_first], [with_first, variance]])
        added[1, 1] += 2 * (1 + x[self.maximum.objective.place(GAIN_SLOPE)]) * with_first
        return np.asarray(self.maximum.objective.covariance(x) + added)

    @cached_property
    def _first_by_band(self) -> Floats:
        """Each band's share of the students, times its mean θ₁."""
        first, answers = self.maximum.at.sums.moments[:, 0], self.answers
        return np.bincount(answers.band, first, len(answers.band_shares)) / len(first)

    @property
    def unknown_gain(self) -> list[Problem]:
        if self.kind.ability != "growing" or not self.converged:
            return []
        if self.parameters.lasting_sd > _MOST_LASTING_SD and not self.answers.repeats_successes:
            message = (
                "Only wrong answers are retried, and the lasting effect of student × item comes "
                "out too large to be told from the gain. Use --model sequential."
            )
            return [Problem("not_identified", ("theta_2",), message)]
        if self.gain.se <= _MOST_GAIN_ERROR * self.maximum.objective.scale(self.maximum.at.x):
            return []
        message = (
            f"The log barely links the two occasions: the mean gain could be anything from "
            f"{self.gain.lower:.1f} to {self.gain.upper:.1f}. It needs more answers to the same "
            "items on both, and not only retries of wrong answers."
        )
        return [Problem("not_identified", ("theta_2",), message)]


@dataclass(frozen=True, eq=False)
class PropagatedFit(AttemptFit):
    """By expectation propagation, which serves every model."""

    found: Maximum

    @property
    def maximum(self) -> Maximum:
        return self.found

    @property
    def method(self) -> Method:
        return "ep"

    @cached_property
    def loglik(self) -> float:
        return self.found.objective.loglik(self.found.at.x, FINISH.sites)

    @property
    def converged(self) -> bool:
        return self.found.converged

    @property
    def evident_problems(self) -> list[Problem]:
        if not self.converged:
            message = (
                f"After {self.found.iterations} iterations the estimates still moved. Raise "
                "--max-iterations if that was the limit, or else fit a simpler model."
            )
            return [Problem("out_of_iterations", (), message)]
        known, problems = self.parameters, []
        sizes = {
            "the items' mean slope": known.slope_prior.mean,
            "the gain's SD": known.gain_sd,
            "the lasting effect's SD": known.lasting_sd,
        }
        if names := tuple(name for name, size in sizes.items() if size > STEEPEST - 0.01):
            message = (
                f"The answers are all but certain, so {' and '.join(names)} would grow without "
                f"limit, and is held at {STEEPEST:g}. Check the log for rows that repeat others."
            )
            problems.append(Problem("boundary", names, message))
        if (
            self.kind.ability == "growing"
            and known.gain_sd < VANISHED
            and not known.band_gains.any()
        ):
            message = (
                "The gain's SD is estimated as 0, so each student's gain follows from theta_1."
            )
            problems.append(Problem("boundary", ("theta_1", "theta_2"), message))
        return problems

    def _posteriors(self) -> Scores:
        means, variances = self.found.objective.moments(self.found.at)
        known = np.where(self.answers.has_rows, 1.0, np.nan)[:, None]
        return Scores(means[:, :2] * known, np.sqrt(variances[:, :2]) * known)


@dataclass(frozen=True, eq=False)
class GridFit(AttemptFit):
    """On the exact grid of `expansion`. Residuals and the errors of growth are propagated."""

    optimum: Optimum

    @cached_property
    def maximum(self) -> Maximum:
        optimum, answers = self.optimum, Answers.of(self.log, self.kind)
        model, objective = optimum.model, Objective.of(answers, self.kind)
        x = np.zeros(objective.size)
        slopes, intercepts, _, shared, *_ = objective.parts(x)
        slopes[:], intercepts[:] = model.values[self.entries_of(answers)].T
        covariance = model.population.covariance
        shared[LOG_UNIT] = math.log(covariance[0, 0]) / 2
        if self.kind.ability == "growing":
            (_, shared_part), (_, later) = covariance / covariance[0, 0]
            shared[GAIN_MEAN] = model.population.mean[1] / objective.unit(x)
            shared[GAIN_SLOPE] = shared_part - 1
            shared[GAIN_VARIANCE] = max(later - shared_part**2, 0)
        at = objective.evaluate(x, _SITES)
        return Maximum(objective, at, optimum.iterations, optimum.converged)

    def entries_of(self, answers: Answers) -> Ints:
        """The optimum's entries [curve, (slope, intercept)]."""
        places = 2 * answers.step * len(self.log.items) + answers.item
        return np.asarray(self.optimum.model.entries.by_item[places])

    @property
    def method(self) -> Method:
        return self.optimum.method

    @property
    def loglik(self) -> float:
        return self.optimum.loglik

    @property
    def converged(self) -> bool:
        return self.optimum.converged

    @property
    def evident_problems(self) -> list[Problem]:
        return evident_problems(self.optimum)

    def _posteriors(self) -> Scores:
        return score_fitted(self.optimum)
