"""A fitted model's parameters, apart from its data: their tables, and scoring new persons."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from raysim.errors import RaysimError, listed
from raysim.irt import precision
from raysim.irt.likelihood import Likelihood
from raysim.irt.model import Model
from raysim.irt.natural import Natural
from raysim.irt.presets import family_of
from raysim.irt.reduction import reduce
from raysim.irt.scoring import Scores, score
from raysim.irt.vocabulary import ItemType, Scoring
from raysim.tables import responses as tables
from raysim.tables.labels import column_names
from raysim.tables.layout import Layout
from raysim.workflows.inputs import Table, as_frame, engine_responses


@dataclass(frozen=True, eq=False)
class Calibration:
    """Items and factors with their parameters, or with those parameters' standard errors.

    Code k of item j stands for the value `categories[j][k]` in the user's data, whose
    columns `layout` describes.
    """

    itemtype: ItemType
    item_names: Sequence[str]
    categories: Sequence[Sequence[int]]
    left_out: Sequence[str]
    factors: Sequence[str]
    parameters: Natural
    layout: Layout = field(default_factory=Layout)

    @property
    def items(self) -> pd.DataFrame:
        """A row for each item. The logit is slope · θ + intercept."""
        slopes, intercepts = self.parameters.slopes, self.parameters.intercepts
        steps = [str(k + 1) for k in range(intercepts.shape[1])]
        columns = {
            **dict(zip(suffixed("slope", self.factors), slopes.T, strict=True)),
            **dict(zip(suffixed("intercept", steps), intercepts.T, strict=True)),
        }
        if self.parameters.guessing is not None:
            columns["guessing"] = self.parameters.guessing
        return pd.DataFrame(columns, index=pd.Index(self.item_names, name="item"))

    @property
    def means(self) -> "pd.Series[float]":
        return pd.Series(self.parameters.means, pd.Index(self.factors, name="factor"), name="mean")

    @property
    def covariance(self) -> pd.DataFrame:
        index = pd.Index(self.factors, name="factor")
        return pd.DataFrame(self.parameters.covariance, index, list(self.factors))

    def score(self, data: Table, method: Scoring = "eap", **layout: Any) -> pd.DataFrame:
        """Score new persons. The keywords describe their table, as those of `raysim.fit` do.

        The fit's missing codes apply unless others are given, and so do its names of columns
        wherever the new table has them.
        """
        expected = _overlaid(self.layout, layout)
        frame = as_frame(data, expected)
        described = _overlaid(self.layout.within(column_names(frame)), layout)
        if not (described.id or described.ignore) and described != expected:
            frame = as_frame(data, described)  # Its empty rows are persons after all.
        coded = tables.code_as_fitted(
            frame,
            described,
            items=self.item_names,
            categories=self.categories,
            left_out=self.left_out,
        )
        scores = score(Likelihood(self.model, engine_responses(coded)), self.model.values, method)
        return score_table(scores, coded.ids, self.factors)

    def information(self, theta: ArrayLike | None = None, *, by_item: bool = False) -> pd.DataFrame:
        """The test's information on each primary factor, and its conditional standard error.

        Specific factors are integrated out. `theta[point, factor]` defaults to −4 to 4 on every
        primary factor at once. `by_item` gives each item's information instead.
        """
        names = [self.factors[f] for f in reduce(self.model).primary]
        points = np.asarray(np.linspace(-4, 4, 33) if theta is None else theta, float)
        if points.ndim < 2:
            points = np.reshape(points, (-1, 1)).repeat(len(names), axis=1)
        if points.shape[1:] != (len(names),):
            raise RaysimError(f"Give theta a column for each of the factors {listed(names)}.")
        table = pd.DataFrame(points, columns=suffixed("theta", names))
        if by_item:
            matrices = precision.item_information(self.model, points)
            table = table.merge(pd.Series(self.item_names, name="item"), how="cross")
        else:
            matrices = precision.total_information(self.model, points)
        amounts = matrices.diagonal(axis1=-2, axis2=-1)
        table[suffixed("information", names)] = amounts.reshape(len(table), -1)
        if not by_item:
            table[suffixed("se", names)] = precision.conditional_errors(matrices)
        return table

    @cached_property
    def model(self) -> Model:
        return self.parameters.model(family_of(self.itemtype), self.item_names, self.factors)


def score_table(scores: Scores, ids: "pd.Index[Any]", factors: Sequence[str]) -> pd.DataFrame:
    values = np.stack(scores, axis=-1).reshape(len(ids), -1)
    pairs = zip(suffixed("theta", factors), suffixed("se", factors), strict=True)
    return pd.DataFrame(values, ids, [name for pair in pairs for name in pair], copy=False)


def with_id_column(table: pd.DataFrame) -> pd.DataFrame:
    """The index as a first column. Without ids, a person is known by their row below the header."""
    if table.index.name is None and table.index.dtype.kind in "iu":
        table = table.set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))
    return table.reset_index(allow_duplicates=True)


def suffixed(stem: str, names: Sequence[str]) -> list[str]:
    """Column names: the stem alone if there is just one."""
    return [f"{stem}_{name}" for name in names] if len(names) > 1 else [stem]


def _overlaid(fitted: Layout, keywords: dict[str, Any]) -> Layout:
    given = Layout.of(keywords, ["method"])
    return replace(replace(fitted, **keywords), ignore=(*fitted.ignore, *given.ignore))
