"""Large inputs beside smaller ones, the better attempt models beside the paper's, and start-up."""

import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from time import perf_counter

from benchmarks import inputs
from benchmarks.measuring import Row, best_time, command, isolated
from raysim.studies.multi_attempt import methods

IMPORTS = "import numba, scipy.optimize, pandas"


def rows(wanted: Callable[[str], bool], with_peers: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        path = Path(name, "data.csv")

        def from_file(frame, *flags):
            """The whole command, after a few rows have had the kernels compiled."""
            for rows in (frame.head(5000), frame):
                rows.to_csv(path, index=False)
                measured = command("fit", path, *flags, "--scores", Path(name, "scores.parquet"))
            return measured

        if wanted(work := "`raysim fit`: bifactor, 815,000 × 44"):
            inputs.battery_map().to_csv(items := Path(name, "items.csv"), index=False)
            flags = "--model", "bifactor", "--items", items
            small, large = (from_file(inputs.battery(n), *flags) for n in (81_500, 815_000))
            yield Row(work, *large, "a tenth of it", small[0], 12, at_most=True)
        if wanted(work := "`raysim fit`: 2PL, 200,000 × 5,000 with 30 each"):
            yield Row(work, *from_file(inputs.sparse_log(200_000, 5000, 30)))
        for model in ("sequential", "growth", "skip-aware"):
            if wanted(work := f"`raysim fit`: {model}, 10 million rows"):
                logs = (inputs.attempts(n, 30)[0].to_frame() for n in (20_600, 206_000))
                small, large = (from_file(log, "--model", model) for log in logs)
                yield Row(work, *large, "a tenth of it", small[0], 12, at_most=True)
        if wanted(work := "`raysim fit`: dynamic, 10 million answers"):
            logs = (inputs.practice(n) for n in (1_000_000, 10_000_000))
            small, large = (from_file(log, "--model", "dynamic") for log in logs)
            yield Row(work, *large, "a tenth of it", small[0], 12, at_most=True)
        if wanted("`growth` and `skip-aware` over the 180 cells"):
            times, megabytes = isolated(_time_methods)
            for method in ("growth", "skip_aware"):
                work = f"`{method.replace('_', '-')}`, once in each of the 180 cells"
                yield Row(
                    work, times[method], megabytes, "`sequential`", times["sequential"], None, True
                )
        if wanted("`raysim fit` of a small file"):
            inputs.one_factor(300, 12).to_csv(path, index=False)
            run = partial(
                subprocess.run,
                check=True,
                capture_output=True,
                env=os.environ | {"NUMBA_CACHE_DIR": name},
            )
            imports = best_time(partial(run, [sys.executable, "-c", IMPORTS]))[0]
            fit = partial(run, [sys.executable, "-m", "raysim", "fit", path])
            for cache, seconds, most in (
                ("empty", _once(fit), 15),
                ("warm", best_time(fit)[0], 2.5),
            ):
                work = f"`raysim fit` of 300 × 12, {cache} compile cache"
                yield Row(work, seconds, None, f"`{IMPORTS}`", imports, most, at_most=True)


def _once(work):
    start = perf_counter()
    work()
    return perf_counter() - start


def _time_methods():
    times = dict.fromkeys(("sequential", "growth", "skip_aware"), 0.0)
    factors = inputs.STUDY["factors"] | {"growth": inputs.STUDY["factors"]["growth"].values()}
    for method in times:
        getattr(methods, method)(inputs.attempts(100, 5)[0])
    for seed, levels in enumerate(itertools.product(*factors.values())):
        log, _ = inputs.attempts(seed=seed, **dict(zip(factors, levels, strict=True)))
        for method in times:
            times[method] += _once(partial(getattr(methods, method), log))
    return times
