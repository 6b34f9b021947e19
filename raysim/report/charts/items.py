"""The charts of a test: its Wright map, item curves, information and proficiency levels."""

from collections.abc import Sequence
from typing import Any

import altair as alt

from raysim.report.charts.theme import COLOURS, GREY, Chart, series, tooltip, wrapped

_SCORES = alt.Scale(zero=False, nice=False, padding=8)
_WIDTH, _HEIGHT = 520, 260


def wright_map(rows: Any, title: str, n_steps: int) -> Chart:
    """`rows` has bins of persons (`low`, `high`, `share`) and items' steps (`item`, `score`)."""
    base, height = alt.Chart(rows), 380
    persons = (
        base.transform_filter("isValid(datum.share)")
        .mark_rect(opacity=0.7, stroke="white", strokeWidth=0.5)
        .encode(
            x=alt.X(
                "share:Q",
                title="Persons",
                scale=alt.Scale(reverse=True),
                axis=alt.Axis(format="%", tickCount=3),
            ),
            x2=alt.datum(0),
            y=alt.Y("low:Q", title=title, scale=_SCORES),
            y2="high:Q",
            tooltip=[tooltip("share", "Share of persons", ".1%")],
        )
        .properties(width=110, height=height)
    )
    is_named = n_steps <= 60
    items = (
        base.transform_filter("isValid(datum.score)")
        .mark_point(filled=True, color=COLOURS[1], opacity=1)
        .encode(
            x=alt.X(
                "item:N",
                title="Items, from easy to hard",
                sort=alt.EncodingSortField("score", "mean"),
                axis=alt.Axis(labels=is_named, ticks=is_named, labelFontSize=9, labelOverlap=True),
            ),
            y=alt.Y("score:Q", title=None, scale=_SCORES, axis=alt.Axis(labels=False)),
            tooltip=[tooltip("item", "Item"), tooltip("score", "Difficulty", ".2f")],
        )
        .properties(width=min(max(11 * n_steps, 160), 620), height=height)
    )
    shared = alt.Resolve(scale=alt.ScaleResolveMap(y="shared"))
    return alt.HConcatChart(hconcat=[persons, items], spacing=6, resolve=shared)


def item_curve(rows: Any, title: str) -> Chart:
    """`rows` has `score`, `Model`, and `Observed` with its `lower` and `upper`."""
    base = alt.Chart(rows).encode(x=alt.X("score:Q", title=title, scale=_SCORES))
    y_title = "Mean item score"
    line = base.mark_line(color=COLOURS[1], interpolate="monotone").encode(
        y=alt.Y("Model:Q", title=y_title)
    )
    bars = base.mark_rule(color=COLOURS[0]).encode(y=alt.Y("lower:Q", title=y_title), y2="upper:Q")
    points = base.mark_point(filled=True, opacity=1).encode(
        y=alt.Y("Observed:Q", title=y_title),
        tooltip=[tooltip(name, name, ".3f") for name in ("Observed", "Model")],
    )
    return alt.LayerChart(layer=[line, bars, points], width=_WIDTH, height=_HEIGHT)


def information(rows: Any, title: str) -> Chart:
    """`rows` has `score`, `information` and `se`."""
    base = alt.Chart(rows, width=_WIDTH, height=130).encode(
        x=alt.X("score:Q", title=title, scale=_SCORES),
        tooltip=[tooltip("score", title, ".2f"), tooltip("se", "Standard error", ".2f")],
    )
    return alt.vconcat(
        base.mark_line().encode(y=alt.Y("information:Q", title="Information about θ")),
        base.mark_line(color=GREY).encode(y=alt.Y("se:Q", title="Standard error")),
    )


def levels(rows: Any, groups: Sequence[str], names: Sequence[str]) -> Chart:
    """`rows` has `group`, `level` with its `order`, `share` and `se`."""
    shades = alt.Scale(domain=list(names), scheme=alt.SchemeParams("viridis", extent=[0.1, 0.9]))
    chart: Chart = (
        alt.Chart(rows, width=420, height=alt.Step(24))
        .mark_bar(stroke="white")
        .encode(
            x=alt.X("share:Q", title="Share of the group", stack="normalize"),
            y=alt.Y(
                "group:N",
                title=None,
                scale=alt.Scale(domain=list(groups)),
                axis=alt.Axis(**wrapped(24)),
            ),
            color=alt.Color("level:O", scale=shades, legend=alt.Legend(title=None, columns=3)),
            order="order:Q",
            tooltip=[
                tooltip("level", "Level"),
                tooltip("share", "Share", ".1%"),
                tooltip("se", "Standard error", ".1%"),
            ],
        )
    )
    return chart


def group_curves(rows: Any, groups: Sequence[str]) -> Chart:
    """`rows` has `group`, `theta` and `expected_score`."""
    look = series("group", None, groups)
    base = alt.Chart(rows).encode(
        x=alt.X("theta:Q", title="Ability θ", scale=_SCORES),
        y=alt.Y("expected_score:Q", title="Expected item score"),
    )
    points = base.mark_point(filled=True, opacity=1, size=22).encode(
        tooltip=[tooltip("group", "Group"), tooltip("expected_score", "Expected score", ".3f")],
        **look,
    )
    lines = base.mark_line().encode(color=look["color"])
    return alt.LayerChart(layer=[lines, points], width=_WIDTH, height=_HEIGHT)
