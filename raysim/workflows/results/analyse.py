"""Summaries, ANOVA and SQL on a run, or on a table of results that was made elsewhere."""

import os
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb
import pandas as pd
import pyarrow as pa

from raysim.analysis import foreign, sql
from raysim.analysis.headline import headline
from raysim.analysis.measures import leading, with_absolute_bias
from raysim.analysis.results import ALPHA, Results
from raysim.analysis.summary import Summary, summarise
from raysim.analysis.terms import Drop, Error, Unit
from raysim.design.study import Anova, Study
from raysim.interface import Public
from raysim.store import status
from raysim.store.reading import Store
from raysim.tables.destinations import protect
from raysim.tables.layout import as_tuple
from raysim.tables.reading import read_table
from raysim.tables.rows import rows_at_fault, without_rows
from raysim.workflows.results.querying import querying, study_results

if TYPE_CHECKING:
    from raysim.report.charts.theme import Chart
    from raysim.report.page import Page

Location = str | os.PathLike[str]
Names = str | Sequence[str] | None


class Analysis(metaclass=Public, internal=["main_measures", "results", "summarise"]):
    """What can be asked of any results. A `Caveat` warning names whatever was left out."""

    _file: Path | None = None
    """The file that the rows were read from."""

    @property
    def _defaults(self) -> Anova:
        return Anova()

    def summary(
        self,
        by: Names = None,
        *,
        measures: Names = None,
        versus: str | None = None,
        drop: Drop = "method",
        long: bool = False,
        methods: Names = None,
        parameters: Names = None,
        by_element: bool = False,
        across: Names = None,
        alpha: float = ALPHA,
    ) -> pd.DataFrame:
        """Each measure with its MCSE and its number of replications, for each cell and method.

        `by` averages over all the other factors, and `versus` subtracts that method's measures.
        `drop="all"` leaves a failed replication out for every method. `long` gives each measure
        a row, in place of the columns `X`, `X_mcse` and `X_n`. `methods` and `parameters` choose
        among those. An array's measures are means over its elements, unless `by_element`.
        `across` gives each level of some factors, or each method, columns of its own. `alpha` is
        the level of tests, and of intervals that are made from standard errors.
        """
        summary = self.summarise(
            by,
            measures=measures,
            versus=versus,
            drop=drop,
            methods=methods,
            parameters=parameters,
            by_element=by_element,
            alpha=alpha,
        )
        table = summary.long() if long else summary.wide()
        return summary.spread(table, _names(across) or ()) if across else table

    def summarise(
        self,
        by: Names = None,
        *,
        measures: Names = None,
        versus: str | None = None,
        drop: Drop = "method",
        methods: Names = None,
        parameters: Names = None,
        by_element: bool = False,
        alpha: float = ALPHA,
    ) -> Summary:
        """As `summary`, before the table is given a shape."""
        chosen = [*(_names(methods) or ()), *([versus] if methods and versus else [])]
        with self.results(alpha) as whole:
            results = whole.narrowed(chosen, _names(parameters), by_element=by_element)
            return summarise(
                results, by=_names(by), measures=_names(measures), versus=versus, drop=drop
            )

    def main_measures(self, names: Sequence[str]) -> list[str]:
        """Those of these measures that the study is about, and the covariates of its ANOVA."""
        main = leading(names, [name for name in self._defaults.outcomes if name in names])
        main = with_absolute_bias(main, names)
        words = re.findall(r"\w+", self._defaults.formula or "")
        return [*main, *(name for name in names if name in words and name not in main)]

    def anova(
        self,
        outcome: Names = None,
        *,
        formula: str | None = None,
        type: int | None = None,
        level: Unit = "cell",
        methods: Names = None,
        parameters: Names = None,
        by_element: bool = False,
        drop: Drop = "method",
        error: Error | None = None,
        alpha: float = ALPHA,
    ) -> pd.DataFrame:
        """ANOVA tables with effect sizes. Whatever is not given comes from the study file.

        `error` is what terms are tested against: by default the `"residual"` if there is a
        formula, and otherwise `"monte-carlo"` error. The last keywords are those of `summary`.
        """
        # Importing SciPy takes longer than most summaries do.
        from raysim.analysis.anova import anova

        with self.results(alpha) as results:
            return anova(
                results.narrowed((), _names(parameters), by_element=by_element),
                self._defaults,
                outcomes=_names(outcome),
                formula=formula,
                type=type,
                level=level,
                methods=_names(methods),
                drop=drop,
                error=error,
            )

    def sql(self, query: str | os.PathLike[str]) -> pd.DataFrame:
        """The rows of a query, of a `.sql` file, or of a named query such as `failures`."""
        text = sql.query_text(os.fspath(query))
        with self._connected() as connection:
            for path in sql.files_written(connection, text):
                protect(path, [self._file, query if os.path.isfile(query) else None])  # noqa: PTH113
            if self._needs_results(text):
                sql.define_views(self._results(connection), text)
            return sql.fetch(connection, text)

    @property
    @abstractmethod
    def factors(self) -> list[str]:
        """The names of the design's factors."""

    @contextmanager
    def results(self, alpha: float = ALPHA) -> Iterator[Results]:
        """The rows written so far, for the functions of `raysim.analysis`."""
        with self._connected() as connection:
            yield self._results(connection).at_level(alpha)

    @abstractmethod
    def _connected(self) -> AbstractContextManager[duckdb.DuckDBPyConnection]: ...

    @abstractmethod
    def _results(self, connection: duckdb.DuckDBPyConnection) -> Results: ...

    def _needs_results(self, text: str) -> bool:
        return sql.needs_measures(text)


