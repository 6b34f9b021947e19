"""The figures and tables of measures by cell."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from raysim.analysis.display import with_mcse
from raysim.analysis.terms import NO_PARAMETER
from raysim.report.blocks import Block, Chosen, Table, Views, options
from raysim.report.charts import study as charts
from raysim.report.charts.study import Axis
from raysim.report.charts.theme import Chart
from raysim.report.measured import EFFORT, Measured
from raysim.report.wording import in_sentence, joined, measure_parts

MOST_COLOURS, MOST_COLUMNS, MOST_ROWS, MOST_LOOPED = 10, 4, 5, 400

_NO_RESULTS = "(cells without results)"
_BARS = "Bars are 95% Monte Carlo intervals, and may be shorter than the symbols."


def performance_figures(measured: Measured) -> list[Block]:
    families: dict[str, list[str]] = {"bias": [], "rmse": [], "other-measures": []}
    # The figure `rmse` must open on an RMSE, even if the study leads with the RMSE of a mean.
    for name in sorted(measured.measures, key=lambda n: measure_parts(n)[0] == "rmse_of_mean"):
        kind = measure_parts(name)[0].removesuffix("_of_mean")
        families[kind if kind in families else "other-measures"].append(name)
    subjects = ["Bias", "Root mean squared error (RMSE)", "Other measures"]
    figures = [
        figure
        for (name, measures), subject in zip(families.items(), subjects, strict=True)
        for figure in _panels(measured, name, subject, measures)
    ]
    return [*figures, *_nested_loop(measured)]


def summary_tables(measured: Measured) -> list[Block]:
    """A table each for the metrics of estimands, for named estimates and for other metrics."""
    rows = _rows_of(measured, measured.measures)
    parts = {name: measure_parts(name) for name in measured.measures}
    subjects = rows["measure"].map({name: subject for name, (_, subject) in parts.items()})
    named, of_estimand = rows["parameter"] != NO_PARAMETER, subjects != ""
    # An estimand becomes rows, as a parameter is, so that the table stays narrow.
    order = dict.fromkeys([*(subject for _, subject in parts.values() if subject), NO_PARAMETER])
    stacked = rows.assign(
        parameter=pd.Categorical(subjects, list(order)),
        measure=rows["measure"].map({name: kind for name, (kind, _) in parts.items()}),
    )[of_estimand]
    stacked["position"] = stacked.groupby("measure")["position"].transform("min")
    tables = {
        "summary-of-estimands": stacked,
        "summary-of-estimates": rows[named],
        "summary-of-metrics": rows[~named & ~of_estimand],
    }
    filled = [(name, part) for name, part in tables.items() if len(part)]
    caption = "Measures by cell, with Monte Carlo standard errors (MCSE) in parentheses."
    return [
        _table(measured, name if position else "summary", caption, part)
        for position, (name, part) in enumerate(filled)
    ]


def effort(measured: Measured) -> list[Block]:
    """Convergence and time by cell."""
    caption = "Convergence and time by cell, with MCSEs. Times are of converged replications."
    failed = measured.summary.counts["failed"].any()
    return [
        *_panels(measured, "convergence-rate", "Convergence", EFFORT[:1] if failed else []),
        *_panels(measured, "time", "Time", EFFORT[1:]),
        _table(measured, "convergence", caption, _rows_of(measured, EFFORT)),
    ]


def _panels(measured: Measured, name: str, subject: str, measures: Sequence[str]) -> list[Views]:
    rows = measured.points(measured.summary, measures)
    if rows.empty:
        return []
    left = list(measured.axes.values())
    method = Axis("method", "Method", options(rows["method"]))
    if not left:
        return [
            Views(
                name,
                f"{subject} by method. {_BARS}",
                rows,
                {"Outcome": "outcome"},
                lambda rows, chosen: charts.by_method(rows, chosen["Outcome"], method),
                {"Method": "method"},
            )
        ]
    x = max(left, key=lambda axis: (axis.numeric, len(axis.levels)))
    left.remove(x)
    rows["segment"] = _segments(rows, rows[x.field].cat.codes, [axis.field for axis in left])
    left.sort(key=lambda axis: axis.numeric)
    left.insert(0, method)
    colour, column, row = (_take(left, most) for most in (MOST_COLOURS, MOST_COLUMNS, MOST_ROWS))
    places = {"": x, " (colours)": colour, " (columns)": column, " (rows)": row}
    shown = joined(in_sentence(axis.title) + place for place, axis in places.items() if axis)

    def draw(rows: Any, chosen: Chosen) -> Chart:
        split = (axis and axis.within(rows) for axis in (colour, column, row))
        return charts.panels(rows, chosen["Outcome"], x, *split)

    selectors = {"Outcome": "outcome"} | {axis.title: axis.field for axis in left}
    filters = {axis.title: axis.field for axis in (colour, column, row) if axis}
    return [Views(name, f"{subject} by {shown}. {_BARS}", rows, selectors, draw, filters)]


def _segments(rows: pd.DataFrame, place: "pd.Series[int]", others: list[str]) -> "pd.Series[int]":
    """The gaps before each point of a line. Only points with the same number are joined."""
    lines = [rows[name] for name in ("outcome", "method", *others)]
    return place - place.groupby(lines).rank().astype(int) + 1


def _take(axes: list[Axis], most: int) -> Axis | None:
    """Remove and return the first that has several levels, but few enough."""
    fitting = next((axis for axis in axes if 1 < len(axis.levels) <= most), None)
    if fitting:
        axes.remove(fitting)
    return fitting


def _nested_loop(measured: Measured) -> list[Views]:
    """Loops that would crowd the figure become selectors, from the outermost."""
    rows = measured.points(measured.summary, measured.measures)
    loops, outer = list(measured.axes.values()), []
    if rows.empty or not loops:
        return []
    while len(loops) > 1 and math.prod(len(axis.levels) for axis in loops) > MOST_LOOPED:
        outer.append(loops.pop(0))
    codes = [rows[axis.field].cat.codes for axis in loops]
    rows["position"] = np.ravel_multi_index(codes, [len(axis.levels) for axis in loops])
    rows["segment"] = _segments(rows, rows["position"], [axis.field for axis in outer])
    method = Axis("method", "Method", options(rows["method"]))
    return [
        Views(
            "nested-loop",
            "Nested-loop plot. Cells run from left to right, and the grey steps give each "
            "factor's level, rising in the order listed. A line breaks where a cell has no value.",
            rows,
            {"Outcome": "outcome"} | {axis.title: axis.field for axis in outer},
            lambda rows, chosen: charts.nested_loop(rows, chosen["Outcome"], loops, method),
            {"Method": "method"},
        )
    ]


def _rows_of(measured: Measured, measures: Sequence[str]) -> pd.DataFrame:
    rows = measured.summary.measures
    return rows[rows["measure"].isin(measures)]


def _table(measured: Measured, name: str, caption: str, rows: pd.DataFrame) -> Table:
    words = measured.words
    labels, counts, numbers = replace(measured.summary, measures=rows).blocks()
    headings = {axis.field: axis.title for axis in measured.axes.values()} | {"method": "Method"}
    table = measured.levels(labels).rename(columns=headings)
    parameters = labels.get("parameter", pd.Series(NO_PARAMETER, labels.index)).fillna(NO_PARAMETER)
    if "parameter" in labels:
        order = [words.estimand(name) for name in rows["parameter"].cat.categories if name]
        estimands = parameters.map(words.estimand).replace(NO_PARAMETER, _NO_RESULTS)
        table["Estimand"] = pd.Categorical(estimands, list(dict.fromkeys([*order, _NO_RESULTS])))
    selectors = [column for column in ("Method", "Estimand") if column in table]
    table["Converged"], table["Failed"] = counts["reps"], counts["failed"]
    exact = table.copy()
    for measure, columns in numbers.items():
        heading = words.outcome(measure)
        exact[[heading, f"{heading} (MCSE)"]] = columns[["value", "mcse"]]
        table[heading] = pd.concat(
            with_mcse(part, None if measure in EFFORT else counts["reps"][part.index], padded=False)
            for _, part in columns.groupby(parameters)
        )
    subject = "Estimand" if "Estimand" in table else None
    return Table(name, caption, table, selectors if measured.axes else (), exact, subject)
