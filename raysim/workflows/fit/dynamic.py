"""Fitting a log of attempts with the dynamic model, and its tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.dynamic.estimation import DynamicFit, estimate, marginal_loglik
from raysim.irt.dynamic.histories import BETWEEN_VISITS, Histories, typical_pause
from raysim.irt.dynamic.model import DynamicModel
from raysim.irt.dynamic.parameters import Parameters, item_parameters, skill_parameters
from raysim.irt.estimation.diagnosis import Problem
from raysim.irt.vocabulary import Scoring
from raysim.tables.logs import AttemptLog
from raysim.workflows.fit.estimates import beside
from raysim.workflows.fit.fitted import Overview
from raysim.workflows.fit.fitted_log import FittedLog
from raysim.workflows.fit.following import LogModel, plain_eap, steps

_STARTING = ["ability_sd", "ability_passing_sd"]


@dataclass(frozen=True, eq=False)
class DynamicLogModel(LogModel):
    """`pause` is the typical time between a student's answers, in the unit of the log's times."""

    model: DynamicModel
    pause: float

    def predict(self, log: AttemptLog, teaches: Bools | None = None) -> Floats:
        model, histories = self.applied_to(log)
        return model.predict(histories, teaches)

    def trajectories(self, log: AttemptLog) -> pd.DataFrame:
        """An entry with several skills has a row for each."""
        model, histories = self.applied_to(log)
        theta, se, _ = model.trajectories(histories)
        table = steps(log).assign(theta=theta[:, 0], se=se[:, 0])
        if not log.skills:
            return table
        entry, k, skill = by_skill(histories, log.skills)
        return table.iloc[entry].assign(
            skill=skill, theta_skill=theta[entry, 1 + k], se_skill=se[entry, 1 + k]
        )

    def scores(self, log: AttemptLog) -> pd.DataFrame:
        """The ability after a person's last row, and in each skill after their last row in it."""
        model, histories = self.applied_to(log)
        found = model.trajectories(histories)
        scores = np.full((len(log.ids), 1 + len(log.skills), 2), np.nan, np.float32)
        abilities = np.column_stack(
            (np.zeros(len(histories.skills), np.int32), 1 + histories.skills)
        )
        entry, k = np.nonzero(~np.isnan(found.theta))
        # Where a cell is assigned more than once, its last value stays.
        cell = log.person[entry], abilities[histories.skill_set[entry], k]
        scores[cell] = np.column_stack((found.theta[entry, k], found.se[entry, k]))
        ends = ["", *(f"_{skill}" for skill in log.skills)]
        columns = [stem + end for end in ends for stem in ("theta", "se")]
        return pd.DataFrame(scores.reshape(len(log.ids), -1), log.ids, columns, copy=False)

    def applied_to(self, log: AttemptLog) -> tuple[DynamicModel, Histories]:
        histories = as_histories(log, self.pause)
        return self.model.extended(histories.n_skills, histories.n_items), histories


def as_histories(log: AttemptLog, pause: float = 1.0) -> Histories:
    """Without times, visits are a long break apart."""
    time = None if log.time is None else log.time / pause
    if time is None and log.visit.max() > 1:
        time = np.arange(len(log.visit)) + BETWEEN_VISITS * log.visit
    numbers = {skill: number for number, skill in enumerate(log.skills)}
    sets = log.skill_sets or ((),)
    skills = np.full((len(sets), max(map(len, sets))), -1, np.int32)
    for listed, names in zip(skills, sets, strict=True):
        listed[: len(names)] = [numbers[name] for name in names]
    skill_set = np.zeros_like(log.item) if log.skill_set is None else log.skill_set
    rows = log.person, log.item, log.correct, skill_set
    return Histories(*rows, skills, time, len(log.items), len(numbers))


def by_skill(
    histories: Histories, names: Sequence[str]
) -> tuple[Ints, Ints, "pd.Categorical[str]"]:
    """Each row once for each of its skills, or once without any: the row, which skill, its name."""
    skills = histories.skills[histories.skill_set]
    row, k = np.nonzero((skills >= 0) | (np.arange(skills.shape[1]) == 0))
    return row, k, pd.Categorical.from_codes(skills[row, k], pd.Index(names))


