"""Ways to estimate both visits' abilities from a log. Each returns EAP scores [person, visit]."""

from dataclasses import replace
from typing import Literal

import numpy as np

from raysim.errors import NotConverged
from raysim.irt.attempt_models import GROWTH, SKIP_AWARE, AttemptModel
from raysim.irt.attempts import SKIPPED, Log, fit_prepared, prepare
from raysim.irt.constraints import Fix, constrain
from raysim.irt.model import Model
from raysim.irt.resolution import EXACT, Accuracy
from raysim.irt.responses import Responses
from raysim.irt.scoring import Scores
from raysim.irt.vocabulary import Ability
from raysim.studies.multi_attempt.log import Truth

# On these terms scores are a few thousandths off, and rarely 0.03. Exact ones cost far more.
QUICK = Accuracy(blend=True, tolerance=1e-3)
QUICK_STEEP = replace(QUICK, fineness=0.8)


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
    model, responses = prepare(log, kind)
    if item_parameters == "known":
        if truth is None:
            raise ValueError("Known item parameters need the truth: declare the method an oracle.")
        copies = len(model.items) // len(log.items)
        slope, intercept = np.tile((truth.slope, -truth.slope * truth.difficulty), copies)
        model = constrain(model, [Fix("slope", slope), Fix("intercept", intercept)])
    return _scores(log, kind, model, responses, EXACT)


def first_attempts(log: Log) -> Scores:
    """A 2PL model of first attempts only, with one ability for both visits."""
    first = replace(log, correct=np.where(log.attempt == 1, log.correct, np.int32(SKIPPED)))
    kind = AttemptModel("constant")
    return _scores(log, kind, *prepare(first, kind), EXACT)


def growth(log: Log) -> Scores:
    """Every response counts, and the second ability is the first plus a normal gain."""
    return _scores(log, GROWTH, *prepare(log, GROWTH), QUICK)


def skip_aware(log: Log) -> Scores:
    """The growth model, in which skipping an item is a second indicator of ability."""
    return _scores(log, SKIP_AWARE, *prepare(log, SKIP_AWARE), QUICK_STEEP)


def _scores(
    log: Log, kind: AttemptModel, model: Model, responses: Responses, accuracy: Accuracy
) -> Scores:
    fit = fit_prepared(log, kind, model, responses, accuracy=accuracy)
    if not fit.estimate.converged:
        raise NotConverged(f"No optimum after {fit.estimate.iterations} iterations.")
    return fit.abilities
