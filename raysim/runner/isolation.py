"""Finding the replication that kills its process, and keeping its neighbours.

The actor runs each replication in a child process. When the child dies and the actor lives to see
it, the node is alive and the replication is to blame.
"""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from time import perf_counter
from typing import Self

from raysim.errors import RaysimError
from raysim.runner.replication import Outcome, Replicator
from raysim.store.records import Span

ATTEMPTS = 2
STARTS = 5

_replicator: Replicator


class IsolatedReplicator:
    """Gives the outcomes of a `Replicator`, or `crashed` or `timed_out` where that would die."""

    def __init__(self, build: Callable[[], Replicator], time_limit: float | None) -> None:
        self._build = build
        self._time_limit = time_limit
        self._child: ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._dismiss()

    def outcomes(self, span: Span) -> Iterator[list[Outcome]]:
        for rep in span.reps:
            yield [self._alone(Span(span.cell, (name,), rep, rep + 1)) for name in span.methods]

    def _alone(self, span: Span) -> Outcome:
        for _ in range(ATTEMPTS):
            child = self._child or self._start()
            start = perf_counter()
            try:
                return child.submit(_replicate, span).result()
            except BrokenProcessPool:
                seconds = perf_counter() - start
                self._dismiss()
        if self._time_limit and seconds >= self._time_limit:
            return Outcome("timed_out", seconds, f"Passed the limit of {self._time_limit:g} s")
        return Outcome("crashed", seconds, "Its process died, also when it ran alone")

    def _start(self) -> ProcessPoolExecutor:
        """A child that dies as it starts, as on a node that is shutting down, blames nothing."""
        for _ in range(STARTS):
            self._child = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            try:
                self._child.submit(_start_child, self._build).result()
                return self._child
            except BrokenProcessPool:
                self._dismiss()
        raise RaysimError(
            "A worker's child processes keep dying as they load the study, perhaps for want of "
            "memory. Repeat the command with fewer --workers; finished work is kept."
        )

    def _dismiss(self) -> None:
        if self._child:
            self._child.shutdown()
        self._child = None


def _start_child(build: Callable[[], Replicator]) -> None:
    global _replicator
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _replicator = build()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _replicate(span: Span) -> Outcome:
    [[outcome]] = _replicator.outcomes(span)
    return outcome
