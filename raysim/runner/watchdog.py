"""A process that ends an embedded Ray's processes when the driver goes, even by `kill -9`.

Linux ends Ray's main services with the driver, but their agents linger, and a busy worker outlives
`ray.shutdown`. The watchdog reads a pipe from the driver, and acts when the pipe closes.
"""

import os
import queue
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil

POLL_SECONDS = 0.1
PATIENCE_SECONDS = 5.0

_STAYING = b"!"


@contextmanager
def watchdog(scratch: str) -> Iterator[Callable[[], None]]:
    """The children that this process starts before it first calls the yielded function are Ray's.

    Each call has the watchdog note their descendants. It kills them all, and deletes `scratch`.
    """
    command = [sys.executable, "-P", __file__, str(os.getpid()), scratch]
    pipes = subprocess.PIPE
    dog = subprocess.Popen(command, stdin=pipes, stdout=pipes, bufsize=0, start_new_session=True)
    assert dog.stdin is not None
    assert dog.stdout is not None
    ask, answer = dog.stdin.write, dog.stdout.read

    def take_note() -> None:
        ask(b".")
        answer(1)

    try:
        answer(1)
        yield take_note
    finally:
        dog.stdin.close()
        with dog.stdout:
            while (last := answer(1)) == b".":
                pass
        if last != _STAYING:
            dog.wait()


def _watch(driver_id: int, scratch: str) -> None:
    # Where there are no sessions, Ctrl-C reaches every process of the console.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    requests = queue.SimpleQueue[bytes]()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    family = set[psutil.Process]()
    is_starting = True
    # Both pipes break when the driver dies.
    with suppress(OSError, psutil.NoSuchProcess):
        driver = psutil.Process(driver_id)
        others = set(driver.children())
        os.write(1, b".")
        while True:
            is_asked = False
            with suppress(queue.Empty):
                if not requests.get(timeout=POLL_SECONDS if is_starting else None):
                    break
                is_asked = True
            if is_starting:
                family |= set(driver.children()) - others
            family |= _descendants(family)
            if is_asked:
                is_starting = False
                os.write(1, b".")
    family |= _descendants(family)
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    deadline = time.monotonic() + PATIENCE_SECONDS
    while any(map(_lives, family)) and time.monotonic() < deadline:
        time.sleep(0.01)
    shutil.rmtree(scratch, ignore_errors=True)
    # Windows keeps the driver's own logs for as long as the driver lives.
    if os.access(scratch, os.F_OK):
        with suppress(OSError, psutil.Error):
            os.write(1, _STAYING)
            driver = psutil.Process(driver_id)
            while _lives(driver):
                time.sleep(POLL_SECONDS)
        shutil.rmtree(scratch, ignore_errors=True)


def _listen(requests: queue.SimpleQueue[bytes]) -> None:
    """Pass on each byte from the driver, and then an empty request for the pipe's end."""
    with suppress(OSError):
        while request := os.read(0, 1):
            requests.put(request)
    requests.put(b"")


def _descendants(processes: set[psutil.Process]) -> set[psutil.Process]:
    found = set()
    for process in processes:
        with suppress(psutil.Error):
            # Each search reads the whole process table, and finds the grandchildren as well.
            if process.parent() not in processes:
                found.update(process.children(recursive=True))
    return found


def _lives(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


if __name__ == "__main__":
    _watch(int(sys.argv[1]), sys.argv[2])
