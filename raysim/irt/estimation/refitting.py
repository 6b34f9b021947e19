"""Fits that lie close to an optimum whose information is known, and so need a step or two."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from raysim.irt import progress
from raysim.irt.arrays import Floats, Singles
from raysim.irt.estimation.maximisation import objective
from raysim.irt.estimation.optimiser import Lbfgs, Point
from raysim.irt.estimation.preconditioning import Preconditioner
from raysim.irt.integration.integrator import Correction, Evaluation, Integrator
from raysim.irt.integration.likelihood import Likelihood
from raysim.irt.model.free import FreeParameters

_MOST_STEPS = 100


class Refit(NamedTuple):
    """`value` is the log-likelihood less the priors' penalty."""

    x: Floats
    value: float


class Neighbourhood(NamedTuple):
    """The objective near an optimum, whose integrator and correction still serve."""

    free: FreeParameters
    integrator: Integrator
    correction: Correction | None

    def at(self, x: Floats) -> Point[Evaluation] | None:
        return objective(*self, x)

    def start(self, x: Floats) -> Point[Evaluation]:
        """At parameters that the model is known to allow."""
        point = self.at(x)
        assert point is not None
        return point

    def reweighted(self, likelihood: Likelihood, ratios: Singles | float) -> "Neighbourhood":
        """With the persons of its `likelihood` weighing so many times as much."""
        progress.report("Going through the replicate weights")
        sample = likelihood.sample
        other = likelihood.of(replace(sample, weights=sample.person_weights * ratios))
        return self._replace(integrator=other.like(self.integrator))

    def maximise(
        self, start: Point[Evaluation], inverse: Preconditioner, tolerance: float
    ) -> Refit:
        """The steps stay within the range of the `inverse` information, which may hold ties."""
        memory, point = Lbfgs(self.free.limit), start
        for _ in range(_MOST_STEPS):
            if (
                better := memory.step(partial(objective, *self), point, inverse, tolerance)
            ) is None:
                break
            point = better
        if memory.decrement > tolerance:
            return Refit(point.x, point.value)
        return Refit(point.x + memory.direction, point.value + memory.decrement / 2)
