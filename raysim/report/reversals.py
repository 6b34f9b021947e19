"""Saying when the better method depends on the condition, which a mean over cells would hide."""

import pandas as pd

from raysim.analysis.reversals import reversals
from raysim.analysis.summary import CellValues
from raysim.report.blocks import Block, Notice, Table
from raysim.report.measured import Measured
from raysim.report.wording import counted, in_sentence, joined, measure_parts

ALPHA = 0.05
MOST_NAMED = 3

_SMALLER_IS_BETTER = ("mse", "rmse", "rmse_of_mean", "absolute_bias")


def reversal_blocks(measured: Measured, values: CellValues) -> tuple[list[Block], list[Block]]:
    """A notice for the overview, and a table of where each method is ahead."""
    kinds = {name: measure_parts(name)[0] for name in values.cells["measure"].unique()}
    ideal = measured.targets | dict.fromkeys(_SMALLER_IS_BETTER, 0.0)
    targets = {name: ideal[kind] for name, kind in kinds.items() if kind in ideal}
    found = reversals(values, targets, ALPHA)
    if found.empty:
        return [], []
    words, design = measured.words, values.terms.results.design
    rows, sentences = [], []
    for (measure, parameter, _), pair in found.groupby(
        ["measure", "parameter", "pair"], sort=False
    ):
        outcome = words.outcome(str(measure), str(parameter))
        sense = "better" if measure in targets else "higher"
        sides = [
            (words.methods[design["method"][own["cell"].iloc[0]]], _where(measured, design, own))
            for _, own in pair.groupby("leads")
        ]
        (one, here), (other, there) = sides
        rows.append((outcome, f"{one} is {sense} than {other}", here))
        rows.append((outcome, f"{other} is {sense} than {one}", there))
        sentences.append(f"{outcome}: {one} is {sense} {here}, and {other} {there}.")
    if len(sentences) > MOST_NAMED:
        sentences[MOST_NAMED:] = ["“Comparison of methods” has the other cases."]
    is_ranked = any(measure in targets for measure in found["measure"])
    opening = "The better method" if is_ranked else "The order of the methods"
    caption = (
        "Where the order of two methods changes, beyond Monte Carlo error in both directions. The "
        "method that leads on average is set against each other one. Better is nearer to no bias, "
        "no error or the nominal coverage. One factor's levels stand for means over the others."
    )
    table = pd.DataFrame(rows, columns=["Outcome", "Finding", "Where"])
    notice = Notice(" ".join([f"{opening} depends on the condition.", *sentences]))
    return [notice], [Table("reversals", caption, table)]


def _where(measured: Measured, design: pd.DataFrame, found: pd.DataFrame) -> str:
    """Such as `with tails heavy`, or `in 3 cells (n 20; tails heavy)`."""

    def levels(name: str, cells: "pd.Series[int]") -> str:
        own = design.loc[cells, name].drop_duplicates().sort_values().tolist()
        is_telling = len(own) < design[name].nunique()
        return f"{in_sentence(measured.words.factors[name])} {joined(own, 5)}" * is_telling

    if all(found["factor"]):
        means = (levels(str(name), cells) for name, cells in found.groupby("factor")["cell"])
        return f"with {' or with '.join(means)}"
    shared = "; ".join(filter(None, (levels(name, found["cell"]) for name in design.columns[:-1])))
    return f"in {counted(len(found), 'cell')}" + f" ({shared})" * bool(shared)
