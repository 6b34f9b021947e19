"""One lasting R process. Values travel in two files, so that R's output is free for its prints."""

import atexit
import codecs
import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from raysim import alarm
from raysim.design.r.from_r import from_r, unserialized
from raysim.design.r.to_r import serialized
from raysim.errors import CodeChanged, NotConverged, ProcessDied, RaysimError

_HERE = Path(__file__).parent
_LAST_BYTES = 300
_PLUMBING = re.compile(r"\.handleSimpleError\(|h\(simpleError\(|\(function \(e\)|eval\(")


class RError(Exception):
    """An error in R. Its note has R's calls."""


def rscript() -> str:
    if given := os.environ.get("RAYSIM_RSCRIPT"):
        if found := shutil.which(str(Path(given).expanduser())):
            return os.path.abspath(found)  # noqa: PTH100
        raise RaysimError(f"RAYSIM_RSCRIPT is {given}, which is no program. Set it to R's Rscript.")
    # The installers for Windows and macOS may leave PATH alone.
    installed = sorted(Path(os.environ.get("PROGRAMFILES", "/"), "R").glob("R-*/bin"))[::-1]
    folders = [*os.get_exec_path(), *installed, "/Library/Frameworks/R.framework/Resources/bin"]
    if found := shutil.which("Rscript", path=os.pathsep.join(map(str, folders))):
        return os.path.abspath(found)  # noqa: PTH100
    raise RaysimError(
        "A method is in R, and there is no Rscript on this machine's PATH. Install R 4 from "
        "r-project.org, or with `conda install -c conda-forge r-base`. If it is elsewhere, set "
        "RAYSIM_RSCRIPT to its Rscript."
    )


class Session:
    """R starts in `folder` when it is first asked something, and again after it has died."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sources: dict[Path, bytes] = {}
        """The files that a new process would read, as they were when they were digested."""
        self._preparations: list[bytes] = []
        self._process: _Process | None = None

    def ask(self, request: dict[str, Any], show: Callable[[str], object]) -> Any:
        """R's answer. What it prints meanwhile goes to `show`, and its warnings become Python's."""
        content = serialized(request)
        try:
            reply = self._exchange(content, show)
        except ProcessDied:
            # One death may be none of this replication's doing.
            reply = self._exchange(content, show)
        [status], value, warned = unserialized(reply)
        for text in warned:
            warnings.warn(text, stacklevel=1)
        if status == "ok":
            return from_r(value)
        message, calls = from_r(value)
        if status == "not_converged":
            raise NotConverged(message)
        error = RError(message.strip())
        own = [call for call in calls if not _PLUMBING.match(call)]
        error.add_note("\n".join([f"In {request['file']}", *(f"  {call}" for call in own[-20:])]))
        raise error

    def prepare(self, request: dict[str, Any]) -> None:
        """Have this process, and any that takes its place, do some work before it is timed."""
        if (content := serialized(request)) not in self._preparations:
            self._exchange(content, len)
            self._preparations.append(content)

    def close(self) -> None:
        if self._process:
            self._process.end()
        self._process = None

    def _exchange(self, request: bytes, show: Callable[[str], object]) -> bytes:
        try:
            return (self._process or self._start()).exchange(request, show)
        except BaseException:
            self.close()
            raise

    def _start(self) -> "_Process":
        for path, content in self.sources.items():
            if not path.is_file() or path.read_bytes() != content:
                raise CodeChanged(
                    f"{path} was changed while the run lasted. Leave it alone, and repeat the "
                    "command; finished work is kept."
                )
        self._process = _Process(self.folder)
        with alarm.paused():
            for request in self._preparations:
                self._process.exchange(request, len)
        return self._process


class _Process:
    def __init__(self, folder: Path) -> None:
        program, token = rscript(), secrets.token_hex(16)
        self._scratch = Path(tempfile.mkdtemp(prefix="raysim-r-", dir=os.environ.get("RAY_TMPDIR")))
        self._token = token.encode()
        pipe = subprocess.PIPE
        self._r = subprocess.Popen(
            [program, _HERE / "serve.R", self._scratch, token],
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.STDOUT,
            bufsize=0,
            cwd=folder,
            env=os.environ | {"TMPDIR": str(self._scratch)},
            start_new_session=True,
        )
        guard = [sys.executable, "-I", "-S", _HERE / "guard.py", str(self._r.pid), self._scratch]
        self._guard = subprocess.Popen(list(map(str, guard)), stdin=pipe, start_new_session=True)
        atexit.register(self.end)

    def exchange(self, request: bytes, show: Callable[[str], object]) -> bytes:
        assert self._r.stdin is not None
        assert self._r.stdout is not None
        question, answer = self._scratch / "request", self._scratch / "reply"
        question.write_bytes(request)
        with suppress(OSError):
            self._r.stdin.write(b"\n")
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        waiting = b""
        while not (self._token in waiting and b"\n" in waiting.partition(self._token)[2]):
            if len(waiting) > 2 * _LAST_BYTES and self._token not in waiting:
                show(decode(waiting[:-_LAST_BYTES]))
                waiting = waiting[-_LAST_BYTES:]
            if not (more := self._r.stdout.read(2**16)):
                show(decode(waiting, True))
                raise self._death()
            waiting += more
        if printed := waiting.partition(self._token)[0]:
            show(decode(printed, True))
        reply = answer.read_bytes()
        # Some file systems wait for the disk when a file is overwritten.
        question.unlink()
        answer.unlink()
        return reply

    def end(self) -> None:
        atexit.unregister(self.end)
        with self._r, self._guard:
            pass
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _death(self) -> BaseException:
        code = self._r.wait()
        if sys.platform != "win32" and code == -signal.SIGKILL:
            return MemoryError("R was killed, as for want of memory")
        cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        return ProcessDied(f"R ended ({cause}), also when it was started anew")
