"""Checking where results will go, before the work that makes them."""

import os
from collections.abc import Iterable
from pathlib import Path

from raysim.errors import RaysimError


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[object] = ()) -> None:
    """Refuse a path that can't be written, or that is an input or another output."""
    taken = {Path(x).expanduser().resolve() for x in inputs if isinstance(x, str | os.PathLike)}
    for path in filter(None, outputs):
        target = path.expanduser().resolve()
        if target in taken:
            raise RaysimError(
                f"Writing {path} would replace one of this command's own files. "
                "Choose another name."
            )
        folder = next(filter(os.path.exists, target.parents))
        if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
            raise RaysimError(f"Can't write {path}: {folder} is not a writable folder.")
        if target.is_dir():
            raise RaysimError(f"Can't write {path}: it is a folder. Name a file.")
        taken.add(target)
