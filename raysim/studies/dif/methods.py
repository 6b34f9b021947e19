"""Testing every item, and estimating how the groups differ."""

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Literal

import numpy as np

from raysim.irt.arrays import Floats
from raysim.irt.assessment.dif import dif
from raysim.irt.assessment.mantel import mantel
from raysim.irt.data.merging import with_common_categories
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.diagnosis import diagnose
from raysim.irt.estimation.estimate import Optimum, estimate
from raysim.irt.model.coefficients import Coefficients
from raysim.irt.model.constraints import Apart, constrain
from raysim.irt.model.model import Model
from raysim.irt.model.populations import with_groups, with_regression
from raysim.irt.model.structures import Structure, build_model
from raysim.studies.dif.generator import GROUPS, Sitting
from raysim.studies.status import record


@dataclass(frozen=True)
class Found:
    """The focal group's `parameters` with their errors, and each test's p for every item."""

    parameters: Coefficients
    se: Coefficients
    p: dict[str, Floats] = field(default_factory=dict)


def with_anchors(sitting: Sitting, *, anchors: Literal["chosen", "all", "known"]) -> Found:
    model, sample = _prepared(sitting)
    given = {"chosen": None, "all": np.ones(len(sitting.sound), bool), "known": sitting.sound}
    found = dif(with_groups(model, GROUPS), sample, given[anchors])
    matched = mantel(found.base.model, sample, found.anchors)
    p = {"lr": found.tests.p, "wald": found.tests.wald_p, "mh": matched.p}
    return replace(_of_focal(found.base), p=p)


def regression(sitting: Sitting) -> Found:
    model, sample = _prepared(sitting)
    model = with_groups(with_regression(model, {"covariate": 1.0}), GROUPS)
    if differing := list(compress(model.items.names, ~sitting.sound)):
        model = constrain(model, [Apart("intercept", items=differing)])
    return _of_focal(estimate(model, replace(sample, covariates=sitting.covariate[:, None])))


def _prepared(sitting: Sitting) -> tuple[Model, Sample]:
    sample, items = with_common_categories(sitting.sample, len(GROUPS))[0], sitting.model.items
    structure, categories = Structure({"theta": items.names}), np.diff(sample.first_row)
    return build_model(structure, items.type_names, items.names, categories), sample


def _of_focal(optimum: Optimum) -> Found:
    record(diagnose(optimum))
    errors = optimum.covariance.uncertainty.by_group[1].errors()
    return Found(Coefficients.of(optimum.model.by_group[1]), errors)
