"""Finished searches as a table, with a caveat for whatever needs words."""

import math
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from raysim.analysis.results import caveat, described, labelled
from raysim.analysis.solving import Search
from raysim.analysis.terms import NO_PARAMETER
from raysim.design.cells import Cell
from raysim.design.varying import Varying
from raysim.errors import listed

MOST_REMARKS, FEW_LEVELS = 12, 5


class Subject(NamedTuple):
    """What one search is about."""

    other: Cell
    method: str
    parameter: str = NO_PARAMETER


def solutions(design: Varying, measure: str, searches: Mapping[Subject, Search]) -> pd.DataFrame:
    factor, each = design.factor, list(searches.values())
    labels = pd.DataFrame(
        [(*subject.other, subject.method, subject.parameter or None) for subject in searches],
        columns=[*design.other_factors, "method", "parameter"],
    ).dropna(axis=1, how="all")
    levels = np.array([(s.levels.place, s.levels.lower, s.levels.upper) for s in each])
    levels[~np.isfinite(levels[:, 0]), 0] = np.nan
    columns = [factor, f"{factor}_lower", f"{factor}_upper"]
    numbers = pd.DataFrame(levels, columns=columns)
    if each[0].goal.range.is_whole:
        # The level is rounded up, and its interval outwards.
        rounded = np.ceil(levels * [1, -1, 1]) * [1, -1, 1]
        numbers[columns] = rounded.astype(int) if np.isfinite(levels).all() else rounded
        numbers[f"{factor}_unrounded"] = levels[:, 0]
    outcome = pd.DataFrame(
        [(search.status, search.counts.total(), search.failed) for search in each],
        columns=["status", "reps", "failed"],
    )

    telling = labels.loc[:, labels.nunique(dropna=False) > 1]
    subjects = [described(row.dropna().to_dict()) + " " for _, row in telling.iterrows()]
    remarks = (
        subject * bool(telling.size) + remark
        for subject, search in zip(subjects, each, strict=True)
        for remark in _remarks(search, factor, measure)
    )
    for remark in islice(remarks, MOST_REMARKS):
        caveat(remark)
    if more := sum(1 for _ in remarks):
        caveat(f"There are {more:,} more such remarks. See the columns `status` and `failed`.")
    span = each[0].goal.range
    if span.is_whole and span.high - span.low <= FEW_LEVELS:
        caveat(f"Only whole values of {factor} were tried. For others, pass --fractional.")
    if failed := sum(search.failed for search in each):
        caveat(f"{failed:,} replications failed. As in a summary, the measure leaves them out.")
    return labelled(labels, numbers.join(outcome.rename(columns={factor: f"{factor} (search)"})))


def _remarks(search: Search, factor: str, measure: str) -> Iterator[str]:
    goal, measured = search.goal, search.measured
    if search.status == "no_results":
        yield f"Fewer than two levels have a value of {measure}."
        return
    lacking = sorted(search.counts.keys() - set(measured.index))
    is_bounded = math.isfinite(search.levels.upper - search.levels.lower)
    if lacking and not is_bounded:
        yield f"There is no value of {measure} at {factor} = {listed(lacking)}."
    first, last = (
        f"{row['value']:.3g} (MCSE {row['mcse']:.1g}) at {factor} = {level}"
        for level, row in measured.iloc[[0, -1]].iterrows()
    )
    values = f"{measure} is {first} and {last}."
    if search.status == "outside":
        advice = ["", " Try higher levels.", " Try lower levels."][search.trend]
        yield f"The target {goal.target:g} lies outside the range: {values}{advice}"
    elif search.status == "unclear":
        yield f"The target may lie outside the range: {values} Widen it, or raise --max-reps."
    elif search.status == "several":
        yield f"{measure} crosses the target more than once. Narrow --between to one crossing."
    elif not is_bounded:
        yield "The interval reaches beyond the range. Widen that, or raise --max-reps."
