"""A clock that stands still while code is compiled or loaded, which a process does only once."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

_depth = 0
_since = _left_out = 0.0


def clock() -> float:
    """Seconds, as those of `perf_counter` but without the pauses."""
    return perf_counter() - _left_out


def pause() -> None:
    global _depth, _since
    if not _depth:
        _since = perf_counter()
    _depth += 1


def resume() -> None:
    global _depth, _left_out
    _depth = max(_depth - 1, 0)
    if not _depth:
        _left_out += perf_counter() - _since


@contextmanager
def paused() -> Iterator[None]:
    pause()
    try:
        yield
    finally:
        resume()
