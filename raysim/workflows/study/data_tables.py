"""What a generator returns, as tables: data of one part or several, and the truth."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from raysim.design.elements import Elements, checked
from raysim.design.scoring import Estimate
from raysim.errors import RaysimError


def data_tables(data: Any) -> dict[str, pd.DataFrame]:
    """The main table first. Vectors of one length, and numbers beside them, are one table."""
    tables = dict(_tables("data", data))
    if not tables:
        raise RaysimError("The generator's data is empty.")
    return tables | (data.side_tables() if hasattr(type(data), "side_tables") else {})


def truth_table(truth: Any) -> pd.DataFrame:
    """A row for each number or text, labelled as the estimates of it would be."""
    rows = list(_true_values("", truth))
    if not rows:
        raise RaysimError("The generator gives no truth that a table could hold.")
    table = pd.DataFrame(rows, columns=["parameter", "element", "truth"])
    is_mixed = table["truth"].dtype == object
    return table.astype({"element": "str", **({"truth": "str"} if is_mixed else {})})


def _parts(value: Any) -> dict[str, Any] | None:
    """The named members of a mapping or a record. Those of a tuple are numbered."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif isinstance(value, SimpleNamespace):
        value = vars(value)
    elif dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif getattr(value, "ndim", 0) > 2 or (
        isinstance(value, tuple | list) and any(getattr(part, "ndim", 0) for part in value)
    ):
        value = dict(enumerate(value, 1))
    return {str(name): part for name, part in value.items()} if isinstance(value, Mapping) else None


def _tables(name: str, value: Any, prefix: str = "") -> Iterator[tuple[str, pd.DataFrame]]:
    if hasattr(type(value), "to_frame"):
        yield name, value.to_frame()
    elif hasattr(type(value), "parameters"):
        yield name, value.items
    elif (parts := _parts(value)) is None:
        yield name, _frame(name, value)
    else:
        numbers = {key: part for key, part in parts.items() if np.isscalar(part)}
        others = {k: part for k, part in parts.items() if k not in numbers and part is not None}
        lengths = set(map(_length, others.values()))
        if len(lengths) == 1 and None not in lengths:
            yield name, pd.DataFrame({key: parts[key] for key in parts if parts[key] is not None})
            return
        for key, part in others.items():
            yield from _tables(prefix + key, part, f"{prefix}{key}_")
        if numbers:
            yield f"{prefix}values", pd.DataFrame([numbers])


def _length(value: Any) -> int | None:
    """Of a vector."""
    is_plain = isinstance(value, list | tuple) and all(map(np.isscalar, value))
    return len(value) if is_plain or getattr(value, "ndim", 0) == 1 else None


def _frame(name: str, value: Any) -> pd.DataFrame:
    try:
        return pd.DataFrame([value] if np.isscalar(value) else value)
    except (TypeError, ValueError):
        raise RaysimError(
            f"The generator's {name}, of type {type(value).__name__}, is not a table. "
            "Return a DataFrame, an array, or an object with a `to_frame` method."
        ) from None


def _true_values(name: str, value: Any) -> Iterator[tuple[str, str | None, Any]]:
    prefix = f"{name}." * bool(name)
    if hasattr(type(value), "parameters"):
        value = value.parameters()
    elif not name and isinstance(value, pd.Series | pd.DataFrame):
        value = dict(value.items())
    if (
        isinstance(value, pd.DataFrame)
        and value.select_dtypes(["number", "bool"]).size < value.size
    ):
        value = dict(value.items())
    if (parts := _parts(value)) is not None:
        for key, part in parts.items():
            yield from _true_values(prefix + key, part)
    elif value is not None:
        yield from ((name or "truth", *pair) for pair in _elements(name or "truth", value))


def _elements(name: str, value: Any) -> Iterable[tuple[str | None, Any]]:
    if isinstance(value, str):
        return [(None, value)]
    try:
        found = checked(name, Estimate(value))
    except (TypeError, ValueError) as error:
        if not _length(value):
            raise RaysimError(f"The truth can't be written: {error}.") from None
        texts = (
            value if isinstance(value, pd.Series) else pd.Series(value, range(1, len(value) + 1))
        )
        return zip(map(str, texts.index), texts, strict=True)
    if isinstance(found, Elements):
        return zip(found.labels, found.values[0].tolist(), strict=True)
    return [(None, found.estimate)]
