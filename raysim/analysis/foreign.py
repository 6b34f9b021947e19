"""A table of results that was made elsewhere, seen as a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import duckdb
import numpy as np
import pandas as pd

from raysim.analysis.results import Results, caveat, described, design_frame
from raysim.design.study import ESTIMATE_COLUMNS, REPLICATION_COLUMNS
from raysim.errors import RaysimError, listed, unknown
from raysim.quoting import shell_word
from raysim.tables.names import folded, positions
from raysim.tables.rows import FaultOfRow

ROLES = (*REPLICATION_COLUMNS, *ESTIMATE_COLUMNS)
_SUCCESS = ("ok", "true", "1", "yes", "converged", "success")
_NUMBERS = ("seconds", *ESTIMATE_COLUMNS[1:])


@dataclass(frozen=True)
class Layout:
    """What a table's columns mean."""

    factors: Sequence[str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    """The table's name for each role. A column that is named after a role needs no entry."""
    truth: float | Mapping[str, float] | None = None
    """One value, or one for each parameter."""
    common: Sequence[str] = ()
    """The factors across which replications of one number share random numbers."""
    ok: Sequence[str] = ()
    """The statuses that mean success, if not the usual ones."""


def connect(table: pd.DataFrame) -> duckdb.DuckDBPyConnection:
    """A connection on which the table, as it is, is `results` and `replications`."""
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    connection.register("results", table)
    connection.register("replications", table)
    return connection


def as_results(
    connection: duckdb.DuckDBPyConnection, table: pd.DataFrame, layout: Layout
) -> Results:
    """The table in the two views of a run. Its other numeric columns are the metrics."""
    rows, factors = _renamed(table, layout)
    has_reps, has_parameters = "rep" in rows, "parameter" in rows
    if not factors and not has_reps:
        raise RaysimError(
            "Say what the columns mean, as in --factors A,B --columns rep=C,method=D,estimate=E. "
            f"They are: {listed(table.columns, 30)}."
        )
    if "estimate" not in rows and "p" not in rows and (layout.truth is not None or has_parameters):
        raise RaysimError("Name the column of estimates, as in --columns estimate=NAME.")
    keys = [*factors, *(role for role in ("method", "parameter", "rep") if role in rows)]
    for name in keys:
        if rows[name].hasnans:
            empty = f"The column {layout.columns.get(name, name)!r} is empty"
            raise FaultOfRow(table, int(rows[name].isna().argmax()), empty)
    if has_reps:
        rows = _spelled_alike(rows, keys)
    if layout.truth is not None:
        rows["truth"] = _truth(rows, layout.truth)
    rows["method"] = rows["method"].astype("str") if "method" in rows else "all"
    rows["parameter"] = rows["parameter"].astype("str") if has_parameters else "estimate"
    rows["rep"] = _replication_numbers(rows, factors, layout.common)
    metrics = [
        name
        for name in rows.select_dtypes(["number", "bool"]).columns
        if name not in (*factors, *ROLES) and not _numbers_the_rows(rows[name])
    ]
    metrics = [] if has_parameters else metrics
    if unused := [name for name in rows.columns if name not in (*factors, *ROLES, *metrics)]:
        caveat(
            f"These columns have no role, and are neither factors nor metrics: {listed(unused)}."
        )
    numbers = [name for name in _NUMBERS if name in rows]
    for name in [*numbers, *metrics]:
        rows[name] = _numeric(rows[name], layout.columns.get(name, name))

    main = [name for name in ("estimate", "p") if name in rows][:1]
    answered = rows[main or metrics].notna().any(axis=1)
    replication = [*factors, "rep", "method"]
    if has_parameters:
        answered = answered.groupby([rows[name] for name in replication]).transform("any")
    rows["status"] = _status(rows, answered, layout.ok)
    rows.loc[rows["status"] != "ok", metrics] = np.nan
    rows = rows.assign(**{name: np.nan for name in (*_NUMBERS, "message") if name not in rows})
    replications = rows[[*factors, *REPLICATION_COLUMNS, *metrics]]
    estimates = rows.loc[(rows["status"] == "ok") & bool(main), [*replication, *ESTIMATE_COLUMNS]]

    connection.register(
        "replications",
        replications.drop_duplicates(replication) if has_parameters else replications,
    )
    connection.register("estimates", estimates)
    levels = {name: _levels(rows[name]) for name in factors}
    cells = rows[factors].drop_duplicates() if factors else pd.DataFrame(index=[0])
    design = design_frame(cells, levels, list(rows["method"].unique()))
    return Results(connection, design, (*layout.common, "method") if has_reps else ())


def _renamed(table: pd.DataFrame, layout: Layout) -> tuple[pd.DataFrame, list[str]]:
    """Each role's column under the role's name. Any other column of that name gains a `_`.

    Only the truth may be a factor too.
    """
    if table.empty:
        raise RaysimError("The table has no rows.")
    names = {str(name).casefold(): str(name) for name in table.columns}

    def found(name: str) -> str:
        if name.casefold() not in names:
            raise unknown("column", name, names.values())
        return name if name in table else names[name.casefold()]

    for role in layout.columns:
        if role not in ROLES:
            raise unknown("role of a column", role, ROLES)
    for name in layout.common:
        if name not in layout.factors:
            raise unknown("factor", name, layout.factors)
    roles = {found(name): role for role, name in layout.columns.items()}
    factors = [found(name) for name in dict.fromkeys(layout.factors) if name.casefold() != "method"]
    truth = found(layout.columns["truth"]) if "truth" in layout.columns else names.get("truth")
    roles = {name: role for name, role in roles.items() if not (name == truth and name in factors)}
    if twice := [name for name in factors if name in roles]:
        raise RaysimError(
            f"{twice[0]!r} is named both as a factor and as {roles[twice[0]]}. Choose one."
        )
    for role in ROLES:
        if (name := names.get(role, "")) and name not in roles:
            roles[name] = f"{name}_" if name in factors or role in layout.columns else role
    rows = table.rename(columns=str).rename(columns=roles).reset_index(drop=True)
    if truth in factors:
        rows["truth"] = table.rename(columns=str)[truth].to_numpy()
    # A factor keeps its own spelling in the output, whatever the letter case in the file.
    spelled = {found(name): name for name in layout.factors if found(name) not in roles}
    rows = rows.rename(columns=spelled)
    return rows, [roles.get(name, spelled.get(name, name)) for name in factors]


def _spelled_alike(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Labels that differ only in case or a full stop are one, unless a replication has both."""
    for name in (name for name in keys if rows[name].dtype == "str"):
        first: dict[str, str] = {}
        labels = {x: first.setdefault(folded(x).removesuffix("."), x) for x in rows[name].unique()}
        if len(first) < len(labels):
            merged = rows.assign(**{name: rows[name].map(labels)})
            rows = rows if merged.duplicated(keys).any() else merged
    return rows


def _replication_numbers(
    rows: pd.DataFrame, factors: list[str], common: Sequence[str]
) -> "pd.Series[int]":
    """Numbers without gaps, whatever the table uses to tell replications apart."""
    keys = [*factors, "method", "parameter"]
    if "rep" not in rows:
        if common:
            raise RaysimError(
                "Common random numbers need a column of replications: --columns rep=NAME."
            )
        return rows.groupby(keys).cumcount() + 1
    if (repeated := rows.duplicated([*keys, "rep"])).any():
        example = rows.loc[repeated, [*factors, "method", "rep"]].to_dict("records")[0]
        raise RaysimError(
            f"Several rows are the replication {described(example)}. Name every factor with "
            "--factors, and the method and parameter with --columns."
        )
    codes = pd.Series(pd.factorize(rows["rep"], sort=True)[0])
    between = [rows[name] for name in factors if name not in common]
    return codes.groupby(between).rank("dense").astype(int) if between else codes + 1


def _numeric(column: "pd.Series[float]", name: str) -> "pd.Series[float]":
    if column.dtype.kind in "iufb":
        return column.astype(float)
    # R writes a missing number as NA.
    texts = column.mask(column.isin(["NA", "NaN", ""]))
    plain = texts.astype("str").str.normalize("NFKC").str.replace("−", "-")
    numbers = pd.to_numeric(plain, errors="coerce").astype(float)
    if len(others := texts[numbers.isna() & texts.notna()]):
        raise RaysimError(
            f"The column {name!r} must hold numbers, and has {others.iloc[0]!r}. "
            "Mend it, or empty the cell."
        )
    return numbers


def _truth(rows: pd.DataFrame, truth: float | Mapping[str, float]) -> "float | pd.Series[float]":
    parameters = list(rows["parameter"].astype("str").unique()) if "parameter" in rows else []
    if not isinstance(truth, Mapping):
        if len(parameters) > 1:
            example = shell_word(",".join(f"{name}=X" for name in parameters[:5]))
            raise RaysimError(
                f"--truth gives one value, and the table has the parameters {listed(parameters)}. "
                f"Give each its own, as in --truth {example}, or name a column of true values."
            )
        return truth
    if not parameters:
        raise RaysimError(
            "A truth for each parameter needs their column: --columns parameter=NAME."
        )
    names = list(map(str, truth))
    values = {}
    for name, at, value in zip(names, positions(names, parameters), truth.values(), strict=True):
        if at is None:
            raise unknown("parameter", name, parameters)
        values[parameters[at]] = float(value)
    if lacking := [name for name in parameters if name not in values]:
        caveat(f"These parameters have no truth, and so no bias or coverage: {listed(lacking)}.")
    return rows["parameter"].astype("str").map(values).astype(float)


def _numbers_the_rows(column: "pd.Series[float]") -> bool:
    """As R's row names do when a file is read and saved again."""
    counts = len(column) > 3 and column.iloc[0] in (0, 1)
    return counts and column.dtype.kind in "iu" and bool((np.diff(column) == 1).all())


def _status(rows: pd.DataFrame, answered: "pd.Series[bool]", ok: Sequence[str]) -> "pd.Series[str]":
    if "status" not in rows:
        if ok:
            raise RaysimError("--ok needs a column of statuses: --columns status=NAME.")
        return answered.map({True: "ok", False: "missing"})
    status = rows["status"].astype("str").str.lower().str.removesuffix(".0").fillna("missing")
    is_ok = status.isin([folded(str(word)) for word in ok] or _SUCCESS)
    # A flag has 1 for success, and an optimiser's code has 0.
    if not ok and (status == "0").sum() > is_ok.sum():
        raise RaysimError(
            "Most statuses are 0. Pass --ok 0 if that means success, as in an optimiser's code, "
            "or --ok 1 if it means failure."
        )
    if not is_ok.any():
        raise RaysimError(
            f"No status is {' or '.join(map(repr, ok or _SUCCESS[:3]))}. The column has: "
            f"{listed(status.unique())}. Name the one that means success with --ok."
        )
    status = status.mask(status.isin(["ok", "0", "1"]), "failed").mask(is_ok, "ok")
    return status.mask(is_ok & ~answered, "missing")


def _levels(column: "pd.Series[str]") -> list[str]:
    """Text in the order of its first appearance, and numbers and categories in their own order."""
    levels = column.drop_duplicates()
    return (levels if column.dtype in ("str", object) else levels.sort_values()).tolist()
