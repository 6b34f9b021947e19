"""A fitted model of a log with two occasions, in the user's terms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.attempts.calibration import OccasionModel
from raysim.irt.attempts.covariance import SharedError
from raysim.irt.attempts.log import SKIPPED, Log
from raysim.irt.attempts.models import AttemptModel
from raysim.irt.attempts.reporting import Reported
from raysim.irt.attempts.results import AttemptFit, Gain
from raysim.irt.estimation.diagnosis import Problem
from raysim.irt.model.delta_method import Uncertainty
from raysim.irt.model.model import Model
from raysim.irt.scoring.scores import Scores
from raysim.irt.vocabulary import Scoring
from raysim.tables.logs import AttemptLog
from raysim.workflows.fit.fitted import Overview
from raysim.workflows.fit.fitted_log import FittedLog
from raysim.workflows.fit.following import LogModel, plain_eap, steps


def engine_log(log: AttemptLog) -> Log:
    """Without visits, every attempt after the first is the later occasion."""
    visit = log.visit if log.has_visits else np.minimum(log.attempt, 2)
    rows = log.person, log.item, visit, log.attempt, log.correct, log.required
    return Log(*rows, len(log.ids), log.items)


@dataclass(frozen=True, eq=False)
class OccasionLogModel(LogModel):
    """A fit's shared `error` is costly, and is computed only for scores."""

    model: OccasionModel
    error: Callable[[], SharedError | None]

    def predict(self, log: AttemptLog, teaches: Bools | None = None) -> Floats:
        return self.model.forecast(engine_log(log), teaches).p

    def trajectories(self, log: AttemptLog) -> pd.DataFrame:
        _, theta, se = self.model.forecast(engine_log(log))
        return steps(log).assign(theta=theta, se=se)

    def scores(self, log: AttemptLog) -> pd.DataFrame:
        scores = self.model.scores(engine_log(log), self.error())
        return _score_table(scores, log, self.model.kind)


def _score_table(scores: Scores, log: AttemptLog, kind: AttemptModel) -> pd.DataFrame:
    """Someone who did not return has only the first ability. If it is constant, both are it."""
    names = ["theta_1", "se_1", "theta_2", "se_2", "growth", "se_growth"]
    table = pd.DataFrame(np.stack(scores, axis=2).reshape(-1, 6), log.ids, names)
    return table.iloc[:, :4] if kind.ability == "constant" else table


