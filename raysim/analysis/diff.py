"""Which measures of two runs differ by more than Monte Carlo error."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from raysim.analysis.measures import CONVERGENCE, catalogue, choose
from raysim.analysis.pairing import weighted_sums
from raysim.analysis.results import Floats, Results, caveat, labelled, numbered, plain
from raysim.analysis.terms import NO_PARAMETER, Terms
from raysim.errors import RaysimError, listed

NEGLIGIBLE = 1e-3
"""A change below this share of a measure's MCSE is rounding, as between two kinds of processor."""

_KEYS = ["match", "parameter", "measure"]


def differences(
    before: Results, after: Results, measures: Sequence[str] | None = None, alpha: float = 0.05
) -> pd.DataFrame:
    """A test for each cell and measure, then for each measure's mean over cells.

    Holm's correction keeps the chance of any false alarm at `alpha`.
    """
    if not 0 < alpha < 1:
        raise RaysimError(f"alpha is {alpha}, and must be between 0 and 1.")
    matched = _matched_cells(before, after)
    paired = before.seed is not None and before.seed == after.seed
    sources = _sources((before, after), matched, measures, paired)
    sides = []
    for position, source in enumerate(sources):
        cells = source.cells().merge(
            matched[[position]].reset_index(names="match"), left_on="cell", right_on=position
        )
        sides.append(
            cells.drop(columns=position).assign(source=position, weight=2.0 * position - 1)
        )
    parts = pd.concat(sides, ignore_index=True).astype({"parameter": "str"})
    parts = _comparable(parts)

    design = before.design.loc[matched[0]].reset_index(drop=True)
    shared = {*before.shared, *after.shared}
    streams = numbered(design, [name for name in design.columns if name not in shared])
    parts["stream"] = 2 * streams[parts["match"]] + (0 if paired else parts["source"])
    parts["method"] = design["method"].cat.codes.to_numpy()[parts["match"]]
    parts["sum"] = parts.groupby(_KEYS, sort=False).ngroup()
    families = parts.groupby(["method", "parameter", "measure"], sort=False)
    size = families["sum"].transform("size") // 2
    means = parts.assign(sum=len(parts) + families.ngroup(), weight=parts["weight"] / size)
    parts = pd.concat([parts, means[size > 1]], ignore_index=True)

    tests = _tests(parts, weighted_sums(parts, sources), paired)
    tests["p_adjusted"] = _holm(tests["p"].to_numpy())
    tests["differs"] = tests["p_adjusted"] <= alpha
    rows = parts.groupby("sum")[_KEYS].first()
    labels = plain(design.loc[rows["match"]]).convert_dtypes()
    for name in before.factors:
        labels[name] = labels[name].mask(tests["cells"].to_numpy() > 1)
    if (rows["parameter"] != NO_PARAMETER).any():
        labels["parameter"] = rows["parameter"].where(rows["parameter"] != NO_PARAMETER).array
    return labelled(labels, rows[["measure"]].join(tests).assign(paired=paired))


def _matched_cells(before: Results, after: Results) -> pd.DataFrame:
    """The numbers, in either run, of the cells that both have."""
    if set(before.factors) != set(after.factors):
        raise RaysimError(
            f"The runs have different factors: {listed(before.factors, 20)} against "
            f"{listed(after.factors, 20)}. Compare runs of one design."
        )
    columns = list(before.design.columns)
    first, second = (
        {cell: number for number, cell in enumerate(run.design[columns].itertuples(False, None))}
        for run in (before, after)
    )
    matched = pd.DataFrame([(first[cell], second[cell]) for cell in first if cell in second])
    if matched.empty:
        raise RaysimError("The runs have no cell and method in common.")
    if alone := len(first) + len(second) - 2 * len(matched):
        caveat(f"{alone:,} combinations of cell and method are in one run only, and not compared.")
    return matched


def _sources(
    runs: Sequence[Results], matched: pd.DataFrame, names: Sequence[str] | None, paired: bool
) -> list[Terms]:
    """Paired runs are cut to the replications that both have, where all the power is."""
    known = [catalogue(run) for run in runs]
    wanted = [measure.name for measure in choose(known[0] | known[1], names)]
    if alone := [name for name in wanted if not all(name in measures for measures in known)]:
        caveat(f"These measures are in one run only, and not compared: {listed(alone, 20)}.")
    if not (wanted := [name for name in wanted if name not in alone]):
        raise RaysimError("The runs have no measure in common.")
    limits = [np.full(len(run.design), -1) if paired else None for run in runs]
    if paired:
        last = [
            Terms(run, [CONVERGENCE])
            .cells()
            .set_index("cell")["last_rep"]
            .reindex(matched[position], fill_value=-1)
            for position, run in enumerate(runs)
        ]
        for position, limit in enumerate(limits):
            assert limit is not None
            limit[matched[position]] = np.min(last, axis=0)
    return [
        Terms(run, choose(measures, wanted), last_rep=limit)
        for run, measures, limit in zip(runs, known, limits, strict=True)
    ]


def _comparable(parts: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a value and an MCSE in both runs."""
    usable = parts[np.isfinite(parts["value"]) & parts["mcse"].notna()]
    both: pd.DataFrame = usable[usable.duplicated(_KEYS, keep=False)].copy()
    if both.empty:
        raise RaysimError("The runs have no cell with two or more replications in both.")
    if alone := len(usable) - len(both):
        names = listed(usable.drop(both.index)["measure"].unique())
        caveat(
            f"{alone:,} values have no counterpart in the other run, and are not compared: {names}."
        )
    return both


def _tests(parts: pd.DataFrame, sums: pd.DataFrame, paired: bool) -> pd.DataFrame:
    share = parts["weight"].abs()
    sides = (
        parts.assign(value=share * parts["value"], variance=(share * parts["mcse"]) ** 2, cells=1)
        .groupby(["source", "sum"])[["value", "variance", "n", "cells"]]
        .sum()
    )
    old, new = (sides.xs(source) for source in (0, 1))
    difference, error = sums["value"], sums["mcse"]
    if not paired:
        # A short run of a skewed term tends to understate its spread. If nothing differs, the
        # longer run knows it better.
        pooled = (old["variance"] * old["n"] ** 2 + new["variance"] * new["n"] ** 2) / (
            old["n"] * new["n"]
        )
        error = error.clip(lower=pooled**0.5)
        # Two short runs of a rate can read 0% ± 0 and 100% ± 0 by chance.
        error = error.mask(error == 0, difference.abs() / (old["n"] + new["n"] - 1) ** 0.5)
    df = parts.groupby("sum")["n"].min() - 1
    rounding = NEGLIGIBLE * old["variance"] ** 0.5 + 1e-9 * old["value"].abs()
    p = 2 * special.stdtr(df, -difference.abs() / error)
    return pd.DataFrame(
        {
            "cells": old["cells"],
            "reps": np.minimum(old["n"], new["n"]),
            "before": old["value"],
            "after": new["value"],
            "difference": difference,
            "mcse": error,
            "p": np.where(difference.abs() <= rounding, 1, p),
        }
    )


def _holm(p: Floats) -> Floats:
    order = np.argsort(p, kind="stable")
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)
