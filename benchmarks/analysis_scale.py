"""`summary`, `sql`, `anova` and `diff` on 10 million rows in 10,000 cells, beside plain DuckDB."""

import itertools
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from benchmarks.measuring import Row, best_time, isolated
from benchmarks.synthetic_run import write_run
from raysim.workflows.results.analyse import open_run

LEVELS = list(range(10))
FACTORS = {"a": LEVELS, "b": LEVELS, "c": [n / 10 for n in LEVELS], "d": [f"d{n}" for n in LEVELS]}
REPS, CELLS_A_FILE = 500, 20
METHODS = ["first", "second"]
METRICS = ["error_1", "mse_1", "error_2", "mse_2", "rate"]
QUERY = (
    "SELECT a, b, c, d, method, avg(error_1), stddev_samp(error_1) FROM replications GROUP BY ALL"
)
SUMMARY = "SELECT a, b, c, d, method, count(*), {} FROM replications GROUP BY ALL".format(
    ", ".join(
        f"count({term}), avg({term}), stddev_samp({term})"
        for term in [*METRICS, "error_1 * error_1", "error_2 * error_2", "(status = 'ok')::INT"]
    )
)


def plain(path: Path, query: str) -> pd.DataFrame:
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")
    connection.read_parquet(f"{path}/replications/*/*.parquet").create_view("replications")
    return connection.execute(query).df()


# Each job, the job that it is measured against, and the ratio that it must stay within.
JOBS = {
    "DuckDB query": (lambda path: plain(path, QUERY), None, None),
    "sql": (lambda path: open_run(path).sql(QUERY), "DuckDB query", 2),
    "DuckDB summary": (lambda path: plain(path, SUMMARY), None, None),
    "summary": (lambda path: open_run(path).summary(), "DuckDB summary", 2),
    "summary --versus": (lambda path: open_run(path).summary(versus="first"), "summary", None),
    "anova --level replication": (
        lambda path: open_run(path).anova("bias_1", formula="a*b*c*d*method", level="replication"),
        "summary",
        3,
    ),
    "diff": (lambda path: open_run(path).diff(open_run(path)), "summary", None),
}


def chunks() -> Iterator[tuple[pd.DataFrame, None]]:
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(itertools.product(*FACTORS.values()), columns=list(FACTORS))
    each = pd.DataFrame(itertools.product(range(1, REPS + 1), METHODS), columns=["rep", "method"])
    for start in range(0, len(cells), CELLS_A_FILE):
        keys = cells[start : start + CELLS_A_FILE].merge(each, how="cross")
        metrics = {name: rng.uniform(size=len(keys)) for name in METRICS}
        yield keys.assign(status="ok", seconds=0.1, **metrics), None


def _time(job: str, path: Path) -> float:
    return best_time(partial(JOBS[job][0], path))[0]


def rows(wanted: Callable[[str], bool], with_peers: bool) -> Iterator[Row]:
    if not wanted("Analysis of 10 million rows"):
        return
    with tempfile.TemporaryDirectory() as folder:
        path = write_run(Path(folder), chunks(), factors=FACTORS, methods=METHODS, reps=REPS)
        seconds = {}
        for job, (_, baseline, limit) in JOBS.items():
            seconds[job], megabytes = isolated(_time, job, path, threads=2)
            if baseline:
                beside = baseline, seconds[baseline], limit
                yield Row(
                    f"`{job}`: 10 million rows", seconds[job], megabytes, *beside, at_most=True
                )
