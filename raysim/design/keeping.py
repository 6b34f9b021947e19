"""What a method returned, as JSON and back. Reading it runs no code that the text could choose.

Numbers, text and lists stand for themselves. Anything else is an object with one key for its kind.
"""

import base64
import dataclasses
import importlib
import json
import sys
from collections import namedtuple
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import numpy as np

from raysim.design.scoring import MAPPINGS

MOST_BYTES = 100_000_000


def to_text(value: Any) -> str:
    text = json.dumps(_encoded(value), separators=(",", ":"))
    if len(text) > MOST_BYTES:
        raise ValueError(f"it takes {len(text):,} bytes, and the limit is {MOST_BYTES:,}")
    return text


def from_text(text: str) -> Any:
    return json.loads(text, object_hook=_decoded)


def _encoded(value: Any) -> Any:
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind is np.ndarray or isinstance(value, np.generic):
        return _encoded_array(value)
    if kind is list:
        return list(map(_encoded, value))
    if kind is tuple:
        return {"tuple": list(map(_encoded, value))}
    if isinstance(value, MAPPINGS):
        return {"mapping": [[_encoded(key), _encoded(item)] for key, item in value.items()]}
    if kind.__module__.partition(".")[0] == "pandas":
        return _encoded_pandas(value)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return _encoded_record("named tuple", value, value._fields)
    if dataclasses.is_dataclass(kind):
        return _encoded_record("record", value, [field.name for field in dataclasses.fields(kind)])
    if kind is SimpleNamespace:
        return _encoded_record("record", value, list(vars(value)))
    raise _refusal(value)


def _refusal(value: Any) -> TypeError:
    return TypeError(
        f"a {type(value).__name__} is no plain data. Return numbers, text, arrays and data frames, "
        "in any dictionaries, lists, tuples or dataclasses"
    )


def _encoded_array(value: Any) -> Any:
    if value.dtype.names:
        raise _refusal(value[()] if value.ndim == 0 else value.view(np.recarray))
    if value.dtype.hasobject:
        return {"objects": [value.shape, list(map(_encoded, value.flat))]}
    if isinstance(value, np.generic):
        return {"scalar": _encoded_array(np.asarray(value))}
    return {"array": [value.dtype.str, value.shape, base64.b64encode(value.tobytes()).decode()]}


def _encoded_record(key: str, value: Any, fields: Any) -> Any:
    kind = type(value)
    try:
        values = [_encoded(getattr(value, name)) for name in fields]
    except TypeError:
        if hasattr(kind, "parameters"):
            raise TypeError(
                f"a {kind.__name__} is no plain data. Return its parameters()"
            ) from None
        raise
    return {key: [kind.__module__, kind.__qualname__, list(fields), values]}


def _encoded_pandas(value: Any) -> Any:
    import pandas as pd

    if isinstance(value, pd.DataFrame):
        columns = [_column(column) for _, column in value.items()]
        return {"frame": [columns, _encoded(value.index), _encoded(value.columns)]}
    if isinstance(value, pd.Series):
        return {"series": [_column(value), _encoded(value.index), _encoded(value.name)]}
    if isinstance(value, pd.RangeIndex):
        return {"range": [value.start, value.stop, value.step, _encoded(value.name)]}
    if isinstance(value, pd.Index):
        levels = [_column(value.get_level_values(k)) for k in range(value.nlevels)]
        return {"index": [levels, _encoded(list(value.names))]}
    if isinstance(value, pd.Categorical):
        return {"factor": [_encoded(value.codes), _encoded(value.categories), value.ordered]}
    raise _refusal(value)


def _column(values: Any) -> Any:
    if isinstance(values.dtype, np.dtype):
        return _encoded(values.to_numpy())
    if values.dtype.name == "category":
        return _encoded(values.array)
    items = values.to_numpy(object, na_value=None).tolist()
    return {"column": [_encoded(items), str(values.dtype)]}


def _decoded(tagged: dict[str, Any]) -> Any:
    [(kind, parts)] = tagged.items()
    match kind:
        case "tuple":
            return tuple(parts)
        case "mapping":
            return dict(parts)
        case "array":
            return np.frombuffer(base64.b64decode(parts[2]), parts[0]).reshape(parts[1]).copy()
        case "objects":
            return np.fromiter(parts[1], object).reshape(parts[0])
        case "scalar":
            return parts[()]
        case "named tuple" | "record":
            return _decoded_record(kind == "named tuple", *parts)
    return _decoded_pandas(kind, parts)


def _decoded_record(
    is_tuple: bool, module: str, name: str, fields: list[str], values: list[Any]
) -> Any:
    """Of its own class if that is loaded and has the same fields, and else just those fields."""
    if module.startswith("raysim.") and module not in sys.modules and "__main__" not in module:
        with suppress(ImportError):
            importlib.import_module(module)
    kind: Any = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    kind = kind if isinstance(kind, type) else object
    if is_tuple:
        is_same = issubclass(kind, tuple) and list(getattr(kind, "_fields", ())) == fields
        return tuple.__new__(kind if is_same else namedtuple("Record", fields), values)
    if not dataclasses.is_dataclass(kind) or [f.name for f in dataclasses.fields(kind)] != fields:
        kind = SimpleNamespace
    record = SimpleNamespace() if kind is SimpleNamespace else object.__new__(kind)
    for field, value in zip(fields, values, strict=True):
        object.__setattr__(record, field, value)
    return record


def _decoded_pandas(kind: str, parts: list[Any]) -> Any:
    import pandas as pd

    match kind:
        case "frame":
            # pandas would otherwise choose a type for a column of objects.
            columns = (pd.Series(x, dtype=object) if x.dtype == object else x for x in parts[0])
            frame = pd.DataFrame(dict(enumerate(columns)), pd.RangeIndex(len(parts[1])))
            return frame.set_axis(parts[1]).set_axis(parts[2], axis=1)
        case "series":
            return pd.Series(parts[0], parts[1], parts[0].dtype, parts[2])
        case "range":
            return pd.RangeIndex(parts[0], parts[1], parts[2], name=parts[3])
        case "index" if len(parts[0]) > 1:
            return pd.MultiIndex.from_arrays(parts[0], names=parts[1])
        case "index":
            return pd.Index(parts[0][0], parts[0][0].dtype, name=parts[1][0], tupleize_cols=False)
        case "factor":
            return pd.Categorical.from_codes(*parts)
        case "column":
            return pd.array(*parts)
    raise ValueError(f"this raysim can't read a kept {kind!r}")
