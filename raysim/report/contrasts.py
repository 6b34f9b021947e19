"""Methods side by side, and their paired differences."""

import pandas as pd

from raysim.analysis.display import with_mcse
from raysim.analysis.summary import cell_values, measured_cells, pooled
from raysim.report.blocks import Block, Table, Views, options
from raysim.report.charts import study as charts
from raysim.report.measured import Measured, remarks
from raysim.report.reversals import reversal_blocks
from raysim.report.wording import measure_parts


def method_comparison(measured: Measured) -> tuple[list[Block], list[Block]]:
    """What the overview must say, and each method against the study's first that has results."""
    results, outcomes = measured.extent.analysed, measured.extent.outcomes
    if len(measured.words.methods) < 2:
        return [], []
    rates = [n for n in measured.measures if measure_parts(n)[0] in ("coverage", "rejection")]
    names = list(dict.fromkeys([*outcomes, *rates]))
    blocks: list[Block] = []
    headline: list[Block] = []
    with remarks("The methods can't be compared.") as notes:
        values = cell_values(results, names, required=False)
        present = options(results.design.loc[measured_cells(values.cells), "method"])
        if len(present) > 1:
            means, paired = (pooled(values, by=[], versus=versus) for versus in (None, present[0]))
            blocks = _exhibits(
                measured.points(means, names, "cells"),
                measured.points(paired, names).assign(target=0.0, rate=0),
                measured.words.methods[present[0]],
            )
            headline, details = reversal_blocks(measured, values)
            blocks = [*headline, *details, *blocks]
    return headline, [*blocks, *notes]


def _exhibits(means: pd.DataFrame, paired: pd.DataFrame, reference: str) -> list[Block]:
    if means.empty or paired.empty:
        return []
    keys, others = ["outcome", "method"], charts.Axis("method", "Method", options(paired["method"]))
    table = _in_words(means, [*keys, "cells"]).merge(_in_words(paired, keys), "left", on=keys)
    headings = ["Outcome", "Method", "Cells", "Mean over cells", f"Difference from {reference}"]
    exact = means[[*keys, "cells", "value", "mcse"]]
    exact = exact.merge(paired[[*keys, "value", "mcse"]], "left", on=keys)
    with_errors = [heading + end for heading in headings[3:] for end in ("", " (MCSE)")]
    return [
        Views(
            "method-differences",
            f"Each method minus {reference}, averaged over the cells that all methods have. "
            "Methods share their data, so the bars are 95% Monte Carlo intervals of paired "
            "differences.",
            paired,
            {"Outcome": "outcome"},
            lambda rows, chosen: charts.by_method(rows, chosen["Outcome"], others).properties(
                title=f"Difference from {reference}"
            ),
            {"Method": "method"},
        ),
        Table(
            "methods",
            "Measures averaged over the cells that all methods have, and paired differences, with "
            "MCSEs in parentheses. Biases of opposite sign cancel in a mean.",
            table.set_axis(headings, axis=1),
            numbers=exact.set_axis([*headings[:3], *with_errors], axis=1),
        ),
    ]


def _in_words(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    texts = pd.concat(with_mcse(part, padded=False) for _, part in rows.groupby("outcome"))
    return rows[keys].assign(text=texts)
