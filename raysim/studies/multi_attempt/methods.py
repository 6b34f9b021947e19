"""Ways to estimate both visits' abilities from a log. Each returns EAP scores [person, visit]."""

from dataclasses import replace
from typing import Literal

import numpy as np

from raysim.irt.attempts.expansion import expand
from raysim.irt.attempts.fitting import fit_expanded
from raysim.irt.attempts.log import SKIPPED, Log
from raysim.irt.attempts.models import GROWTH, SKIP_AWARE, AttemptModel
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.diagnosis import evident_problems
from raysim.irt.model.constraints import Fix, constrain
from raysim.irt.model.model import Model
from raysim.irt.scoring.scores import Scores
from raysim.irt.vocabulary import Ability
from raysim.studies.multi_attempt.log import Truth
from raysim.studies.status import record


def sequential(
    log: Log,
    *,
    loading: Ability = "separate",
    itemtype: Literal["2pl", "rasch"] = "2pl",
    item_parameters: Literal["estimated", "known", "free"] = "estimated",
    truth: Truth | None = None,
) -> Scores:
    """The paper's sequential model, whose likelihood ends at an item's first success."""
    kind = AttemptModel(loading, by_attempt=item_parameters == "free", rasch=itemtype == "rasch")
    model, sample = expand(log, kind)
    if item_parameters == "known":
        if truth is None:
            raise ValueError("Known item parameters need the truth: declare the method an oracle.")
        copies = len(model.items) // len(log.items)
        slope, intercept = np.tile((truth.slope, -truth.slope * truth.difficulty), copies)
        model = constrain(model, [Fix("slope", slope), Fix("intercept", intercept)])
    return _scores(log, kind, model, sample)


def first_attempts(log: Log) -> Scores:
    """A 2PL model of first attempts only, with one ability for both visits."""
    first = replace(log, correct=np.where(log.attempt == 1, log.correct, np.int32(SKIPPED)))
    kind = AttemptModel("constant")
    return _scores(log, kind, *expand(first, kind))


def growth(log: Log) -> Scores:
    """Every response counts, and the second ability is the first plus a normal gain."""
    return _scores(log, GROWTH, *expand(log, GROWTH))


def skip_aware(log: Log) -> Scores:
    """The growth model, in which skipping an item is a second indicator of ability."""
    return _scores(log, SKIP_AWARE, *expand(log, SKIP_AWARE))


def _scores(log: Log, kind: AttemptModel, model: Model, sample: Sample) -> Scores:
    fit = fit_expanded(log, kind, model, sample)
    record(evident_problems(fit.optimum))
    return fit.abilities
