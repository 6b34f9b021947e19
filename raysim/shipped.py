"""Where the folders `queries` and `dashboards` are."""

from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).parent


def shipped(name: Literal["dashboards", "queries"]) -> Path:
    """A wheel has the folder inside the package, and a checkout has it beside the package."""
    return _PACKAGE / name if (_PACKAGE / name).is_dir() else _PACKAGE.parent / name
