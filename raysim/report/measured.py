"""A run's measures by cell, which is all that most of its report needs."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from raysim.analysis.measures import CONVERGENCE, catalogue, choose, main_outcomes
from raysim.analysis.results import Caveat, Results
from raysim.analysis.summary import Summary, summarise
from raysim.design.study import Study
from raysim.errors import RaysimError
from raysim.report.blocks import Block, Folded
from raysim.report.charts.study import Axis
from raysim.report.extent import Extent, abridged
from raysim.report.notes import Notes
from raysim.report.wording import Wording, counted, measure_parts, value_words
from raysim.tables.writing import distinct

Z = 1.959963984540054
MOST_CAVEATS = 50
EFFORT = (CONVERGENCE.name, "seconds")

_IDEALLY_ZERO = ("bias", "relative_bias", "model_se_error")
_RATES = (CONVERGENCE.name, "coverage", "rejection")


@dataclass(frozen=True)
class Measured:
    extent: Extent
    counts: pd.DataFrame
    """Those of `Results.counts`."""
    words: Wording
    axes: dict[str, Axis]
    """The factors of which several levels are shown."""
    summary: Summary
    """Of the cells that are shown."""

    @property
    def targets(self) -> dict[str, float]:
        """What a perfect method would have, for the kinds of measure that can err either way."""
        return dict.fromkeys(_IDEALLY_ZERO, 0.0) | {"coverage": 1 - self.extent.shown.alpha}

    def levels(self, labels: pd.DataFrame) -> pd.DataFrame:
        """Rows of the design in words, with a column for each axis and `method`."""
        columns = {
            axis.field: _in_words(labels[name]).cat.reorder_categories(axis.levels)
            for name, axis in self.axes.items()
            if name in labels
        }
        method = labels["method"].cat.rename_categories(self.words.methods)
        return pd.DataFrame({**columns, "method": method}).reset_index(drop=True)

    def points(self, summary: Summary, measures: Sequence[str], *more: str) -> pd.DataFrame:
        """For a chart: each value, its MCSE, a perfect method's `target`, and if it is a `rate`.

        Outcomes are in the order of `measures`. `more` names further columns of the summary.
        """
        rows = summary.measures[summary.measures["measure"].isin(measures)]
        rows = rows.assign(position=rows["measure"].map(measures.index))
        rows = rows[np.isfinite(rows["value"])].sort_values(["position", "parameter", "group"])
        kinds = rows["measure"].map({name: measure_parts(name)[0] for name in measures})
        return self.levels(summary.labels.loc[rows["group"]]).assign(
            outcome=self.outcome_labels(rows["measure"], rows["parameter"]),
            value=rows["value"].to_numpy(),
            mcse=rows["mcse"].to_numpy(),
            target=kinds.map(self.targets).to_numpy(float),
            rate=kinds.isin(_RATES).to_numpy(int),
            **{name: rows[name].to_numpy() for name in more},
        )

    def outcome_labels(
        self, measures: "pd.Series[str]", parameters: "pd.Series[str]"
    ) -> "pd.Categorical[Any]":
        pairs = list(zip(measures.tolist(), parameters.tolist(), strict=True))
        labels = {pair: self.words.outcome(*pair) for pair in dict.fromkeys(pairs)}
        return in_order([labels[pair] for pair in pairs])

    @property
    def measures(self) -> list[str]:
        """Those that have a value, the study's own outcomes first."""
        return [name for name in self.summary.names if name not in EFFORT]


def measure(study: Study, notes: Notes, results: Results, *, abridge: bool) -> Measured:
    known, counts = catalogue(results), results.counts()
    outcomes = main_outcomes(known, study.anova.outcomes)
    words = Wording(study, notes, known)
    names = dict.fromkeys([*outcomes, *(measure.name for measure in choose(known, None))])
    extent = Extent(results, results, outcomes, list(names))
    if abridge:
        extent = abridged(extent, known, counts, words)
    design = extent.shown.design
    axes = {
        name: Axis(
            f"factor{position}",
            words.factors[name],
            _ordered(_in_words(design[name]).cat.categories.tolist()),
            numeric=factor.kind in (int, float),
        )
        for position, (name, factor) in enumerate(study.factors.items())
        if len(design[name].cat.categories) > 1
    }
    summary = summarise(extent.shown, measures=[*extent.measures, *EFFORT], required=False)
    return Measured(extent, counts, words, axes, summary)


def _in_words(levels: "pd.Series[Any]") -> "pd.Series[Any]":
    words = distinct([value_words(level) for level in levels.cat.categories.tolist()])
    return levels.cat.rename_categories(words)


def _ordered(levels: list[str]) -> list[str]:
    """Numbers rise, in whatever order the study lists them. Words keep the study's order."""
    try:
        return sorted(levels, key=Decimal)
    except ArithmeticError:
        return levels


def in_order(texts: list[Any]) -> "pd.Categorical[Any]":
    """Text that keeps the order in which it first appears."""
    return pd.Categorical(texts, list(dict.fromkeys(texts)))


@contextmanager
def remarks(failure: str) -> Iterator[list[Block]]:
    """Collects the analysis's caveats, and its refusal, which then spoils no other section."""
    blocks: list[Block] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", Caveat)
        try:
            yield blocks
        except RaysimError as error:
            blocks.append(f"{failure} {error}")
    if caveats := list(dict.fromkeys(str(w.message) for w in caught if w.category is Caveat)):
        title = f"This analysis has {counted(len(caveats), 'caveat')}"
        blocks.append(Folded(title, caveats[:MOST_CAVEATS]))
