"""The charts of a comparison of models."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import pandas as pd

from raysim.report.charts.theme import COLOURS, GREY, Chart, series, tooltip

_ROW = alt.Step(20)
_THETA = alt.X("theta:Q", title="θ", scale=alt.Scale(domain=[-4, 4]))


def diagrams(rows: pd.DataFrame) -> Chart:
    bare = alt.Axis(title=None, labels=False, ticks=False, grid=False)
    x = alt.X("x:Q", axis=bare, scale=alt.Scale(domain=[0, 1]))
    y = alt.Y("y:Q", axis=bare, scale=alt.Scale(domain=[-1.6, 1.65], nice=False))

    def shape(name: str) -> Any:
        return alt.Chart().transform_filter(alt.datum.shape == name).encode(x=x, y=y)

    dashes = alt.Scale(domain=[False, True], range=[[1, 0], [3, 3]])
    named = [tooltip("name", "Name")]
    factor_labels = shape("factor").encode(text="label:N")
    layers = alt.layer(
        shape("arc").mark_line(color=COLOURS[1]).encode(detail="name:N", order="step:Q"),
        shape("path")
        .mark_rule(color=GREY)
        .encode(x2="x2", y2="y2", strokeDash=alt.StrokeDash("partly:N", scale=dashes, legend=None)),
        shape("block")
        .mark_bar(size=18, fill="#eef0f2", stroke=GREY, orient="horizontal")
        .encode(x2="x2", tooltip=named),
        shape("block").mark_text(fontSize=10).encode(x="middle:Q", text="label:N"),
        shape("factor").mark_circle(size=260, opacity=1).encode(tooltip=named),
        factor_labels.transform_filter(alt.datum.y > 0).mark_text(dy=-21, fontSize=11, limit=110),
        factor_labels.transform_filter(alt.datum.y < 0).mark_text(dy=18, fontSize=10, limit=70),
        data=rows,
    )
    return _panels(layers.properties(width=280, height=150), "structure", rows, 3)


def held_out(rows: Any) -> Chart:
    base = alt.Chart(rows).encode(y=_models())
    title = "Behind the best, in held-out log-likelihood per person"
    x = alt.X("lower:Q", title=title, scale=alt.Scale(nice=False, padding=10)).axis(tickCount=8)
    scale = alt.Scale(domain=["best", "within noise", "behind"], range=[*COLOURS[2::-2], GREY])
    colour = alt.Color("standing:N", scale=scale, title=None)
    return alt.layer(
        base.mark_rule().encode(x=x, x2="upper", color=colour),
        base.mark_circle(size=60, opacity=1).encode(
            x="behind:Q", color=colour, tooltip=[tooltip("behind", "Behind", ".4f")]
        ),
    ).properties(width=560, height=_ROW)


def by_fold(rows: Any, column: str, panels: Sequence[str], title: str) -> Chart:
    """A dot for each fold and a bar for their mean, in a panel for each value of `column`."""
    base = alt.Chart().encode(y=_models())
    x = alt.X("value:Q", title=title, scale=alt.Scale(zero=False), axis=alt.Axis(tickCount=4))
    layers = alt.layer(
        base.mark_circle(size=35, opacity=0.5).encode(
            x=x, tooltip=[tooltip("fold", "Fold"), tooltip("value", "Value", ",.4~f")]
        ),
        base.mark_tick(color=COLOURS[1], thickness=2).encode(x=x.aggregate("mean")),
        data=rows,
    ).properties(width=660 // len(panels), height=_ROW)
    facet = alt.Column(f"{column}:N", title=None, sort=list(panels))
    chart: Chart = layers.facet(column=facet, spacing=24).resolve_scale(x="independent")
    return chart


def misfit(rows: Any, by: str) -> Chart:
    base = alt.Chart().encode(y=alt.Y(f"{by}:N", title=None, sort=None))
    x = alt.X("observed:Q", title="Share of persons", axis=alt.Axis(format="~%", tickCount=5))
    details = [tooltip("observed", "Observed", ".2%"), tooltip("expected", "Expected", ".2%")]
    layers = alt.layer(
        base.mark_bar(color=COLOURS[5]).encode(x=x, tooltip=details),
        base.mark_rule(color=COLOURS[0]).encode(x="lower:Q", x2="upper"),
        base.mark_tick(color="black", thickness=2, opacity=1).encode(x="expected:Q"),
        data=rows,
    )
    flags = alt.Column("flag:N", title=None)
    return layers.properties(width=330, height=_ROW).facet(column=flags, spacing=28)


def correlations(rows: pd.DataFrame, numbers: bool) -> Chart:
    """With `numbers`, each cell shows its hundredths."""
    across, down = (rows[column].unique().tolist() for column in ("across", "down"))
    step = max(8, min(30, 660 // len(across)))
    base = alt.Chart(rows).encode(
        x=alt.X("across:N", sort=across, title=None, axis=alt.Axis(labelLimit=240)),
        y=alt.Y("down:N", sort=down, title=None, axis=alt.Axis(labelLimit=240)),
    )
    scale = alt.Scale(domain=[-1, 0, 1], range=[COLOURS[1], "white", COLOURS[0]], interpolate="rgb")
    chart = alt.layer(
        base.mark_rect().encode(
            color=alt.Color("correlation:Q", scale=scale, title="Correlation"),
            tooltip=[
                tooltip("down", "Score"),
                tooltip("across", "With"),
                tooltip("correlation", "Correlation", ".3f"),
            ],
        )
    )
    if numbers:
        light = alt.when(alt.datum.correlation > 0.6).then(alt.value("white"))
        chart += base.mark_text(fontSize=10).encode(
            text="label:N", color=light.otherwise(alt.value("black"))
        )
    return chart.properties(width=alt.Step(step), height=alt.Step(min(step, 20)))


def curves(rows: pd.DataFrame, field: str, title: str, most: float | None = None) -> Chart:
    """A panel for each model, and a line for each of its primary factors."""
    scale = alt.Scale(domainMax=most) if most else alt.Undefined
    colour = series("factor", None, rows["factor"].unique().tolist())["color"]
    lines = alt.Chart(rows, width=190, height=100).mark_line(clip=True)
    y = alt.Y(f"{field}:Q", title=title, scale=scale)
    return _panels(lines.encode(x=_THETA, y=y, color=colour), "model", rows, 4)


def item_curves(rows: Any) -> Chart:
    y = alt.Y("information:Q", title="Item information")
    lines = alt.Chart(rows, width=620, height=260).mark_line(opacity=0.6, interpolate="monotone")
    chart: Chart = lines.encode(x=_THETA, y=y, detail="item:N", tooltip=[tooltip("item", "Item")])
    return chart


def contours(rows: pd.DataFrame, factors: Sequence[str]) -> Chart:
    scale = alt.Scale(domain=[-4, 4])
    base = alt.Chart().encode(
        x=alt.X("x:Q", title=factors[0], scale=scale),
        y=alt.Y("y:Q", title=factors[1], scale=scale),
    )
    shades = alt.Scale(type="sqrt", scheme=alt.SchemeParams("viridis", extent=[0, 0.85]))
    labels = base.transform_filter(alt.datum.labelled).encode(text=alt.Text("level:Q", format="~g"))
    layers = alt.layer(
        base.mark_line(strokeWidth=1.5).encode(
            detail="line:N",
            order="step:Q",
            color=alt.Color("level:Q", scale=shades, title="Information"),
        ),
        labels.mark_text(fontSize=10, stroke="white", strokeWidth=4),
        labels.mark_text(fontSize=10, color="black"),
        data=rows,
    )
    return _panels(layers.properties(width=250, height=250), "model", rows, 3)


def _models() -> alt.Y:
    return alt.Y("model:N", title=None, sort=None)


def _panels(chart: Any, column: str, rows: pd.DataFrame, columns: int) -> Chart:
    facet = alt.Facet(f"{column}:N", title=None, sort=rows[column].unique().tolist())
    panels: Chart = chart.facet(facet, columns=columns).resolve_axis(x="independent")
    return panels
