"""The diagnostic plots of one skipping coefficient."""

import altair as alt
import pandas as pd

from raysim.report.charts.theme import GREY, Chart, tooltip

_LINES = {"r_hat": "R-hat", "r_hat_upper": "97.5% limit"}


def gelman_rubin_brooks(shrink_factors: pd.DataFrame) -> Chart:
    """Early factors can be far above 1, so the axis is logarithmic."""
    rows = shrink_factors.rename(columns=_LINES).melt(
        "iteration", list(_LINES.values()), "line", "factor"
    )
    scale, legend = alt.Scale(domain=list(_LINES.values())), alt.Legend(title=None)
    lines = (
        alt.Chart(rows.dropna())
        .mark_line()
        .encode(
            x=alt.X("iteration:Q", title="Last iteration in chain"),
            y=alt.Y("factor:Q", title="Shrink factor", scale=alt.Scale(type="log", nice=False)),
            color=alt.Color("line:N", scale=scale, legend=legend),
            strokeDash=alt.StrokeDash("line:N", scale=scale, legend=legend),
            tooltip=[tooltip("iteration", "Iteration", ","), tooltip("factor", "Factor", ".3f")],
        )
    )
    one = alt.Chart(pd.DataFrame({"factor": [1]})).mark_rule(color=GREY).encode(y="factor:Q")
    return alt.LayerChart(layer=[one, lines], width=620, height=240)


def autocorrelation(autocorrelations: pd.DataFrame) -> Chart:
    chart: Chart = (
        alt.Chart(autocorrelations.dropna(), width=300, height=130)
        .mark_bar(width=1.5)
        .encode(
            x=alt.X("lag:Q", title="Lag", scale=alt.Scale(nice=False)),
            y=alt.Y("autocorrelation:Q", title="Autocorrelation"),
            tooltip=[tooltip("lag", "Lag", "d"), tooltip("autocorrelation", "Value", ".3f")],
        )
        .facet(alt.Facet("chain:O", title="Chain"), columns=2)
    )
    return chart
