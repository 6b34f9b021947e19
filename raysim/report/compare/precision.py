"""The section on information: curves, standard errors and contours."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from contourpy import contour_generator

from raysim.report.blocks import Block, Figure, Views
from raysim.report.charts import compare as charts
from raysim.report.compare.scores import first

_HIGHEST_ERROR = 2.0
_QUANTILES = [0.15, 0.35, 0.55, 0.75, 0.9]
_CONTOUR_FIGURES = {
    "primary": (
        "contours",
        "Contours of the test's information, summed over the first two primary factors, with any "
        "others at 0.",
    ),
    "specific": (
        "specific-contours",
        "For models with one primary factor: contours of the information about it, if all the "
        "specific factors were known to have the same value.",
    ),
}


def information(tables: Mapping[str, pd.DataFrame], recommended: str | None) -> list[Block]:
    curves, items = _named(tables["information"]), _named(tables["item_information"])
    blocks: list[Block] = [
        "Information is about the primary factors, with the specific ones integrated out. Each "
        "model has its own scale of θ: Rasch models fix the slopes, and the others the variance.",
        Figure(
            "information",
            "Test information, with all of a model's primary factors at θ.",
            charts.curves(curves, "information", "Information"),
        ),
        Figure(
            "standard-errors",
            f"The conditional standard error at the same points, up to {_HIGHEST_ERROR:g}. It is "
            "large where the items hardly tell two factors apart, as in the within model.",
            charts.curves(curves, "se", "Standard error", _HIGHEST_ERROR),
        ),
    ]
    for factors, rows in _by_axes(tables["surfaces"]):
        name, caption = _CONTOUR_FIGURES["primary" if rows["both_primary"].all() else "specific"]
        blocks.append(Figure(name, caption, charts.contours(_contours(rows), factors)))
    return [
        *blocks,
        Views(
            "item-information",
            "Each item's information. Point at a line for the item's name.",
            items.drop(columns="scope").assign(model=first(items["model"], recommended)),
            {"Model": "model", "Factor": "factor"},
            lambda rows, _: charts.item_curves(rows),
        ),
    ]


def _named(rows: pd.DataFrame) -> pd.DataFrame:
    """The only factor of a model takes the name of what it measures."""
    measured = rows["scope"].str.removesuffix(" alone").replace("whole test", "general")
    return rows.assign(factor=rows["factor"].mask(rows["factor"] == "theta", measured))


def _by_axes(surfaces: pd.DataFrame) -> Iterator[tuple[list[str], pd.DataFrame]]:
    if len(surfaces):
        for _, rows in surfaces.groupby("both_primary", sort=False):
            yield rows[["factor_1", "factor_2"]].iloc[0].tolist(), rows


def _contours(surfaces: pd.DataFrame) -> pd.DataFrame:
    lines: list[pd.DataFrame] = []
    for model, rows in surfaces.groupby("model", sort=False):
        grid = rows.pivot_table("information", "theta_2", "theta_1")
        tracer = contour_generator(grid.columns, grid.index, grid.to_numpy())
        for level in _levels(rows["information"]):
            for points in tracer.lines(level):
                line = pd.DataFrame(np.asarray(points), columns=["x", "y"]).round(2)
                # The label goes where the line crosses the diagonal, or comes nearest to it.
                nearest = (abs(line["x"] - line["y"]) - 0.2 * line["x"]).argmin()
                line["labelled"] = (line.index == nearest) & (len(line) > 8)
                lines.append(line.assign(model=model, level=level, line=len(lines)))
    return pd.concat(lines).reset_index(names="step")


def _levels(amounts: "pd.Series[float]") -> list[float]:
    """Quantiles, to two digits. Even steps would crowd together around one steep item."""
    return sorted({float(f"{level:.2g}") for level in amounts.quantile(_QUANTILES)} - {0.0})
