"""A fitted model's parameters, apart from its data, for scoring new persons."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from raysim.irt import progress
from raysim.irt.model.model import Model
from raysim.irt.scoring.scores import score
from raysim.irt.vocabulary import Scoring
from raysim.tables.labels import column_names
from raysim.tables.layout import Layout
from raysim.tables.responses import code_as_fitted
from raysim.tables.scales import Scale
from raysim.workflows.fit.estimates import Arrangement, Estimates, score_table
from raysim.workflows.fit.information import information_table
from raysim.workflows.fit.inputs import Table, as_frame, as_sample
from raysim.workflows.fit.thresholds import by_category

MIXED = "mixed"


@dataclass(frozen=True, eq=False)
class Calibration:
    """Items and factors with their parameters.

    Code k of item j stands for the value `categories[j][k]` in the user's data, whose
    columns `layout` describes. Its scale may have other values, which nobody chose.
    """

    model: Model
    scales: Sequence[Scale]
    categories: Sequence[Scale]
    left_out: Sequence[str]
    layout: Layout

    @property
    def itemtype(self) -> str:
        return itemtype_of(self.model)

    @cached_property
    def arrange(self) -> Arrangement:
        return by_category(self.model, self.scales, self.categories)

    @property
    def items(self) -> pd.DataFrame:
        """A row for each item. The logit is slope · θ + intercept."""
        return Estimates.of(self.model, self.arrange).items

    @property
    def difficulties(self) -> pd.DataFrame:
        return Estimates.of(self.model, self.arrange).difficulties

    @property
    def means(self) -> "pd.Series[float]":
        return Estimates.of(self.model).means

    @property
    def covariance(self) -> pd.DataFrame:
        return Estimates.of(self.model).covariance

    def score(self, data: Table, method: Scoring = "eap", **layout: Any) -> pd.DataFrame:
        """Score new persons. The keywords describe their table, as those of `raysim.fit` do.

        The fit's key and missing codes apply unless others are given, and so do its names of
        columns wherever the new table has them.
        """
        fitted = self.layout.for_other_files()
        expected = fitted.overlaid(layout, ["method"])
        frame = as_frame(data, expected)
        described = fitted.within(column_names(frame)).overlaid(layout)
        if not (described.id or described.ignore or described.only) and described != expected:
            frame = as_frame(data, described)  # Its empty rows are persons after all.
        coded = code_as_fitted(
            frame,
            described,
            items=self.model.items.names,
            scales=self.scales,
            categories=self.categories,
            left_out=self.left_out,
        )
        with progress.shown("Scoring"):
            scores = score(self.model, as_sample(coded), method)
        return score_table(scores, coded.ids, self.model.factors)

    def information(self, theta: ArrayLike | None = None, *, by_item: bool = False) -> pd.DataFrame:
        """The test's information on each primary factor, and its conditional standard error.

        Specific factors are integrated out. `theta[point, factor]` defaults to −4 to 4 on every
        primary factor at once. `by_item` gives each item's information instead.
        """
        return information_table(self.model, theta, by_item=by_item)


def itemtype_of(model: Model) -> str:
    """The name of the items' type, or "mixed"."""
    first, *others = {kind.name for kind in model.items.types}
    return MIXED if others else first