class Run(Analysis, internal=["headline", "store", "study"]):
    """A stored run, finished or not."""

    def __init__(self, location: Location) -> None:
        self._store = Store(location)
        self.location = self._store.location

    @property
    def store(self) -> Store:
        """As it is now, since the run may have been extended or mended."""
        self._store = self._store.latest()
        return self._store

    @property
    def study(self) -> Study:
        return self.store.study

    @property
    def _defaults(self) -> Anova:
        return self.study.anova

    def __repr__(self) -> str:
        return f"Run({self.location!r})"

    def __fspath__(self) -> str:
        """Whatever takes a run's location takes the run."""
        return self.location

    @property
    def factors(self) -> list[str]:
        return list(self.study.factors)

    def status(self) -> pd.DataFrame:
        """Done, failed and remaining replications of each method."""
        return status.status(self.store)

    def messages(self) -> pd.DataFrame:
        """Each error and warning, with the number of replications that gave it."""
        return status.messages(self.store)

    def headline(self) -> Summary:
        """The main measures, by as many leading factors as keep the table short."""
        with self.results() as results:
            return headline(results, self._defaults.outcomes)

    def diff(
        self,
        other: Location,
        *,
        measures: Names = None,
        alpha: float = 0.05,
        intersection: bool = False,
    ) -> pd.DataFrame:
        """A test of each measure in each cell against `other`. See the column `differs`.

        What `other` lacks is `missing`, and differs, unless only the `intersection` is compared.
        """
        from raysim.analysis.diff import differences

        with self.results() as before, Run(other).results() as after:
            try:
                return differences(
                    before, after, _names(measures), alpha, intersection=intersection
                )
            except (duckdb.Error, pa.ArrowException, OSError):
                self.store.verify()
                raise

    def report(
        self,
        out: Location | None = None,
        *,
        notes: Location | None = None,
        methods: Names = None,
        alpha: float = ALPHA,
    ) -> str:
        """Write the HTML page, by default into the run, and return where it is.

        `notes` is a `report.toml` with labels, text and published results. `methods` chooses some.
        `alpha` is that of `summary`.
        """
        from raysim.workflows.results.reporting import save_report

        return save_report(self.store.only(_names(methods)), out, notes, alpha)

    def page(
        self, *, notes: Location | None = None, methods: Names = None, alpha: float = ALPHA
    ) -> "Page":
        """The report as an object, with `chart(name)`, `table(name)` and `export(name, file)`.

        It has every cell and parameter, whereas `report` abridges a large run.
        """
        from raysim.workflows.results.reporting import report_page

        return report_page(self.store.only(_names(methods)), notes, alpha)

    def charts(self) -> dict[str, "Chart"]:
        """The report's figures by name, as Altair charts."""
        return self.page().charts()

    def _connected(self) -> AbstractContextManager[duckdb.DuckDBPyConnection]:
        return querying(self.store.connect(), self.store.verify)

    def _results(self, connection: duckdb.DuckDBPyConnection) -> Results:
        return study_results(self.study, connection)


class Table(Analysis, internal=["layout"]):
    """Results that were made elsewhere."""

    def __init__(
        self,
        table: pd.DataFrame,
        layout: foreign.Layout,
        file: Path | None,
        dropped: Sequence[str | int],
    ) -> None:
        self._dropped = dropped
        self._file = file
        self._table = table
        self._layout = layout

    @property
    def factors(self) -> list[str]:
        return list(self._layout.factors)

    def _connected(self) -> AbstractContextManager[duckdb.DuckDBPyConnection]:
        return querying(foreign.connect(self._table))

    def _needs_results(self, text: str) -> bool:
        """A table whose columns have no stated meaning can still be queried as it is."""
        return self._layout != foreign.Layout() or sql.needs_measures(text)

    def _results(self, connection: duckdb.DuckDBPyConnection) -> Results:
        with rows_at_fault(self._table, self._dropped):
            return foreign.as_results(connection, self._table, self._layout)


def open_run(location: Location) -> Run:
    """The run in a folder or at an `s3://` URL."""
    return Run(location)


def open_results(
    source: str | os.PathLike[str] | pd.DataFrame,
    *,
    factors: Names = None,
    columns: Mapping[str, str] | None = None,
    truth: float | Mapping[str, float] | None = None,
    common: Names = None,
    ok: str | int | Sequence[str | int] = (),
    encoding: str | None = None,
    sheet: str | None = None,
    no_header: bool = False,
    drop_rows: Sequence[str | int] = (),
) -> Table:
    """Results from other software, with a row for each replication, method and parameter.

    `columns` gives the table's name for each role, as in `{"rep": "dataset", "estimate": "b"}`.
    `truth` is one value, or one for each parameter by its name. `common` names the factors across
    which the replications share random numbers, and `ok` the statuses that mean success.
    The other keywords describe the file, as those of `raysim.fit` do.
    """
    roles, design = columns or {}, _names(factors) or ()
    layout = foreign.Layout(design, roles, truth, _names(common) or (), as_tuple(ok))
    file = None
    if not isinstance(source, pd.DataFrame):
        file, named = Path(source), [*design, *roles.values()]
        source = read_table(file, encoding=encoding, sheet=sheet, no_header=no_header, named=named)
    dropped = as_tuple(drop_rows)
    return Table(without_rows(source, dropped), layout, file, dropped)


def _names(names: Names) -> Sequence[str] | None:
    return [names] if isinstance(names, str) else names
