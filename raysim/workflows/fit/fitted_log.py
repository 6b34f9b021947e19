"""A fitted model of a log of attempts, in the user's terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from raysim.errors import RaysimError, listed
from raysim.irt.attempts.accuracy import Accuracy
from raysim.irt.attempts.log import SKIPPED
from raysim.irt.attempts.reporting import LogOptimum
from raysim.irt.attempts.results import AttemptFit, Gain
from raysim.irt.estimation.diagnosis import Problem
from raysim.irt.estimation.estimate import Optimum
from raysim.irt.model.delta_method import Uncertainty
from raysim.irt.vocabulary import Scoring
from raysim.tables.logs import AttemptLog
from raysim.workflows.fit.fitted import Fitted, Overview

# The accuracy of later attempts and visits is given together.
_LAST_SHOWN = 10


@dataclass(frozen=True, eq=False)
class FittedLog(Fitted):
    """The later ability is that of all visits after the first or, in a log without visits, of all
    attempts after the first. Its `optimum` has only a `model` and whether it `converged`."""

    optimum: Optimum
    found: AttemptFit
    log: AttemptLog

    @classmethod
    def of(cls, found: AttemptFit, log: AttemptLog) -> "FittedLog":
        return cls(cast(Optimum, LogOptimum(found)), found, log)

    @property
    def item_names(self) -> Sequence[str]:
        return self.log.items

    @property
    def ids(self) -> "pd.Index[Any]":
        return self.log.ids

    def overview(self) -> Overview:
        found = self.found
        counts = self._reported.n_parameters, int(found.answers.has_rows.sum())
        return Overview(found.method, found.maximum.iterations, found.loglik, *counts)

    def mcse(self) -> None:
        return None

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

    @property
    def accuracy(self) -> pd.DataFrame:
        """The observed and expected share of right answers, by attempt and by visit."""
        tables = {
            by: pd.DataFrame(each._asdict(), _labels(each)).drop(columns="group")
            for by, each in self._accuracy.items()
        }
        return pd.concat(tables, names=["by", "number"])

    def problems(self) -> list[Problem]:
        found = self.found
        misfit = self._misfit() if found.converged else []
        return [*found.unknown_gain, *misfit, *found.evident_problems]

    @property
    def rows_left_out(self) -> dict[str, int]:
        unused = int((self.log.correct != SKIPPED).sum() - self.found.answers.is_answer.sum())
        return dict(self.log.dropped) | ({"after a right answer": unused} if unused else {})

    @property
    def notes(self) -> list[str]:
        kind = self.found.kind
        notes = [f"Left out {n:,} rows {reason}." for reason, n in self.rows_left_out.items()]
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
        """Someone who did not return has only the first ability. If it is constant, both are it.

        Errors include that of the population, unless the model takes all of it as known.
        """
        if method != "eap":
            raise RaysimError("A fit of a log has only EAP scores. Ask for those.")
        kind = self.found.kind
        is_known = kind.has_fixed_priors and kind.ability != "growing"
        theta, se = self.found.scores(with_estimates_error=item_error or not is_known)
        names = ["theta_1", "se_1", "theta_2", "se_2", "growth", "se_growth"]
        table = pd.DataFrame(np.stack((theta, se), axis=2).reshape(-1, 6), self.log.ids, names)
        return table.iloc[:, :4] if kind.ability == "constant" else table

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

    @property
    def _reported(self) -> LogOptimum:
        return cast(LogOptimum, self.optimum)

    @cached_property
    def _uncertainty(self) -> Uncertainty:
        return self._reported.uncertainty

    @cached_property
    def _accuracy(self) -> dict[str, Accuracy]:
        return {
            by: Accuracy.of(self.found, np.minimum(getattr(self.log, by), _LAST_SHOWN))
            for by in ("attempt", "visit")
        }

    def _misfit(self) -> list[Problem]:
        off = self.accuracy[np.concatenate([each.misfitting() for each in self._accuracy.values()])]
        if off.empty:
            return []
        names = tuple(f"{by} {number}" for by, number in off.index)
        worst = int(np.argmax((off.observed - off.expected).abs() * off.answers))
        remedy = (
            "Two occasions are too few for this log: try --model dynamic"
            if self.found.kind.ability == "growing"
            else "Try --model growth or dynamic"
        )
        message = (
            f"The model misfits {listed(names, 6)}. On {names[worst]} it expects "
            f"{off.expected.iloc[worst]:.0%} right, and the log has "
            f"{off.observed.iloc[worst]:.0%}. {remedy}."
        )
        return [Problem("misfit", names, message)]


def _labels(accuracy: Accuracy) -> list[str]:
    return [f"{number}{'+' * (number == _LAST_SHOWN)}" for number in accuracy.group.tolist()]
