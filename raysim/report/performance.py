"""The figures and tables of measures by cell."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from raysim.analysis.display import with_mcse
from raysim.dashboards import study_charts
from raysim.dashboards.study_charts import Axis
from raysim.report.measured import EFFORT, Measured, in_order
from raysim.report.page import Block, Table, Views, options
from raysim.report.wording import in_sentence, joined, measure_parts

MOST_COLOURS, MOST_COLUMNS, MOST_ROWS, MOST_LOOPED = 10, 4, 5, 400

_BARS = "Bars are 95% Monte Carlo intervals, and may be shorter than the symbols."


def performance_figures(measured: Measured) -> list[Block]:
    families: dict[str, list[str]] = {"bias": [], "rmse": [], "other-measures": []}
    for name in measured.measures:
        kind = measure_parts(name)[0].removesuffix("_of_mean")
        families[kind if kind in families else "other-measures"].append(name)
    subjects = ["Bias", "Root mean squared error (RMSE)", "Other measures"]
    figures = [
        figure
        for (name, measures), subject in zip(families.items(), subjects, strict=True)
        for figure in _panels(measured, name, subject, measures)
    ]
    return [*figures, *_nested_loop(measured)]


def summary_table(measured: Measured) -> list[Block]:
    if not measured.measures:
        return []
    caption = "Measures by cell, with Monte Carlo standard errors (MCSE) in parentheses."
    return [_table(measured, "summary", caption, measured.measures)]


def effort(measured: Measured) -> list[Block]:
    """Convergence and time by cell."""
    caption = "Convergence and time by cell, with MCSEs. Times are of converged replications."
    failed = measured.summary.counts["failed"].any()
    return [
        *_panels(measured, "convergence-rate", "Convergence", EFFORT[:1] if failed else []),
        *_panels(measured, "time", "Time", EFFORT[1:]),
        _table(measured, "convergence", caption, EFFORT),
    ]


def _panels(measured: Measured, name: str, subject: str, measures: Sequence[str]) -> list[Views]:
    rows = measured.points(measured.summary, measures)
    if rows.empty:
        return []
    left = list(measured.axes.values())
    if not left:
        methods = options(rows["method"])
        return [
            Views(
                name,
                f"{subject} by method. {_BARS}",
                rows,
                {"Outcome": "outcome"},
                lambda rows, chosen: study_charts.by_method(rows, chosen["Outcome"], methods),
            )
        ]
    x = max(left, key=lambda axis: (axis.numeric, len(axis.levels)))
    left.remove(x)
    left.sort(key=lambda axis: axis.numeric)
    colour, column, row = (_take(left, most) for most in (MOST_COLOURS, MOST_COLUMNS, MOST_ROWS))
    places = {"": x, " (colours)": colour, " (columns)": column, " (rows)": row}
    shown = joined(in_sentence(axis.title) + place for place, axis in places.items() if axis)
    return [
        Views(
            name,
            f"{subject} by {shown}. {_BARS}",
            rows,
            {"Outcome": "outcome", "Method": "method"} | {axis.title: axis.field for axis in left},
            lambda rows, chosen: study_charts.panels(
                rows, chosen["Outcome"], x, colour, column, row
            ),
        )
    ]


def _take(axes: list[Axis], most: int) -> Axis | None:
    """Remove and return the first that has few enough levels."""
    fitting = next((axis for axis in axes if len(axis.levels) <= most), None)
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
    methods = options(rows["method"])
    return [
        Views(
            "nested-loop",
            "Nested-loop plot. Cells run from left to right, and the grey steps give each "
            "factor's level, rising in the order listed.",
            rows,
            {"Outcome": "outcome"} | {axis.title: axis.field for axis in outer},
            lambda rows, chosen: study_charts.nested_loop(rows, chosen["Outcome"], loops, methods),
        )
    ]


def _table(measured: Measured, name: str, caption: str, measures: Sequence[str]) -> Table:
    summary, words = measured.summary, measured.words
    wanted = summary.measures[summary.measures["measure"].isin(measures)]
    labels, counts, numbers = replace(summary, measures=wanted).blocks()
    table = measured.levels(labels)
    table = table.rename(columns={axis.field: axis.title for axis in measured.axes.values()})
    table = table.rename(columns={"method": "Method"})
    if "parameter" in labels:
        parameters = labels["parameter"].map(words.estimand, na_action="ignore")
        table["Parameter"] = in_order(parameters.fillna("(whole replication)").tolist())
    selectors = [column for column in ("Method", "Parameter") if column in table]
    table["Replications"], table["Failed"] = counts["reps"], counts["failed"]
    for measure, columns in numbers.items():
        reps = None if measure in EFFORT else counts["reps"]
        table[words.outcome(measure)] = with_mcse(columns, reps, padded=False)
    return Table(name, caption, table, selectors if measured.axes else ())