@dataclass(frozen=True, eq=False)
class FittedOccasions(FittedLog):
    """The later ability is that of all visits after the first or, in a log without visits, of all
    attempts after the first."""

    found: AttemptFit

    @property
    def model(self) -> Model:
        return self._reported.model

    @property
    def log_model(self) -> OccasionLogModel:
        found = self.found
        return OccasionLogModel(
            OccasionModel(found.kind, found.parameters),
            lambda: None if found.kind.takes_all_as_known else found.covariance.shared_error,
        )

    def expected(self) -> tuple[Ints, Floats]:
        """Over the student's posterior. Unlike an expectation over the population, that stays right
        when students choose what to retry by how they did."""
        answers, residuals = self.found.answers, self.found.maximum.at.sums.residuals
        used = answers.source[answers.is_answer]
        return used, self.log.correct[used] - residuals[answers.is_answer].astype(float)

    def overview(self) -> Overview:
        found = self.found
        counts = self._reported.n_parameters, int(found.answers.has_rows.sum())
        return Overview(found.method, found.maximum.iterations, found.loglik, *counts)

    @property
    def estimates_covariance(self) -> bool:
        return self.found.kind.rasch or self.found.kind.ability in ("additive", "growing")

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"priors": self.priors}
        if self.lasting_sd is not None:
            effect = pd.Index(["student × item"], name="lasting_effect")
            tables["lasting_effect"] = pd.DataFrame({"sd": self.lasting_sd}, effect)
        if self.practice is not None:
            tables["practice"] = self.practice.to_frame()
        return tables | {"accuracy": self.accuracy}

    @property
    def gain(self) -> Gain | None:
        return self.found.gain if self.found.kind.ability == "growing" else None

    @property
    def priors(self) -> pd.DataFrame:
        """The `mean` and `sd` of the items' slopes and intercepts, and whether `estimated`."""
        known, kind = self.found.parameters, self.found.kind
        names = pd.Index(["slope", "intercept"], name="prior")
        table = pd.DataFrame([known.slope_prior, known.intercept_prior], names)
        table["estimated"] = [kind.slope_prior is None, kind.intercept_prior is None]
        return table.iloc[int(kind.rasch) :]

    @property
    def lasting_sd(self) -> float | None:
        """The SD in logits of the effect of student × item, if the model has one."""
        return self.found.parameters.lasting_sd if self.found.kind.lasting_effect else None

    @property
    def practice(self) -> "pd.Series[float] | None":
        """What so many earlier answers to an item within a visit add to ability on it."""
        known, maximum = self.found.parameters, self.found.maximum
        if not known.practice.any():
            return None
        added = maximum.objective.scale(maximum.at.x) * known.practice
        return pd.Series(added, pd.Index(known.repeats, name="repeats"), name="practice").iloc[1:]

    def problems(self) -> list[Problem]:
        if self.uniform_answers:
            return self.uniform_answers
        found, remedy = self.found, "Try --model growth or dynamic"
        if found.kind.ability == "growing":
            remedy = "Two occasions are too few for this log: try --model dynamic"
        misfit = self.misfit(remedy) if found.converged else []
        return [*found.unknown_gain, *misfit, *found.evident_problems]

    @property
    def rows_left_out(self) -> dict[str, int]:
        unused = int((self.log.correct != SKIPPED).sum() - self.found.answers.is_answer.sum())
        return super().rows_left_out | ({"after a right answer": unused} if unused else {})

    @property
    def notes(self) -> list[str]:
        kind, notes = self.found.kind, super().notes
        if self.log.attempt.max() == 1:
            notes.append("The log has no second attempts: only new items show the later ability.")
        if not self.log.has_visits and kind.ability != "constant":
            later = "second attempts" if kind.practice else "second and later attempts"
            notes.append(
                f"The log has no visits, so the later ability is that of {later}. "
                "To compare visits instead, pass --visit or --gap."
            )
        if kind.ability == "growing" and kind.practice and not self.found.answers.repeats_successes:
            notes.append(
                "Only wrong answers are retried, so only the model's form tells the gain from "
                "practice and from the lasting effect of student × item."
            )
        if self.found.holds_skip_slope:
            notes.append(
                "Skipping follows ability almost strictly, so its slope has no finite value."
            )
        return notes

    def scores(self, method: Scoring, *, item_error: bool) -> pd.DataFrame:
        """Errors include that of the population, unless the model takes all of it as known."""
        plain_eap(method)
        kind = self.found.kind
        scores = self.found.scores(with_estimates_error=item_error or not kind.takes_all_as_known)
        return _score_table(scores, self.log, kind)

    def arrange(self, by_item: pd.DataFrame) -> pd.DataFrame:
        """A row for each item, or for each attempt if they are free, with skipping beside it."""
        rows = by_item.rename(columns={"slope_theta_1": "slope"})
        rows = rows.drop(columns="slope_theta_2", errors="ignore")
        rows = rows.assign(attempt=self._reported.step + 1)
        rows = rows.set_index("attempt", append=True)
        items, order = rows.query("attempt > 0"), pd.Index(self.log.items, name="item")
        if self.found.kind.by_attempt:
            items = items.reindex(order, level="item")
        else:
            items = items.reset_index("attempt", drop=True).reindex(order)
        if self.found.kind.choices:
            items = items.join(rows.query("attempt == 0").droplevel("attempt").add_prefix("skip_"))
        return items

    @cached_property
    def _reported(self) -> Reported:
        return Reported(self.found)

    @cached_property
    def _uncertainty(self) -> Uncertainty:
        return self._reported.uncertainty
