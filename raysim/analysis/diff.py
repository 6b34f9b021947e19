"""Which measures of two runs differ by more than Monte Carlo error."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from raysim.analysis.measures import CONVERGENCE, Measure, catalogue, choose
from raysim.analysis.multiplicity import holm
from raysim.analysis.pairing import weighted_sums
from raysim.analysis.results import Integers, Results, caveat, labelled, numbered, plain
from raysim.analysis.terms import NO_PARAMETER, Terms
from raysim.errors import RaysimError, listed

NEGLIGIBLE = 1e-3
"""A change below this share of a measure's MCSE is rounding, as between two kinds of processor."""

_KEYS = ["match", "parameter", "measure"]
_NUMBERS = ["cells", "reps", "before", "after", "difference", "mcse", "p", "p_adjusted"]
_COLUMNS = [*_NUMBERS, "differs", "missing"]


def differences(
    before: Results,
    after: Results,
    measures: Sequence[str] | None = None,
    alpha: float = 0.05,
    *,
    intersection: bool = False,
) -> pd.DataFrame:
    """A test for each cell and measure, then for each measure's mean over cells.

    Holm's correction keeps the chance of any false alarm at `alpha`. Last come the values that
    `after` lacks, which are `missing` and differ, unless only the `intersection` is compared.
    """
    if not 0 < alpha < 1:
        raise RaysimError(f"alpha is {alpha}, and must be between 0 and 1.")
    if set(before.factors) != set(after.factors):
        raise RaysimError(
            f"The runs have different factors: {listed(before.factors, 20)} against "
            f"{listed(after.factors, 20)}. Compare runs of one design."
        )
    runs, paired = (before, after), before.seed is not None and before.seed == after.seed
    known = [catalogue(run) for run in runs]
    wanted = [measure.name for measure in choose(known[0] | known[1], measures)]
    chosen = [[own[name] for name in wanted if name in own] for own in known]
    matches = [np.arange(len(before.design)), _matches(before, after)]
    sources, parts = _values(runs, chosen, matches)
    missing = _missing(parts)
    both = _comparable(parts)
    _name_uncompared(parts.drop(both.index.union(missing.index[: 0 if intersection else None])))
    if paired and (limits := _limits(runs, both)):
        sources, parts = _values(runs, chosen, matches, limits)
        both = _comparable(parts)
    tables = [_compared(both, runs, sources, paired, alpha)] if len(both) else []
    if len(missing) and not intersection:
        found = missing[_KEYS].assign(cells=1, reps=0, before=missing["value"])
        tables.append(found.assign(differs=True, missing=True))
    if not tables:
        raise RaysimError(
            "The runs have no cell, method and measure in common with two or more replications."
        )
    tests = pd.concat(tables, ignore_index=True).reindex(columns=[*_KEYS, *_COLUMNS])
    labels = plain(before.design.loc[tests["match"]]).convert_dtypes()
    for name in before.factors:
        labels[name] = labels[name].mask(tests["cells"].to_numpy() > 1)
    if (tests["parameter"] != NO_PARAMETER).any():
        labels["parameter"] = tests["parameter"].where(tests["parameter"] != NO_PARAMETER).array
    return labelled(labels, tests[["measure", *_COLUMNS]].assign(paired=paired))


def _matches(before: Results, after: Results) -> Integers:
    """For each cell of `after`, its number in `before`. Cells that are new get further numbers."""
    columns = list(before.design.columns)
    first, second = (run.design[columns].itertuples(False, None) for run in (before, after))
    numbers = {cell: number for number, cell in enumerate(first)}
    return np.array([numbers.setdefault(cell, len(numbers)) for cell in second])


