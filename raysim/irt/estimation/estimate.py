"""Marginal maximum likelihood estimation."""

from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np

from raysim.errors import RaysimError, unknown
from raysim.irt.arrays import Floats
from raysim.irt.data.replicates import Replicates
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.covariance import Covariance
from raysim.irt.estimation.criteria import Criteria
from raysim.irt.estimation.maximisation import FINISH, Position
from raysim.irt.estimation.mhrm import mhrm
from raysim.irt.estimation.refitting import Neighbourhood
from raysim.irt.estimation.search import highest_optimum
from raysim.irt.estimation.start import starting_values
from raysim.irt.integration.groups import likelihood_of
from raysim.irt.integration.integrator import Correction, Integrator
from raysim.irt.integration.likelihood import Likelihood
from raysim.irt.model.free import FreeParameters
from raysim.irt.model.model import Model
from raysim.irt.vocabulary import Method

MOST_ITERATIONS, _MOST_MHRM_ITERATIONS = 500, 10_000


@dataclass(frozen=True, eq=False)
class Optimum:
    """A model's estimates x, and an `integrator` that is accurate there.

    `step` is how far each of x would move next, and `mcse` its Monte Carlo error if it has one.
    """

    likelihood: Likelihood
    free: FreeParameters
    x: Floats
    integrator: Integrator
    loglik: float
    loglik_mcse: float
    method: Method
    iterations: int
    converged: bool
    step: Floats
    mcse: Floats | None = None
    correction: Correction | None = None
    replicates: Replicates | None = None
    observed: Floats | None = None

    @property
    def sample(self) -> Sample:
        return self.likelihood.sample

    @cached_property
    def model(self) -> Model:
        return self.free.at(self.x)

    @property
    def criteria(self) -> Criteria:
        return Criteria.of(self.loglik, self.free.size, self.sample.n_respondents)

    @cached_property
    def covariance(self) -> Covariance:
        """What the status and the standard errors both come from."""
        return Covariance(self.likelihood, self.near, self.x, self.replicates, self.observed)

    @property
    def near(self) -> Neighbourhood:
        return Neighbourhood(self.free, self.integrator, self.correction)


def estimate(
    model: Model,
    sample: Sample,
    *,
    method: Method = "auto",
    max_iterations: int | None = None,
    seed: int = 0,
    thorough: bool = True,
) -> Optimum:
    """Maximise the marginal likelihood times the priors. For `thorough`, see `highest_optimum`."""
    if method not in get_args(Method):
        raise unknown("method", method, get_args(Method))
    free = FreeParameters(model)
    if method == "mhrm" and (model.groups or model.covariates or sample.weights is not None):
        raise RaysimError("MH-RM takes no groups, weights or covariates. Use --method auto.")
    likelihood = likelihood_of(model, sample, "auto" if method == "mhrm" else method, seed)
    x, _ = start = starting_values(free, sample)
    if not free.allows(x):
        raise RaysimError("Graded intercepts must fall from first to last. Fix or tie all or none.")
    if not free.size:
        evaluated = likelihood.evaluated(model.values)
        return Optimum(likelihood, free, x, *evaluated, evaluated[0].name, 0, True, x)
    if method == "mhrm":
        x, mcse, iterations, converged = mhrm(
            likelihood, free, x, max_iterations or _MOST_MHRM_ITERATIONS
        )
        x = free.oriented(x)
        evaluated = likelihood.evaluated(free.values(x))
        return Optimum(likelihood, free, x, *evaluated, method, iterations, converged, mcse, mcse)
    most = max_iterations or MOST_ITERATIONS
    return _finished(highest_optimum(likelihood, free, start, most, thorough=thorough))


def _finished(position: Position) -> Optimum:
    """The last step is too short to need checking."""
    free, point, memory = position.free, position.point, position.memory
    converged = memory.decrement < FINISH.tolerance
    x, loglik = free.within_limits(point.x + memory.direction), point.evaluation.loglik
    if converged and free.allows(x):
        loglik = point.value + memory.decrement / 2 + free.penalty(x)[0]
    else:
        x = point.x
    oriented = free.oriented(x)
    return Optimum(
        position.likelihood,
        free,
        oriented,
        position.integrator,
        loglik,
        position.correction.mcse if position.correction else 0.0,
        position.integrator.name,
        position.iterations,
        converged,
        np.abs(memory.direction),
        correction=position.correction if oriented is x else None,
    )
