"""An alarm that ends this process, even inside compiled code that holds the interpreter's lock."""

import faulthandler
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from time import monotonic

SHORTEST_SECONDS = 1e-6
LONGEST_SECONDS = min(threading.TIMEOUT_MAX, 1e9) / 2

_record = os.devnull
_due: float | None = None


def record_in(path: str) -> None:
    """Have the alarm write to this file as it rings. Call this before the first is set."""
    global _record
    _record = path


def set_alarm(seconds: float | None) -> None:
    """Replace the alarm that is set. None stops it."""
    global _due
    _due = monotonic() + seconds if seconds else None
    if seconds:
        seconds = min(max(seconds, SHORTEST_SECONDS), LONGEST_SECONDS)
        faulthandler.dump_traceback_later(seconds, exit=True, file=_descriptor())
    else:
        faulthandler.cancel_dump_traceback_later()


@contextmanager
def paused() -> Iterator[None]:
    """The time in here doesn't count."""
    left = max(_due - monotonic(), SHORTEST_SECONDS) if _due else None
    set_alarm(None)
    try:
        yield
    finally:
        set_alarm(left)


@cache
def _descriptor() -> int:
    return os.open(_record, os.O_WRONLY)
