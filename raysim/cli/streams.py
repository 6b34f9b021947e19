"""Standard output and error, made safe to write to."""

import errno
import io
import os
import sys
from typing import Any

from raysim.errors import RaysimError

_CLOSED = (errno.EBADF, errno.EINVAL, errno.EPIPE)


class _Output(io.FileIO):
    """Standard output, whose failure is a short error. Typer would hide a broken pipe."""

    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except OSError as error:
            # What is still in the buffer would fail again as Python ends.
            _attach_nothing(self.fileno(), os.O_WRONLY)
            reason = "closed" if error.errno in _CLOSED else error.strerror
            raise RaysimError(
                f"Can't write to standard output ({reason}). Send it somewhere else."
            ) from None


def prepare_streams() -> None:
    """Both streams take any text, and no file that is opened later takes a closed one's place."""
    if sys.stderr is None:
        _attach_nothing(2, os.O_WRONLY)
        sys.stderr = io.TextIOWrapper(io.FileIO(2, "w", closefd=False), "utf-8")
    if sys.stdout is None:
        _attach_nothing(1, os.O_RDONLY)
    # A terminal keeps Python's own stream, since Windows' console doesn't take bytes as UTF-8.
    if sys.stdout is sys.__stdout__ and not (sys.stdout and sys.stdout.isatty()):
        output = io.BufferedWriter(_Output(1, "w", closefd=False))
        sys.stdout = io.TextIOWrapper(output, "utf-8", line_buffering=True)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def _attach_nothing(descriptor: int, mode: int) -> None:
    if (null := os.open(os.devnull, mode)) != descriptor:
        os.dup2(null, descriptor)
        os.close(null)
    os.set_inheritable(descriptor, True)
