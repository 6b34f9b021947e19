"""Tables with a row for each item, such as an item map or an answer key."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from raysim.errors import RaysimError, listed
from raysim.tables.names import positions
from raysim.tables.reading import ROW_NAMES, read_table


def read_listing(path: str | Path, columns: Sequence[str], encoding: str | None) -> pd.DataFrame:
    """With `columns` as text, so that an item named 1.10 keeps its name."""
    try:
        return read_table(path, encoding=encoding, text=columns, expected=columns)
    except RaysimError as error:
        if "--encoding" not in str(error):
            raise
        raise RaysimError(
            f"{error} All files of one command take the same --encoding, so save them alike."
        ) from error


def listed_columns(frame: pd.DataFrame, columns: Sequence[str], kind: str) -> list[list[str]]:
    """The cells of `columns` as text, empty where there is none. Row names may name the items."""
    if frame.index.name is not None and frame.index.name not in frame:
        names_items = frame.index.name == ROW_NAMES and frame.index.dtype.kind == "O"
        name = columns[0] if names_items else str(frame.index.name)
        if positions([name], list(map(str, frame.columns))) == [None]:
            frame = frame.reset_index(names=name)
    header = [str(name) for name in frame.columns]
    found = positions(columns, header)
    if found[0] is None or set(found[1:]) == {None}:
        others = f"any of {listed(columns[1:])}" if len(columns) > 2 else columns[1]
        raise RaysimError(
            f"{kind} needs the columns {columns[0]} and {others}. "
            f"This one has: {listed(header, 10)}."
        )
    return [
        [""] * len(frame) if at is None else [label(cell) for cell in frame.iloc[:, at].tolist()]
        for at in found
    ]


def label(cell: str | float | None) -> str:
    if isinstance(cell, str):
        return cell.strip()
    return "" if pd.isna(cell) else str(cell).removesuffix(".0")
