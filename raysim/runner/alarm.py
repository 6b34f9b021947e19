"""An alarm that ends this process, even inside compiled code that holds the interpreter's lock."""

import faulthandler
import os
import threading
from functools import cache

LONGEST_SECONDS = min(threading.TIMEOUT_MAX, 1e9) / 2

_record = os.devnull


def record_in(path: str) -> None:
    """Have the alarm write to this file as it rings. Call this before the first is set."""
    global _record
    _record = path


def set_alarm(seconds: float | None) -> None:
    """Replace the alarm that is set. None stops it."""
    if seconds:
        seconds = min(max(seconds, 1e-6), LONGEST_SECONDS)
        faulthandler.dump_traceback_later(seconds, exit=True, file=_descriptor())
    else:
        faulthandler.cancel_dump_traceback_later()


@cache
def _descriptor() -> int:
    return os.open(_record, os.O_WRONLY)
