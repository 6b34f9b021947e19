"""Where results may go: never over an input, a run's own files, or a file that nobody named.

Files are told apart by what they are on disk, so links and other spellings of a path don't matter.
"""

import hashlib
import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from raysim.errors import RaysimError

RUN_PARTS = frozenset(
    [
        "manifest.json",
        "study",
        "plans",
        "metrics",
        "replications",
        "estimates",
        "kept",
        "redo",
        "suspect",
        "prints.txt",
    ]
)
"""What the store keeps in a run's folder. Users may put their own files beside these."""

_FIRST_RECORDS = ("study/00000001.json", "plans/00000001.json")
_data_files: set[Path] = set()


def note_data(path: Path) -> None:
    """Remember a file that this process has read as data. A result keeps no track of its own."""
    _data_files.add(_resolved(path))


def data_files() -> list[str]:
    return sorted(map(str, _data_files))


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[object] = ()) -> None:
    """Refuse a path that can't be written, or whose writing would destroy something.

    Call this before the work that makes the outputs. Of `inputs`, only paths count.
    """
    taken = list(inputs)
    for path in filter(None, outputs):
        protect(path, taken)
        destination(path)
        taken.append(path)


def protect(path: Path, inputs: Iterable[object] = ()) -> None:
    """Refuse a path that is one of these inputs, or a run, or a part of one."""
    target = _resolved(path)
    paths = (_resolved(Path(x)) for x in inputs if isinstance(x, str | os.PathLike))
    if any(_is_same(target, other) for other in paths):
        raise RaysimError(
            f"Writing {path} would replace one of this command's own files. Choose another name."
        )
    # A part of a run may itself be a link to another disk, so the path as written counts too.
    for spelling in target, Path(os.path.abspath(os.path.expanduser(path))):  # noqa: PTH100, PTH111
        parts = (part for part in (spelling, *spelling.parents) if part.name.lower() in RUN_PARTS)
        for run in filter(_is_run, [spelling, *(part.parent for part in parts)]):
            raise RaysimError(f"{path} belongs to the run {run}. Write somewhere else.")


def destination(path: Path) -> Path:
    """The file that `path` leads to, if it may be written."""
    protect(path)
    target = _resolved(path)
    with explained(path):
        folder = next(parent for parent in (target.parent, *target.parents) if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
            raise RaysimError(f"Can't write {path}: {folder} is not a writable folder.")
        if os.path.lexists(target) and not target.is_file():
            kind = "a folder" if target.is_dir() else "not an ordinary file"
            raise RaysimError(f"Can't write {path}: it is {kind}. Name a file.")
        if target.exists() and not os.access(target, os.W_OK):
            raise RaysimError(f"Can't write {path}: it is read-only. Choose another name.")
    return target


def check_kind(path: Path, content: bytes, suffixes: Collection[str]) -> None:
    """Refuse to replace a file of another kind, such as the data that `content` was made from.

    A file is of the same kind if it has one of the suffixes, or begins as `content` does.
    """
    target = _resolved(path)
    if target.suffix.lower() not in suffixes and not _begins(target, content[:15]):
        raise RaysimError(
            f"Writing {path} would replace {target}, which is another kind of file. "
            "Choose another name."
        )


def check_unnamed(path: Path, content: bytes) -> None:
    """Refuse to change a file that the user didn't name."""
    target = destination(path)
    with explained(path):
        if target.exists() and target.read_bytes() != content:
            raise RaysimError(
                f"This would also replace {path}. Move it away, or choose another --out."
            )


def receipt(paths: Iterable[Path]) -> str:
    """A line for each file that exists, by which `not_as_written` knows it again."""
    lines = []
    for path in filter(os.path.isfile, paths):
        with explained(path), path.open("rb") as file:
            lines.append(f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {path.name}\n")
    return "".join(lines)


def not_as_written(paths: Iterable[Path], kept_receipt: Path) -> list[str]:
    """The names of the files that an earlier command didn't write, or that have changed since."""
    kept = kept_receipt.read_text("utf-8", "replace") if kept_receipt.is_file() else ""
    return [path.name for path in paths if receipt([path]) not in kept]


@contextmanager
def files_opened() -> Iterator[set[str]]:
    """Collects the files that Python opens meanwhile, which finds the inputs of a user's code."""
    opened: set[str] = set()
    watching = True

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if watching and event == "open" and not isinstance(arguments[0], int):
            opened.add(os.path.abspath(os.fsdecode(arguments[0])))  # noqa: PTH100

    # An audit hook can't be removed, only silenced.
    sys.addaudithook(hook)
    try:
        yield opened
    finally:
        watching = False


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turns the system's refusal to write `path` into a short error."""
    try:
        yield
    except OSError as error:
        raise RaysimError(f"Can't write {path}: {error.strerror}.") from error


def _resolved(path: Path) -> Path:
    try:
        return Path(os.path.realpath(path.expanduser()))
    except (RuntimeError, ValueError) as error:
        raise RaysimError(f"{str(path)!r} can't be a file's name: {error}") from error


def _is_same(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return first == second


def _is_run(folder: Path) -> bool:
    return any(os.path.isfile(folder / name) for name in _FIRST_RECORDS)  # noqa: PTH113


def _begins(file: Path, start: bytes) -> bool:
    """An absent or empty file begins with anything."""
    try:
        with file.open("rb") as opened:
            return opened.read(len(start)) in (start, b"")
    except FileNotFoundError:
        return True
