"""Running long calls of kernels side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

Task = TypeVar("Task")
Result = TypeVar("Result")


def side_by_side(work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """On up to NUMBA_NUM_THREADS threads. That is every core, but one in a study's worker."""
    n_threads = min(len(tasks), numba.config.NUMBA_NUM_THREADS)
    if n_threads < 2:
        return list(map(work, tasks))
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(work, tasks))
