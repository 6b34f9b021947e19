"""What the fits of all models of a log have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from raysim.errors import listed
from raysim.irt.arrays import Floats, Ints
from raysim.irt.assessment.accuracy import Accuracy
from raysim.irt.estimation.diagnosis import Problem
from raysim.tables.logs import AttemptLog
from raysim.workflows.fit.fitted import Fitted
from raysim.workflows.fit.following import left_out

# The accuracy of later attempts and visits is given together.
_LAST_SHOWN = 10


@dataclass(frozen=True, eq=False)
class FittedLog(Fitted):
    log: AttemptLog

    @abstractmethod
    def expected(self) -> tuple[Ints, Floats]:
        """The log's entries whose answers the model uses, and its expectation of each."""

    @property
    def item_names(self) -> Sequence[str]:
        return self.log.items

    @property
    def ids(self) -> "pd.Index[Any]":
        return self.log.ids

    @property
    def rows_left_out(self) -> dict[str, int]:
        return dict(self.log.dropped)

    @property
    def notes(self) -> list[str]:
        return left_out(self.rows_left_out)

    def mcse(self) -> None:
        return None

    @property
    def accuracy(self) -> pd.DataFrame:
        """The observed and expected share of right answers, by attempt and by visit."""
        tables = {
            by: pd.DataFrame(each._asdict(), _labels(each)).drop(columns="group")
            for by, each in self._accuracy.items()
        }
        return pd.concat(tables, names=["by", "number"])

    @property
    def uniform_answers(self) -> list[Problem]:
        outcomes = [
            name for k, name in enumerate(("wrong", "right")) if (self.log.correct == k).any()
        ]
        if len(outcomes) > 1:
            return []
        message = (
            f"Every answer is {outcomes[0]}, so the estimates come from the priors alone. "
            "Check --response, --pass-mark and any filter on the rows."
        )
        return [Problem("not_identified", (), message)]

    def misfit(self, remedy: str) -> list[Problem]:
        off = self.accuracy[np.concatenate([each.misfitting() for each in self._accuracy.values()])]
        if off.empty:
            return []
        names = tuple(f"{by} {number}" for by, number in off.index)
        worst = int(np.argmax((off.observed - off.expected).abs() * off.answers))
        message = (
            f"The model misfits {listed(names, 6)}. On {names[worst]} it expects "
            f"{off.expected.iloc[worst]:.0%} right, and the log has "
            f"{off.observed.iloc[worst]:.0%}. {remedy}."
        )
        return [Problem("misfit", names, message)]

    @cached_property
    def _accuracy(self) -> dict[str, Accuracy]:
        log, (used, expected) = self.log, self.expected()
        return {
            by: Accuracy.of(np.minimum(numbers[used], _LAST_SHOWN), log.correct[used], expected)
            for by, numbers in (("attempt", log.attempt), ("visit", log.visit))
        }


def _labels(accuracy: Accuracy) -> list[str]:
    return [f"{number}{'+' * (number == _LAST_SHOWN)}" for number in accuracy.group.tolist()]
