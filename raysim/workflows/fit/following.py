"""A fitted model of a log, apart from its fitting, for following students through another log."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from raysim.errors import RaysimError
from raysim.interface import Public
from raysim.irt.arrays import Bools, Floats
from raysim.irt.vocabulary import Scoring
from raysim.tables.continuation import Continued, continued
from raysim.tables.labels import column_names
from raysim.tables.logs import AttemptLog, LogLayout, read_log
from raysim.workflows.fit.inputs import Table, as_frame

_OPTIONS = ("carry_on", "learn_items")


class LogModel(ABC):
    """The logs that it is given list the fitted items and skills before any new ones."""

    @abstractmethod
    def predict(self, log: AttemptLog, teaches: Bools | None = None) -> Floats:
        """Each entry's probability of a right answer, from its person's earlier ones.

        The items stay as they were fitted, but for what they learn from the entries in `teaches`.
        """

    @abstractmethod
    def scores(self, log: AttemptLog) -> pd.DataFrame:
        """A row for each person."""

    @abstractmethod
    def trajectories(self, log: AttemptLog) -> pd.DataFrame:
        """The ability after each of the log's entries, which are its index."""


def plain_eap(method: Scoring, *, item_error: bool = False) -> None:
    if method != "eap" or item_error:
        raise RaysimError("A fit of a log has only plain EAP scores. Ask for those.")


def left_out(dropped: Mapping[str, int]) -> list[str]:
    return [f"Left out {n:,} rows {reason}." for reason, n in dropped.items()]


@dataclass(frozen=True, eq=False)
class LogCalibration(metaclass=Public, internal=["follow", "log"]):
    """A model, and the log that it was fitted to, from which known students carry on.

    The keywords of its methods describe the new log, as those of `raysim.fit` do. The fit's own
    apply unless others are given. A student whose id is known carries on from the rows that the
    new log does not repeat: `carry_on=True` takes them all, and `False` none.
    """

    model: LogModel
    log: AttemptLog
    layout: LogLayout

    def score(self, data: Table, method: Scoring = "eap", **options: Any) -> pd.DataFrame:
        """Each student's abilities at the end of the log."""
        plain_eap(method)
        return self.follow(data, **options).scores()

    def predictions(
        self, data: Table, *, learn_items: bool = False, **options: Any
    ) -> pd.DataFrame:
        """The log's rows in order, with `p_correct` from each student's earlier rows alone.

        With `learn_items`, the items also learn from the students who come earlier in the log.
        """
        return self.follow(data, **options).predictions(learn_items=learn_items)

    def trajectories(self, data: Table | None = None, **options: Any) -> pd.DataFrame:
        """Each student's ability after each row, overall and in the row's skills.

        Without `data`, these are of the fitted log.
        """
        if data is None:
            return self.model.trajectories(self.log).reset_index(drop=True)
        return self.follow(data, **options).trajectories()

    def follow(self, data: Table, *, carry_on: bool | None = None, **layout: Any) -> "Followed":
        fitted = self.layout.for_other_files()
        frame = as_frame(data, fitted.overlaid(layout, _OPTIONS))
        log = read_log(frame, fitted.within(column_names(frame)).overlaid(layout))
        return Followed(self, frame, continued(self.log, log, carry_on))


@dataclass(frozen=True, eq=False)
class Followed:
    """A new log under a fitted model."""

    calibration: LogCalibration
    frame: pd.DataFrame
    continued: Continued

    @property
    def notes(self) -> list[str]:
        (log, is_new, n_known), fitted = self.continued, self.calibration.log
        n_carried = len(np.unique(log.person[~is_new]))
        n_items, n_skills = len(log.items) - len(fitted.items), len(log.skills) - len(fitted.skills)
        said = {
            f"Known students who carry on from the fitted log: {n_carried:,}. "
            "If these ids are other people's, pass --no-carry-on.": n_carried,
            f"Known students who start afresh: {n_known - n_carried:,}. If this log's rows follow "
            "the fitted ones instead of repeating them, pass --carry-on.": n_known - n_carried,
            f"New items, taken to be like the fitted ones: {n_items:,}. For predictions that "
            "learn them from this log's other students, pass --learn-items.": n_items,
            f"New skills, taken to be like the fitted ones: {n_skills:,}.": n_skills,
        }
        return [*left_out(log.dropped), *(note for note, applies in said.items() if applies)]

    def scores(self) -> pd.DataFrame:
        return self.calibration.model.scores(self.continued.log)

    def trajectories(self) -> pd.DataFrame:
        table = self.calibration.model.trajectories(self.continued.log)
        return table[self.continued.is_new[table.index]].reset_index(drop=True)

    def predictions(self, *, learn_items: bool = False) -> pd.DataFrame:
        """A row that is left out has none. A table of counts becomes a row for each attempt."""
        log, is_new, _ = self.continued
        p = self.calibration.model.predict(log, is_new if learn_items else None)[is_new]
        if log.row is None:
            return entries(log.take(is_new)).assign(p_correct=p)
        by_row = np.full(len(self.frame), np.nan)
        by_row[log.row[is_new]] = p
        return self.frame.assign(p_correct=by_row)


def steps(log: AttemptLog) -> pd.DataFrame:
    """The `entries`, each with its place among its person's."""
    place = np.arange(len(log.person)) - np.searchsorted(log.person, log.person)
    return entries(log).assign(step=place + 1)


def entries(log: AttemptLog) -> pd.DataFrame:
    """Whose each entry is, at what, and how it went."""
    table = pd.DataFrame(
        {
            "item": pd.Categorical.from_codes(log.item, pd.Index(log.items)),
            "visit": log.visit,
            "attempt": log.attempt,
            "correct": pd.arrays.IntegerArray(log.correct.astype(np.int8), log.correct < 0),
        },
        copy=False,
    )
    table.insert(0, str(log.ids.name), log.ids[log.person], allow_duplicates=True)
    return table
