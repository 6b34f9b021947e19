"""Python's values in R's serialization format, version 2, which R reads in one call."""

import dataclasses
import struct
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from types import SimpleNamespace
from typing import Any

import numpy as np

SYMBOL, PAIR, CHARACTERS, LOGICAL, INTEGER, DOUBLE, STRING, LIST, NULL = (
    1,
    2,
    9,
    10,
    13,
    14,
    16,
    19,
    254,
)
NA_INTEGER = -(2**31)
HEADER = b"X\n" + struct.pack(">3i", 2, 0x040000, 0x020300)

_IS_OBJECT, _HAS_ATTRIBUTES, _HAS_TAG, _IS_UTF8 = 1 << 8, 1 << 9, 1 << 10, 1 << 15
_NA_DOUBLE = 0x7FF00000000007A2
_NULL = struct.pack(">i", NULL)

Attributes = Mapping[str, bytes]


def serialized(value: Any) -> bytes:
    return HEADER + _value(value)


def _value(value: Any) -> bytes:
    if value is None:
        return _NULL
    if _is_scalar(value):
        return _scalars([value], {})
    if isinstance(value, np.ndarray):
        shape = {"dim": _array(np.array(value.shape), {})} if value.ndim > 1 else {}
        return _array(value.ravel("F"), shape)
    if isinstance(value, Mapping):
        return _list(map(_value, value.values()), {"names": _strings(map(str, value))})
    if hasattr(value, "_asdict"):
        return _value(value._asdict())
    if isinstance(value, list | tuple | range):
        return _scalars(value, {})
    if type(value).__module__.partition(".")[0] == "pandas":
        return _pandas(value)
    for name in "to_frame", "parameters":
        if hasattr(type(value), name):
            return _value(getattr(value, name)())
    if dataclasses.is_dataclass(value):
        return _value({f.name: getattr(value, f.name) for f in dataclasses.fields(value)})
    if isinstance(value, SimpleNamespace):
        return _value(vars(value))
    raise TypeError(
        f"R can't be given a {type(value).__name__}. It takes numbers, text, arrays and data "
        "frames, in any dictionaries, lists and dataclasses"
    )


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | Real | np.bool_)


def _scalars(values: Sequence[Any], attributes: Attributes) -> bytes:
    """A vector if the values are of one kind, with NA for None, and otherwise a list."""
    given = [value for value in values if value is not None]
    if all(isinstance(value, bool | np.bool_) for value in given):
        codes = np.array([NA_INTEGER if value is None else value for value in values], ">i4")
        return _vector(LOGICAL, len(values), codes.tobytes(), attributes)
    if all(isinstance(value, str) for value in given):
        return _strings(values, attributes)
    # As in R's own code, a whole number is a double, which does not overflow.
    if all(isinstance(value, Real) for value in given):
        return _array(np.array(values, float), attributes)
    return _list(map(_value, values), attributes)


def _array(values: Any, attributes: Attributes) -> bytes:
    """Of one dimension. NaN is R's NA."""
    kind, size = values.dtype.kind, len(values)
    if kind == "b":
        return _vector(LOGICAL, size, values.astype(">i4").tobytes(), attributes)
    if kind in "iu" and (not size or NA_INTEGER < values.min() <= values.max() < 2**31):
        return _vector(INTEGER, size, values.astype(">i4").tobytes(), attributes)
    if kind in "iuf":
        doubles = values.astype(">f8")
        doubles.view(">u8")[np.isnan(values)] = _NA_DOUBLE
        return _vector(DOUBLE, size, doubles.tobytes(), attributes)
    if kind == "M":
        seconds = (values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        time = {"class": _strings(["POSIXct", "POSIXt"]), "tzone": _strings(["UTC"])}
        return _array(seconds, {**attributes, **time})
    if kind == "m":
        return _array(values / np.timedelta64(1, "s"), attributes)
    return _scalars(values.tolist(), attributes)


def _pandas(value: Any) -> bytes:
    if not hasattr(value, "iloc"):
        return _column(value, {})
    index = value.index
    is_default = index.dtype.kind in "iu" and (index == np.arange(len(index))).all()
    labels = None if is_default else _strings(map(str, index))
    if value.ndim == 1:
        return _column(value, {"names": labels} if labels else {})
    numbered = _vector(INTEGER, 2, struct.pack(">2i", NA_INTEGER, -len(value)), {})
    attributes = {
        "names": _strings(map(str, value.columns)),
        "class": _strings(["data.frame"]),
        "row.names": labels if labels and index.is_unique else numbered,
    }
    kinds = set(value.dtypes)
    # Taking a frame's columns one by one costs more than all the rest.
    if len(kinds) == 1 and isinstance(kind := kinds.pop(), np.dtype) and kind.kind in "biuf":
        return _list((_array(column, {}) for column in value.to_numpy().T), attributes)
    return _list((_column(column, {}) for _, column in value.items()), attributes)


def _column(column: Any, attributes: Attributes) -> bytes:
    kind = column.dtype
    if kind.name == "category":
        codes = getattr(column, "array", column).codes.astype(int) + 1
        factor = {
            "levels": _strings(map(str, kind.categories)),
            "class": _strings(["ordered", "factor"] if kind.ordered else ["factor"]),
        }
        content = np.where(codes, codes, NA_INTEGER).astype(">i4").tobytes()
        return _vector(INTEGER, len(codes), content, {**attributes, **factor})
    if kind.kind == "M":
        return _array(np.asarray(column.values), attributes)
    if isinstance(kind, np.dtype) and not kind.hasobject:
        return _array(column.to_numpy(), attributes)
    if kind.kind in "iuf":
        return _array(column.to_numpy(float, na_value=np.nan), attributes)
    return _scalars(column.to_numpy(object, na_value=None).tolist(), attributes)


def _list(items: Iterable[bytes], attributes: Attributes) -> bytes:
    parts = list(items)
    return _vector(LIST, len(parts), b"".join(parts), attributes)


def _strings(texts: Iterable[str | None], attributes: Attributes | None = None) -> bytes:
    parts = list(map(_characters, texts))
    return _vector(STRING, len(parts), b"".join(parts), attributes or {})


def _characters(text: str | None) -> bytes:
    if text is None:
        return struct.pack(">2i", CHARACTERS, -1)
    content = text.encode(errors="replace")
    return struct.pack(">2i", CHARACTERS | _IS_UTF8, len(content)) + content


def _vector(kind: int, length: int, content: bytes, attributes: Attributes) -> bytes:
    flags = kind | _HAS_ATTRIBUTES * bool(attributes) | _IS_OBJECT * ("class" in attributes)
    tag = struct.pack(">2i", PAIR | _HAS_TAG, SYMBOL)
    pairs = b"".join(tag + _characters(name) + value for name, value in attributes.items())
    return struct.pack(">2i", flags, length) + content + (pairs and pairs + _NULL)
