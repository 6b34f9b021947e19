"""Marginal maximum likelihood estimation."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from typing import get_args

import numpy as np

from raysim.errors import RaysimError, unknown
from raysim.irt.arrays import Floats
from raysim.irt.climb import Climb, Unaffordable
from raysim.irt.grid import Grid
from raysim.irt.likelihood import Likelihood
from raysim.irt.mhrm import Averaged, mhrm
from raysim.irt.model import Model
from raysim.irt.parameters import MOST_DENSE, Parameters
from raysim.irt.resolution import EXACT, Accuracy
from raysim.irt.responses import Responses
from raysim.irt.scoring import Scores, score
from raysim.irt.vocabulary import Method, Scoring

_PILOT_ITERATIONS, _PILOT_PRECISION, _SAME_OPTIMUM = 60, 0.25, 0.25
_MOST_ITERATIONS, _MOST_MHRM_ITERATIONS = 500, 10_000
_MOST_SAMPLED_FACTORS = 50


@dataclass(frozen=True, eq=False)
class Estimate:
    """A model at its estimates x.

    `doubt` is how far each of x may still be from the optimum: the next step on a grid, or the
    Monte Carlo error of MH-RM, which alone may have no grid and an error in its log-likelihood.
    """

    likelihood: Likelihood
    parameters: Parameters
    x: Floats
    doubt: Floats
    iterations: int
    converged: bool
    method: Method
    grid: Grid | None
    loglik: float
    loglik_mcse: float = 0.0

    @property
    def values(self) -> Floats:
        return self.parameters.values(self.x)

    @property
    def model(self) -> Model:
        return self.parameters.model.at(self.values)

    def scores(self, method: Scoring = "eap") -> Scores:
        return score(self.likelihood, self.values, method, self.grid)


def estimate(
    model: Model,
    responses: Responses,
    *,
    method: Method = "auto",
    max_iterations: int | None = None,
    accuracy: Accuracy = EXACT,
    seed: int = 0,
) -> Estimate:
    """Maximise the marginal likelihood times the priors: on a grid, or else by MH-RM."""
    if method not in get_args(Method):
        raise unknown("method", method, get_args(Method))
    likelihood, parameters = Likelihood(model, responses, accuracy, seed), Parameters(model)
    x = parameters.start(responses)
    if not model.allows(parameters.values(x)):
        raise RaysimError("Graded intercepts must fall from first to last. Fix or tie all or none.")
    if not parameters.size:
        return _evaluated(likelihood, parameters, Averaged(x, x, 0, True), "quadrature")
    if method != "mhrm":
        try:
            return _on_grids(likelihood, parameters, x, max_iterations or _MOST_ITERATIONS)
        except Unaffordable:
            if method == "quadrature":
                raise RaysimError(
                    "An accurate grid for this model would not fit in time and memory. "
                    "Use --method mhrm, or fewer correlated factors."
                ) from None
    if parameters.size > MOST_DENSE or len(model.factors) > _MOST_SAMPLED_FACTORS:
        raise RaysimError(
            f"The model is too large for memory: MH-RM takes up to {MOST_DENSE:,} parameters and "
            f"{_MOST_SAMPLED_FACTORS} factors, and this has {parameters.size:,} and "
            f"{len(model.factors)}. Fit fewer items or fewer correlated factors at once."
        )
    averaged = mhrm(likelihood, parameters, x, max_iterations or _MOST_MHRM_ITERATIONS)
    averaged = averaged._replace(x=parameters.oriented(averaged.x))
    return _evaluated(likelihood, parameters, averaged, "mhrm")


def _evaluated(
    likelihood: Likelihood, parameters: Parameters, found: Averaged, method: Method
) -> Estimate:
    values = parameters.values(found.x)
    grid, loglik = likelihood.grid(values), likelihood.loglik(values)
    return Estimate(likelihood, parameters, *found, method, grid, *loglik)


def _on_grids(likelihood: Likelihood, parameters: Parameters, x: Floats, most: int) -> Estimate:
    climb = _best_start(likelihood, parameters, x).finish(most)
    x, loglik = climb.result()
    found = (
        parameters.oriented(x),
        np.abs(climb.ascent.direction),
        climb.iterations,
        climb.converged,
    )
    return Estimate(likelihood, parameters, *found, "quadrature", climb.grid, loglik)


def _best_start(likelihood: Likelihood, parameters: Parameters, x: Floats) -> Climb:
    """Do the long early steps on a sample, and from several starts where there are rival optima."""
    starts = list(_starts(likelihood, parameters, x))
    large = likelihood.responses.n_persons > 3 * likelihood.ample
    if len(starts) == 1 and not large:
        return Climb(likelihood, parameters, x)
    sample = likelihood.of(likelihood.responses.thinned(likelihood.ample)) if large else likelihood
    # A weak prior keeps an item that is extreme in the sample from running off.
    held = copy(parameters)
    held.prior_mean = np.where(parameters.prior_precision > 0, parameters.prior_mean, x)
    held.prior_precision = np.maximum(parameters.prior_precision, _PILOT_PRECISION * large)
    optima: list[Floats] = []
    for start in starts:
        found = Climb(sample, held, start).search(_PILOT_ITERATIONS).point.x
        if all(np.abs(np.abs(found) - np.abs(other)).max() > _SAME_OPTIMUM for other in optima):
            optima.append(found)
    climbs = [
        Climb(likelihood, parameters, x, optima[:k] + optima[k + 1 :]) for k, x in enumerate(optima)
    ]
    if large and likelihood.model.width > 2:
        for climb in climbs:
            climb.sharpen()
    return max(climbs, key=Climb.promise) if len(climbs) > 1 else climbs[0]


def _starts(likelihood: Likelihood, parameters: Parameters, x: Floats) -> Iterator[Floats]:
    """The plain start, and one for each specific factor that could trade places with its primary.

    With only two or three specific factors, a general factor can settle on the items of one of
    them, which then measures some contrast among those items. Such optima are far apart. Nearly
    zero slopes of mixed sign on that factor lead to each.
    """
    yield x
    model, reduction = parameters.model, likelihood.reduction
    if len(reduction.primary) > 1 or len(reduction.specific) > 3:
        return
    users = np.bincount(parameters.number)
    for factor in reduction.specific:
        entries = model.entries("slope", factors=[model.factors[factor]])
        own = np.isin(parameters.home, entries) & (users == 1)
        if own.sum() == len(entries):
            start = x.copy()
            start[own] = np.linspace(-0.3, 0.3, len(entries))
            yield start
