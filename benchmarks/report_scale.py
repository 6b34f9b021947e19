"""The size and build time of a report, as cells and replications grow."""

import itertools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import raysim
from benchmarks.measuring import Row, best_time, isolated
from benchmarks.synthetic_run import write_run

SHAPES = [
    ((5, 4, 3, 3), 100),
    ((5, 4, 3, 3), 10_000),
    ((10, 10, 10, 10), 100),
]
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
