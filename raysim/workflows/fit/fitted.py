"""What each kind of model hands to `Fit`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from raysim.errors import RaysimError
from raysim.irt.attempts.fitting import Gain
from raysim.irt.estimation.diagnosis import Problem, diagnose
from raysim.irt.estimation.estimate import Optimum
from raysim.irt.model.delta_method import Uncertainty
from raysim.irt.model.model import Model
from raysim.irt.vocabulary import Scoring
from raysim.workflows.fit.calibration import Calibration
from raysim.workflows.fit.estimates import Estimates, labelled_covariance
from raysim.workflows.fit.following import LogModel


class Overview(NamedTuple):
    method: str
    iterations: int
    loglik: float
    n_parameters: int
    n_persons: int
    loglik_mcse: float = 0.0


class Parameters(Protocol):
    """A model's estimates, or their errors."""

    @property
    def items(self) -> pd.DataFrame: ...

    @property
    def difficulties(self) -> pd.DataFrame: ...

    @property
    def means(self) -> "pd.Series[float]": ...

    @property
    def covariance(self) -> pd.DataFrame: ...


class Fitted(ABC):
    """A fitted model in the user's terms."""

    optimum: Optimum

    @property
    @abstractmethod
    def item_names(self) -> Sequence[str]: ...

    @property
    @abstractmethod
    def notes(self) -> list[str]: ...

    @property
    @abstractmethod
    def ids(self) -> "pd.Index[Any]": ...

    @abstractmethod
    def scores(self, method: Scoring, *, item_error: bool) -> pd.DataFrame: ...

    def problems(self) -> list[Problem]:
        """The gravest first."""
        return diagnose(self.optimum)

    def overview(self) -> Overview:
        found = self.optimum
        counts = found.free.size, found.sample.n_respondents
        return Overview(found.method, found.iterations, found.loglik, *counts, found.loglik_mcse)

    def estimates(self) -> Parameters:
        return Estimates.of(self.model, self.arrange)

    def errors(self) -> Parameters:
        return Estimates.errors(self._uncertainty, self.arrange)

    def vcov(self) -> pd.DataFrame:
        return labelled_covariance(self._uncertainty, self.arrange)

    def mcse(self) -> Parameters | None:
        optimum = self.optimum
        if optimum.mcse is None:
            return None
        return Estimates.errors(Uncertainty(optimum.free, optimum.x, np.diag(optimum.mcse**2)))

    @property
    def estimates_covariance(self) -> bool:
        """Whether the factors' covariance matrix is worth printing."""
        return bool(self.optimum.free.of_population.any())

    @cached_property
    def _uncertainty(self) -> Uncertainty:
        return replace(self.optimum.covariance.uncertainty, unit=self.unit)

    @property
    def model(self) -> Model:
        """The estimates on the scale on which they are reported."""
        return self.optimum.model

    @property
    def unit(self) -> float:
        """The length, on the optimum's scale, of one unit of that scale."""
        return 1.0

    def arrange(self, by_item: pd.DataFrame) -> pd.DataFrame:
        """From a row for each of the engine's items to a row for each of the user's."""
        return by_item

    def tables(self) -> dict[str, pd.DataFrame]:
        """What else this kind of model estimates, by name."""
        return {}

    def prmse(self) -> pd.DataFrame:
        raise RaysimError("PRMSE is for tests, and this is a fit of a log of attempts.")

    @property
    def domains(self) -> tuple[str, ...]:
        return ()

    @property
    def left_out(self) -> tuple[str, ...]:
        return ()

    @property
    def rows_left_out(self) -> dict[str, int] | None:
        return None

    @property
    def gain(self) -> Gain | None:
        return None

    @property
    def calibration(self) -> Calibration | None:
        """Of a test."""
        return None

    @property
    def log_model(self) -> LogModel:
        raise RaysimError("That is for logs of attempts, and this is a fit of a test.")
