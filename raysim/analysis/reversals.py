"""Pairs of methods of which each is ahead in some cells, beyond Monte Carlo error."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import special

from raysim.analysis.pairing import weighted_sums
from raysim.analysis.results import Integers, numbered
from raysim.analysis.summary import CellValues


def reversals(values: CellValues, targets: Mapping[str, float], alpha: float) -> pd.DataFrame:
    """A row for each `cell` that is ahead in a `pair` of methods whose order changes.

    Ahead is nearer to a measure's target or, without one, higher. In each pair, one method `leads`
    all on average. Where the order changes with the levels of one `factor`, the rows are of means
    over the other factors, and `cell` is any of their cells. Otherwise `factor` is empty. The
    paired t tests have Bonferroni's correction over all measures, cells and levels.
    """
    design = values.terms.results.design
    gaps = _gaps(values, targets)
    if gaps.empty:
        return gaps
    varied = [name for name in design.columns.drop("method") if design[name].nunique() > 1]
    tests = [gaps.assign(factor="")]
    for name in varied if len(varied) > 1 else ():
        tests.append(_means(gaps, numbered(design, [name])).assign(factor=name))
    rows: pd.DataFrame = pd.concat(tests, ignore_index=True)
    critical = -special.stdtrit(rows["df"], alpha / 2 / len(rows))
    rows = rows[rows["gap"].abs() > critical * rows["mcse"] + rows["rounding"]]
    rows = rows.assign(
        leads=rows["gap"] > 0, cell=rows["cell"].mask(rows["gap"] > 0, rows["leader"])
    )
    pair = ["outcome", "pair"]
    rows = rows[rows.groupby([*pair, "factor"])["leads"].transform("nunique") == 2]
    rows = rows[(rows["factor"] != "") | (rows.groupby(pair)["factor"].transform("nunique") == 1)]
    return pd.DataFrame(rows.sort_values([*pair, "cell"]))


def _means(gaps: pd.DataFrame, levels: Integers) -> pd.DataFrame:
    """The sum of the gaps at each level. Errors that share random numbers may add up in full."""
    gaps = gaps.assign(level=levels[gaps["cell"]])
    keys = ["outcome", "pair", "level"]
    variance = (gaps.groupby([*keys, "stream"])["mcse"].sum() ** 2).groupby(keys).sum()
    rules = dict.fromkeys(["measure", "parameter", "cell", "leader"], "first")
    sums = gaps.groupby(keys).agg({**rules, "gap": "sum", "rounding": "sum", "df": "min"})
    return pd.DataFrame(sums.assign(mcse=variance**0.5).reset_index())


def _gaps(values: CellValues, targets: Mapping[str, float]) -> pd.DataFrame:
    """How far each other method's `cell` is behind that of the `leader`, with the paired MCSE."""
    results, cells = values.terms.results, values.cells.dropna(subset=["value", "mcse"])
    design, number = results.design, cells["cell"].to_numpy()
    target = cells["measure"].map(targets).astype(float)
    weight = np.sign(cells["value"] - target).replace(0, 1).fillna(-1)
    cells = cells.assign(
        weight=weight,
        loss=weight * (cells["value"] - target.fillna(0)),
        outcome=numbered(cells, ["position", "parameter"]),
        condition=numbered(design, results.factors)[number],
        method=design["method"].cat.codes.to_numpy()[number],
        stream=results.streams[number],
    )
    # Ranks, so that neither a few wild cells nor the cells that a method lacks decide who leads.
    keys = ["outcome", "condition"]
    ranks = cells.groupby(keys)["loss"].rank().groupby([cells["outcome"], cells["method"]]).mean()
    leaders = ranks.groupby("outcome").idxmin().map(lambda pair: pair[1])
    leads = cells["method"] == cells["outcome"].map(leaders)
    others = cells[~leads].merge(cells.loc[leads, keys]).rename_axis("sum").reset_index()
    if others.empty:
        return others
    others["pair"] = others["method"]
    leading = others[[*keys, "sum", "pair"]].merge(cells[leads])
    parts = pd.concat([others, leading.assign(weight=-leading["weight"])], ignore_index=True)
    return others.assign(
        leader=leading["cell"],
        gap=others["loss"] - leading["loss"],
        mcse=weighted_sums(parts, [values.terms])["mcse"],
        df=others["n"].clip(upper=leading["n"]) - 1,
        # Methods that agree but for rounding have no order.
        rounding=1e-3 * (others["mcse"] + leading["mcse"]) + 1e-9 * others["value"].abs(),
    )
