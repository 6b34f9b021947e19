"""The data frames and matrices in R's own files."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rdata.conversion import DEFAULT_CLASS_MAP, SimpleConverter, convert_attrs
from rdata.parser import RObject, RObjectType, parse_file

from raysim.errors import RaysimError
from raysim.tables.names import one_of

Convert = Callable[[Any], Any]
_VECTORS = RObjectType.VEC, RObjectType.STR, RObjectType.REAL, RObjectType.INT, RObjectType.LGL


def read_r(path: Path, encoding: str | None, name: str | None) -> pd.DataFrame:
    """Row names are an unnamed first column, as in R's text files.

    Only the chosen table is converted, since a workspace may hold anything beside it.
    """
    classes = {**DEFAULT_CLASS_MAP, "Date": _days, "POSIXct": _seconds}
    convert = SimpleConverter(classes, default_encoding=encoding or "utf-8").convert
    with _reading():
        tables = dict(_tables(parse_file(path, extension=path.suffix.lower()).object, (), convert))
    if not tables:
        raise RaysimError("it holds no data frame or matrix. Save as.data.frame(x).")
    short = {names[-1] if names else path.stem: table for names, table in tables.items()}
    named = {"$".join(names): table for names, table in tables.items()}
    named = short if len(short) == len(named) and name not in named else named
    table = named[one_of("table", list(named), name)]
    with _reading():
        frame = _matrix(table, convert) if table.info.type != RObjectType.VEC else convert(table)
    if isinstance(frame.index, pd.RangeIndex):
        return frame.reset_index(drop=True)
    return frame.reset_index(names="", allow_duplicates=True)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # A tibble is read as a data frame.
            yield
    except Exception as error:  # The library has no class of error of its own.
        raise RaysimError(f"it is not a readable R file ({error}).") from error


def _tables(
    found: RObject, names: tuple[str, ...], convert: Convert
) -> Iterator[tuple[tuple[str, ...], RObject]]:
    """With the names that lead to each, through a workspace and lists that have no class."""
    while found.info.type == RObjectType.LIST:
        (first, rest), name = found.value, convert(found.tag)
        yield from _tables(first, (*names, str(name)), convert)
        found = rest
    if found.info.type not in _VECTORS:
        return
    attributes, is_list = convert_attrs(found, convert), found.info.type == RObjectType.VEC
    if "row.names" in attributes if is_list else len(attributes.get("dim", ())) == 2:
        yield names, found
    elif is_list and "class" not in attributes:
        for name, member in zip(attributes.get("names", ()), found.value, strict=False):
            yield from _tables(member, (*names, str(name)), convert)


def _matrix(matrix: RObject, convert: Convert) -> pd.DataFrame:
    """As R's as.data.frame makes it."""
    attributes = convert_attrs(matrix, convert)
    cells = (
        np.array(convert(matrix), object)
        if matrix.info.type == RObjectType.STR
        else np.ma.filled(matrix.value.astype(float), np.nan)
    )
    labels = attributes.get("dimnames") or (None, None)
    rows, columns = labels.values() if isinstance(labels, dict) else labels
    cells = cells.reshape(attributes["dim"], order="F")
    if columns is None:
        columns = [f"V{k + 1}" for k in range(cells.shape[1])]
    return pd.DataFrame(cells, rows, columns)


def _days(values: Any, _attributes: object) -> Any:
    return pd.to_datetime(np.ma.filled(values.astype(float), np.nan), unit="D")


def _seconds(values: Any, _attributes: object) -> Any:
    return pd.to_datetime(np.ma.filled(values.astype(float), np.nan), unit="s")