class _Estimates(NamedTuple):
    items: pd.DataFrame
    difficulties: pd.DataFrame
    means: "pd.Series[float]"
    covariance: pd.DataFrame

    @classmethod
    def of(cls, by_item: pd.DataFrame, variance: float) -> Self:
        """The factor is the ability overall at a student's first answer."""
        factors = pd.Index(["theta"], name="factor")
        return cls(
            by_item.drop(columns="difficulty"),
            by_item[["difficulty"]],
            pd.Series(0.0, factors, name="mean"),
            pd.DataFrame(variance, factors, list(factors)),
        )


def _table(parameters: Parameters, names: Sequence[str], kind: str) -> pd.DataFrame:
    table = pd.DataFrame(parameters._asdict(), pd.Index(list(names), dtype="str", name=kind))
    return table.dropna(axis=1, how="all")


@dataclass(frozen=True, eq=False)
class FittedDynamic(FittedLog):
    found: DynamicFit
    pause: float

    def expected(self) -> tuple[Ints, Floats]:
        """From the student's earlier rows."""
        used = np.flatnonzero(self.log.correct >= 0)
        return used, self.log_model.predict(self.log)[used]

    @property
    def log_model(self) -> DynamicLogModel:
        return DynamicLogModel(self.found.model, self.pause)

    def scores(self, method: Scoring, *, item_error: bool) -> pd.DataFrame:
        plain_eap(method, item_error=item_error)
        return self.log_model.scores(self.log)

    def problems(self) -> list[Problem]:
        if self.uniform_answers:
            return self.uniform_answers
        if self.found.converged:
            return self.misfit("Check that the rows are in order of time, and name any --skill")
        message = "The hyperparameters were still moving. Raise --max-iterations."
        return [Problem("out_of_iterations", (), message)]

    def overview(self) -> Overview:
        """The likelihood is that of each answer given all earlier ones, with the items unknown."""
        model, histories = self.log_model.applied_to(self.log)
        n_persons = len(np.unique(histories.person[histories.answered]))
        loglik = marginal_loglik(model, histories)
        return Overview("filter", self.found.iterations, loglik, len(self._values), n_persons)

    def estimates(self) -> _Estimates:
        return _Estimates.of(self._items[0], self._values[_STARTING].pow(2).sum())

    def errors(self) -> _Estimates:
        gradient = 2 * self._values[_STARTING]
        variance = gradient @ self.vcov().loc[_STARTING, _STARTING] @ gradient
        return _Estimates.of(self._items[1], float(np.sqrt(variance)))

    def vcov(self) -> pd.DataFrame:
        """Of the hyperparameters."""
        assert self.found.model.uncertainty
        names = self._values.index
        return pd.DataFrame(self.found.model.uncertainty.covariance, names, list(names))

    @property
    def estimates_covariance(self) -> bool:
        return False

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {}
        if skills := self.log.skills:
            values, errors = (
                _table(x, skills, "skill") for x in skill_parameters(self.found.model)
            )
            tables["skills"] = beside({"": values, "_se": errors})
        se = np.sqrt(np.diag(self.vcov()))
        tables["hyperparameters"] = self._values.to_frame("estimate").assign(se=se)
        return tables | {"accuracy": self.accuracy}

    @cached_property
    def _values(self) -> "pd.Series[float]":
        return pd.Series(self.found.model.hyperparameters).rename_axis("hyperparameter")

    @cached_property
    def _items(self) -> list[pd.DataFrame]:
        """The estimates, and their errors."""
        found = item_parameters(*self.log_model.applied_to(self.log))
        return [_table(each, self.log.items, "item") for each in found]


def fit_dynamic(
    log: AttemptLog, itemtype: str = "2pl", max_iterations: int | None = None
) -> FittedDynamic:
    pause = 1.0 if log.time is None else typical_pause(log.person, log.time)
    return FittedDynamic(log, estimate(as_histories(log, pause), itemtype, max_iterations), pause)
