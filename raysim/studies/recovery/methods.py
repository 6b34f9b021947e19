"""Fitting the true model."""

from dataclasses import dataclass

import numpy as np

from raysim.errors import NotConverged
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.diagnosis import diagnose
from raysim.irt.estimation.estimate import estimate
from raysim.irt.model.coefficients import Coefficients
from raysim.irt.scoring.scores import Scores, score_fitted
from raysim.irt.vocabulary import Method
from raysim.studies.recovery.generator import Sitting
from raysim.studies.status import record


@dataclass(frozen=True)
class Recovered:
    parameters: Coefficients
    se: Coefficients
    scores: Scores


def marginal_likelihood(
    sitting: Sitting, *, estimation: Method = "auto", rng: np.random.Generator
) -> Recovered:
    """Item parameters with their standard errors, and EAP scores whose errors include theirs."""
    sample = Sample.from_matrix(sitting.codes, sitting.model.items.categories)
    if not sample.counts.all():
        raise NotConverged("Nobody chose some category, so its intercept has no estimate.")
    optimum = estimate(sitting.model, sample, method=estimation, seed=int(rng.integers(2**63)))
    record(diagnose(optimum))
    se = optimum.covariance.uncertainty.errors()
    return Recovered(Coefficients.of(optimum.model), se, score_fitted(optimum, item_error=True))
