"""Ways to estimate both visits' abilities from a log. Each returns EAP scores [person, visit].

The priors are by default the paper's study's, whose slopes are known to lie near 1.5. Its answers
are independent given ability, so the methods leave out the lasting effect and practice, unless
`independent` is false.
"""

from dataclasses import replace
from typing import Literal

import numpy as np

from raysim.irt.attempts.expansion import expand
from raysim.irt.attempts.fitting import fit_attempts
from raysim.irt.attempts.log import SKIPPED, Log
from raysim.irt.attempts.models import GROWTH, SKIP_AWARE, AttemptModel, Normal
from raysim.irt.attempts.results import AttemptFit, GridFit
from raysim.irt.estimation.estimate import estimate
from raysim.irt.model.constraints import Fix, constrain
from raysim.irt.scoring.scores import Scores
from raysim.irt.vocabulary import Ability
from raysim.studies.multi_attempt.log import Truth
from raysim.studies.status import record

Prior = tuple[float, float] | tuple[()]
"""A mean and an SD, or neither if they are to be estimated."""
SLOPE_PRIOR, INTERCEPT_PRIOR = (1.5, 0.5), (0.0, 3.0)


def sequential(
    log: Log,
    *,
    loading: Ability = "separate",
    itemtype: Literal["2pl", "rasch"] = "2pl",
    item_parameters: Literal["estimated", "known", "free"] = "estimated",
    slope_prior: Prior = SLOPE_PRIOR,
    intercept_prior: Prior = INTERCEPT_PRIOR,
    independent: bool = True,
    truth: Truth | None = None,
) -> Scores:
    """The paper's sequential model, whose likelihood ends at an item's first success."""
    kind = AttemptModel(loading, by_attempt=item_parameters == "free", rasch=itemtype == "rasch")
    kind = _with(kind, slope_prior, intercept_prior, independent)
    if item_parameters != "known":
        return _scores(fit_attempts(log, kind))
    if truth is None:
        raise ValueError("Known item parameters need the truth: declare the method an oracle.")
    kind = _with(kind, slope_prior or SLOPE_PRIOR, intercept_prior or INTERCEPT_PRIOR, True)
    model, sample = expand(log, kind)
    copies = len(model.items) // len(log.items)
    slope, intercept = np.tile((truth.slope, -truth.slope * truth.difficulty), copies)
    model = constrain(model, [Fix("slope", slope), Fix("intercept", intercept)])
    return _scores(GridFit(log, kind, estimate(model, sample)))


def first_attempts(
    log: Log,
    *,
    slope_prior: Prior = SLOPE_PRIOR,
    intercept_prior: Prior = INTERCEPT_PRIOR,
    independent: bool = True,
) -> Scores:
    """A 2PL model of first attempts only, with one ability for both visits."""
    first = replace(log, correct=np.where(log.attempt == 1, log.correct, np.int32(SKIPPED)))
    kind = _with(AttemptModel("constant"), slope_prior, intercept_prior, independent)
    return _scores(fit_attempts(first, kind))


def growth(
    log: Log,
    *,
    slope_prior: Prior = SLOPE_PRIOR,
    intercept_prior: Prior = INTERCEPT_PRIOR,
    independent: bool = True,
) -> Scores:
    """Every response counts, and the second ability is the first plus a normal gain."""
    return _scores(fit_attempts(log, _with(GROWTH, slope_prior, intercept_prior, independent)))


def skip_aware(
    log: Log,
    *,
    slope_prior: Prior = SLOPE_PRIOR,
    intercept_prior: Prior = INTERCEPT_PRIOR,
    independent: bool = True,
) -> Scores:
    """The growth model, in which skipping an item is a second indicator of ability."""
    return _scores(fit_attempts(log, _with(SKIP_AWARE, slope_prior, intercept_prior, independent)))


def _with(kind: AttemptModel, slopes: Prior, intercepts: Prior, independent: bool) -> AttemptModel:
    return replace(
        kind,
        slope_prior=Normal.of(slopes) if slopes else None,
        intercept_prior=Normal.of(intercepts) if intercepts else None,
        lasting_effect=False if independent else None,
        practice=False if independent else None,
    )


def _scores(fit: AttemptFit) -> Scores:
    record(fit.evident_problems)
    return fit.abilities
