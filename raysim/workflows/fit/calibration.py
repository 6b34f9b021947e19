"""A fitted model's parameters, apart from its data, for scoring new persons."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from raysim.errors import RaysimError, listed
from raysim.interface import Public
from raysim.irt import progress
from raysim.irt.arrays import Bools
from raysim.irt.data.sample import Sample
from raysim.irt.integration.groups import in_order
from raysim.irt.model.model import Model
from raysim.irt.scoring.scores import Scores, score
from raysim.irt.vocabulary import Scoring
from raysim.tables.background import Population
from raysim.tables.covariates import design_matrix, places_among
from raysim.tables.labels import column_names
from raysim.tables.layout import Layout
from raysim.tables.names import positions
from raysim.tables.person_columns import PersonColumns
from raysim.tables.responses import code_as_fitted
from raysim.tables.scales import Scale
from raysim.workflows.fit.estimates import Arrangement, Estimates, score_table
from raysim.workflows.fit.information import information_table
from raysim.workflows.fit.inputs import Table, as_frame, as_sample
from raysim.workflows.fit.score_scale import Norm, with_scale_scores
from raysim.workflows.fit.thresholds import by_category

MIXED = "mixed"


@dataclass(frozen=True, eq=False)
class Calibration(metaclass=Public, internal=["arrange", "differs", "others", "tabulated"]):
    """Items and factors with their parameters.

    Code k of item j stands for the value `categories[j][k]` in the user's data, whose
    columns `layout` describes. Its scale may have other values, which nobody chose.
    """

    model: Model
    scales: Sequence[Scale]
    categories: Sequence[Scale]
    left_out: Sequence[str]
    layout: Layout
    norm: Norm
    population: Population = field(default_factory=Population)
    others: Sequence[Model] = ()
    """Those of the groups after the reference, whose model is `model`."""

    @property
    def itemtype(self) -> str:
        return itemtype_of(self.model)

    @cached_property
    def arrange(self) -> Arrangement:
        return by_category(self.model, self.scales, self.categories)

    @cached_property
    def differs(self) -> Bools:
        """The items whose parameters differ between groups."""
        slots = np.array([x.values[x.entries.by_item] for x in (self.model, *self.others)])
        return np.asarray((slots != slots[0]).any(axis=(0, 2)))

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

    def score(
        self,
        data: Table,
        method: Scoring = "eap",
        *,
        score_scale: Sequence[float] | None = None,
        **layout: Any,
    ) -> pd.DataFrame:
        """Score new persons. The keywords describe their table, as those of `raysim.fit` do.

        The fit's key and missing codes apply unless others are given, and so do its names of
        columns wherever the new table has them. So do its groups and covariates.
        """
        fitted = self.layout.for_other_files()
        expected = fitted.overlaid(layout, ["method", "score_scale"])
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
        sample = self._with_background(as_sample(coded), frame, described, coded.ids, method)
        persons, parts = zip(*sample.by_group(len(self.others) + 1), strict=True)
        with progress.shown("Scoring"):
            groups = zip((self.model, *self.others), parts, strict=False)
            found = [score(model, part, method) for model, part in groups if part.n_persons]
        scores = Scores(*(in_order(persons, part) for part in zip(*found, strict=True)))
        return self.tabulated(scores, coded.ids, score_scale)

    def tabulated(
        self, scores: Scores, ids: "pd.Index[Any]", score_scale: Sequence[float] | None
    ) -> pd.DataFrame:
        table, factors = score_table(scores, ids, self.model.factors), self.model.factors
        if score_scale is None:
            return table
        return with_scale_scores(table, scores, factors, self.norm.line(score_scale))

    def information(self, theta: ArrayLike | None = None, *, by_item: bool = False) -> pd.DataFrame:
        """The test's information on each primary factor, and its conditional standard error.

        Specific factors are integrated out. `theta[point, factor]` defaults to −4 to 4 on every
        primary factor at once. `by_item` gives each item's information instead.
        """
        return information_table(self.model, theta, by_item=by_item)

    def _with_background(
        self,
        sample: Sample,
        frame: pd.DataFrame,
        layout: Layout,
        ids: "pd.Index[Any]",
        method: Scoring,
    ) -> Sample:
        """ML and WLE need no population, but the group of a person for whom items differ."""
        group, terms, remedy = self.population.group, self.population.terms, "Add that"
        if method in ("ml", "wle"):
            group, terms = group if self.differs.any() else None, ()
        else:
            remedy += ", or pass --scoring wle, which takes only the responses"
        names = list(dict.fromkeys([*filter(None, [group]), *(term.column for term in terms)]))
        if not names:
            return sample
        places = positions(names, column_names(frame))
        if lacking := [name for name, place in zip(names, places, strict=True) if place is None]:
            raise RaysimError(
                f"This fit scores persons by {listed(lacking)}, which the table lacks. {remedy}."
            )
        columns = PersonColumns(frame, layout, ids, names, sample.lists.lengths > 0)
        groups = None if group is None else places_among(columns, group, self.population.groups)
        return replace(sample, groups=groups, covariates=design_matrix(columns, terms))


def itemtype_of(model: Model) -> str:
    """The name of the items' type, or "mixed"."""
    first, *others = {kind.name for kind in model.items.types}
    return MIXED if others else first
