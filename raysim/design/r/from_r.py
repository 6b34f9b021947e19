"""R's reply as Python's values. `serve.R` sends lists and vectors without attributes."""

import io
import struct
from typing import Any

import numpy as np

from raysim.design.r.to_r import DOUBLE, HEADER, LIST, LOGICAL, NA_INTEGER, NULL, STRING


def unserialized(content: bytes) -> Any:
    """Lists, lists of text, and arrays. An NA makes floats of logicals and integers."""
    stream = io.BytesIO(content)
    stream.seek(len(HEADER))

    def integer() -> int:
        return int(struct.unpack(">i", stream.read(4))[0])

    def text() -> str | None:
        _, length = integer(), integer()
        return None if length < 0 else stream.read(length).decode(errors="replace")

    def item() -> Any:
        if (kind := integer() & 0xFF) == NULL:
            return None
        length = integer()
        if kind in (LIST, STRING):
            return [(item if kind == LIST else text)() for _ in range(length)]
        if kind == DOUBLE:
            values = np.frombuffer(stream.read(8 * length), ">f8")
            # R's NA is a NaN that would signal in arithmetic.
            return np.where(np.isnan(values), np.nan, values)
        codes = np.frombuffer(stream.read(4 * length), ">i4")
        if (missing := codes == NA_INTEGER).any():
            return np.where(missing, np.nan, codes)
        return codes.astype(bool if kind == LOGICAL else np.int64)

    return item()


def from_r(tagged: list[Any], *, is_part: bool = False) -> Any:
    """A vector of one value is that value. It keeps its name only if it is the whole result."""
    [kind], *parts = tagged
    if kind == "null":
        return None
    if kind == "list":
        return _list(*parts)
    if kind == "vector":
        values, names = parts
        if len(values) == 1 and (is_part or not names):
            return values[0] if isinstance(values, list) else values.item()
        if not names:
            return values
    if kind == "array" and not any(parts[2]):
        return _shaped(*parts[:2])
    return _pandas(kind, parts)


def _list(parts: list[Any], names: list[str | None] | None) -> Any:
    values = [from_r(part, is_part=True) for part in parts]
    if names is None:
        return values
    named = {name or str(k): x for k, (name, x) in enumerate(zip(names, values, strict=True), 1)}
    if len(named) < len(values):
        raise ValueError(f"R's list has a name twice: {max(names, key=names.count)}")
    return named


def _shaped(values: Any, shape: Any) -> Any:
    return np.reshape(np.array(values, object) if type(values) is list else values, shape, "F")


def _pandas(kind: str, parts: list[Any]) -> Any:
    import pandas as pd

    if kind == "vector":
        return pd.Series(parts[0], parts[1])
    if kind == "factor":
        codes, levels, [is_ordered] = parts
        return pd.Categorical.from_codes(np.nan_to_num(codes).astype(int) - 1, levels, is_ordered)
    if kind == "array":
        array, labels = _shaped(*parts[:2]), parts[2]
        makers: dict[int, Any] = {1: pd.Series, 2: pd.DataFrame}
        return makers[array.ndim](array, *labels) if array.ndim in makers else array
    columns, names, rows = parts
    values = (column[1] if column[0] == ["vector"] else from_r(column) for column in columns)
    return pd.DataFrame(dict(enumerate(values)), rows).set_axis(names, axis=1)
