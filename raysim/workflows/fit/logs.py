"""Fitting a log of attempts, with the model sequential, growth or skip-aware."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, get_args

import numpy as np
import pandas as pd

from raysim.errors import RaysimError, unknown
from raysim.irt.arrays import Ints
from raysim.irt.attempts.expansion import expand, links_occasions
from raysim.irt.attempts.fitting import AttemptFit, Gain, fit_expanded
from raysim.irt.attempts.log import SKIPPED, Log
from raysim.irt.attempts.models import AttemptModel, steps_of
from raysim.irt.estimation.estimate import Optimum
from raysim.irt.model.model import Model
from raysim.irt.vocabulary import Ability, AttemptModelName, ItemParameters, Scoring
from raysim.tables.layout import as_tuple
from raysim.tables.logs import AttemptLog, LogLayout, read_log
from raysim.tables.names import positions
from raysim.workflows.fit.inputs import Table, as_frame
from raysim.workflows.fit.result import Fitted

MAX_ATTEMPTS = 5


@dataclass(frozen=True, eq=False)
class FittedLog(Fitted):
    """The later ability is that of all visits after the first or, in a log without visits, of all
    attempts after the first."""

    optimum: Optimum
    found: AttemptFit
    log: AttemptLog

    @property
    def item_names(self) -> Sequence[str]:
        return self.log.items

    @property
    def ids(self) -> "pd.Index[Any]":
        return self.log.ids

    @property
    def model(self) -> Model:
        return self.found.model

    @property
    def unit(self) -> float:
        return self.found.unit

    @property
    def gain(self) -> Gain | None:
        return self.found.gain if self.found.kind.ability == "growing" else None

    @property
    def rows_left_out(self) -> dict[str, int]:
        used = self.optimum.sample.answers[self._steps >= 0].sum()
        unused = int((self.log.correct != SKIPPED).sum() - used)
        return dict(self.log.dropped) | ({"after a right answer": unused} if unused else {})

    @property
    def notes(self) -> list[str]:
        notes = [f"Left out {n:,} rows {reason}." for reason, n in self.rows_left_out.items()]
        if self.log.attempt.max() == 1:
            notes.append("The log has no second attempts: only new items show the later ability.")
        if not self.log.has_visits and self.found.kind.ability != "constant":
            notes.append(
                "The log has no visits, so the later ability is that of second and later attempts. "
                "To compare visits instead, pass --visit or --gap."
            )
        if self.found.holds_skip_slope:
            notes.append("Skipping follows ability almost strictly, so its slope is held fixed.")
        return notes

    def scores(self, method: Scoring, *, item_error: bool) -> pd.DataFrame:
        """Someone who did not return has only the first ability. If it is constant, both are it."""
        if method != "eap" or item_error:
            raise RaysimError("A fit of a log has only plain EAP scores. Ask for those.")
        (first, later), (first_se, later_se) = (x.T for x in self.found.abilities)
        table = {"theta_1": first, "se_1": first_se, "theta_2": later, "se_2": later_se}
        if self.found.kind.ability != "constant":
            table |= {"growth": later - first, "se_growth": self.found.gain_errors()}
        return pd.DataFrame(table, self.log.ids)

    def arrange(self, by_item: pd.DataFrame) -> pd.DataFrame:
        """A row for each item, or for each attempt if they are free, with skipping beside it."""
        # Each attempt has a slope on just one of the two abilities.
        if (slopes := by_item.columns[by_item.columns.str.startswith("slope_")]).size:
            slope = by_item[slopes].max(axis=1).to_numpy()
            by_item = by_item.drop(columns=slopes).assign(slope=slope)[["slope", "intercept"]]
        rows = by_item.reset_index().assign(attempt=self._steps + 1)
        rows = rows.iloc[np.flatnonzero(self.optimum.sample.answers)]
        rows = rows.drop_duplicates(["item", "attempt"]).set_index(["item", "attempt"])
        items = rows.query("attempt > 0").sort_index(level="attempt", sort_remaining=False)
        order = pd.Index(self.log.items, name="item")
        if self.found.kind.by_attempt:
            items = items.reindex(order, level="item")
        else:
            items = items.reset_index("attempt", drop=True).reindex(order)
        if self.found.kind.choices:
            items = items.join(rows.query("attempt == 0").droplevel("attempt").add_prefix("skip_"))
        return items

    @cached_property
    def _steps(self) -> Ints:
        n_items = len(self.log.items)
        return steps_of(self.found.kind, n_items, len(self.optimum.model.items) // n_items)


def fit_log(
    log: AttemptLog,
    model: AttemptModelName = "sequential",
    itemtype: str = "2pl",
    *,
    ability: Ability | None = None,
    item_parameters: ItemParameters | None = None,
    anchors: Sequence[str] = (),
    max_iterations: int | None = None,
) -> FittedLog:
    """See `raysim.fit`."""
    if ability is None and model == "sequential" and not log.has_visits:
        ability, item_parameters = "constant", item_parameters or "free"
    kind = _kind(log, model, itemtype, ability, item_parameters or "tied", anchors)
    occasions = engine_log(log)
    if log.attempt.max() == 1 and not occasions.returned.any():
        raise RaysimError(
            "The log has no second attempts and no second visits. Check the flags for attempts and "
            "visits, or fit it with --model unidimensional."
        )
    if kind.ability != "constant" and not occasions.returned.any():
        raise RaysimError(
            "Nobody in the log made a second visit, so it shows no later ability. "
            "Check --visit or --gap, or use --model sequential --ability constant."
        )
    if kind.choices and not ((log.correct == SKIPPED) & ~log.required & (log.attempt == 1)).any():
        raise RaysimError(
            "The log has no skips: rows whose outcome is empty, or is named by --skipped. "
            "Name them, or use --model growth."
        )
    specification, sample = expand(occasions, kind)
    if kind.ability == "growing" and not links_occasions(kind, sample, len(log.items)):
        raise RaysimError(
            "Growth can't be told from a change in the items, since no item parameters serve both "
            "occasions. Use --item-parameters tied, or name items that stay tied with --anchors."
        )
    found = fit_expanded(occasions, kind, specification, sample, max_iterations)
    return FittedLog(found.optimum, found, log)


def read_attempts(data: Table, layout: LogLayout) -> AttemptLog:
    layout = replace(layout, max_attempts=layout.max_attempts or MAX_ATTEMPTS)
    return read_log(as_frame(data, layout), layout)


def engine_log(log: AttemptLog) -> Log:
    """Without visits, every attempt after the first is the later occasion."""
    visit = log.visit if log.has_visits else log.attempt
    rows = log.person, log.item, visit, log.attempt, log.correct, log.required
    return Log(*rows, len(log.ids), log.items)


def _kind(
    log: AttemptLog,
    model: AttemptModelName,
    itemtype: str,
    ability: Ability | None,
    item_parameters: ItemParameters,
    anchors: Sequence[str],
) -> AttemptModel:
    for name, value, valid in (
        ("item type for a log", itemtype, ("2pl", "rasch")),
        ("ability", ability or "separate", get_args(Ability)),
        ("choice of item parameters", item_parameters, get_args(ItemParameters)),
    ):
        if value not in valid:
            raise unknown(name, value, valid)
    names = [str(anchor) for anchor in as_tuple(anchors)]
    tied = positions(names, log.items)
    if None in tied:
        raise unknown("anchor item", names[tied.index(None)], log.items)
    if tied and item_parameters == "tied":
        raise RaysimError(
            "--anchors names the items that stay tied, and here all are. "
            "Add --item-parameters free."
        )
    if model != "sequential" and ability not in (None, "growing"):
        raise RaysimError(f"The {model} model's ability is growing. Leave out --ability.")
    return AttemptModel(
        ability=(ability or "separate") if model == "sequential" else "growing",
        until_solved=model == "sequential",
        by_attempt=item_parameters == "free",
        anchors=tuple(at for at in tied if at is not None),
        choices=model == "skip-aware",
        rasch=itemtype == "rasch",
    )
