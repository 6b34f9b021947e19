"""Time and memory of `summary`, `sql` and `anova` on a large run, beside plain DuckDB.

    python -m benchmarks.analysis_scale [--cells 10000] [--rows 10000000] [--estimates]

Each job runs in a process of its own. Its time leaves out imports, and its memory is the peak.
"""

import argparse
import itertools
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

import raysim.analysis.anova  # noqa: F401
from benchmarks.synthetic_run import write_run
from raysim.tables.writing import render
from raysim.workflows.analyse import open_run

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


def chunks(
    factors: dict[str, list], reps: int, cells_a_file: int, estimates: bool
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame | None]]:
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(itertools.product(*factors.values()), columns=list(factors))
    each = pd.DataFrame(itertools.product(range(1, reps + 1), METHODS), columns=["rep", "method"])
    for start in range(0, len(cells), cells_a_file):
        keys = cells[start : start + cells_a_file].merge(each, how="cross")
        metrics = {name: rng.uniform(size=len(keys)) for name in METRICS}
        named = keys.assign(parameter="mean", truth=0.5, estimate=metrics["rate"], se=0.3)
        yield keys.assign(status="ok", seconds=0.1, **metrics), named if estimates else None


def measure(job: str, path: Path) -> tuple[float, float]:
    start = time.perf_counter()
    JOBS[job][0](path)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=10_000)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--cells-a-file", type=int, default=20)
    parser.add_argument("--estimates", action="store_true", help="also store a named estimate")
    options = parser.parse_args()
    levels = list(range(max(2, round(options.cells**0.25))))
    factors = {
        "a": levels,
        "b": levels,
        "c": [n / 10 for n in levels],
        "d": [f"d{n}" for n in levels],
    }
    reps = options.rows // len(levels) ** 4 // len(METHODS)
    seconds, rows = {}, []
    with tempfile.TemporaryDirectory() as folder:
        written = chunks(factors, reps, options.cells_a_file, options.estimates)
        path = write_run(Path(folder), written, factors=factors, methods=METHODS, reps=reps)
        for job, (_, baseline, limit) in JOBS.items():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                seconds[job], gigabytes = pool.apply(measure, (job, path))
            ratio = seconds[job] / seconds[baseline] if baseline else None
            rows.append((job, seconds[job], gigabytes, baseline, ratio, limit))
    print(render(pd.DataFrame(rows, columns=["job", "seconds", "GB", "against", "ratio", "limit"])))


if __name__ == "__main__":
    main()
