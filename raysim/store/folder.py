"""A run's folder, on disk or in S3, where every write is whole or absent."""

import os
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pyarrow import fs

from raysim.errors import RaysimError

Item = TypeVar("Item")
Result = TypeVar("Result")


class StorageError(RaysimError):
    """The disk or the object store failed. Nothing is wrong with the study."""


class Folder:
    """A folder on disk. Names are relative to it, with forward slashes."""

    readers = min(os.cpu_count() or 1, 8)
    """How many files are worth reading at once."""

    def __init__(self, location: str, root: str, filesystem: fs.FileSystem) -> None:
        self.location = location
        self.root = root
        self.filesystem = filesystem

    @property
    def address(self) -> str:
        """The location as another process, with another working folder, needs it."""
        return self.location if "://" in self.location else self.root

    def path(self, name: str) -> str:
        return f"{self.root}/{name}".rstrip("/")

    def names(self, within: str = "", *, recursive: bool = True) -> list[str]:
        """The finished files under a subfolder, sorted; subfolders too unless `recursive`."""
        selector = fs.FileSelector(self.path(within), allow_not_found=True, recursive=recursive)
        with self._explained("list", within):
            entries = self.filesystem.get_file_info(selector)
        return sorted(
            entry.path.removeprefix(f"{self.root}/")
            for entry in entries
            if (entry.is_file or not recursive) and not _is_temporary(entry.base_name)
        )

    def exists(self, name: str) -> bool:
        with self._explained("read", name):
            return bool(self.filesystem.get_file_info(self.path(name)).is_file)

    def read(self, name: str) -> bytes:
        with (
            self._explained("read", name),
            self.filesystem.open_input_file(self.path(name)) as file,
        ):
            return bytes(file.read())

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
            self.filesystem.delete_file(self.path(name))

    def _write(self, name: str, content: bytes) -> None:
        self._publish(name, content, os.replace)

    def _create(self, name: str, content: bytes) -> bool:
        try:
            self._publish(name, content, os.link)
        except FileExistsError:
            return False
        return True

    def _publish(self, name: str, content: bytes, place: Callable[[Path, Path], None]) -> None:
        path = Path(self.path(name))
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
        try:
            with temporary.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            place(temporary, path)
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


def _is_temporary(base_name: str) -> bool:
    return base_name.startswith(".") and base_name.endswith(".tmp")
