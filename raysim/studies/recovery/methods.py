"""Fitting the true model."""

import warnings
from dataclasses import dataclass

import numpy as np

from raysim.errors import NotConverged
from raysim.irt.diagnosis import covariance_of, diagnose
from raysim.irt.estimation import estimate
from raysim.irt.information import calibrated_scores
from raysim.irt.natural import Natural
from raysim.irt.responses import Responses
from raysim.irt.scoring import Scores
from raysim.irt.vocabulary import Method
from raysim.studies.recovery.generator import Sitting


@dataclass(frozen=True)
class Recovered:
    parameters: Natural
    se: Natural
    scores: Scores


def marginal_likelihood(
    sitting: Sitting, *, estimation: Method = "auto", rng: np.random.Generator
) -> Recovered:
    """Item parameters with their standard errors, and EAP scores whose errors include theirs."""
    responses = Responses.from_matrix(sitting.codes, sitting.model.categories)
    if not responses.counts.all():
        raise NotConverged("Nobody chose some category, so its intercept has no estimate.")
    fit = estimate(sitting.model, responses, method=estimation, seed=int(rng.integers(2**63)))
    for problem in diagnose(fit):
        if problem.status == "out_of_iterations":
            raise NotConverged(problem.message)
        warnings.warn(problem.message, stacklevel=1)
    covariance = covariance_of(fit)
    se = Natural.errors(fit.parameters, fit.x, covariance)
    return Recovered(Natural.of(fit.model), se, calibrated_scores(fit, covariance))
