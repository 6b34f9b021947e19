"""What `raysim.fit` returns."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import pandas as pd
from numpy.typing import ArrayLike

from raysim.errors import RaysimError
from raysim.interface import Public
from raysim.irt import progress
from raysim.irt.arrays import Floats
from raysim.irt.assessment.person_fit import person_fit
from raysim.irt.attempts.fitting import Gain
from raysim.irt.estimation.criteria import Criteria
from raysim.irt.estimation.diagnosis import Problem, Status
from raysim.irt.estimation.estimate import Optimum
from raysim.irt.scoring.scores import reliability, score_fitted
from raysim.irt.vocabulary import Scoring
from raysim.tables.layout import as_tuple
from raysim.tables.logs import AttemptLog, LogLayout
from raysim.workflows.fit.calibration import Calibration
from raysim.workflows.fit.fitted import Fitted, Overview, Parameters
from raysim.workflows.fit.following import LogCalibration
from raysim.workflows.fit.inputs import Table
from raysim.workflows.fit.item_fit import LARGEST_PAIRS, STATISTICS
from raysim.workflows.fit.linking import Linkage
from raysim.workflows.fit.populations import USUAL_DRAWS, draw_table
from raysim.workflows.fit.tests import FittedTest

if TYPE_CHECKING:
    from raysim.design.scoring import Estimate
    from raysim.irt.assessment.m2 import M2
    from raysim.irt.assessment.nested import LikelihoodRatio
    from raysim.report.page import Page
    from raysim.workflows.fit.holdout import Holdout

__all__ = ["Fit", "Fitted", "LogSource"]


class LogSource(NamedTuple):
    """A log, how it was read, and how each model would be fitted to it."""

    log: AttemptLog
    layout: LogLayout
    fitters: Mapping[str, Callable[[AttemptLog], Fitted]]


@dataclass(frozen=True, eq=False, repr=False)
class Fit(metaclass=Public, internal=["estimates_covariance", "optimum"]):
    """A fitted model of a test or a log.

    Its status, standard errors and scores are computed when they are first asked for.
    """

    _fitted: Fitted
    model: str
    itemtype: str
    _quiet: bool = False
    _source: LogSource | None = None

    def __repr__(self) -> str:
        return (
            f"<Fit of a {self.model} {self.itemtype} model to {self.n_persons:,} persons × "
            f"{len(self.item_names):,} items: {self.status}, loglik {self.loglik:.2f}>"
        )

    @property
    def optimum(self) -> Optimum:
        """The engine's own result for a test, which is not part of the interface."""
        return self._fitted.optimum

    @property
    def item_names(self) -> Sequence[str]:
        return self._fitted.item_names

    @property
    def domains(self) -> tuple[str, ...]:
        """Those of the item map."""
        return self._fitted.domains

    @property
    def method(self) -> str:
        """How it was estimated: "quadrature", "ep", "mhrm" or, for the dynamic model, "filter"."""
        return self._overview.method

    @property
    def iterations(self) -> int:
        return self._overview.iterations

    @property
    def loglik(self) -> float:
        """The marginal log-likelihood, without any prior."""
        return self._overview.loglik

    @property
    def loglik_mcse(self) -> float:
        """Its Monte Carlo error, which is 0 on an exact grid."""
        return self._overview.loglik_mcse

    @property
    def n_parameters(self) -> int:
        return self._overview.n_parameters

    @property
    def n_persons(self) -> int:
        """Persons with at least one response."""
        return self._overview.n_persons

    aic = property(lambda self: self._criteria.aic)
    aicc = property(lambda self: self._criteria.aicc)
    bic = property(lambda self: self._criteria.bic)
    sabic = property(lambda self: self._criteria.sabic)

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

    @property
    def estimates_covariance(self) -> bool:
        """Whether the model leaves some of the factors' distribution free."""
        return self._fitted.estimates_covariance

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """What else the model estimates, such as a test's `groups` or a log's `skills`."""
        with self._progress("Computing standard errors"):
            return self._fitted.tables()

    @cached_property
    def se(self) -> Parameters:
        """Standard errors, as `.items`, `.difficulties`, `.means` and `.covariance`."""
        with self._progress("Computing standard errors"):
            return self._fitted.errors()

    @cached_property
    def vcov(self) -> pd.DataFrame:
        """The covariance matrix of the estimates, with labels such as `slope[item_1]`."""
        with self._progress("Computing standard errors"):
            return self._fitted.vcov()

    @cached_property
    def mcse(self) -> Parameters | None:
        """The Monte Carlo errors of an MH-RM fit, laid out as `se`."""
        return self._fitted.mcse()

    @property
    def groups(self) -> pd.DataFrame:
        """Each group's persons, and its factors' means and SDs with their errors."""
        with self._progress("Computing standard errors"):
            return self._test("A table of groups").populations.groups()

    @property
    def covariances(self) -> pd.DataFrame:
        """Of the factors, in each group."""
        return self._test("A table of groups").populations.covariances()

    @property
    def items_by_group(self) -> pd.DataFrame:
        """The items that differ between groups, with errors. `items` has the reference's."""
        with self._progress("Computing standard errors"):
            return self._test("A table of groups").items_by_group()

    @property
    def regression(self) -> pd.DataFrame:
        """Each covariate's effect on each primary factor, with its error."""
        with self._progress("Computing standard errors"):
            return self._test("A regression").populations.regression()

    @property
    def link(self) -> Linkage | None:
        """For a linked fit: `.factors` with the linking error, and `.anchors` with their drift."""
        return self._fitted.linkage if isinstance(self._fitted, FittedTest) else None

    def lr_test(self, other: "Fit") -> "LikelihoodRatio":
        """The likelihood-ratio test of this fit against one that is nested in it, or it in."""
        from raysim.irt.assessment.nested import likelihood_ratio

        with self._progress("Testing"):
            return likelihood_ratio(self._of_test("This test"), other._of_test("This test"))

    def plausible_values(
        self, count: int = 10, *, seed: int = 0, score_scale: Sequence[float] | None = None
    ) -> pd.DataFrame:
        """Draws from each person's posterior, given their group and covariates."""
        test = self._test("A plausible value")
        return draw_table(self._draws(count, seed, score_scale), test.ids, test.model.factors)

    def distribution(
        self,
        *,
        cuts: Sequence[float] = (),
        score_scale: Sequence[float] | None = None,
        plausible_values: int = USUAL_DRAWS,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Each group's mean, gap to the reference, SD, and share at each level, with errors.

        They come from plausible values, by Rubin's rules. `score_scale` is the mean and SD that
        the reference is given, and the `cuts` between levels are on that scale.
        """
        populations = self._test("A distribution").populations
        return populations.distribution(self._draws(plausible_values, seed, score_scale), cuts)

    def raw_scores(
        self, *, cuts: Sequence[float] = (), score_scale: Sequence[float] | None = None
    ) -> pd.DataFrame:
        """The score that goes with each raw score, its error, and its level."""
        with self._progress("Scoring"):
            return self._test("A table of raw scores").raw_scores(score_scale, cuts)

    def item_fit(
        self, statistics: str | Sequence[str] = STATISTICS, *, by_group: bool = False
    ) -> pd.DataFrame:
        """Each item's proportion right, item-rest correlation, infit, outfit, RMSD and S-X²."""
        with self._progress("Computing item fit"):
            return self._test("Item fit").item_fit.table(as_tuple(statistics), by_group=by_group)

    def q3(self, count: int = LARGEST_PAIRS) -> pd.DataFrame:
        """The pairs of items whose residuals correlate most: Yen's Q3, less its mean."""
        with self._progress("Computing item fit"):
            return self._test("Q3").item_fit.pairs(count)

    def distractors(self) -> pd.DataFrame:
        """With a key: each option's share, and the mean score of those who chose it."""
        with self._progress("Scoring"):
            return self._test("A table of distractors").item_fit.distractors()

    def scores(
        self,
        method: Scoring = "eap",
        *,
        item_error: bool = False,
        score_scale: Sequence[float] | None = None,
    ) -> pd.DataFrame:
        """Each person's score and standard error on each factor: "eap", "map", "ml" or "wle".

        With `item_error`, the standard errors include the error in the estimated parameters.
        `score_scale` adds scale scores, on which the reference has that mean and SD.
        For a log these are EAP scores of both abilities and of the growth between them, or in the
        dynamic model of the latest ability, overall and in each skill.
        """
        with self._progress("Scoring"):
            if score_scale is None:
                return self._fitted.scores(method, item_error=item_error)
            return self._test("A scale").scale_scores(method, score_scale, item_error=item_error)

    def parameters(self, *names: str) -> dict[str, "Estimate"]:
        """For a study's method: estimates with their errors, named as in `Bank.parameters`.

        A fit without an optimum raises `NotConverged`, and any other problem is a warning.
        """
        from raysim.studies.status import record
        from raysim.workflows.fit.named import estimates

        record(self.problems)
        return estimates(self._estimates, self.se, names, of_factors=self.estimates_covariance)

    def m2(self) -> "M2":
        """The M2* test of fit, with RMSEA, SRMSR, TLI and CFI."""
        from raysim.irt.assessment.m2 import m2

        with self._progress("Computing M2*"):
            return m2(self._of_test("M2*"))

    def reliability(self, method: Scoring = "map") -> "pd.Series[float]":
        """The empirical reliability of each factor's scores of this kind."""
        optimum = self._of_test("Reliability")
        found = reliability(score_fitted(optimum, method), method, optimum.sample.weights)
        return pd.Series(found, self.means.index, name="reliability")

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
        """The test's information on each primary factor at `theta`, or `by_item` each item's."""
        return self._test("Information").calibration.information(theta, by_item=by_item)

    def score(self, data: Table, method: Scoring = "eap", **options: Any) -> pd.DataFrame:
        """Score new persons. The keywords describe their table, as those of `raysim.fit` do."""
        return self._kept().score(data, method, **options)

    def predictions(self, data: Table, **options: Any) -> pd.DataFrame:
        """A log's rows, with `p_correct` from each student's earlier rows alone."""
        return self._log_calibration("Predicting").predictions(data, **options)

    def trajectories(self, data: Table | None = None, **options: Any) -> pd.DataFrame:
        """Each student's ability after each row of `data`, or else of the fitted log."""
        return self._log_calibration("A trajectory").trajectories(data, **options)

    def holdout(self) -> "Holdout":
        """The log's models beside item means and Elo, on the last fifth of each student's items."""
        return self._holdout

    def report(
        self,
        *,
        cuts: Sequence[float] = (),
        score_scale: Sequence[float] | None = None,
        plausible_values: int = USUAL_DRAWS,
        seed: int = 0,
        holdout: bool = False,
    ) -> "Page":
        """A page, which `.save(path)` writes.

        A test's has its reliability, items and groups, with the keywords of `distribution`. A log's
        has its learning curves, trajectories and calibration, and with `holdout` its rivals.
        """
        from raysim.workflows.fit.assessment_report import report_of_test
        from raysim.workflows.fit.log_report import log_report

        if len(cuts) or score_scale is not None or not (self._source or holdout):
            facts = {
                "Model": f"{self.model} {self.itemtype}",
                "Status": self.status,
                "Persons": f"{self.n_persons:,}",
                "Items": f"{len(self.item_names):,}",
                "Log-likelihood": f"{self.loglik:,.2f}",
            }
            test, draws = self._test("A scale"), self._draws(plausible_values, seed, None)
            with self._progress("Drawing"):
                return report_of_test(test, facts, self.problems, draws, score_scale, cuts)

        calibration = self._log_calibration("A report")
        held_out = self._holdout if holdout else None
        with self._progress("Drawing"):
            tables = self.tables | {"items": self.items.join(self.difficulties)}
            about = self.gain, self.problems, self.notes
            return log_report(self.model, calibration, *about, tables, held_out)

    def save(self, path: str | PathLike[str]) -> None:
        """Write JSON for `raysim.load_fit` and `raysim score`. A log's has its ids and answers."""
        from raysim.workflows.fit.saving import save

        save(self._kept(), path)

    @cached_property
    def _overview(self) -> Overview:
        return self._fitted.overview()

    @property
    def _criteria(self) -> Criteria:
        return Criteria.of(self.loglik, self.n_parameters, self.n_persons)

    @cached_property
    def _estimates(self) -> Parameters:
        return self._fitted.estimates()

    @cached_property
    def _holdout(self) -> "Holdout":
        from raysim.workflows.fit.holdout import holdout

        log, _, fitters = self._of_log("--holdout")
        with self._progress("Holding out"):
            return holdout(log, fitters)

    def _kept(self) -> Calibration | LogCalibration:
        return self._fitted.calibration or self._log_calibration("That")

    def _of_log(self, wanted: str) -> LogSource:
        if self._source is None:
            raise RaysimError(f"{wanted} is for logs of attempts, and this is a fit of a test.")
        return self._source

    def _log_calibration(self, wanted: str) -> LogCalibration:
        log, layout, _ = self._of_log(wanted)
        return LogCalibration(self._fitted.log_model, log, layout)

    def _test(self, wanted: str) -> FittedTest:
        if not isinstance(self._fitted, FittedTest):
            raise RaysimError(f"{wanted} is for tests, and this is a fit of a log of attempts.")
        return self._fitted

    def _of_test(self, wanted: str) -> Optimum:
        return self._test(wanted).optimum

    def _draws(self, count: int, seed: int, score_scale: Sequence[float] | None) -> Floats:
        test = self._test("A plausible value")
        with self._progress("Drawing plausible values"):
            return test.calibration.norm.line(score_scale)(test.populations.draws(count, seed))

    def _progress(self, activity: str) -> AbstractContextManager[None]:
        return progress.shown(activity, quiet=self._quiet)
