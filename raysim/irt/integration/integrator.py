"""What every way of integrating gives. Nothing outside this package asks which is in use."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np

from raysim.irt.arrays import Floats, Singles
from raysim.irt.integration.grid import Grid
from raysim.irt.model.free import FreeParameters
from raysim.irt.model.model import Model
from raysim.irt.vocabulary import Integration

_TRUSTED = 1.0


class Evaluation(NamedTuple):
    """What the expected counts of one pass over the persons give.

    `gradient` is a column of the parameter table. The two parts of the information are rough, for
    an optimiser to step with: each item's, as [item, slot, slot], and the angles', on demand.
    `at_edge` is the expected number of persons at the ends of the range that is integrated.
    """

    loglik: float
    gradient: Floats
    item_information: Floats
    angle_information: Callable[[], Floats]
    at_edge: float


class Correction(NamedTuple):
    """What an evaluation of a `model` at its values lacks of the exact log-likelihood.

    That is so nearly linear in the correlations and in the other parameters that one correction
    serves all the last steps of a fit. Along a ridge it would lead far beyond where it holds, so it
    bends down, and is level at a distance of `_TRUSTED`. The angles' part of `gradient` is zero.
    """

    model: Model
    loglik: float
    gradient: Floats
    by_correlations: Floats
    mcse: float

    def applied(self, evaluation: Evaluation, values: Floats) -> Evaluation:
        entries, before = self.model.entries, self.model.population
        after, slopes = entries.population(values), self.gradient.copy()
        distance = values - self.model.values
        entries.angles(distance)[:] = (after.correlation - before.correlation)[after.pairs]
        entries.angles(slopes)[:] = self.by_correlations
        gradient = slopes - np.abs(slopes) * distance / _TRUSTED
        loglik = evaluation.loglik + self.loglik + float((slopes + gradient) @ distance) / 2
        entries.angles(gradient)[:] = entries.angles(gradient) @ after.correlation_changes
        return evaluation._replace(loglik=loglik, gradient=evaluation.gradient + gradient)


class Integrator(ABC):
    """One model's integrals over the persons of one sample. It owns buffers, so use it serially."""

    name: ClassVar[Integration]
    grid: Grid

    @abstractmethod
    def evaluate(self, values: Floats) -> Evaluation: ...

    def correction(self, values: Floats) -> Correction | None:
        """None if evaluations are exact."""
        return None

    @abstractmethod
    def logliks(self, values: Floats) -> Floats:
        """Each person's marginal log-likelihood."""

    @abstractmethod
    def moments(self, values: Floats) -> tuple[Floats, Floats]:
        """Posterior means and SDs as [person, factor]."""

    @abstractmethod
    def gradients(self, free: FreeParameters, x: Floats) -> Singles:
        """The derivatives of each person's log-likelihood, as [parameter, person]."""

    @abstractmethod
    def information(self, free: FreeParameters, x: Floats) -> Floats:
        """The observed information: minus the second derivatives of the log-likelihood."""
