"""Rows that are no data, such as a survey tool's labels or a platform's averages.

Rows are numbered from 1 below the header, without the empty ones.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from raysim.errors import RaysimError, listed
from raysim.tables.column_types import BLANKS, typed
from raysim.tables.names import as_argument, folded
from raysim.tables.response_values import cell_numbers, shown

_EDGE = 3
_MOST_ROWS, _MOST_COLUMNS = 20, 200


class FaultOfRow(RaysimError):
    """A row that lacks something, as one does that is no data."""

    def __init__(self, frame: pd.DataFrame, row: int, problem: str) -> None:
        self.problem, self.start = problem, _start(frame, row)
        self.number = int(_filled(frame.iloc[: row + 1]).any(axis=1).sum())
        super().__init__(
            f"{problem} in row {self.number:,} below the header ({self.start}). "
            f"Fill it in or, if the row is not data, pass --drop-rows {self.number}."
        )


def without_rows(
    frame: pd.DataFrame, rows: Sequence[str | int], text: Collection[str] = ()
) -> pd.DataFrame:
    """Each of `rows` is a number, from the end if negative, a range as `1-2`, or a cell's text.

    A column that was text only because of those rows becomes numbers, unless it is in `text`.
    """
    if not rows:
        return frame
    filled, kept = np.flatnonzero(_filled(frame).any(axis=1)), np.ones(len(frame), bool)
    for row in map(str, rows):
        if span := re.fullmatch(r"(-?[1-9]\d{0,9})|([1-9]\d{0,9})-(\d{1,10})", row.strip()):
            first, last = int(span[1] or span[2]), int(span[1] or span[3])
            if first > last or max(-first, last) > len(filled):
                raise RaysimError(f"--drop-rows has {row}, but the rows are 1 to {len(filled):,}.")
            kept[filled[first - (first > 0) : (last + (last < 0)) or None]] = False
        else:
            kept &= ~_holding(frame, row)
    frame = frame[kept]
    for position, (name, column) in enumerate(frame.items()):
        if column.dtype.kind == "O" and folded(str(name)) not in map(folded, text):
            cells = pa.array(column.astype("str").fillna(""), pa.string())
            frame.isetitem(position, typed(cells).array)
    return frame


@contextmanager
def rows_at_fault(frame: pd.DataFrame, dropped: Sequence[str | int]) -> Iterator[None]:
    """Turn an error into one that names the rows that are no data, if there are any.

    `dropped` are the rows that `frame` has lost already.
    """
    try:
        yield
    except RaysimError as error:
        if (odd := _odd_rows(frame)).size:
            raise _not_data(frame, odd, dropped) from None
        if dropped and isinstance(error, FaultOfRow):
            raise RaysimError(
                f"{error.problem} in the row ({error.start}). Fill it in, or add it to --drop-rows."
            ) from None
        raise


def _filled(frame: pd.DataFrame) -> NDArray[np.bool_]:
    filled = frame.notna().to_numpy(copy=True)
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype.kind == "O":
            filled[:, position] &= ~column.astype("str").str.lower().isin(BLANKS).to_numpy()
    return filled


def _holding(frame: pd.DataFrame, text: str) -> NDArray[np.bool_]:
    found = np.zeros(len(frame), bool)
    for column in (frame.index.to_series(), *(column for _, column in frame.items())):
        if column.dtype.kind == "O":
            index, distinct = pd.factorize(column)
            found |= np.array([*(folded(str(x)) == folded(text) for x in distinct), False])[index]
    if not found.any():
        raise RaysimError(f"--drop-rows has {text!r}, which no row holds. Give the row's number.")
    return found


def _odd_rows(frame: pd.DataFrame) -> NDArray[np.intp]:
    """The few rows whose cells, in most columns, are of a kind that no other row has there."""
    odd = np.array([_odd_cells(column) for _, column in frame.iloc[:, :_MOST_COLUMNS].items()]).T
    if not odd.size:
        return np.zeros(0, np.intp)
    rows = np.flatnonzero(odd.sum(axis=1) > max(odd.any(axis=0).sum() / 2, 1))
    if not 0 < len(rows) <= min(_MOST_ROWS, len(frame) // 3):
        return rows[:0]
    cells = frame.iloc[:, :_MOST_COLUMNS].to_numpy(object)
    elsewhere = odd.copy()
    elsewhere[rows] = False
    codes = set(cells[elsewhere])

    def is_no_person(row: int) -> bool:
        """A person who missed the test has one code throughout, and others may have it too."""
        values = set(cells[row, odd[row]])
        is_label = min(row, len(frame) - 1 - row) < _EDGE and _is_word(next(iter(values)))
        is_typical = 2 * odd[row].sum() > _filled(frame.iloc[[row], :_MOST_COLUMNS]).sum() - 2
        return is_typical and not values <= codes and (len(values) > 1 or is_label)

    return np.array([row for row in rows.tolist() if is_no_person(row)], np.intp)


def _odd_cells(column: "pd.Series[Any]") -> NDArray[np.bool_]:
    """Words among numbers or letters, and fractions or large numbers among small whole ones."""
    (numbers,) = cell_numbers(column.to_frame(), ()).astype(float)
    given = ~np.isnan(numbers)
    is_text = np.isinf(numbers)
    if 2 * is_text.sum() > given.sum():
        is_long = (column.astype("str").str.len() > 2).to_numpy() & given
        return np.asarray(is_long & (2 * is_long.sum() < given.sum()))
    values = np.abs(numbers[given & ~is_text])
    is_fraction = given & ~is_text & (numbers != numbers.round())
    if not values.size or 2 * is_fraction.sum() > values.size:
        return np.asarray(is_text)
    return np.asarray(is_text | is_fraction | (np.abs(numbers) > 3 * np.quantile(values, 0.75) + 8))


def _is_word(cell: object) -> bool:
    return isinstance(cell, str) and len(cell) > 2 and not cell[-1].isdecimal()


def _start(frame: pd.DataFrame, row: int) -> str:
    names = [frame.index[row]] if frame.index.dtype.kind == "O" else []
    return ", ".join([*map(shown, [*names, *frame.iloc[row].dropna()][:3]), "…"])


def _not_data(
    frame: pd.DataFrame, rows: NDArray[np.intp], dropped: Sequence[str | int]
) -> RaysimError:
    numbers, start = _filled(frame).any(axis=1).cumsum()[rows].tolist(), _start(frame, rows[0])
    if dropped:
        return RaysimError(f"The row ({start}) is not data. Add it to --drop-rows.")
    several = len(rows) > 1
    return RaysimError(
        f"Row {numbers[0]:,} below the header ({start}) holds labels or a summary, not data."
        + f" So {'do rows' if len(rows) > 2 else 'does row'} {listed(numbers[1:])}." * several
        + f" Pass --drop-rows {as_argument(numbers)}."
    )
