"""Connections to results, whose failures become short errors."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import duckdb
import pandas as pd
import pyarrow as pa

from raysim.analysis.results import Results, design_frame
from raysim.design.study import Study
from raysim.errors import RaysimError
from raysim.store.reading import Store


@contextmanager
def querying(
    connection: duckdb.DuckDBPyConnection, verify: Callable[[], None] = lambda: None
) -> Iterator[duckdb.DuckDBPyConnection]:
    """Use a connection and close it. After a failure, `verify` may name a damaged file."""
    with tempfile.TemporaryDirectory(prefix="raysim-") as spill, connection:
        connection.execute("SET temp_directory = ?", [spill])
        # In Jupyter without ipywidgets the bar is off already, and DuckDB refuses to set it.
        if connection.execute("SELECT current_setting('enable_progress_bar')").fetchall()[0][0]:
            connection.execute("SET enable_progress_bar = false")
        try:
            yield connection
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            if not isinstance(
                error, duckdb.ParserException | duckdb.BinderException | duckdb.CatalogException
            ):
                verify()
            raise RaysimError(f"The query failed. {error}") from error


@contextmanager
def stored_results(store: Store, study: Study | None = None) -> Iterator[Results]:
    """The rows that a run has so far. A `study` narrows them to its own cells and methods."""
    with querying(store.connect(), store.verify) as connection:
        yield study_results(study or store.study, connection)


def study_results(study: Study, connection: duckdb.DuckDBPyConnection) -> Results:
    """A study's rows, from any connection that has them as `replications` and `estimates`."""
    cells = pd.DataFrame(list(study.cells()), columns=list(study.factors))
    levels = {name: factor.levels for name, factor in study.factors.items()}
    design = design_frame(cells, levels, list(study.methods))
    return Results(
        connection, design, (*study.common, "method"), study.seed, len(design) * study.reps
    )
