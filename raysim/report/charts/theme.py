"""The look of every chart.

Give a chart's columns fixed names, and put users' words only in values and titles: Vega-Lite reads
dots and brackets in a column's name as a path.
"""

import textwrap
from collections.abc import Sequence
from typing import Any

import altair as alt

Chart = alt.Chart | alt.LayerChart | alt.FacetChart | alt.VConcatChart | alt.HConcatChart

COLOURS = ["#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000"]
"""Okabe and Ito's, which colour-blind readers can tell apart, without the faint yellow."""

SHAPES = ["circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "triangle-right"]
GREY = "#6b7280"

_LEGEND_LINE, _CAPTION_LINE = 40, 100
_TEXT = {"labelFontSize": 11, "titleFontSize": 12, "titleFontWeight": "normal"}
_CONFIG: dict[str, Any] = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "background": "white",
    "view": {"stroke": "#d1d5db"},
    "axis": _TEXT | {"gridColor": "#eef0f2", "domain": False, "tickColor": "#9ca3af"},
    "axisXQuantitative": {"labelFlush": False, "labelSeparation": 6},
    "axisY": {"labelLimit": 360},
    "header": _TEXT | {"labelFontSize": 12, "labelPadding": 4, "titlePadding": 4},
    "legend": _TEXT | {"orient": "top", "labelLimit": 260, "titleLimit": 500},
    "title": {"fontSize": 13, "anchor": "start"},
    "facet": {"spacing": 12},
    # Descriptions of marks are expressions too, with the titles of their axes pasted in.
    "mark": {"color": COLOURS[0], "aria": False},
    "range": {"category": COLOURS, "symbol": SHAPES, "heatmap": {"scheme": "viridis"}},
}


def themed(chart: Chart) -> Chart:
    chart = chart.copy(deep=False)
    chart.config = _CONFIG
    return chart


def captioned(chart: Chart, heading: str, caption: str) -> Chart:
    """A chart that says what it shows, for use outside its page."""
    if not (heading or caption):
        return chart
    title = alt.Title(
        textwrap.wrap(heading or caption, _CAPTION_LINE * 11 // 13),
        subtitle=textwrap.wrap(caption, _CAPTION_LINE) if heading and caption else alt.Undefined,
        fontSize=12,
        fontWeight="bold" if heading else "normal",
        subtitleFontSize=11,
        offset=12,
    )
    has_title = chart.title is not alt.Undefined
    return alt.vconcat(chart, title=title) if has_title else chart.properties(title=title)


def series(field: str, title: str | None, levels: Sequence[str]) -> dict[str, Any]:
    """Colour and shape for `encode`, in the order of the levels. Shapes survive a grey print."""
    longest = min(max(map(len, levels), default=0), _LEGEND_LINE)
    legend = alt.Legend(title=title, columns=max(2, 90 // (longest + 6)), **wrapped(_LEGEND_LINE))
    if len(levels) > len(COLOURS):
        shades = alt.Scale(domain=list(levels), scheme=alt.SchemeParams("viridis", extent=[0, 0.9]))
        return {"color": alt.Color(f"{field}:O", scale=shades, legend=legend)}
    scale = alt.Scale(domain=list(levels))
    return {
        "color": alt.Color(f"{field}:N", scale=scale, legend=legend),
        "shape": alt.Shape(f"{field}:N", scale=scale, legend=legend),
    }


def wrapped(letters: int) -> dict[str, Any]:
    """For an axis, legend or header: labels in several lines, since cut ones can look the same."""
    lines = f"regexp('(.{{1,{letters}}})(?: +|$)|(.{{{letters}}})', 'g')"
    return {
        "labelExpr": f"split(trim(replace(toString(datum.value), {lines}, '$1$2\\n')), '\\n')",
        "labelLimit": 0,
    }


def tooltip(field: str, title: str, format: str | None = None) -> alt.Tooltip:
    """One line of a tooltip, with any title. With a `format`, such as `.3f`, it is a number."""
    # Vega-Lite pastes the title into an expression, escaping only quotes. The colon keeps it
    # from being one of the keys with a meaning, such as `image`.
    title = " ".join(title.replace("\\", "\\\\").split()) + ":"
    if format:
        return alt.Tooltip(f"{field}:Q", title=title, format=format)
    return alt.Tooltip(f"{field}:N", title=title)
