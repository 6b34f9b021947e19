"""A user's SQL: a query, a `.sql` file, or the name of one that ships with raysim."""

import re
from collections.abc import Iterator
from pathlib import Path

import duckdb
import pandas as pd

from raysim.analysis.measures import catalogue, choose
from raysim.analysis.results import Results
from raysim.analysis.terms import Terms, named_queries
from raysim.errors import RaysimError, unknown

_VIEWS = r"\b(design|terms|measures|definitions|estimate_terms|estimate_errors|analysed_\w+)\b"
_WRITTEN = re.compile(
    r"""\b(?:TO|DATABASE)\b[\s(]*(?:'((?:[^']|'')+)'|"([^"]+)"|([\w.]+))""", re.IGNORECASE
)


def query_text(query: str) -> str:
    named = named_queries()
    path = Path(query).expanduser() if query.lower().endswith(".sql") else None
    if path and (path.exists() or path.stem not in named):
        try:
            return path.read_text("utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise RaysimError(f"Can't read {query} as UTF-8 text: {error}.") from error
    name = path.stem if path else query.strip()
    if name in named:
        return named[name]
    if re.fullmatch(r"[\w-]*", name):
        raise unknown("query", name, named)
    return query


def needs_measures(text: str) -> bool:
    """Whether a query mentions one of the views that the summaries are built from."""
    return re.search(_VIEWS, text, re.IGNORECASE) is not None


def define_views(results: Results, text: str) -> None:
    if needs_measures(text):
        Terms(results, choose(catalogue(results), None))


def files_written(connection: duckdb.DuckDBPyConnection, text: str) -> Iterator[Path]:
    """What the query's `COPY ... TO` and `EXPORT DATABASE` statements name."""
    for statement in connection.extract_statements(text):
        if statement.type in (duckdb.StatementType.COPY, duckdb.StatementType.EXPORT):
            for single, double, bare in _WRITTEN.findall(statement.query):
                yield Path(single.replace("''", "'") or double or bare)


def fetch(connection: duckdb.DuckDBPyConnection, text: str) -> pd.DataFrame:
    if not connection.extract_statements(text):
        raise RaysimError("The query is empty.")
    rows = connection.execute(text)
    # DuckDB's sums of integers are too wide for NumPy, and would come back as floats.
    wide = [str(column[1]) == "HUGEINT" for column in rows.description]
    frame = rows.df()
    exact = [
        name
        for name, is_wide in zip(frame.columns, wide, strict=True)
        if is_wide and not (frame[name].abs() > 2**53).any()
    ]
    return frame.astype(dict.fromkeys(exact, "Int64"))
