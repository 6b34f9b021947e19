"""From what the user typed to a folder."""

import os
from pathlib import Path

from pyarrow import fs

from raysim.errors import RaysimError
from raysim.store.folder import Folder


def open_folder(location: str | os.PathLike[str]) -> Folder:
    text = os.fspath(location)
    if text.startswith("s3://"):
        from raysim.store.bucket import Bucket

        return Bucket(text)
    if "://" in text:
        scheme = text.partition("://")[0]
        raise RaysimError(f"A run is a folder or an s3:// URL, and can't be at {scheme}://.")
    root = Path(text).expanduser().resolve()
    if root.is_file():
        raise RaysimError(f"{text} is a file, and a run is a folder.")
    return Folder(text.rstrip("/"), root.as_posix(), fs.LocalFileSystem())
