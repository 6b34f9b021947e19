"""The figures of a simulation study. `rows` is a data frame, or a page's stand-in for one."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import altair as alt
import pandas as pd

from raysim.report.charts.theme import COLOURS, GREY, Chart, series, tooltip, wrapped

WIDTH = 720
_MOST_TICKS = 12
_DODGE = 6
_LINE = 20
"""The characters in a line of a tick's label."""
_INTERVAL = {
    end: f"datum.rate ? clamp({value}, 0, 1) : {value}"
    for end, value in [
        ("lower", "datum.value - 1.96 * datum.mcse"),
        ("upper", "datum.value + 1.96 * datum.mcse"),
    ]
}
_NUMBERS = [tooltip("value", "Value", ".4~g"), tooltip("mcse", "MCSE", ".2~g")]


@dataclass(frozen=True)
class Axis:
    """A column of levels."""

    field: str
    title: str
    levels: list[str]
    numeric: bool = False

    def within(self, rows: Any) -> Self:
        """With only the levels that these rows have. A page's stand-in has them all."""
        if not isinstance(rows, pd.DataFrame):
            return self
        present = set(rows[self.field].astype("str"))
        return replace(self, levels=[level for level in self.levels if level in present])


def panels(
    rows: Any, title: str, x: Axis, colour: Axis | None, column: Axis | None, row: Axis | None
) -> Chart:
    """`value` against one factor, with Monte Carlo intervals, split by up to three more."""
    width = min(420, WIDTH // len(column.levels)) if column else 520
    ticks = x.levels[:: math.ceil(len(x.levels) / _MOST_TICKS)]
    crowded = 7 * (min(max(map(len, ticks)), _LINE) + 1) * len(ticks) > width
    # Series stand a few pixels apart, so that none hides another's interval.
    gap = max(0.35, 1 - _DODGE * len(colour.levels) * len(x.levels) / width) if colour else 1
    base = alt.Chart().encode(
        x=alt.X(f"{x.field}:O", title=x.title)
        .scale(domain=x.levels, type="band", paddingInner=gap, paddingOuter=0.2)
        .axis(values=ticks, labelAngle=-40 if crowded else 0, titleLimit=width, **wrapped(_LINE))
    )
    if colour:
        base = base.encode(xOffset=alt.XOffset(f"{colour.field}:N").scale(domain=colour.levels))
    marks = series(colour.field, colour.title, colour.levels) if colour else {}
    tinted = base.encode(**{name: marks[name] for name in marks if name == "color"})
    y = alt.Y("value:Q", title=None if row else title).scale(zero=False).axis(tickCount=5)
    axes = [axis for axis in (x, colour, column, row) if axis]
    layers = [
        _target("y"),
        tinted.mark_rule().encode(y="lower:Q", y2="upper:Q"),
        base.mark_point(filled=True, opacity=1, size=38).encode(
            y=y, tooltip=[*_levels(axes), *_NUMBERS], **marks
        ),
    ]
    # A line would suggest values between levels that have no order.
    if x.numeric:
        layers.insert(1, tinted.mark_line(strokeWidth=1.3).encode(y=y, detail="segment:N"))
    chart = alt.layer(*layers, data=rows).transform_calculate(**_INTERVAL)
    chart = chart.properties(width=width, height=180 if row else 260)
    facets: dict[str, Any] = {}
    if column:
        facets["column"] = alt.Column(
            f"{column.field}:O",
            title=column.title,
            sort=column.levels,
            header=_header(column.levels, width // 7),
        )
    if row:
        turned = max(map(len, row.levels)) > 8
        header = alt.Header(
            orient="right",
            **wrapped(28),
            labelAngle=90 * turned,
            labelAlign="center" if turned else "left",
        )
        facets["row"] = alt.Row(f"{row.field}:O", title=row.title, sort=row.levels, header=header)
    if not facets:
        return chart
    faceted = chart.facet(**facets, spacing={"row": 20, "column": 12})
    # One title for all rows, for each row's own would run into the next.
    shared = alt.Title(title, orient="left", anchor="middle", fontSize=12, fontWeight="normal")
    return faceted.properties(title=shared) if row else faceted


def nested_loop(rows: Any, title: str, loops: Sequence[Axis], method: Axis) -> Chart:
    """Each method's `value` at each `position` of the loops (Rücker & Schwarzer, 2014)."""
    size = math.prod(len(axis.levels) for axis in loops)
    x = alt.X("position:Q", axis=None).scale(domain=[-0.5, size - 0.5], nice=False, zero=False)
    marks = series(method.field, method.title, method.within(rows).levels)
    base = alt.Chart().encode(x=x, y=alt.Y("value:Q", title=title).scale(zero=False))
    values = alt.layer(
        _target("y"),
        base.mark_line(interpolate="step", strokeWidth=1.1).encode(
            detail="segment:N", **{name: marks[name] for name in marks if name == "color"}
        ),
        base.mark_point(filled=True, opacity=1, size=14 if size > 60 else 36).encode(
            tooltip=[*_levels(loops), tooltip("method", "Method"), *_NUMBERS], **marks
        ),
        data=rows,
    ).properties(width=WIDTH + 80, height=280)
    steps, stride = [], size
    for axis in loops:
        stride //= len(axis.levels)
        starts = pd.Series(range(0, size + 1, stride))
        level = (starts.clip(upper=size - 1) // stride) % len(axis.levels)
        shown = axis.levels if len(axis.levels) <= 10 else [*axis.levels[:3], "…", axis.levels[-1]]
        label = textwrap.wrap(f"{axis.title}: {', '.join(shown)}", 130)
        steps.append(
            alt.Chart(pd.DataFrame({"position": starts - 0.5, "level": level}))
            .mark_line(interpolate="step-after", strokeWidth=1, color=GREY)
            .encode(x=x, y=alt.Y("level:Q", axis=None).scale(nice=False))
            .properties(
                width=WIDTH + 80,
                height=18,
                view=alt.ViewBackground(stroke=None),
                title=alt.Title(label, fontSize=11, fontWeight="normal", frame="group", offset=3),
            )
        )
    return alt.vconcat(values, *steps, spacing=8)


def effect_sizes(rows: Any, title: str) -> Chart:
    """Each `term`'s `eta_sq`, in the order of the rows, and whether it is `clear` of noise."""
    base = alt.Chart().encode(
        x=alt.X("eta_sq:Q", title="Share of the variance between cells (η²)")
        .scale(domain=[0, 1])
        .axis(tickCount=5),
        y=alt.Y("term:N", title=None, sort=None),
        tooltip=[tooltip("term", "Term"), tooltip("eta_sq", "η²", ".3f")],
    )
    numbers = base.mark_text(align="left", dx=4, fontSize=11, color="black")
    verdicts = ["Beyond Monte Carlo error", "Within it"]
    colours = alt.Scale(domain=verdicts, range=[COLOURS[0], "#c4c9d0"])
    return (
        alt.layer(
            base.mark_bar().encode(color=alt.Color("verdict:N", title=None, scale=colours)),
            numbers.encode(text=alt.Text("eta_sq:Q", format=".3f")),
            data=rows,
        )
        .transform_calculate(verdict=f"datum.clear ? '{verdicts[0]}' : '{verdicts[1]}'")
        .properties(width=360, height=alt.Step(20), title=title)
    )


def by_method(rows: Any, title: str, method: Axis) -> Chart:
    """Each method's `value`, with its Monte Carlo interval."""
    base = alt.Chart().encode(
        y=alt.Y("method:N", title=None).scale(domain=method.within(rows).levels).axis(**wrapped(36))
    )
    chart = alt.layer(
        _target("x"),
        base.mark_rule(strokeWidth=1.5).encode(x="lower:Q", x2="upper:Q"),
        base.mark_point(filled=True, opacity=1, size=60).encode(
            x=alt.X("value:Q", title=title).scale(zero=False, padding=16).axis(tickCount=6),
            tooltip=[tooltip("method", "Method"), *_NUMBERS],
        ),
        data=rows,
    )
    return chart.transform_calculate(**_INTERVAL).properties(width=420, height=alt.Step(30))


def zip_plot(rows: Any, title: str, methods: list[str], nominal: float) -> Chart:
    """Intervals around the truth, ranked by how far they are from it (Morris et al., 2019)."""
    colours = alt.Scale(domain=["Covers", "Misses"], range=COLOURS[:2])
    intervals = (
        alt.Chart()
        .mark_rule(strokeWidth=1.3)
        .encode(
            x=alt.X("left:Q", title="Interval minus true value").axis(tickCount=5),
            x2="right:Q",
            y=alt.Y("centile:Q", title="Centile of |z|").scale(domain=[0, 100]),
            color=alt.Color("verdict:N", title=None, scale=colours),
            tooltip=[
                tooltip("lower", "Lower end", ".3~g"),
                tooltip("upper", "Upper end", ".3~g"),
                tooltip("coverage", "Coverage", ".3f"),
            ],
        )
    )
    guide = alt.Chart().transform_aggregate(n="count()").mark_rule(color="black")
    line = guide.mark_rule(color="black", strokeDash=[4, 3]).encode(y=alt.datum(100 * nominal))
    chart = alt.layer(intervals, guide.encode(x=alt.datum(0)), line, data=rows)
    # One wild interval is cut short, or it would leave no width for the others.
    chart = (
        chart.transform_calculate(end="max(abs(datum.lower), abs(datum.upper))")
        .transform_joinaggregate(usual="q3(end)", groupby=["method"])
        .transform_calculate(
            reach="5 * datum.usual || MAX_VALUE",
            left="clamp(datum.lower, -datum.reach, datum.reach)",
            right="clamp(datum.upper, -datum.reach, datum.reach)",
        )
    )
    order = alt.EncodingSortField("order", op="min")
    faceted = chart.properties(width=230, height=220).facet(
        alt.Facet("method:N", title=None, sort=order, header=_header(methods, 34)),
        columns=3,
        title=alt.Title(title, limit=WIDTH),
    )
    faceted.resolve = alt.Resolve(scale={"x": "independent"})
    return faceted


def beside_published(rows: Any, title: str, sources: list[str], terms: list[str]) -> Chart:
    """Each `term`'s `eta_sq` by each `source`."""
    base = alt.Chart().encode(y=alt.Y("term:N", title=None, sort=terms))
    x = alt.X("eta_sq:Q", title="Share of the variance between cells (η²)")
    return alt.layer(
        base.mark_line(color="#c4c9d0").encode(x=x, detail="term:N"),
        base.mark_point(filled=True, opacity=0.9, size=60).encode(
            x=x.scale(domain=[-0.025, 1], nice=False).axis(tickCount=5),
            tooltip=[
                tooltip("source", "Source"),
                tooltip("term", "Term"),
                tooltip("eta_sq", "η²", ".3f"),
            ],
            **series("source", None, sources),
        ),
        data=rows,
    ).properties(width=360, height=alt.Step(20), title=title)


def _header(labels: Sequence[str], letters: int) -> alt.Header:
    """Wrapped labels above panels. Vega hangs further lines below the first, into the panel."""
    lines = max(len(textwrap.wrap(label, letters)) for label in labels)
    return alt.Header(labelPadding=4 + 14 * (lines - 1), **wrapped(letters))


def _levels(axes: Sequence[Axis]) -> list[alt.Tooltip]:
    return [tooltip(axis.field, axis.title) for axis in axes]


def _target(channel: str) -> Any:
    """A dashed line at the value that a perfect method would have, if there is one.

    If there is none, an unseen line keeps the scale from shrinking to a point, whose one tick
    Vega would round to a whole number.
    """
    return (
        alt.Chart()
        .transform_aggregate(target="max(target)", value="max(value)")
        .transform_calculate(at="isValid(datum.target) ? datum.target : 0.99 * datum.value")
        .mark_rule(color=GREY, strokeDash=[4, 3], opacity=alt.expr("+isValid(datum.target)"))
        .encode(**{channel: "at:Q"})
    )
