"""The SQL views that lead from a run's rows to its measures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import duckdb
import numpy as np
import pandas as pd

from raysim.analysis.measures import CONVERGENCE, Measure
from raysim.analysis.results import Floats, Integers, Results, natural, plain, quoted
from raysim.errors import RaysimError, unknown
from raysim.shipped import shipped

Drop = Literal["method", "all"]
"""Whether a failed replication is left out for its own method or for all methods."""

Unit = Literal["cell", "replication"]

Error = Literal["monte-carlo", "residual"]
"""What an ANOVA of cells tests its terms against."""

MOST_ROWS_IN_ORDER = 2_000_000
"""Up to here, one thread adds floats in one order, so that every call gives the same digits."""

NO_PARAMETER = ""
_BATCH_ROWS = 2**15
"""So few that the arithmetic on a batch stays in the processor's cache."""
_CELL = '"cell number"'


def named_queries() -> dict[str, str]:
    return {path.stem: path.read_text("utf-8") for path in sorted(shipped("queries").glob("*.sql"))}


@dataclass(frozen=True)
class Batch:
    """Some replications. `key` is each one's row in the frame that asked for them."""

    key: Integers
    rep: Integers
    terms: dict[str, Floats]


class Terms:
    """What each replication contributes to some measures. A connection holds one at a time."""

    def __init__(
        self,
        results: Results,
        measures: Sequence[Measure],
        drop: Drop = "method",
        last_rep: Integers | None = None,
    ) -> None:
        """`last_rep` gives, for each cell, the last replication to look at."""
        if drop not in ("method", "all"):
            raise unknown("way to drop failures", drop, ["method", "all"])
        if drop == "all" and "method" not in results.shared:
            raise RaysimError("To drop a replication for all methods, name the column `rep`.")
        self.results = results
        self._connection = results.connection
        if results.planned_rows <= MOST_ROWS_IN_ORDER:
            self._connection.execute("SET threads = 1")
        # Joins run as written, because DuckDB can't tell that the right side is the small one, and
        # it must not hold all rows in memory to save a second scan.
        self._connection.execute(
            "SET disabled_optimizers = 'join_order,build_side_probe_side,common_subplan'"
        )
        self._connection.execute(f"SET VARIABLE alpha = {float(results.alpha)!r}::DOUBLE")
        critical = -NormalDist().inv_cdf(results.alpha / 2)
        self._connection.execute(f"SET VARIABLE critical_z = {critical!r}::DOUBLE")
        self._define_rows(drop, last_rep)
        self._define_measures(measures)

    def cells(self) -> pd.DataFrame:
        """The rows of `queries/measures.sql`, with parameters in their natural order."""
        cells: pd.DataFrame = self._connection.sql("FROM measures").to_arrow_table().to_pandas()
        order = sorted({NO_PARAMETER, *cells["parameter"].unique()}, key=natural)
        cells["parameter"] = pd.Categorical(cells["parameter"], order)
        return cells.sort_values(["cell", "parameter", "position"], ignore_index=True)

    def batches(self, keys: pd.DataFrame, terms: Sequence[str]) -> Iterator[Batch]:
        """The replications of each `cell` and `parameter` in `keys`. An absent term is NaN."""
        wanted = plain(keys[["cell", "parameter"]]).assign(key=np.arange(len(keys)))
        self._connection.register("wanted", wanted)
        query = (
            f"SELECT key, rep, {', '.join(terms)} FROM terms JOIN wanted USING (cell, parameter)"
        )
        # Joined to these cells alone, DuckDB skips the files whose levels lie outside theirs.
        self._connection.register("design", self._design.loc[np.unique(keys["cell"])])
        try:
            for batch in self._connection.sql(query).to_arrow_reader(_BATCH_ROWS):
                key, rep, *values = (column.to_numpy(zero_copy_only=False) for column in batch)
                yield Batch(key, rep, dict(zip(terms, values, strict=True)))
        finally:
            self._connection.register("design", self._design)

    def _define_rows(self, drop: Drop, last_rep: Integers | None) -> None:
        design = plain(self.results.design)
        self._design = design.assign(**{_CELL[1:-1]: design.index})
        self._connection.register("design", self._design)
        self._source = f"JOIN design AS d USING ({', '.join(map(quoted, design.columns))})"
        self._kept = "true"
        if last_rep is not None:
            self._connection.register(
                "limits", pd.DataFrame({"cell": design.index, "rep": last_rep})
            )
            self._source += f" JOIN limits ON limits.cell = d.{_CELL} AND r.rep <= limits.rep"
        if drop == "all":
            keys = [*map(quoted, self.results.factors), "rep"]
            self._connection.execute(
                f"CREATE OR REPLACE TEMP TABLE failed AS SELECT DISTINCT {', '.join(keys)} "
                "FROM replications WHERE status <> 'ok' AND method IN (SELECT method FROM design)"
            )
            same = " AND ".join(f"failed.{key} = r.{key}" for key in keys)
            self._source += f" LEFT JOIN failed ON {same}"
            self._kept = "failed.rep IS NULL"
        self._view(
            "analysed_replications",
            f"SELECT d.{_CELL} AS cell, r.rep, r.status, r.seconds "
            f"FROM replications AS r {self._source}",
        )
        wanted, parameter, element = self._kept, self.results.element_name, "''"
        if self.results.pools_elements:
            parameter, element = "r.parameter", f"coalesce(r.{self.results.element}, '')"
        if (parameters := self.results.parameters) is not None:
            names = ", ".join(str(duckdb.ConstantExpression(name)) for name in parameters)
            wanted += f" AND (r.parameter IN ({names}) OR {parameter} IN ({names}))"
        self._view(
            "analysed_estimates",
            f"SELECT d.{_CELL} AS cell, r.rep, {parameter} AS parameter, {element} AS element, "
            "r.truth, r.estimate, r.se, r.lower, r.upper, r.p "
            f"FROM estimates AS r {self._source} WHERE {wanted}",
        )

    def _define_measures(self, measures: Sequence[Measure]) -> None:
        queries = named_queries()
        columns: dict[tuple[bool, str], str] = {}

        def column(measure: Measure, sql: str) -> str:
            # A failed replication's own metrics are NULL already.
            if self._kept != "true" and not measure.of_parameter and sql != CONVERGENCE.sql:
                sql = f"CASE WHEN {self._kept} THEN {sql} END"
            return columns.setdefault((measure.of_parameter, sql), f"term{len(columns)}")

        definitions = pd.DataFrame(
            [
                (position, m.name, m.rule, column(m, m.sql), column(m, m.spread_sql))
                for position, m in enumerate(measures)
            ],
            columns=["position", "measure", "rule", "value_term", "spread_term"],
        )
        self._connection.register("definitions", definitions)
        for name in "estimate_errors", "estimate_terms":
            self._view(name, queries[name])
        selects = []
        for of_parameter, keys, source in [
            (
                False,
                f"d.{_CELL} AS cell, '' AS parameter, r.rep",
                f"replications AS r {self._source}",
            ),
            (True, "cell, parameter, rep", "estimate_terms"),
        ]:
            # The elements of one replication are not independent, so each gives one mean.
            is_pooled = of_parameter and self.results.pools_elements
            terms = [
                f"{'avg' * is_pooled}(({sql})::DOUBLE) AS {name}"
                for (kind, sql), name in columns.items()
                if kind == of_parameter
            ]
            if terms:
                grouping = f" GROUP BY {keys}" * is_pooled
                selects.append(f"SELECT {keys}, {', '.join(terms)} FROM {source}{grouping}")
        self._view("terms", " UNION ALL BY NAME ".join(selects))
        self._view("measures", queries["measures"])

    def _view(self, name: str, query: str) -> None:
        self._connection.execute(f"CREATE OR REPLACE TEMP VIEW {name} AS {query}")
