"""The page of an analysis of differential item functioning."""

from collections.abc import Sequence

import pandas as pd

from raysim.errors import listed
from raysim.report.blocks import Notice, Section, Table, Views
from raysim.report.charts import items as charts
from raysim.report.page import Page

ALPHA = 0.05


def dif_page(
    table: pd.DataFrame, groups: pd.DataFrame, curves: pd.DataFrame, notes: Sequence[str]
) -> Page:
    by_size = table.sort_values("unsigned", ascending=False)
    flagged, names = by_size.loc[by_size["p_adjusted"] < ALPHA, "item"], list(groups.index)
    verdict = "No item works differently between the groups, beyond chance."
    if len(flagged):
        verdict = (
            f"Persons of the same ability in different groups do differently on {len(flagged)} of "
            f"{len(table)} items. From the largest difference down: {listed(flagged, 20)}."
        )
    curves = curves.assign(item=pd.Categorical(curves["item"], by_size["item"]))
    figure = Views(
        "curves",
        "Each group's expected score. Items come in the order of their differences.",
        curves,
        {"Item": "item"},
        lambda rows, _: charts.group_curves(rows, names),
    )
    return Page(
        "Differential item functioning",
        f"Between {listed(names, 8)}",
        [
            Section("In short", [Notice(verdict), *notes]),
            Section("Item curves", [figure]),
            Section("Tests", [Table("tests", "Tests and effect sizes.", table)]),
            Section(
                "Groups",
                [Table("groups", "With only the anchors equal.", groups.reset_index())],
            ),
        ],
    )
