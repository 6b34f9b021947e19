"""Rows to analyse, wherever they came from, and the design that they belong to."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from inspect import currentframe
from traceback import walk_stack
from typing import Any

import duckdb
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysim.design.study import REPLICATION_COLUMNS, Level, element_column
from raysim.errors import RaysimError, unknown

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

ALPHA = 0.05
_NOT_THE_USERS = ("raysim.", "contextlib")


class Caveat(UserWarning):
    """Something that the reader of a table must know, such as a term that can't be estimated."""


def caveat(text: str) -> None:
    """The warning points at the user's own line, where Python would show one of raysim's."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
    users = (level for level, name in enumerate(modules, 1) if not name.startswith(_NOT_THE_USERS))
    warnings.warn(text, Caveat, stacklevel=next(users, 1))


@dataclass(frozen=True)
class Results:
    """The views `replications` and `estimates`, and what their rows mean."""

    connection: duckdb.DuckDBPyConnection
    design: pd.DataFrame
    """A categorical column for each factor and `method`. The index numbers the rows from 0.

    In this package a cell is one row of this frame, so it has one method.
    """
    shared: tuple[str, ...] = ("method",)
    """The columns of `design` across which replications of one number share random numbers."""
    seed: int | None = None
    planned_rows: int = 0
    parameters: tuple[str, ...] | None = None
    """The named parameters to analyse. Default: all."""
    by_element: bool = False
    """Whether each element of an array is a parameter, such as `slope[item_1]`."""
    alpha: float = ALPHA
    """The level of tests, and of the intervals that are made from standard errors."""

    def at_level(self, alpha: float) -> "Results":
        check_alpha(alpha)
        if alpha != ALPHA and (
            self.has_estimates("lower + upper IS NOT NULL")
            or any(name.startswith("cover_") for name in self.metrics)
        ):
            caveat(
                f"The study's own intervals are taken as {100 * (1 - alpha):g}% intervals. "
                "--alpha changes only what comes from p-values and standard errors."
            )
        return replace(self, alpha=alpha)

    @cached_property
    def element(self) -> str | None:
        """In SQL, the column of `estimates` that labels the elements of arrays, if it has any."""
        name = element_column(self.factors)
        if name in self.connection.table("estimates").columns:
            return quoted(name) if self.has_estimates(f"{quoted(name)} IS NOT NULL") else None
        return None

    @property
    def element_name(self) -> str:
        """In SQL, the name of a row `r` of `estimates`, such as `slope[item_1]` or `mean`."""
        return (
            f"r.parameter || coalesce('[' || r.{self.element} || ']', '')"
            if self.element
            else "r.parameter"
        )

    @property
    def pools_elements(self) -> bool:
        return not self.by_element and self.element is not None

    def narrowed(
        self, methods: Sequence[str], parameters: Sequence[str] | None, *, by_element: bool
    ) -> "Results":
        """With only these methods and parameters. None of them stands for all."""
        design, known = self.design, self.design["method"].cat.categories
        for name in set(methods).difference(known):
            raise unknown("method", name, known)
        if methods:
            design = design[design["method"].isin(methods)].reset_index(drop=True)
            design = design.assign(method=design["method"].cat.remove_unused_categories())
        names = self.parameter_names() if parameters else []
        if by_element and not set(parameters or ()) <= set(names):
            query = f"SELECT DISTINCT {self.element_name} FROM estimates AS r ORDER BY ALL"
            names += [name for (name,) in self.connection.execute(query).fetchall()]
        for name in set(parameters or ()).difference(names):
            raise unknown("parameter", name, names)
        chosen = tuple(parameters) if parameters else None
        return replace(self, design=design, parameters=chosen, by_element=by_element)

    @property
    def factors(self) -> list[str]:
        return [name for name in self.design.columns if name != "method"]

    @property
    def metrics(self) -> list[str]:
        rows = self.connection.table("replications")
        others = {*self.design, *REPLICATION_COLUMNS}
        columns = zip(rows.columns, rows.types, strict=True)
        return [name for name, kind in columns if name not in others and str(kind) == "DOUBLE"]

    @property
    def streams(self) -> Integers:
        """A number for each cell. Cells with different numbers are independent."""
        return numbered(
            self.design, [name for name in self.design.columns if name not in self.shared]
        )

    def counts(self) -> pd.DataFrame:
        """The replications that were `tried` and that are `ok`, for each cell that has any."""
        cell = ", ".join(map(quoted, self.design.columns))
        return self.connection.execute(
            "SELECT count(*) AS tried, count(*) FILTER (status = 'ok') AS ok "
            f"FROM replications AS r GROUP BY {cell}"
        ).df()

    def has_estimates(self, condition: str = "true") -> bool:
        """Whether any named estimate meets a condition in SQL."""
        query = f"SELECT rep FROM estimates WHERE {condition} LIMIT 1"
        return bool(self.connection.execute(query).fetchall())

    def parameter_names(self) -> list[str]:
        """Every named parameter, the kinds taking turns: `a[1]`, `b[1]`, `a[2]`, `b[2]`, ...

        So the first few of a great many stand for all kinds. Those without a truth or a test,
        which have no main measure, come last.
        """
        query = "SELECT parameter, count(truth) + count(p) = 0 FROM estimates GROUP BY parameter"
        is_last = dict(self.connection.execute(query).fetchall())
        names = pd.Series(sorted(is_last, key=natural), dtype="str")
        turn = names.groupby(names.str.replace(r"\d+", "", regex=True)).cumcount()
        return sorted(names.iloc[turn.argsort(kind="stable")], key=is_last.__getitem__)

    def checked(self, kind: str, names: Iterable[str]) -> list[str]:
        """These names, each once, if all are columns of the design."""
        chosen = list(dict.fromkeys(names))
        for name in chosen:
            if name not in self.design:
                raise unknown(kind, name, self.design.columns)
        return chosen


def check_alpha(alpha: float) -> None:
    if not 1e-15 < alpha < 1:
        raise RaysimError(f"--alpha must lie between 0 and 1, as 0.01 does, and is {alpha}.")


def design_frame(
    cells: pd.DataFrame, levels: Mapping[str, Sequence[Level]], methods: Sequence[str]
) -> pd.DataFrame:
    """Every method in every cell, in the order of the levels."""
    order = {**levels, "method": methods}
    design = cells.merge(pd.DataFrame({"method": methods}), how="cross")
    design = design.astype({name: pd.CategoricalDtype(list(order[name])) for name in order})
    return design.sort_values(list(order), ignore_index=True)


def numbered(frame: pd.DataFrame, columns: Sequence[str]) -> Integers:
    """Each row's group, numbered from 0 in sorted order."""
    if not columns:
        return np.zeros(len(frame), np.int64)
    return np.asarray(frame.groupby(list(columns), dropna=False).ngroup(), np.int64)


def plain(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with each categorical column in the type of its levels."""
    kinds = frame.select_dtypes("category").dtypes
    return frame.astype({name: kind.categories.dtype for name, kind in kinds.items()})


def labelled(labels: pd.DataFrame, numbers: pd.DataFrame) -> pd.DataFrame:
    """Both frames side by side. A factor named like one of the numbers is marked as a factor."""
    marked = {name: f"{name} (factor)" for name in labels.columns if name in numbers}
    sides = [plain(labels).rename(columns=marked), numbers]
    return pd.concat([side.reset_index(drop=True) for side in sides], axis=1)


def described(levels: Mapping[Any, object]) -> str:
    return "(" + ", ".join(f"{name}={level}" for name, level in levels.items()) + ")"


def natural(name: str) -> list[str | int]:
    """A sort key that puts `slope[2]` before `slope[10]`."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]


def quoted(name: str) -> str:
    """A column's name as it is written in SQL."""
    return '"' + name.replace('"', '""') + '"'
