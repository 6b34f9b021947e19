"""A run's measures by cell, which is all that most of its report needs."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from raysim.analysis.measures import CONVERGENCE, catalogue, choose, main_outcomes
from raysim.analysis.results import Caveat, Results
from raysim.analysis.summary import Summary, summarise
from raysim.dashboards.study_charts import Axis
from raysim.design.study import Study
from raysim.errors import RaysimError
from raysim.report.blocks import Block, Folded
from raysim.report.notes import Notes
from raysim.report.wording import Wording, counted, measure_parts, value_words

Z = 1.959963984540054
MOST_CAVEATS = 50
EFFORT = (CONVERGENCE.name, "seconds")

_TARGETS = {"bias": 0, "relative_bias": 0, "model_se_error": 0, "coverage": 0.95}
_RATES = (CONVERGENCE.name, "coverage", "rejection")


@dataclass(frozen=True)
class Measured:
    results: Results
    words: Wording
    axes: dict[str, Axis]
    """The factors that have several levels."""
    outcomes: list[str]
    """The measures that the study is about."""
    summary: Summary

    def levels(self, labels: pd.DataFrame) -> pd.DataFrame:
        """Rows of the design in words, with a column for each axis and `method`."""
        columns = {
            axis.field: labels[name].cat.rename_categories(axis.levels)
            for name, axis in self.axes.items()
            if name in labels
        }
        method = labels["method"].cat.rename_categories(self.words.methods)
        return pd.DataFrame({**columns, "method": method}).reset_index(drop=True)

    def points(self, summary: Summary, measures: Sequence[str]) -> pd.DataFrame:
        """For a chart: each value, its MCSE, a perfect method's `target`, and if it is a `rate`."""
        rows = summary.measures[summary.measures["measure"].isin(measures)]
        rows = rows[np.isfinite(rows["value"])].sort_values(["position", "parameter", "group"])
        kinds = rows["measure"].map({name: measure_parts(name)[0] for name in measures})
        return self.levels(summary.labels.loc[rows["group"]]).assign(
            outcome=self.outcome_labels(rows["measure"], rows["parameter"]),
            value=rows["value"].to_numpy(),
            mcse=rows["mcse"].to_numpy(),
            target=kinds.map(_TARGETS).to_numpy(float),
            rate=kinds.isin(_RATES).to_numpy(int),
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


def measure(study: Study, notes: Notes, results: Results) -> Measured:
    known = catalogue(results)
    outcomes = main_outcomes(known, study.anova.outcomes)
    words = Wording(study, notes, known)
    axes = {
        name: Axis(
            f"factor{position}",
            words.factors[name],
            [value_words(level) for level in factor.levels],
            numeric=factor.kind in (int, float),
        )
        for position, (name, factor) in enumerate(study.factors.items())
        if len(factor.levels) > 1
    }
    names = [*outcomes, *(measure.name for measure in choose(known, None)), "seconds"]
    with warnings.catch_warnings():
        # A measure that no method gives is simply not shown.
        warnings.simplefilter("ignore", Caveat)
        return Measured(results, words, axes, outcomes, summarise(results, measures=names))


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
