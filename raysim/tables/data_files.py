"""Files whose columns have names and types of their own: Parquet, SPSS, Stata, SAS and R."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from raysim.errors import RaysimError
from raysim.tables.column_types import whole_as_integers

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


def _r(path: Path, encoding: str | None, name: str | None) -> pd.DataFrame:
    from raysim.tables.r_files import read_r

    return _plain(read_r(path, encoding, name))


def _plain(frame: pd.DataFrame) -> pd.DataFrame:
    """With the types that a text file gives."""
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype.kind in "iuf":
            # R's NA is a signalling NaN, about which every later sum would warn.
            numbers = column.astype(float).mask(column.isna())
            frame.isetitem(position, whole_as_integers(numbers).to_numpy())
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
    **dict.fromkeys((".rds", ".rda", ".rdata"), _r),
}
