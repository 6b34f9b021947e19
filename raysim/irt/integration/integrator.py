"""What every way of integrating gives. Nothing outside this package asks which is in use."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Bools, Floats, Ints, Singles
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
    of_groups: tuple["Evaluation", ...] = ()


class Counts(NamedTuple):
    """One group's `expected[row, point]` responses, and the `curves[row, curve, point]` there.

    Items of the same `blocks` see a point as the same values of their factors.
    """

    expected: Floats
    curves: Floats
    blocks: Ints


class Slopes(NamedTuple):
    """A correction's derivatives, as a column with the correlations in place of the angles."""

    model: Model
    column: Floats


class Correction(NamedTuple):
    """What an evaluation at these `values` lacks of the exact log-likelihood.

    That is so nearly linear in the correlations and in the other parameters that one correction
    serves all the last steps of a fit. Along a ridge it would lead far beyond where it holds, so it
    bends down, and is level at a distance of `_TRUSTED`.
    """

    values: Floats
    loglik: float
    mcse: float
    of_groups: Sequence[Slopes | None]

    def applied(self, evaluation: Evaluation, values: Floats) -> Evaluation:
        loglik, gradient = evaluation.loglik + self.loglik, evaluation.gradient.copy()
        columns = (column.reshape(len(self.of_groups), -1) for column in (values, gradient))
        for slopes, own, own_gradient in zip(self.of_groups, *columns, strict=True):
            if slopes is None:
                continue
            model, column = slopes
            entries, distance = model.entries, own - model.values
            after = entries.population(own)
            change = after.correlation - model.population.correlation
            entries.angles(distance)[:] = change[after.pairs]
            bent = column - np.abs(column) * distance / _TRUSTED
            loglik += float((column + bent) @ distance) / 2
            entries.angles(bent)[:] = entries.angles(bent) @ after.correlation_changes
            own_gradient += bent
        return evaluation._replace(loglik=loglik, gradient=gradient)


class Integrator(ABC):
    """One model's integrals over the persons of one sample. It owns buffers, so use it serially.

    Sums over persons have their weights.
    """

    name: Integration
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
    def counts(self, values: Floats) -> list[Counts]:
        """Each group's."""


class GroupIntegrator(Integrator):
    """That of a single group. Its derivatives hold the persons' shifts by covariates fixed."""

    @abstractmethod
    def gradients(self, free: FreeParameters, values: Floats) -> Singles:
        """The derivatives of each person's log-likelihood, as [parameter, person]."""

    @abstractmethod
    def by_shifts(self, values: Floats) -> Floats:
        """Those by their shifts, as [person, factor]."""

    @abstractmethod
    def information(self, free: FreeParameters, values: Floats) -> Floats:
        """The observed information: minus the second derivatives of the log-likelihood."""

    def inexact(self, free: FreeParameters) -> Bools:
        """The parameters whose rows of that are left for differences of the gradient."""
        return np.zeros(free.size, bool)
