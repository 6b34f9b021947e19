"""Fitting the rival models to one sitting, as `raysim compare` would."""

from dataclasses import dataclass
from typing import Annotated, get_args

import numpy as np
from pydantic import Field

from raysim.irt.arrays import Floats
from raysim.irt.assessment import added_value
from raysim.irt.assessment.cross_validation import deal, estimate_part, validate
from raysim.irt.assessment.direction import keyed, keying
from raysim.irt.assessment.m2 import m2
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.criteria import Criteria
from raysim.irt.estimation.diagnosis import evident_problems
from raysim.irt.scoring.scores import reliability, score_fitted
from raysim.studies.status import record
from raysim.studies.subscores.generator import Sitting, TrueStructure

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
    model_prmse: added_value.Prmse | None


def choose(
    sitting: Sitting,
    *,
    folds: Annotated[int, Field(ge=1, le=20)] = 5,
    slope_sd: Annotated[float, Field(gt=0)] | None = None,
    rng: np.random.Generator,
) -> Choice:
    """Fit every structure with 2PL items, and cross-validate them unless `folds` is 1.

    With `slope_sd`, slopes have the prior N(0, `slope_sd`²).
    """
    booklet, sample = sitting.booklet, Sample.from_matrix(sitting.codes, 2)
    names: list[TrueStructure] = [
        name for name in get_args(TrueStructure) if booklet.testlets or name not in _NEED_TESTLETS
    ]
    models = {name: booklet.model(name, slope_sd) for name in names}
    fits = {name: estimate_part(model, sample) for name, model in models.items()}
    for name, fit in fits.items():
        record(evident_problems(fit), name)

    criteria = {c: {k: getattr(fits[k].criteria, c) for k in names} for c in Criteria._fields}
    if folds > 1:
        fold = deal(sample, folds, rng)
        criteria["held_out"] = {
            name: -sum(validate(model, sample, fold, k + 1).logliks.sum() for k in range(folds))
            for name, model in models.items()
        }

    total, by_domain = fits["unidimensional"], fits.get("two-tier", fits["correlated"])
    primary = by_domain.model.correlated
    testlet = {item: k for k, members in enumerate(booklet.testlets.values()) for item in members}
    domains = added_value.Domains(
        by_domain.model.items.pattern[:, primary],
        np.array([testlet.get(item, -1) for item in booklet.items]),
    )
    return Choice(
        criteria,
        {name: m2(fit).p for name, fit in fits.items()},
        float(reliability(score_fitted(total, "map"), "map")[0]),
        reliability(score_fitted(by_domain, "map"), "map")[primary],
        added_value.from_sum_scores(
            keyed(sample, keying(sample, domains.members).overall), domains
        ),
        added_value.from_model(by_domain, domains),
    )
