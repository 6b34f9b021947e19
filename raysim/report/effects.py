"""Which factors matter: the study's ANOVA as a headline, a figure and a table."""

import math
from dataclasses import dataclass

import pandas as pd

from raysim.analysis.anova import anova
from raysim.analysis.display import p_values
from raysim.analysis.terms import Error
from raysim.design.study import Anova
from raysim.report.blocks import Block, Table, Views
from raysim.report.charts import study as charts
from raysim.report.measured import Measured, in_order, remarks

MOST_BARS = 20
ALPHA = 0.025
"""Half of the 5% that the page promises, since p is only approximate for skewed errors."""
LEADING = 6

HEADINGS = {
    "outcome": "Outcome",
    "method": "Method",
    "term": "Term",
    "sum_sq": "Sum of squares",
    "df": "df",
    "error_sum_sq": "From Monte Carlo error",
    "F": "F",
    "p": "p",
    "p_adjusted": "Adjusted p",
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
    """The table is the study's own ANOVA, if it has one. Monte Carlo error judges the rest."""
    extent = measured.extent
    varied = [name for name, size in extent.analysed.design.nunique().items() if size > 1]
    if varied in ([], ["method"]) or not (extent.order and extent.outcomes and measured.measures):
        return Effects([], [])
    judge: Error | None = "monte-carlo" if measured.counts["ok"].max() > 1 else None
    table = judged = None
    notes: list[Block] = []
    if extent.order > 1:
        with remarks("The study's ANOVA can't be computed.") as notes:
            judged = _in_words(measured, defaults, judge)
            table = _in_words(measured, defaults, None) if defaults.formula else judged
    if table is None:
        main = Anova(formula=" + ".join(f"`{name}`" for name in varied), type=defaults.type)
        with remarks("An ANOVA of main effects can't be computed.") as more:
            table = judged = _in_words(measured, main, judge)
            more.append("The table has main effects alone.")
        notes += more
    if table is None or judged is None:
        return Effects([], notes)
    selectors = {"Outcome": "outcome"} | ({"Method": "method"} if any(table["method"]) else {})
    details: list[Block] = [_anova_table(table, defaults.type or 2, list(selectors)), *notes]
    if not judge:
        return Effects(["With one replication a cell, no effect can be told from noise."], details)
    ranked = judged.dropna(subset="eta_sq").sort_values("eta_sq", ascending=False, kind="stable")
    ranked["clear"] = ranked["p_adjusted"] <= ALPHA
    if ranked.empty:
        return Effects([], details)
    bars = ranked.groupby(["outcome", "method"]).head(MOST_BARS)
    figure = Views(
        "effect-sizes",
        f"Effect sizes in the ANOVA of the cells' measures, for at most {MOST_BARS} terms.",
        bars[["outcome", "method", "term", "eta_sq", "clear"]],
        selectors,
        lambda rows, chosen: charts.effect_sizes(rows, chosen["Outcome"]),
    )
    return Effects([_leading(ranked)], [figure, *details])


def _in_words(measured: Measured, model: Anova, error: Error | None) -> pd.DataFrame:
    """An ANOVA with the page's labels. `method` is empty if methods are analysed together."""
    extent, words = measured.extent, measured.words
    table = anova(extent.analysed, model, outcomes=extent.outcomes, error=error)
    absent = pd.Series("", table.index)
    return table.assign(
        outcome=measured.outcome_labels(
            table["outcome"], table.get("parameter", absent).fillna("")
        ),
        method=in_order(table.get("method", absent).map(words.methods).fillna("").tolist()),
        term=table["term"].map(words.term),
    )


def _leading(ranked: pd.DataFrame) -> Table:
    rows = []
    for (method, outcome), terms in ranked.groupby(["method", "outcome"]):
        clear = terms[terms["clear"]]
        large = clear.head(LEADING)
        texts = [
            f"{term} ({share:.2f})" if share >= 0.005 else f"{term} (<0.01)"
            for term, share in zip(large["term"], large["eta_sq"], strict=True)
        ]
        if len(clear) > len(large):
            texts.append(f"and {len(clear) - len(large)} smaller")
        rows.append((method, outcome, "; ".join(texts) or "None stands out"))
    table = pd.DataFrame(rows, columns=["Method", "Outcome", "Largest effects"])
    return Table(
        "largest-effects",
        "The largest effects on each outcome, with their share of its variance between cells "
        "(η²). Only those beyond Monte Carlo error are named: where there are none, the chance "
        f"that this table names any is under {2 * ALPHA:.0%}.",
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
    exact = table[[name for name in HEADINGS if name in table]]
    exact = exact if "Method" in selectors else exact.drop(columns="method")
    shown = exact.assign(
        F=text("F", "{:.1f}"),
        **{
            name: table[name].map(_three_digits, na_action="ignore").astype("str")
            for name in table.columns.intersection(["sum_sq", "error_sum_sq"])
        },
        **{
            name: p_values(table[name]).str.strip()
            for name in table.columns.intersection(["p", "p_adjusted"])
        },
        **{name: text(name, "{:z.3f}") for name in ("eta_sq", "omega_sq", "partial_eta_sq")},
    )
    caption = f"ANOVA of the cells' measures, with Type {'I' * type} sums of squares. "
    if "p_adjusted" in table:
        shown = shown.drop(columns="partial_eta_sq")
        caption += (
            "F is the sum of squares over what Monte Carlo error alone would give. The adjusted p "
            "is Holm's, over all outcomes and terms."
        )
    else:
        interval = text(ends[0], "{:.3f}") + " to " + text(ends[1], "{:.3f}")
        shown = shown.drop(columns=ends).assign(**{"95% interval": interval})
        caption += "The interval is that of partial eta squared."
    return Table(
        "anova",
        caption,
        shown.rename(columns=HEADINGS),
        selectors,
        exact.rename(columns=HEADINGS),
    )
