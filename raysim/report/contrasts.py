"""Methods side by side, and their paired differences."""

import pandas as pd

from raysim.analysis.display import with_mcse
from raysim.analysis.summary import summarise
from raysim.dashboards import study_charts
from raysim.report.blocks import Block, Table, Views, options
from raysim.report.measured import Measured, remarks
from raysim.report.wording import measure_parts


def method_comparison(measured: Measured) -> list[Block]:
    """Each method against the study's first that has results."""
    summary = measured.summary
    names = [
        name
        for name in measured.measures
        if name in measured.outcomes or measure_parts(name)[0] in ("coverage", "rejection")
    ]
    groups = summary.measures.loc[summary.measures["measure"].isin(names), "group"]
    present = options(summary.labels.loc[groups.unique(), "method"])
    if len(present) < 2:
        return []
    blocks: list[Block] = []
    with remarks("The methods can't be compared.") as notes:
        means = summarise(measured.results, by=[], measures=names)
        paired = summarise(measured.results, by=[], measures=names, versus=present[0])
        blocks = _exhibits(
            measured.points(means, names),
            measured.points(paired, names).assign(target=0.0, rate=0),
            measured.words.methods[present[0]],
        )
    return [*blocks, *notes]


def _exhibits(means: pd.DataFrame, paired: pd.DataFrame, reference: str) -> list[Block]:
    if means.empty or paired.empty:
        return []
    keys, others = ["outcome", "method"], options(paired["method"])
    table = _in_words(means).merge(_in_words(paired), "left", on=keys)
    headings = ["Outcome", "Method", "Mean over cells", f"Difference from {reference}"]
    exact = means[[*keys, "value", "mcse"]].merge(paired[[*keys, "value", "mcse"]], "left", on=keys)
    with_errors = [heading + end for heading in headings[2:] for end in ("", " (MCSE)")]
    return [
        Views(
            "method-differences",
            f"Each method minus {reference}, averaged over the cells. Methods share their data, "
            "so the bars are 95% Monte Carlo intervals of paired differences.",
            paired,
            {"Outcome": "outcome"},
            lambda rows, chosen: study_charts.by_method(rows, chosen["Outcome"], others).properties(
                title=f"Difference from {reference}"
            ),
        ),
        Table(
            "methods",
            "Measures averaged over the cells, and paired differences, with MCSEs in parentheses. "
            "Biases of opposite sign cancel in a mean.",
            table.set_axis(headings, axis=1),
            numbers=exact.set_axis([*headings[:2], *with_errors], axis=1),
        ),
    ]


def _in_words(rows: pd.DataFrame) -> pd.DataFrame:
    texts = pd.concat(with_mcse(part, padded=False) for _, part in rows.groupby("outcome"))
    return rows[["outcome", "method"]].assign(text=texts)
