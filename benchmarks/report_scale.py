"""The size and build time of a report, as cells, replications and parameters grow."""

import io
import itertools
import tempfile
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

import raysim
from benchmarks.measuring import Row, best_time, isolated
from benchmarks.synthetic_run import write_run
from raysim.cli.closing import close_run
from raysim.tables.formats import Format

SHAPES = [
    ((5, 4, 3, 3), 100),
    ((5, 4, 3, 3), 10_000),
    ((10, 10, 10, 10), 100),
]
LARGE = [((10, 10, 10, 10, 10), 1, 4), ((100_000,), 1, 4), ((2, 2), 3000, 100)]
"""The levels of each factor, the named parameters and the replications."""
MOST_SECONDS, MOST_BYTES = 10, 10e6
METHODS = ["first", "second"]
CHUNK_ROWS = 200_000


def synthetic(path: Path, levels: tuple[int, ...], reps: int) -> Path:
    """Two methods with the metrics of two estimands, whose bias follows the factors."""
    rng = np.random.default_rng(1)
    factors = {f"factor_{i}": list(range(1, size + 1)) for i, size in enumerate(levels, 1)}
    cells = pd.DataFrame(itertools.product(*factors.values()), columns=list(factors))

    def chunk(numbers: np.ndarray) -> tuple[pd.DataFrame, None]:
        rows = cells.merge(pd.DataFrame({"rep": numbers}), how="cross")
        rows = rows.merge(pd.DataFrame({"method": METHODS}), how="cross")
        bias = rows[list(factors)] @ (0.02 / np.arange(1, len(levels) + 1))
        for estimand in "ab":
            rows[f"error_{estimand}"] = rng.normal(bias * (rows["method"] == "first"), 0.1)
            rows[f"mse_{estimand}"] = 0.3 + rows[f"error_{estimand}"] ** 2
        return rows.assign(status="ok", seconds=rng.exponential(0.01, len(rows))), None

    parts = np.array_split(np.arange(1, reps + 1), 1 + len(cells) * reps // CHUNK_ROWS)
    return write_run(path, map(chunk, parts), factors=factors, methods=METHODS, reps=reps)


def with_estimates(path: Path, levels: tuple[int, ...], parameters: int, reps: int) -> Path:
    """Two methods with named estimates and their standard errors, so with every measure."""
    rng = np.random.default_rng(1)
    factors = {f"factor_{i}": list(range(1, size + 1)) for i, size in enumerate(levels, 1)}
    keys = {**factors, "rep": range(1, reps + 1), "method": METHODS}
    rows = pd.MultiIndex.from_product(keys.values(), names=list(keys)).to_frame(index=False)
    names = pd.DataFrame({"parameter": [f"slope[{j}]" for j in range(parameters)]})
    estimates = rows.merge(names, how="cross").assign(truth=1.0)
    estimates["se"] = rng.uniform(0.09, 0.11, len(estimates))
    estimates["estimate"] = rng.normal(1 + 0.1 * estimates["factor_1"] / levels[0], 0.1)
    chunk = rows.assign(status="ok", seconds=rng.exponential(0.01, len(rows))), estimates
    return write_run(path, [chunk], factors=factors, methods=METHODS, reps=reps)


def _time_of_closing(path: Path) -> tuple[float, int]:
    """All that `raysim run` does after its last row: the table, the imports and the page."""
    start = perf_counter()
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        close_run(str(path), Format.TABLE, report=True)
    return perf_counter() - start, (path / "report.html").stat().st_size


def _time(path: Path) -> tuple[float, int]:
    seconds, page = best_time(raysim.open_run(path).report)
    return seconds, Path(page).stat().st_size


def rows(wanted: Callable[[str], bool], with_peers: bool) -> Iterator[Row]:
    for levels, reps in SHAPES:
        if wanted(work := f"`report`: {np.prod(levels):,} cells × {reps:,}"):
            with tempfile.TemporaryDirectory() as folder:
                run = synthetic(Path(folder), levels, reps)
                (seconds, size), megabytes = isolated(_time, run, threads=2)
            yield Row(f"{work}, a page of {size / 1e6:.1f} MB", seconds, megabytes)
    for levels, parameters, reps in LARGE:
        shape = f"{' × '.join(f'{size:,}' for size in levels)} cells, {parameters:,} named"
        if wanted(work := f"The end of `raysim run`: {shape}, {reps} replications"):
            with tempfile.TemporaryDirectory() as folder:
                run = with_estimates(Path(folder), levels, parameters, reps)
                (seconds, size), megabytes = isolated(_time_of_closing, run, threads=2)
            assert size < MOST_BYTES
            work += f", a page of {size / 1e6:.1f} MB"
            yield Row(work, seconds, megabytes, "the limit", MOST_SECONDS, 1, at_most=True)
