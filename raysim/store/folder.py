"""A run's folder, on disk or in S3, where every write is whole or absent."""

import io
import os
import sys
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from copy import copy
from pathlib import Path
from typing import Self, TypeVar

import pyarrow as pa
from pyarrow import fs

from raysim.errors import RaysimError

Item = TypeVar("Item")
Result = TypeVar("Result")

IN_USE_SECONDS = 5.0

# Windows never renames over a file, also on a disk without hard links.
_place_if_absent = os.rename if sys.platform == "win32" else os.link


class StorageError(RaysimError):
    """The disk or the object store failed. Nothing is wrong with the study."""


class Folder:
    """A folder on disk. Names are relative to it, with forward slashes."""

    readers = min(os.cpu_count() or 1, 8)
    """How many files are worth reading at once."""

    def __init__(self, location: str, root: str) -> None:
        self.location = location
        self.root = root

    @property
    def is_on_disk(self) -> bool:
        return "://" not in self.location

    @property
    def address(self) -> str:
        """The location as another process, with another working folder, needs it."""
        return self.root if self.is_on_disk else self.location

    def path(self, name: str) -> str:
        return f"{self.root}/{name}".rstrip("/")

    def within(self, name: str) -> Self:
        """A subfolder. Without a name, this folder."""
        inner = copy(self)
        inner.location, inner.root = f"{self.location}/{name}".rstrip("/"), self.path(name)
        return inner

    def names(self, within: str = "", *, recursive: bool = True) -> list[str]:
        """The finished files under a subfolder, sorted; subfolders too unless `recursive`."""
        with self._explained("list", within):
            return sorted(
                name for name in self._entries(within, recursive) if not _is_temporary(name)
            )

    def exists(self, name: str) -> bool:
        with self._explained("read", name):
            return self._exists(name)

    def read(self, name: str) -> bytes:
        with self._explained("read", name):
            return self._read(name)

    def open(self, name: str) -> pa.NativeFile | io.RawIOBase:
        """A file of which only parts will be read."""
        with self._explained("read", name):
            return pa.OSFile(self.path(name))

    def each(self, read: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`map` for work that waits on files: several at once, in order, and only a few ahead."""
        threads, ahead = ThreadPoolExecutor(self.readers), deque[Future[Result]]()
        try:
            for item in items:
                ahead.append(threads.submit(read, item))
                if len(ahead) >= 2 * self.readers:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def write(self, name: str, content: bytes) -> None:
        """Write a file, replacing any of that name."""
        with self._explained("write", name):
            self._write(name, content)

    def create(self, name: str, content: bytes) -> bool:
        """Write a file only if it is absent. Of several writers, exactly one gets True."""
        with self._explained("write", name):
            return self._create(name, content)

    def delete(self, name: str) -> None:
        with self._explained("delete", name):
            self._delete(name)

    def delete_all(self, names: Sequence[str]) -> None:
        """Delete files, and the subfolders in which only unfinished writes are left."""
        list(self.each(self.delete, names))
        inner = {parent for name in names for parent in Path(name).parents[:-1]}
        for folder in sorted(inner, reverse=True) if self.is_on_disk else ():
            with suppress(OSError):
                left = list(Path(self.root, folder).iterdir())
                if all(_is_temporary(path.name) for path in left):
                    for path in left:
                        path.unlink()
                    Path(self.root, folder).rmdir()

    def check_exclusive(self, name: str) -> None:
        """Refuse a place where `create` would replace this file. A hard link never does."""

    def _entries(self, within: str, recursive: bool) -> list[str]:
        selector = fs.FileSelector(self.path(within), allow_not_found=True, recursive=recursive)
        entries = fs.LocalFileSystem().get_file_info(selector)
        return [e.path.removeprefix(f"{self.root}/") for e in entries if e.is_file or not recursive]

    def _exists(self, name: str) -> bool:
        return Path(self.path(name)).is_file()

    def _read(self, name: str) -> bytes:
        return Path(self.path(name)).read_bytes()

    def _delete(self, name: str) -> None:
        _when_free(lambda: Path(self.path(name)).unlink(missing_ok=True))

    def _write(self, name: str, content: bytes) -> None:
        self._publish(name, content, os.replace)

    def _create(self, name: str, content: bytes) -> bool:
        try:
            self._publish(name, content, _place_if_absent)
        except FileExistsError:
            return False
        return True

    def _publish(self, name: str, content: bytes, place: Callable[[Path, Path], None]) -> None:
        path = Path(self.path(name))
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            with temporary.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            _when_free(lambda: place(temporary, path))
        finally:
            temporary.unlink(missing_ok=True)

    @contextmanager
    def _explained(self, action: str, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            where = f"{self.location}/{name}".rstrip("/")
            raise StorageError(
                f"Can't {action} {where}: {error.strerror or error}. "
                "Mend that and repeat the command; finished work is kept."
            ) from error


def _when_free(change: Callable[[], None]) -> None:
    """Windows refuses to replace or delete a file while a reader or a virus scanner has it open."""
    deadline = time.monotonic() + IN_USE_SECONDS
    while True:
        try:
            return change()
        except PermissionError as error:
            if not getattr(error, "winerror", None) or time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def _is_temporary(name: str) -> bool:
    base_name = name.rpartition("/")[2]
    return base_name.startswith(".") and base_name.endswith(".tmp")
