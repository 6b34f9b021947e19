"""Catching what a study prints, which would otherwise fill the temporary folder with Ray's logs."""

import os
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from typing import IO, Self, TextIO

REPLICATION_BYTES = 4_000
CHUNK_BYTES = 100_000
TRIM_SECONDS = 0.05


def any_text_output() -> TextIO:
    """Standard output in UTF-8. A logging handler may keep the stream, so it closes nothing."""
    return os.fdopen(1, "w", 1, encoding="utf-8", errors="backslashreplace", closefd=False)


class Prints:
    """Sends standard output and error to memory, also those of compiled code and programs."""

    def __init__(self) -> None:
        self.text = ""
        self._stack = ExitStack()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        stack = self._stack
        file: IO[bytes]
        # A pipe would block compiled code that prints while it holds the interpreter's lock.
        if hasattr(os, "memfd_create"):
            file = stack.enter_context(os.fdopen(os.memfd_create("prints"), "wb+", buffering=0))
        else:
            file = stack.enter_context(tempfile.TemporaryFile(buffering=0))
        self._file = file.fileno()
        for descriptor, stream in ((1, sys.__stdout__), (2, sys.__stderr__)):
            if stream:
                stream.flush()
            saved = os.dup(descriptor)
            stack.callback(os.close, saved)
            stack.callback(os.dup2, saved, descriptor)
            os.dup2(self._file, descriptor)
        output = any_text_output()
        stack.enter_context(redirect_stdout(output))
        stack.enter_context(redirect_stderr(output))
        stack.callback(output.flush)
        self._flush: Callable[[], None] = output.flush
        ended = threading.Event()
        trimmer = threading.Thread(target=self._trim_until, args=(ended,), daemon=True)
        trimmer.start()
        stack.callback(trimmer.join)
        stack.callback(ended.set)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def are_waiting(self) -> bool:
        self._flush()
        return os.lseek(self._file, 0, os.SEEK_END) > 0

    def keep(self, heading: str) -> None:
        """Put what is waiting under a heading, as far as there is room."""
        with self._lock:
            os.lseek(self._file, 0, os.SEEK_SET)
            content = os.read(self._file, REPLICATION_BYTES + 1)
            self._cut(0)
        if len(self.text) < CHUNK_BYTES:
            text = content[:REPLICATION_BYTES].decode(errors="replace")
            text = text.replace("\r\n", "\n").rstrip("\n")
            cut = " [cut short]" if len(content) > REPLICATION_BYTES else ""
            self.text += f"== {heading}\n{text}{cut}\n"

    def discard(self) -> None:
        if self.are_waiting:
            with self._lock:
                self._cut(0)

    def _cut(self, size: int) -> None:
        """Every writer's descriptor is a copy of this one, and so shares its position."""
        os.lseek(self._file, size, os.SEEK_SET)
        os.ftruncate(self._file, size)

    def _trim_until(self, ended: threading.Event) -> None:
        """One replication may print without end."""
        while not ended.wait(TRIM_SECONDS):
            with self._lock:
                if os.fstat(self._file).st_size > REPLICATION_BYTES:
                    self._cut(REPLICATION_BYTES + 1)
