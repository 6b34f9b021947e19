"""Fitting a log of attempts: `raysim.fit` with the model sequential, growth or skip-aware."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd

from raysim.errors import RaysimError, unknown
from raysim.irt.arrays import Ints
from raysim.irt.attempt_models import AttemptModel, steps_of
from raysim.irt.attempts import SKIPPED, AttemptFit, Gain, Log, fit_prepared, prepare
from raysim.irt.estimation import Estimate
from raysim.irt.natural import Natural
from raysim.irt.responses import Responses
from raysim.irt.vocabulary import Ability, AttemptModelName, ItemParameters, ItemType
from raysim.tables.layout import as_tuple
from raysim.tables.logs import AttemptLog, LogLayout, read_log
from raysim.tables.names import positions
from raysim.workflows.fitted import Fitted
from raysim.workflows.inputs import Table, as_frame

MAX_ATTEMPTS = 5


class LogParameters(NamedTuple):
    items: pd.DataFrame
    means: "pd.Series[float]"
    covariance: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class LogFit(Fitted):
    """A model of attempts, fitted. The later ability is that of all visits after the first or, in
    a log without visits, of all attempts after the first."""

    estimate: Estimate
    found: AttemptFit
    log: AttemptLog
    model: str
    itemtype: ItemType

    @property
    def item_names(self) -> Sequence[str]:
        return self.log.items

    @property
    def items(self) -> pd.DataFrame:
        """Slopes and intercepts: for each attempt if they are free, and of skipping if modelled."""
        return self._tables(self.found.parameters).items

    @property
    def means(self) -> "pd.Series[float]":
        return self._tables(self.found.parameters).means

    @property
    def covariance(self) -> pd.DataFrame:
        return self._tables(self.found.parameters).covariance

    @cached_property
    def se(self) -> LogParameters:
        return self._tables(self.found.errors)

    @property
    def gain(self) -> Gain | None:
        """The distribution of θ₂ − θ₁, where the model estimates it."""
        return self.found.gain if self.found.kind.ability == "growing" else None

    @cached_property
    def rows_left_out(self) -> dict[str, int]:
        """Rows of the log that the model does not use, by reason. Skips are not counted."""
        counts = self.estimate.likelihood.responses.answers
        unused = int((self.log.correct != SKIPPED).sum() - counts[self._steps >= 0].sum())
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

    def scores(self) -> pd.DataFrame:
        """Each student's EAP abilities and growth with their standard errors.

        Someone who did not return has only the first ability. If ability is constant, both are it.
        """
        (first, later), (first_se, later_se) = (x.T for x in self.found.abilities)
        table = {"theta_1": first, "se_1": first_se, "theta_2": later, "se_2": later_se}
        if self.found.kind.ability != "constant":
            table |= {"growth": later - first, "se_growth": self.found.gain_errors()}
        return pd.DataFrame(table, self.log.ids)

    @cached_property
    def _steps(self) -> Ints:
        n_items = len(self.log.items)
        return steps_of(self.found.kind, n_items, len(self.estimate.model.items) // n_items)

    def _tables(self, values: Natural) -> LogParameters:
        slopes = np.fmax.reduce(values.slopes, axis=1)
        rows = pd.DataFrame({"slope": slopes, "intercept": values.intercepts[:, 0]})
        rows = rows.assign(item=self.estimate.model.items, attempt=self._steps + 1)
        rows = rows.iloc[np.flatnonzero(self.estimate.likelihood.responses.answers)]
        rows = rows.drop_duplicates(["item", "attempt"]).set_index(["item", "attempt"])
        items = rows.query("attempt > 0").sort_index(level="attempt", sort_remaining=False)
        order = pd.Index(self.log.items, name="item")
        if self.found.kind.by_attempt:
            items = items.reindex(order, level="item")
        else:
            items = items.reset_index("attempt", drop=True).reindex(order)
        if self.found.kind.choices:
            items = items.join(rows.query("attempt == 0").droplevel("attempt").add_prefix("skip_"))
        factors = pd.Index(self.estimate.model.factors, name="factor")
        means = pd.Series(values.means, factors, name="mean")
        return LogParameters(items, means, pd.DataFrame(values.covariance, factors, list(factors)))


def fit_log(data: Table, **options: Any) -> LogFit:
    """Fit a log with a row for each attempt, or a wide table of attempt counts.

    The options are those of `fit_attempts`, and the fields of `LogLayout`.
    """
    layout = {name: options.pop(name) for name in options.keys() & LogLayout.keywords()}
    return fit_attempts(read_attempts(data, **layout), **options)


def fit_attempts(
    log: AttemptLog,
    *,
    model: AttemptModelName = "sequential",
    itemtype: ItemType = "2pl",
    ability: Ability | None = None,
    item_parameters: ItemParameters | None = None,
    anchors: Sequence[str] = (),
    max_iterations: int | None = None,
) -> LogFit:
    """Fit a model of attempts.

    Args:
        log: From `read_attempts`.
        model: "sequential" ends an item at its first success. "growth" uses every answer and
            estimates the gain, and "skip-aware" also learns from what was skipped.
        itemtype: "2pl" or "rasch".
        ability: The later ability of the sequential model. By default it is "separate" if the log
            has visits, as in Li et al. (2022), and otherwise "constant", as in Tutz (1990).
        item_parameters: Across attempts. "tied", unless the ability is constant by default.
        anchors: Items that stay tied when the others are free.
        max_iterations: 500 unless given.
    """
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
    specification, responses = prepare(occasions, kind)
    if kind.ability == "growing":
        _check_linked(kind, responses, len(log.items))
    found = fit_prepared(occasions, kind, specification, responses, max_iterations=max_iterations)
    return LogFit(found.estimate, found, log, model, itemtype)


def read_attempts(data: Table, **layout: Any) -> AttemptLog:
    described = LogLayout.of(layout)
    described = replace(described, max_attempts=described.max_attempts or MAX_ATTEMPTS)
    return read_log(as_frame(data, described), described)


def engine_log(log: AttemptLog) -> Log:
    """Without visits, every attempt after the first is the later occasion."""
    visit = log.visit if log.has_visits else log.attempt
    rows = log.person, log.item, visit, log.attempt, log.correct, log.required
    return Log(*rows, len(log.ids), log.items)


def _kind(
    log: AttemptLog,
    model: AttemptModelName,
    itemtype: ItemType,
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


def _check_linked(kind: AttemptModel, responses: Responses, n_items: int) -> None:
    """Growth needs some item parameters that were met on both occasions."""
    seen = np.flatnonzero(responses.answers)
    steps = steps_of(kind, n_items, responses.n_items // n_items)[seen]
    keys, later = steps * n_items + seen % n_items, seen // n_items % 2 == 1
    if not np.intersect1d(keys[later & (steps >= 0)], keys[~later]).size:
        raise RaysimError(
            "Growth can't be told from a change in the items, since no item parameters serve both "
            "occasions. Use --item-parameters tied, or name items that stay tied with --anchors."
        )