def _values(
    runs: Sequence[Results],
    measures: Sequence[Sequence[Measure]],
    matches: Sequence[Integers],
    limits: Sequence[Integers | None] = (None, None),
) -> tuple[list[Terms], pd.DataFrame]:
    """Both runs' finite values, one run below the other. Counterparts share a `pair` number."""
    sources, sides = [], []
    for side, run in enumerate(runs):
        # A run that has none of the measures still needs one for its query.
        sources.append(Terms(run, measures[side] or [CONVERGENCE], last_rep=limits[side]))
        cells = sources[-1].cells()
        cells = cells[np.isfinite(cells["value"]) & (cells["position"] < len(measures[side]))]
        match = matches[side][cells["cell"]]
        sides.append(cells.assign(match=match, source=side, weight=2.0 * side - 1))
    parts = pd.concat(sides, ignore_index=True).astype({"parameter": "str"})
    return sources, parts.assign(pair=numbered(parts, _KEYS))


def _comparable(parts: pd.DataFrame) -> pd.DataFrame:
    """The rows that have an MCSE in both runs."""
    usable = parts[parts["mcse"].notna()]
    both: pd.DataFrame = usable[usable["pair"].duplicated(keep=False)].copy()
    return both


def _missing(parts: pd.DataFrame) -> pd.DataFrame:
    """The baseline's rows that the other run lacks, or has too few replications to test."""
    alone = ~parts["pair"].duplicated(keep=False)
    untested = parts["mcse"].notna() & ~parts.index.isin(_comparable(parts).index)
    return parts[(parts["source"] == 0) & (alone | untested)]


def _name_uncompared(parts: pd.DataFrame) -> None:
    if len(parts):
        caveat(
            f"{len(parts):,} values have no counterpart in the other run, and are not compared: "
            f"{listed(parts['measure'].unique())}."
        )


def _limits(runs: Sequence[Results], both: pd.DataFrame) -> list[Integers]:
    """Paired runs are cut to the replications that both have, where all the power is.

    This gives each run's last replication in each cell, or nothing if they end alike.
    """
    last = both.groupby(["match", "source"])["last_rep"].transform("max")
    least = last.groupby(both["match"]).transform("min")
    if last.equals(least):
        return []
    limits = [np.full(len(run.design), -1) for run in runs]
    for side, limit in enumerate(limits):
        limit[both.loc[both["source"] == side, "cell"]] = least[both["source"] == side]
    return limits


def _compared(
    parts: pd.DataFrame,
    runs: Sequence[Results],
    sources: Sequence[Terms],
    paired: bool,
    alpha: float,
) -> pd.DataFrame:
    design, shared = runs[0].design, {name for run in runs for name in run.shared}
    streams = numbered(design, [name for name in design.columns if name not in shared])
    parts["stream"] = 2 * streams[parts["match"]] + (0 if paired else parts["source"])
    parts["method"] = design["method"].cat.codes.to_numpy()[parts["match"]]
    parts["sum"] = pd.factorize(parts["pair"])[0]
    families = parts.groupby(["method", "parameter", "measure"], sort=False)
    size = families["sum"].transform("size") // 2
    means = parts.assign(
        sum=len(parts) + families.ngroup(), weight=parts["weight"] / size, own=parts["sum"]
    )[size > 1]
    sums = _sums(parts, means, sources)
    parts = pd.concat([parts, means], ignore_index=True)

    tests = _tests(parts, sums, paired)
    tests["p_adjusted"] = holm(tests["p"].to_numpy())
    tests["differs"] = tests["p_adjusted"] <= alpha
    return parts.groupby("sum")[_KEYS].first().join(tests).assign(missing=False)


def _sums(parts: pd.DataFrame, means: pd.DataFrame, sources: Sequence[Terms]) -> pd.DataFrame:
    """A mean over independent cells follows from the cells' `own` sums, without their rows."""
    is_linked = means.duplicated(["sum", "source", "stream"]).groupby(means["sum"]).transform("any")
    sums = weighted_sums(pd.concat([parts, means[is_linked]], ignore_index=True), sources)
    apart = means[~is_linked & (means["source"] == 1)]
    cells = sums.loc[apart["own"]].mul(apart["weight"].to_numpy(), axis=0)
    totals = (
        cells.assign(mcse=cells["mcse"] ** 2).groupby(apart["sum"].to_numpy()).sum(skipna=False)
    )
    return pd.concat([sums, totals.assign(mcse=totals["mcse"] ** 0.5)]).sort_index()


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
