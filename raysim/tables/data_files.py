"""Files whose columns have names and types of their own: Parquet, SPSS, Stata, SAS and R."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from raysim.errors import RaysimError
from raysim.tables.cells import UNNAMED
from raysim.tables.column_types import whole_as_integers
from raysim.tables.names import one_of

Reader = Callable[[Path, str | None, str | None], pd.DataFrame]
"""Takes a path, an encoding, and the name of one of the file's tables."""


def _arrow(read: Callable[[Path], pd.DataFrame], path: Path, *_: str | None) -> pd.DataFrame:
    frame = read(path)
    return frame.reset_index(drop=not any(frame.index.names) or frame.index.name in frame)


def _package(name: str, kind: str, path: Path, encoding: str | None, _: str | None) -> pd.DataFrame:
    """The values that the file declares as missing are NaN. Value labels are not applied."""
    import pyreadstat

    try:
        frame, _ = getattr(pyreadstat, f"read_{kind}")(path, encoding=encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        aside = " Name the encoding of its text, as in --encoding cp1252."
        raise RaysimError(
            f"it is not a readable {name} file ({error})."
            + aside * any(word in str(error) for word in ("cod", "character"))
        ) from error
    return _plain(frame)


def _r(kind: str, path: Path, encoding: str | None, name: str | None) -> pd.DataFrame:
    """A data frame or a matrix. Row names are an unnamed first column, as in R's text files."""
    import rdata

    classes = {**rdata.conversion.DEFAULT_CLASS_MAP, "Date": _days, "POSIXct": _seconds}
    try:
        with warnings.catch_warnings(action="ignore"):  # A tibble is read as a data frame.
            content = getattr(rdata, f"read_{kind}")(
                path, constructor_dict=classes, default_encoding=encoding or "utf-8"
            )
    except Exception as error:  # The library has no class of error of its own.
        raise RaysimError(f"it is not a readable R file ({error}).") from error
    objects = content if isinstance(content, dict) else {path.stem: content}
    tables = {str(key): value for key, value in objects.items() if getattr(value, "ndim", 0) == 2}
    if not tables:
        raise RaysimError("it holds no data frame or matrix of numbers. Save as.data.frame(x).")
    table = tables[one_of("table", list(tables), name)]
    frame = pd.DataFrame(table.to_pandas() if hasattr(table, "to_pandas") else table)
    if isinstance(frame.columns, pd.RangeIndex):
        frame.columns = pd.Index([UNNAMED.format(column + 1) for column in frame.columns])
    if isinstance(frame.index, pd.RangeIndex):
        return _plain(frame.reset_index(drop=True))
    return _plain(frame.reset_index(names=""))


def _days(values: Any, _attributes: object) -> Any:
    return pd.to_datetime(np.ma.filled(values.astype(float), np.nan), unit="D")


def _seconds(values: Any, _attributes: object) -> Any:
    return pd.to_datetime(np.ma.filled(values.astype(float), np.nan), unit="s")


def _plain(frame: pd.DataFrame) -> pd.DataFrame:
    """With the types that a text file gives."""
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype.kind in "iuf":
            frame.isetitem(position, whole_as_integers(column.astype(float)).to_numpy())
        elif isinstance(column.dtype, pd.CategoricalDtype):
            frame.isetitem(position, column.astype("str").array)
    return frame


READERS: dict[str, Reader] = {
    **dict.fromkeys((".parquet", ".pq"), partial(_arrow, pd.read_parquet)),
    **dict.fromkeys((".feather", ".arrow"), partial(_arrow, pd.read_feather)),
    **dict.fromkeys((".sav", ".zsav"), partial(_package, "SPSS", "sav")),
    ".dta": partial(_package, "Stata", "dta"),
    ".sas7bdat": partial(_package, "SAS", "sas7bdat"),
    ".xpt": partial(_package, "SAS", "xport"),
    ".rds": partial(_r, "rds"),
    **dict.fromkeys((".rda", ".rdata"), partial(_r, "rda")),
}
