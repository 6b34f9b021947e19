"""The learning curves, trajectories and calibration of a model of a log."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import pandas as pd

from raysim.report.charts.theme import COLOURS, GREY, Chart, series, tooltip

_SOURCES = ["Observed", "Predicted"]
_SHARE = alt.Scale(domain=[0, 1])
_WHOLE = alt.Axis(format="d", labelExpr="datum.value % 1 ? '' : datum.label")


def learning_curve(rows: Any, x_title: str) -> Chart:
    """`rows` has `x`, `answers`, `Observed` with its `lower` and `upper`, and `Predicted`."""
    base = alt.Chart(rows).encode(
        x=alt.X(
            "x:Q", title=x_title, axis=_WHOLE, scale=alt.Scale(zero=False, nice=False, padding=10)
        )
    )
    y_title = "Share right"
    intervals = base.mark_rule(color=COLOURS[0], opacity=0.5).encode(
        y=alt.Y("lower:Q", title=y_title, scale=_SHARE), y2="upper:Q"
    )
    both = base.transform_fold([*_SOURCES], as_=["source", "share"]).encode(
        y=alt.Y("share:Q", title=y_title, scale=_SHARE)
    )
    points = both.mark_point(filled=True, opacity=1).encode(
        tooltip=[
            tooltip("x", x_title, "d"),
            tooltip("answers", "Answers", ","),
            *(tooltip(source, source, ".3f") for source in _SOURCES),
        ],
        **series("source", None, _SOURCES),
    )
    line = base.mark_line(color=COLOURS[1]).encode(y=alt.Y("Predicted:Q", title=y_title))
    return alt.LayerChart(layer=[intervals, line, points], width=620, height=260)


def trajectory(rows: Any) -> Chart:
    """`rows` has `step`, `theta` with its `lower` and `upper`, and the `outcome`."""
    x = alt.X(
        "step:Q",
        title="The student's row",
        axis=_WHOLE,
        scale=alt.Scale(zero=False, nice=False, padding=10),
    )
    base = alt.Chart(rows).encode(x=x)
    band = base.mark_area(color=GREY, opacity=0.18).encode(
        y=alt.Y("lower:Q", title="Ability"), y2="upper:Q"
    )
    path = base.encode(y=alt.Y("theta:Q", title="Ability"))
    points = path.mark_point(filled=True, opacity=1, size=24).encode(
        tooltip=[tooltip("step", "Row", ","), tooltip("theta", "Ability", ".2f")],
        **series("outcome", None, ["Right", "Wrong", "Skipped"]),
    )
    line = path.mark_line(color=GREY, strokeWidth=1)
    return alt.LayerChart(layer=[band, line, points], width=620, height=260)


def calibration(rows: pd.DataFrame, models: Sequence[str]) -> Chart:
    """`rows` has `model`, `n`, `predicted` and `observed`."""
    x = alt.X("predicted:Q", title="Predicted share right", scale=_SHARE)
    y = alt.Y("observed:Q", title="Observed share right", scale=_SHARE)
    ends = pd.DataFrame({"predicted": [0, 1], "observed": [0, 1]})
    diagonal = alt.Chart(ends).mark_line(color=GREY, strokeDash=[4, 4]).encode(x=x, y=y)
    base, look = alt.Chart(rows).encode(x=x, y=y), series("model", None, models)
    points = base.mark_point(filled=True, opacity=1, size=45).encode(
        tooltip=[
            tooltip("model", "Model"),
            tooltip("n", "Answers", ","),
            tooltip("predicted", "Predicted", ".3f"),
            tooltip("observed", "Observed", ".3f"),
        ],
        **look,
    )
    lines = base.mark_line(strokeWidth=1).encode(color=look["color"])
    return alt.LayerChart(layer=[diagonal, lines, points], width=380, height=380)
