"""Fitting the rival models to one sitting, as an analyst would."""

from dataclasses import dataclass
from typing import Annotated, get_args

import numpy as np
from pydantic import Field

from raysim.errors import NotConverged
from raysim.irt import added_value
from raysim.irt.arrays import Floats, Ints
from raysim.irt.criteria import Criteria
from raysim.irt.estimation import Estimate
from raysim.irt.m2 import m2
from raysim.irt.precision import reliability
from raysim.irt.responses import Responses
from raysim.studies.subscores.cross_validation import deal, estimate_part, held_out
from raysim.studies.subscores.generator import SLOPE_PRIOR_SD, Booklet, Sitting, TrueStructure

_NEED_TESTLETS = ("testlet", "two-tier")


@dataclass(frozen=True)
class Choice:
    """`criteria[criterion][model]`, where less is better, and each model's p-value of M2*.

    The rest have a value for each domain, except the reliability of the total.
    """

    criteria: dict[str, dict[TrueStructure, float]]
    m2_p: dict[TrueStructure, float]
    total_reliability: float
    reliability: Floats
    sum_prmse: added_value.Prmse
    model_prmse: added_value.Prmse


def choose(
    sitting: Sitting,
    *,
    folds: Annotated[int, Field(ge=1, le=20)] = 5,
    slope_sd: Annotated[float, Field(gt=0)] = SLOPE_PRIOR_SD,
    rng: np.random.Generator,
) -> Choice:
    """Fit every structure with 2PL items, and cross-validate them unless `folds` is 1.

    Slopes have the weak prior N(0, `slope_sd`²). Without it, a factor that isn't there fastens on
    one item of a small sample, whose slope then runs off.
    """
    booklet, responses = sitting.booklet, Responses.from_matrix(sitting.codes, 2)
    names: list[TrueStructure] = [
        name for name in get_args(TrueStructure) if booklet.testlets or name not in _NEED_TESTLETS
    ]
    fits = {name: estimate_part(booklet.model(name, slope_sd), responses) for name in names}
    if unfinished := [name for name in names if not fits[name].converged]:
        raise NotConverged(f"No optimum for the {unfinished[0]} model.")

    n = responses.n_respondents
    by_model = {k: Criteria.of(fit.loglik, fit.parameters.size, n) for k, fit in fits.items()}
    criteria = {c: {k: getattr(by_model[k], c) for k in names} for c in Criteria._fields}
    if folds > 1:
        fold = deal(responses.n_persons, folds, rng)
        criteria["held_out"] = {name: -_cross_validated(fits[name], fold) for name in names}

    total, domains = fits["unidimensional"], fits.get("two-tier", fits["correlated"])
    primary = domains.model.correlated
    in_domain = domains.model.pattern[:, primary]
    return Choice(
        criteria,
        {name: m2(fit.parameters, fit.x, responses).p for name, fit in fits.items()},
        float(reliability(total.scores("map"))[0]),
        reliability(domains.scores("map"))[primary],
        added_value.from_sum_scores(responses, in_domain, _testlet_of(booklet)),
        added_value.from_model(domains.model, responses, primary, total.scores().theta[:, 0]),
    )


def _cross_validated(fit: Estimate, fold: Ints) -> float:
    """The held-out log-likelihood. Each fold's fit starts from that of all persons."""
    responses, total = fit.likelihood.responses, 0.0
    for k in range(1, fold.max() + 1):
        trained = estimate_part(fit.model, responses.take(np.flatnonzero(fold != k)))
        total += held_out(trained, responses.take(np.flatnonzero(fold == k))).sum()
    return total


def _testlet_of(booklet: Booklet) -> Ints:
    number = {item: k for k, members in enumerate(booklet.testlets.values()) for item in members}
    return np.array([number.get(item, -1) for item in booklet.items])
