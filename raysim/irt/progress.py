"""Telling a user who has waited for a few seconds what the engine is doing."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from time import monotonic

SECONDS_BEFORE_FIRST_LINE, SECONDS_BETWEEN_LINES = 2.0, 4.0


@dataclass
class _Wait:
    start: float
    next_line: float
    activity: str


_wait: ContextVar[_Wait | None] = ContextVar("wait", default=None)


@contextmanager
def shown(activity: str, *, quiet: bool = False) -> Iterator[None]:
    """Within this, `report` prints to standard error. Nested waits share the outer one's clock.

    A study's workers set RAYSIM_QUIET, since what they print is kept as the study's own.
    """
    now = monotonic()
    wait = _wait.get() or _Wait(now, now + SECONDS_BEFORE_FIRST_LINE, activity)
    wait.activity = activity
    token = _wait.set(None if quiet or os.environ.get("RAYSIM_QUIET") else wait)
    try:
        yield
    finally:
        _wait.reset(token)


def report(activity: str | None = None) -> None:
    """Call this from any long loop, with a new activity or to repeat the last."""
    if wait := _wait.get():
        wait.activity = activity or wait.activity
        if (now := monotonic()) >= wait.next_line:
            wait.next_line = now + SECONDS_BETWEEN_LINES
            print(f"{wait.activity} ({now - wait.start:.0f} s)", file=sys.stderr, flush=True)
