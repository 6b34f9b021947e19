"""Values that one call can't change for the next."""

import copy
import dataclasses
from types import MappingProxyType, SimpleNamespace
from typing import Any

import numpy as np

from raysim.design.global_streams import GLOBAL_GENERATORS
from raysim.design.scoring import MAPPINGS

_SCALARS = (float, int, str, type(None), np.generic)


def read_only(data: Any) -> Any:
    """Arrays become read-only views, the containers around them are copied, and so is the rest."""
    if isinstance(data, np.ndarray):
        view = own_copy(data) if data.dtype.hasobject else data.view()
        view.setflags(write=False)
        return view
    if isinstance(data, _SCALARS):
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
    return own_copy(data)


def own_copy(value: Any) -> Any:
    """A deep copy, or the value itself if it can't be copied, as an open file can't."""
    # A SciPy distribution holds the global generator, and its copy must draw from that one too.
    shared = {id(generator): generator for generator in GLOBAL_GENERATORS}
    try:
        return copy.deepcopy(value, shared)
    except MemoryError:
        raise
    except Exception:
        return value


def is_mutable(value: Any) -> bool:
    """Functions and sentinels count as constants, since code compares them by identity."""
    if isinstance(value, tuple):
        return any(map(is_mutable, value))
    if isinstance(value, MappingProxyType):
        return False
    is_container = isinstance(value, list | dict | set | np.ndarray)
    return is_container or (not callable(value) and bool(getattr(value, "__dict__", None)))


def immutable(value: Any) -> Any:
    """A study file's value, with tuples for its lists and read-only tables."""
    if isinstance(value, list):
        return tuple(map(immutable, value))
    if isinstance(value, dict):
        return MappingProxyType({key: immutable(item) for key, item in value.items()})
    return value
