"""Views of a replication's data that one method can't change for the next."""

import copy
import dataclasses
from types import SimpleNamespace
from typing import Any

import numpy as np

from raysim.design.scoring import MAPPINGS


def read_only(data: Any) -> Any:
    """Arrays become read-only views, and the containers around them are copied."""
    if isinstance(data, np.ndarray):
        view = data.view()
        view.setflags(write=False)
        return view
    if isinstance(data, (float, int, str)):
        return data
    if isinstance(data, (tuple, list)):
        items = map(read_only, data)
        return type(data)(*items) if hasattr(data, "_fields") else type(data)(items)
    if isinstance(data, MAPPINGS):
        return {key: read_only(value) for key, value in data.items()}
    if isinstance(data, SimpleNamespace):
        return SimpleNamespace(**read_only(vars(data)))
    if dataclasses.is_dataclass(data) and not isinstance(data, type):
        twin = copy.copy(data)
        for field in dataclasses.fields(data):
            object.__setattr__(twin, field.name, read_only(getattr(data, field.name)))
        return twin
    if type(data).__module__.partition(".")[0] == "pandas" and hasattr(data, "iloc"):
        # pandas copies on write, so a shallow copy shields the original.
        return data.copy(deep=False)
    return data
