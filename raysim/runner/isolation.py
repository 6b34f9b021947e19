"""Finding the replication that kills its process, and keeping its neighbours.

The actor runs each replication in a child process. When the child dies and the actor lives to see
it, the node is alive and the replication is to blame. When memory runs out Ray ends the actor too,
so each replication is first named in a note for the driver.
"""

import multiprocessing
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from time import perf_counter
from typing import Self

from raysim import alarm
from raysim.errors import RaysimError
from raysim.runner.outcomes import Outcome
from raysim.runner.printing import any_text_output
from raysim.runner.replication import Replicator
from raysim.store.records import Span

ATTEMPTS = 2
STARTS = 5
KILLED_STATUS = -9
"""That of SIGKILL, by which the kernel ends a process when it has no memory left."""

DIED = "Its process died, also when it ran alone"
KILLED = "Its process was killed, as for want of memory, also when it ran alone"
NO_MEMORY = "It ran out of memory, also when it ran alone"

_replicator: Replicator


class IsolatedReplicator:
    """Gives the outcomes of a `Replicator`, or `crashed` or `timed_out` where that would die."""

    def __init__(
        self,
        build: Callable[[], Replicator],
        time_limit: float | None,
        is_alone: bool = False,
        exhausting: Sequence[Span] = (),
    ) -> None:
        """`is_alone` says that no other actor takes memory. `exhausting` are the notes so far."""
        self._build = build
        self._time_limit = time_limit
        self._is_alone = is_alone
        self._exhausting = exhausting
        self._child: ProcessPoolExecutor | None = None
        self._scratch = tempfile.TemporaryDirectory(
            dir=os.environ.get("RAY_TMPDIR"), ignore_cleanup_errors=True
        )
        self._alarm_record = Path(self._scratch.name, "alarm")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._dismiss()
        self._scratch.cleanup()

    def outcomes(self, span: Span) -> Iterator[list[Outcome]]:
        for rep in span.reps:
            yield [self._alone(Span(span.cell, (name,), rep, rep + 1)) for name in span.methods]

    def _alone(self, span: Span) -> Outcome:
        from raysim.runner.pool import leave_note

        if self._exhausting.count(span) >= ATTEMPTS:
            return Outcome("crashed", None, NO_MEMORY)
        if span in self._exhausting:
            # Earlier replications may have leaked the memory that this one lacked.
            self._dismiss()
        for _ in range(ATTEMPTS):
            child = self._child or self._start()
            [process], start = child._processes.values(), perf_counter()
            if self._is_alone:
                leave_note(span)
            try:
                return child.submit(_replicate, span).result()
            except (BrokenProcessPool, MemoryError) as error:
                seconds = perf_counter() - start
                self._dismiss()
                is_killed = process.exitcode == KILLED_STATUS
                reason = (
                    NO_MEMORY if isinstance(error, MemoryError) else KILLED if is_killed else DIED
                )
                if reason != DIED and not self._is_alone:
                    raise MemoryError from None
            finally:
                if self._is_alone:
                    leave_note(None)
        if self._time_limit and self._alarm_record.stat().st_size:
            return Outcome("timed_out", seconds, f"Passed the limit of {self._time_limit:g} s")
        return Outcome("crashed", seconds, reason)

    def _start(self) -> ProcessPoolExecutor:
        """A child that dies as it starts, as on a node that is shutting down, blames nothing."""
        for _ in range(STARTS):
            self._alarm_record.write_bytes(b"")
            self._child = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            try:
                self._child.submit(_start_child, self._build, str(self._alarm_record)).result()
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


def _start_child(build: Callable[[], Replicator], alarm_record: str) -> None:
    global _replicator
    alarm.record_in(alarm_record)
    # Prints must neither fail nor be lost where they wouldn't in the actor.
    sys.stdout = sys.stderr = any_text_output()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _replicator = build()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _replicate(span: Span) -> Outcome:
    [[outcome]] = _replicator.outcomes(span)
    sys.stdout.flush()
    return outcome
