"""Timing one piece of work in a process of its own, and the rows of the table of results."""

import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import psutil

THREAD_LIMITS = [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")]


@dataclass(frozen=True)
class Row:
    """`target` is the least `peer_seconds / seconds`, or with `at_most` the most of its inverse."""

    work: str
    seconds: float
    megabytes: float | None = None
    peer: str = ""
    peer_seconds: float | None = None
    target: float | None = None
    at_most: bool = False
    loglik_gain: float | None = None

    @property
    def ratio(self) -> float | None:
        if self.peer_seconds is None:
            return None
        return (
            self.seconds / self.peer_seconds if self.at_most else self.peer_seconds / self.seconds
        )

    @property
    def holds(self) -> bool:
        if self.target is None or self.ratio is None:
            return True
        return self.ratio <= self.target if self.at_most else self.ratio >= self.target


def best_time(work: Callable[[], Any], seconds: float = 2.0) -> tuple[float, Any]:
    """The best of up to 100 calls, as for the peers, after one that compiles."""
    result, times = work(), []
    while not times or (len(times) < 100 and sum(times) < seconds):
        result = None
        start = perf_counter()
        result = work()
        times.append(perf_counter() - start)
    return min(times), result


def isolated(function: Callable[..., Any], *arguments: Any, threads: int = 1) -> tuple[Any, float]:
    """A function's result from a fresh process, and that process's peak in MB."""
    before = dict(os.environ)
    os.environ.update(dict.fromkeys(THREAD_LIMITS, str(threads)))
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(_with_peak, function, *arguments).result()
    finally:
        os.environ.clear()
        os.environ.update(before)


def _with_peak(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    return function(*arguments), _peak(psutil.Process())


def command(*arguments: object, **options: Any) -> tuple[float, float]:
    """The seconds of a raysim command, and the peak MB of it and all that it starts."""
    call = [sys.executable, "-m", "raysim", *map(str, arguments)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    start, process, peak = perf_counter(), psutil.Popen(call, **quiet, **options), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(map(_peak, (process, *process.children(recursive=True)))))
        with suppress(psutil.TimeoutExpired):
            process.wait(0.2)
    if process.returncode:
        raise RuntimeError(f"{call} exited with {process.returncode}.")
    return perf_counter() - start, peak


def _peak(process: psutil.Process) -> float:
    """Unlike getrusage, this starts afresh in a new process. It counts shared pages for each."""
    with suppress(OSError, IndexError):
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    return 0.0
