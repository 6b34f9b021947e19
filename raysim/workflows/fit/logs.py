"""Fitting a log of attempts, with the model sequential, growth or skip-aware."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from raysim.errors import RaysimError, unknown
from raysim.irt.attempts.answers import Answers
from raysim.irt.attempts.fitting import fit_attempts
from raysim.irt.attempts.log import SKIPPED
from raysim.irt.attempts.models import AttemptModel, Normal
from raysim.irt.vocabulary import Ability, AttemptModelName, ItemParameters
from raysim.tables.layout import as_tuple
from raysim.tables.logs import AttemptLog, LogLayout, read_log
from raysim.tables.names import positions
from raysim.workflows.fit.inputs import Table, as_frame
from raysim.workflows.fit.occasions import FittedOccasions, engine_log


def fit_log(
    log: AttemptLog,
    model: AttemptModelName = "sequential",
    itemtype: str = "2pl",
    *,
    ability: Ability | None = None,
    item_parameters: ItemParameters | None = None,
    anchors: Sequence[str] = (),
    slope_prior: Sequence[float] | None = None,
    intercept_prior: Sequence[float] | None = None,
    lasting_effect: bool | None = None,
    practice: bool | None = None,
    max_iterations: int | None = None,
) -> FittedOccasions:
    """See `raysim.fit`."""
    if ability is None and model == "sequential" and not log.has_visits:
        ability, item_parameters = "constant", item_parameters or "free"
    kind = _kind(log, model, itemtype, ability, item_parameters or "tied", anchors)
    if kind.rasch and slope_prior is not None:
        raise RaysimError("Rasch items have slopes of 1. Leave out --slope-prior.")
    kind = replace(
        kind,
        slope_prior=None if slope_prior is None else Normal.of(slope_prior),
        intercept_prior=None if intercept_prior is None else Normal.of(intercept_prior),
        lasting_effect=lasting_effect,
        practice=practice,
    )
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
    answers = Answers.of(occasions, kind)
    if not answers.n_curves:
        raise RaysimError("The log has only skips, and no answers. Check --response and --skipped.")
    if kind.ability == "growing" and not answers.links_occasions:
        raise RaysimError(
            "Growth can't be told from a change in the items, since no item parameters serve both "
            "occasions. Use --item-parameters tied, or name items that stay tied with --anchors."
        )
    return FittedOccasions(log, fit_attempts(occasions, kind, max_iterations, answers))


def read_attempts(data: Table, layout: LogLayout) -> AttemptLog:
    return read_log(as_frame(data, layout), layout)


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
