"""Zip plots, which show why intervals cover too seldom or too often."""

from dataclasses import replace

import numpy as np
import pandas as pd

from raysim.analysis.measures import CONVERGENCE
from raysim.analysis.results import numbered
from raysim.analysis.terms import Terms, named_queries
from raysim.report.blocks import Block, Views
from raysim.report.charts import study as charts
from raysim.report.measured import Measured, in_order

MOST_PANELS = 150


def zip_plots(measured: Measured) -> list[Block]:
    """For all cells and parameters or, of many, those whose coverage is furthest from nominal."""
    results, measures = measured.extent.shown, measured.summary.measures
    found = measures[(measures["measure"] == "coverage") & (measures["parameter"] != "")]
    if found.empty:
        return []
    conditions = numbered(results.design, results.factors)
    nominal = measured.targets["coverage"]
    percent = f"{100 * nominal:g}%"
    miss = (found["value"] - nominal).abs()
    worst = miss.groupby([conditions[found["group"]], found["parameter"].astype("str")]).max()
    most = max(1, MOST_PANELS // len(measured.words.methods))
    chosen = worst.nlargest(most).index
    design = results.design[np.isin(conditions, chosen.get_level_values(0))]
    Terms(replace(results, design=design), [CONVERGENCE])
    rows = results.connection.execute(named_queries()["ranked_intervals"]).df()
    rows = rows[
        pd.MultiIndex.from_arrays([conditions[rows["cell"]], rows["parameter"]]).isin(chosen)
    ]
    rows = rows.astype({"parameter": measures["parameter"].dtype})
    rows = rows.sort_values(["parameter", "cell", "centile"], ignore_index=True)
    levels = measured.levels(results.design.loc[rows["cell"]])
    points = levels.join(rows[["centile", "lower", "upper", "coverage"]]).assign(
        parameter=in_order([measured.words.estimand(name) for name in rows["parameter"]]),
        verdict=np.where(rows["covers"], "Covers", "Misses"),
        order=levels["method"].cat.codes,
    )
    caption = (
        f"Zip plot of intervals, at most 100 a panel, evenly spaced by |z|. Where {percent} cover, "
        "the colour changes at the dashed line. Each method has a scale of its own."
    )
    if len(worst) > most:
        caption += (
            f" Of {len(worst):,} pairs of cell and parameter, the {most} whose coverage is "
            f"furthest from {percent} can be selected."
        )
    methods = list(measured.words.methods.values())
    selectors = {"Estimand": "parameter"} | {a.title: a.field for a in measured.axes.values()}
    return [
        Views(
            "zip",
            caption,
            points,
            selectors,
            lambda rows, chosen: charts.zip_plot(rows, chosen["Estimand"], methods, nominal),
            {"Method": "method"},
        )
    ]
