"""The size and build time of a report, as cells and replications grow.

python -m benchmarks.report_scale [--keep FOLDER]
"""

import argparse
import itertools
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import raysim
from benchmarks.synthetic_run import write_run

SHAPES = [
    ((5, 4, 3, 3), 100),
    ((5, 4, 3, 3), 1_000),
    ((5, 4, 3, 3), 10_000),
    ((10, 10, 10), 100),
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the runs and pages")
    keep = parser.parse_args().keep
    with tempfile.TemporaryDirectory() as scratch:
        folder = keep or Path(scratch)
        raysim.open_run(synthetic(Path(scratch) / "warm-up", (2, 2), 5)).report()
        print(f"{'cells':>8} {'replications':>13} {'MB':>6} {'seconds':>8}")
        for levels, reps in SHAPES:
            cells = int(np.prod(levels))
            run = raysim.open_run(synthetic(folder / f"{cells}x{reps}", levels, reps))
            start = time.perf_counter()
            size = Path(run.report()).stat().st_size
            print(f"{cells:8,} {reps:13,} {size / 1e6:6.2f} {time.perf_counter() - start:8.1f}")


if __name__ == "__main__":
    main()
