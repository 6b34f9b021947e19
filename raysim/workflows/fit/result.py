"""What `raysim.fit` returns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from raysim.errors import RaysimError
from raysim.irt import progress
from raysim.irt.assessment.person_fit import person_fit
from raysim.irt.attempts.fitting import Gain
from raysim.irt.estimation.diagnosis import Problem, Status, diagnose
from raysim.irt.estimation.estimate import Optimum
from raysim.irt.model.delta_method import Uncertainty
from raysim.irt.model.model import Model
from raysim.irt.scoring.scores import reliability, score_fitted
from raysim.irt.vocabulary import Method, Scoring
from raysim.workflows.fit.calibration import Calibration
from raysim.workflows.fit.estimates import Estimates, labelled_covariance
from raysim.workflows.fit.inputs import Table

if TYPE_CHECKING:
    from raysim.irt.assessment.m2 import M2


class Fitted(ABC):
    """An optimum, and how the engine's items and persons map to the user's."""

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
        """None unless the engine's items are the user's, as in a test."""
        return None


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted model of a test or a log.

    Its status, standard errors and scores are computed when they are first asked for.
    """

    _fitted: Fitted
    model: str
    itemtype: str
    _quiet: bool = False

    def __repr__(self) -> str:
        return (
            f"<Fit of a {self.model} {self.itemtype} model to {self.n_persons:,} persons × "
            f"{len(self.item_names):,} items: {self.status}, loglik {self.loglik:.2f}>"
        )

    @property
    def optimum(self) -> Optimum:
        """The engine's own result, which is not part of the interface."""
        return self._fitted.optimum

    @property
    def item_names(self) -> Sequence[str]:
        return self._fitted.item_names

    @property
    def domains(self) -> tuple[str, ...]:
        """Those of the item map."""
        return self._fitted.domains

    @property
    def method(self) -> Method:
        """How it was estimated: "quadrature", "ep" or "mhrm"."""
        return self.optimum.method

    @property
    def iterations(self) -> int:
        return self.optimum.iterations

    @property
    def loglik(self) -> float:
        """The marginal log-likelihood, without any prior."""
        return self.optimum.loglik

    @property
    def loglik_mcse(self) -> float:
        """Its Monte Carlo error, which is 0 on an exact grid."""
        return self.optimum.loglik_mcse

    @property
    def n_parameters(self) -> int:
        return self.optimum.free.size

    @property
    def n_persons(self) -> int:
        """Persons with at least one response."""
        return self.optimum.sample.n_respondents

    aic = property(lambda self: self.optimum.criteria.aic)
    aicc = property(lambda self: self.optimum.criteria.aicc)
    bic = property(lambda self: self.optimum.criteria.bic)
    sabic = property(lambda self: self.optimum.criteria.sabic)

    @cached_property
    def problems(self) -> list[Problem]:
        """Why the status is not "converged", with the items or factors concerned."""
        with self._progress("Checking the estimates"):
            return self._fitted.problems()

    @property
    def status(self) -> Status:
        return self.problems[0].status if self.problems else "converged"

    @property
    def notes(self) -> list[str]:
        """What was done to the data."""
        return self._fitted.notes

    @property
    def left_out(self) -> tuple[str, ...]:
        """The items of a test that nobody answered, or everybody answered alike."""
        return self._fitted.left_out

    @property
    def rows_left_out(self) -> dict[str, int] | None:
        """Rows of a log that the model does not use, by reason. Skips are not counted."""
        return self._fitted.rows_left_out

    @property
    def gain(self) -> Gain | None:
        """The distribution of θ₂ − θ₁, where a model of a log estimates it."""
        return self._fitted.gain

    @property
    def items(self) -> pd.DataFrame:
        """Each item's slopes, intercepts and any guessing. The logit is slope · θ + intercept."""
        return self._estimates.items

    @property
    def difficulties(self) -> pd.DataFrame:
        """The θ at which each step of an item is as likely taken as not."""
        return self._estimates.difficulties

    @property
    def means(self) -> "pd.Series[float]":
        return self._estimates.means

    @property
    def covariance(self) -> pd.DataFrame:
        """Of the factors."""
        return self._estimates.covariance

    @cached_property
    def se(self) -> Estimates:
        """Standard errors, as `.items`, `.difficulties`, `.means` and `.covariance`."""
        return Estimates.errors(self._uncertainty, self._fitted.arrange)

    @cached_property
    def vcov(self) -> pd.DataFrame:
        """The covariance matrix of the estimates, with labels such as `slope[item_1]`."""
        return labelled_covariance(self._uncertainty, self._fitted.arrange)

    @cached_property
    def mcse(self) -> Estimates | None:
        """The Monte Carlo errors of an MH-RM fit, laid out as `se`."""
        optimum = self.optimum
        if optimum.mcse is None:
            return None
        return Estimates.errors(Uncertainty(optimum.free, optimum.x, np.diag(optimum.mcse**2)))

    def scores(self, method: Scoring = "eap", *, item_error: bool = False) -> pd.DataFrame:
        """Each person's score and standard error on each factor: "eap", "map", "ml" or "wle".

        With `item_error`, the standard errors include the error in the estimated parameters.
        For a log these are EAP scores of both abilities and of the growth between them.
        """
        with self._progress("Scoring"):
            return self._fitted.scores(method, item_error=item_error)

    def m2(self) -> "M2":
        """The M2* test of fit, with RMSEA, SRMSR, TLI and CFI."""
        from raysim.irt.assessment.m2 import m2

        with self._progress("Computing M2*"):
            return m2(self._of_test("M2*"))

    def reliability(self, method: Scoring = "map") -> "pd.Series[float]":
        """The empirical reliability of each factor's scores of this kind."""
        scores = score_fitted(self._of_test("Reliability"), method)
        return pd.Series(reliability(scores, method), self.means.index, name="reliability")

    def person_fit(self, method: Literal["map", "ml", "wle"] = "map") -> pd.DataFrame:
        """Each person's `zh`, and with one factor `lz_star`. Below −2 is misfit."""
        optimum, ids = self._of_test("Person fit"), self._fitted.ids
        found = person_fit(optimum.model, optimum.sample, score_fitted(optimum, method).theta)
        return pd.DataFrame({k: v for k, v in found._asdict().items() if v is not None}, ids)

    def prmse(self) -> pd.DataFrame:
        """For each domain of the item map, whether its subscore adds value to the total.

        The `basis` is sum scores and, if the model has correlated domain factors, also the model.
        """
        with self._progress("Computing PRMSE"):
            return self._fitted.prmse()

    def information(self, theta: ArrayLike | None = None, *, by_item: bool = False) -> pd.DataFrame:
        """See `Calibration.information`."""
        return self._calibration("Information").information(theta, by_item=by_item)

    def score(self, data: Table, method: Scoring = "eap", **layout: Any) -> pd.DataFrame:
        """See `Calibration.score`."""
        return self._calibration("Scoring new persons").score(data, method, **layout)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the parameters as JSON, for `raysim.load_fit` and `raysim score`."""
        from raysim.workflows.fit.saving import save

        save(self._calibration("Saving"), path)

    @cached_property
    def _estimates(self) -> Estimates:
        return Estimates.of(self._fitted.model, self._fitted.arrange)

    @cached_property
    def _uncertainty(self) -> Uncertainty:
        with self._progress("Computing standard errors"):
            return replace(self.optimum.covariance.uncertainty, unit=self._fitted.unit)

    def _calibration(self, wanted: str) -> Calibration:
        if (calibration := self._fitted.calibration) is None:
            raise RaysimError(f"{wanted} is for tests, and this is a fit of a log of attempts.")
        return calibration

    def _of_test(self, wanted: str) -> Optimum:
        self._calibration(wanted)
        return self.optimum

    def _progress(self, activity: str) -> AbstractContextManager[None]:
        return progress.shown(activity, quiet=self._quiet)
