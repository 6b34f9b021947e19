"""Telling what a study's code did wrong from what the machine or the user did to it."""

import dis
import errno
import re
import shutil
import socket
import tempfile
from collections.abc import Iterator

import psutil

from raysim.errors import CodeChanged, RaysimError

NO_ROOM_BYTES = 2**16

_OF_THE_MACHINE = {errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE, errno.EMFILE, errno.ENFILE}
# What NumPy, SQLite, `tempfile` and other programs say of a full disk, without an error number.
_NO_ROOM = re.compile(
    r"No space left on device|Disk quota exceeded|\d+ requested and \d+ written|disk is full"
    r"|Not enough free space|No usable temporary directory"
)


def could_never_fit(error: BaseException) -> bool:
    """Whether NumPy was asked for an array larger than the machine's whole memory."""
    size = getattr(error, "_total_size", 0) if isinstance(error, MemoryError) else 0
    return size > 0 and size > psutil.virtual_memory().total


def raise_unless_own(error: BaseException) -> None:
    """Raise whatever must not become a replication's row.

    A `MemoryError` goes to the driver, which has the replication tried with more memory.
    """
    if isinstance(error, KeyboardInterrupt) and not _is_from_a_raise_statement(error):
        raise error
    if isinstance(error, CodeChanged):
        raise error
    for cause in _causes(error):
        code = cause.errno if isinstance(cause, OSError) else None
        if isinstance(cause, MemoryError) or code == errno.ENOMEM:
            raise MemoryError(str(cause)) from error
        if code in _OF_THE_MACHINE or _NO_ROOM.search(str(cause)):
            raise _stop(f"The study's code got {type(cause).__name__}: {cause}") from error
    # Others fail without saying why.
    try:
        folder = tempfile.gettempdir()
        is_full = shutil.disk_usage(folder).free < NO_ROOM_BYTES
    except OSError as problem:
        raise _stop(str(problem)) from error
    if is_full:
        raise _stop(f"The temporary folder {folder} is full") from error


def _stop(reason: str) -> RaysimError:
    return RaysimError(
        f"{reason}. That is a fault of the machine {socket.gethostname()}, so no replication is "
        "blamed. Mend it and repeat the command; finished work is kept."
    )


def _causes(error: BaseException) -> Iterator[BaseException]:
    """The error, and those that it was raised in answer to."""
    seen: set[int] = set()
    cause: BaseException | None = error
    while cause is not None and id(cause) not in seen:
        seen.add(id(cause))
        yield cause
        cause = cause.__cause__ or cause.__context__


def _is_from_a_raise_statement(error: BaseException) -> bool:
    """Ctrl-C strikes at some other instruction."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    return bool(last and last.tb_frame.f_code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"])
