"""From what the user typed to a folder."""

import os
from pathlib import Path

from raysim.errors import RaysimError
from raysim.store.folder import Folder
from raysim.store.records import MANIFEST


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
        raise RaysimError(f"{text} is a file, and a run is a folder, such as runs/NAME.")
    return Folder(text.rstrip("/"), root.as_posix())


def nearby_runs(location: str) -> list[str]:
    """The runs on disk that may have been meant: in that folder, beside it, or in `runs`."""
    folders = [] if "://" in location else [Path(location), Path(location).parent, Path("runs")]
    manifests = (path for folder in folders for path in sorted(folder.glob(f"*/{MANIFEST}")))
    return list(dict.fromkeys(str(p.parent) for p in manifests if p.with_name("study").is_dir()))
