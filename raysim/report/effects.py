"""Which factors matter: the study's ANOVA as a headline, a figure and a table."""

import math
from dataclasses import dataclass

import pandas as pd

from raysim.analysis.anova import anova
from raysim.analysis.display import p_values
from raysim.dashboards import study_charts
from raysim.design.study import Anova
from raysim.report.blocks import Block, Table, Views
from raysim.report.measured import Measured, in_order, remarks

MOST_BARS = 20
LEADING = 3
SMALLEST_LEADING = 0.01

_HEADINGS = {
    "outcome": "Outcome",
    "method": "Method",
    "term": "Term",
    "sum_sq": "Sum of squares",
    "df": "df",
    "F": "F",
    "p": "p",
    "eta_sq": "Eta squared",
    "omega_sq": "Omega squared",
    "partial_eta_sq": "Partial eta squared",
    "partial_eta_sq_lower": "95% interval, lower",
    "partial_eta_sq_upper": "95% interval, upper",
}


@dataclass(frozen=True)
class Effects:
    headline: list[Block]
    details: list[Block]


def effects(measured: Measured, defaults: Anova) -> Effects:
    outcomes = [name for name in measured.outcomes if name in measured.measures]
    if not measured.axes or not outcomes:
        return Effects([], [])
    table = None
    with remarks("The study's ANOVA can't be computed.") as notes:
        table = anova(measured.results, defaults, outcomes=outcomes)
    if table is None:
        main = " + ".join(f"`{name}`" for name in measured.axes)
        with remarks("Nor can one of main effects.") as more:
            table = anova(
                measured.results, Anova(formula=main, type=defaults.type), outcomes=outcomes
            )
            more.append("The table has main effects alone.")
        notes += more
    if table is None:
        return Effects([], notes)
    words = measured.words
    selectors = {"Outcome": "outcome"} | ({"Method": "method"} if "method" in table else {})
    absent = pd.Series("", table.index)
    table = table.assign(
        outcome=measured.outcome_labels(
            table["outcome"], table.get("parameter", absent).fillna("")
        ),
        method=in_order(table.get("method", absent).map(words.methods).fillna("").tolist()),
        term=table["term"].map(words.term),
    )
    ranked = table.dropna(subset="eta_sq").sort_values("eta_sq", ascending=False, kind="stable")
    details: list[Block] = [_anova_table(table, defaults.type or 2, list(selectors)), *notes]
    if ranked.empty:
        return Effects([], details)
    figure = Views(
        "effect-sizes",
        f"Effect sizes in the ANOVA of the cells' measures, for at most {MOST_BARS} terms.",
        ranked.groupby(["outcome", "method"]).head(MOST_BARS)[
            ["outcome", "method", "term", "eta_sq"]
        ],
        selectors,
        lambda rows, chosen: study_charts.effect_sizes(rows, chosen["Outcome"]),
    )
    return Effects([_leading(ranked)], [figure, *details])


def _leading(ranked: pd.DataFrame) -> Table:
    rows = []
    for (method, outcome), terms in ranked.groupby(["method", "outcome"]):
        # η² is a share of whatever variance there is, even if all of it is Monte Carlo error.
        clear = terms[(terms["eta_sq"] >= SMALLEST_LEADING) & ~(terms["p"] > 0.05)].head(LEADING)
        pairs = zip(clear["term"], clear["eta_sq"], strict=True)
        text = "; ".join(f"{term} ({share:.2f})" for term, share in pairs)
        rows.append((method, outcome, text or "None stands out"))
    table = pd.DataFrame(rows, columns=["Method", "Outcome", "Largest effects"])
    return Table(
        "largest-effects",
        "The factors that matter most for each outcome, with their share of its variance between "
        "cells (η²). Terms with p > .05 are left out.",
        table if ranked["method"].iloc[0] else table.drop(columns="Method"),
        ["Method"] if ranked["method"].nunique() > 1 else [],
    )


def _three_digits(value: float) -> str:
    if not 1e-7 < value < 1e9:
        return f"{value:.3g}"
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}"


def _anova_table(table: pd.DataFrame, type: int, selectors: list[str]) -> Table:
    def text(column: str, style: str) -> "pd.Series[str]":
        return table[column].map(style.format, na_action="ignore").astype("str")

    ends = ["partial_eta_sq_lower", "partial_eta_sq_upper"]
    exact = table[[name for name in _HEADINGS if name != "method" or "Method" in selectors]]
    shown = exact.drop(columns=ends).assign(
        sum_sq=table["sum_sq"].map(_three_digits, na_action="ignore").astype("str"),
        F=text("F", "{:.1f}"),
        p=p_values(table["p"]).str.strip(),
        **{name: text(name, "{:z.3f}") for name in ("eta_sq", "omega_sq", "partial_eta_sq")},
    )
    shown["95% interval"] = text(ends[0], "{:.3f}") + " to " + text(ends[1], "{:.3f}")
    caption = f"ANOVA of the cells' measures, with Type {'I' * type} sums of squares."
    caption += " The interval is that of partial eta squared."
    return Table(
        "anova",
        caption,
        shown.rename(columns=_HEADINGS),
        selectors,
        exact.rename(columns=_HEADINGS),
    )
