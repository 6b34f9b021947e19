"""What `raysim.fit` returns."""

from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from raysim.errors import listed
from raysim.irt import precision
from raysim.irt.diagnosis import standard_errors
from raysim.irt.estimation import Estimate
from raysim.irt.natural import Natural
from raysim.irt.person_fit import person_fit
from raysim.irt.vocabulary import ItemType, Scoring
from raysim.tables.item_map import ItemMap
from raysim.tables.layout import Layout
from raysim.tables.responses import Responses
from raysim.workflows.calibration import Calibration, score_table
from raysim.workflows.fitted import Fitted
from raysim.workflows.inputs import Table

if TYPE_CHECKING:
    from raysim.irt.m2 import M2


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Fitted):
    """A fitted model. Its status, standard errors and scores are computed when asked for."""

    estimate: Estimate
    responses: Responses
    layout: Layout
    item_map: ItemMap | None
    model: str
    itemtype: ItemType

    @cached_property
    def calibration(self) -> Calibration:
        model, coded = self.estimate.model, self.responses
        names = coded.items, coded.categories, coded.left_out, model.factors
        layout = replace(self.layout, encoding=None, sheet=None)  # Those belong to one file.
        return Calibration(self.itemtype, *names, Natural.of(model), layout)

    @property
    def items(self) -> pd.DataFrame:
        """Each item's slopes, intercepts and guessing."""
        return self.calibration.items

    @property
    def covariance(self) -> pd.DataFrame:
        return self.calibration.covariance

    @property
    def means(self) -> "pd.Series[float]":
        return self.calibration.means

    @property
    def left_out(self) -> tuple[str, ...]:
        """The items that nobody answered, or everybody answered alike."""
        return self.responses.left_out

    @property
    def notes(self) -> list[str]:
        """What was done to the data."""
        gaps, absent = self.responses.items_with_gaps, len(self.responses.ids) - self.n_persons
        said = {
            f"Left out, as no two answers differ: {listed(self.left_out, 20)}.": self.left_out,
            f"Nobody chose a middle value, so it is no category, in: {listed(gaps, 20)}.": gaps,
            f"Persons without responses, whose scores are empty: {absent:,}.": absent,
        }
        return [note for note, applies in said.items() if applies]

    @cached_property
    def se(self) -> Calibration:
        """Standard errors, as `.items`, `.covariance` and `.means`."""
        return replace(self.calibration, parameters=standard_errors(self.estimate))

    @cached_property
    def mcse(self) -> Calibration | None:
        """The Monte Carlo errors of an MH-RM fit, laid out as `se`."""
        found = self.estimate
        if found.method != "mhrm":
            return None
        errors = Natural.errors(found.parameters, found.x, np.diag(found.doubt**2))
        return replace(self.calibration, parameters=errors)

    def scores(self, method: Scoring = "eap") -> pd.DataFrame:
        """Each person's score and standard error on each factor: "eap", "map", "ml" or "wle"."""
        factors = self.estimate.parameters.model.factors
        return score_table(self.estimate.scores(method), self.responses.ids, factors)

    def m2(self) -> "M2":
        """The M2* test of fit, with RMSEA, SRMSR, TLI and CFI."""
        from raysim.irt.m2 import m2

        return m2(self.estimate.parameters, self.estimate.x, self.estimate.likelihood.responses)

    def reliability(self, method: Scoring = "map") -> "pd.Series[float]":
        """Each factor's empirical reliability."""
        figures = precision.reliability(self.estimate.scores(method))
        return pd.Series(figures, self.means.index, name="reliability")

    def person_fit(self, method: Literal["map", "ml", "wle"] = "map") -> pd.DataFrame:
        """Each person's `zh`, and with one factor `lz_star`. Below −2 is misfit."""
        found = self.estimate
        fit = person_fit(found.model, found.likelihood.responses, found.scores(method).theta)
        columns = {name: column for name, column in fit._asdict().items() if column is not None}
        return pd.DataFrame(columns, self.responses.ids)

    def information(self, theta: ArrayLike | None = None, *, by_item: bool = False) -> pd.DataFrame:
        """See `Calibration.information`."""
        return self.calibration.information(theta, by_item=by_item)

    def prmse(self) -> pd.DataFrame:
        """For each domain of the item map, whether its subscore adds value to the total.

        The `basis` is sum scores and, if the model has correlated domain factors, also the model.
        """
        from raysim.workflows.subscores import prmse_table

        return prmse_table(self.estimate, self.item_map)

    def score(self, data: Table, method: Scoring = "eap", **layout: Any) -> pd.DataFrame:
        """See `Calibration.score`."""
        return self.calibration.score(data, method, **layout)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the parameters as JSON, for `raysim.load_fit` and `raysim score`."""
        from raysim.workflows.saved_fit import save

        save(self.calibration, path)
