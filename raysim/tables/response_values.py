"""From the cells of response columns to small whole numbers, or an error that names the cell."""

import re
import shlex
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysim.errors import RaysimError, listed
from raysim.tables.column_types import BLANKS
from raysim.tables.names import folded

MISSING = -1

_MOST_CODES = 5
_CELLS_IN_CACHE = 2**17
_IF_LOG = "Otherwise score it as one, or fit a log of attempts with --model sequential or growth."
_TRUTH = {"true": 1.0, "false": 0.0}


def response_values(
    frame: pd.DataFrame, missing: Sequence[str | float], *, long: bool = False
) -> NDArray[np.int8]:
    """The values, from 0 to 127 or MISSING, as columns × rows."""
    values = np.empty(frame.shape[::-1], np.int8)
    # A small table is quickest in one piece, and a large one column by column, within the cache.
    pieces: Iterable[tuple[NDArray[Any], NDArray[np.int8]]]
    if frame.size <= _CELLS_IN_CACHE:
        pieces = [(cell_numbers(frame, missing), values)]
    else:
        pieces = zip((_numbers(c, missing) for _, c in frame.items()), values, strict=True)
    if not all(_narrow(numbers, missing, narrow).all() for numbers, narrow in pieces):
        raise _diagnosis(frame, missing, long)
    return values


def not_an_item(names: Sequence[str], value: object, looks: str) -> RaysimError:
    """The error for columns that describe persons. `value` is from the first."""
    first, *others = names
    also = f" The same goes for: {listed(others)}." if others else ""
    cells = ",".join(f'"{name}"' if "," in name else name for name in names[:20])
    return RaysimError(
        f"Column {first!r} holds {shown(value)} and looks like {looks}, not an item.{also} "
        f"Pass --ignore {shlex.quote(cells)}, "
        "or name the column that identifies persons with --id and ignore the rest."
    )


def stray(place: str, value: object, problem: str, *remedies: str) -> RaysimError:
    """The error for one value among responses."""
    code = shlex.quote(value if isinstance(value, str) else shown(value))
    remedy = f"If it means no response, pass --missing {code}."
    return RaysimError(" ".join([f"{place} holds {shown(value)}, {problem}.", remedy, *remedies]))


def how_to_ignore(name: str) -> str:
    quoted = shlex.quote(name)
    return f"If the column is not an item, pass --ignore {quoted} or --id {quoted}."


def shown(value: object) -> str:
    return repr(value[:40]) if isinstance(value, str) else str(value).removesuffix(".0")


def cell_numbers(slab: pd.DataFrame, missing: Sequence[str | float]) -> NDArray[Any]:
    """Columns × rows, with NaN for a blank and infinity for a cell that is not a number."""
    cells = slab.to_numpy().T if slab.shape[1] > 1 or slab.dtypes.iloc[0].kind != "O" else None
    if cells is not None and cells.dtype.kind in "biuf":
        return cells
    return np.array([_numbers(column, missing) for _, column in slab.items()], float)


def _numbers(column: "pd.Series[Any]", missing: Sequence[str | float]) -> NDArray[Any]:
    if column.dtype.kind in "biuf" and (cells := column.to_numpy()).dtype.kind in "biuf":
        return cells
    blanks = {*BLANKS, *(folded(str(code)) for code in missing)}
    index, distinct = pd.factorize(column)
    words = [folded(str(cell)) for cell in distinct]
    parsed = [np.nan if word in blanks else number(word) for word in words]
    return np.array([*parsed, np.nan])[index]


def number(word: str) -> float:
    """Infinity if the word is not a number."""
    word = word.replace("−", "-")
    if re.fullmatch(r"[+-]?\d+(\.\d*|,\d\d?)?", word):
        return float(word.replace(",", "."))
    return _TRUTH.get(word, np.inf)


def _narrow(
    numbers: NDArray[Any], missing: Sequence[str | float], values: NDArray[np.int8]
) -> NDArray[np.bool_]:
    """Fill `values` from `numbers`, and say which of them are responses or missing."""
    with np.errstate(invalid="ignore"):
        np.copyto(values, numbers, casting="unsafe")
    valid: NDArray[np.bool_] = (values == numbers) & (values >= 0)
    codes = [code for code in (number(folded(str(code))) for code in missing) if code != np.inf]
    gaps = [np.isnan(numbers)] if numbers.dtype.kind == "f" else []
    for absent in gaps + [numbers == code for code in codes]:
        valid |= absent
        # Setting every bit gives MISSING without a branch for each cell.
        values |= -absent.view(np.int8)
    return valid


def _diagnosis(frame: pd.DataFrame, missing: Sequence[str | float], long: bool) -> RaysimError:
    """Columns that are not items come first, all in one message, and then single values."""
    foreign: list[tuple[str, object]] = []
    strays: list[tuple[str, object]] = []
    scratch = np.empty((1, len(frame)), np.int8)
    for name, column in frame.items():
        (valid,) = _narrow(cell_numbers(column.to_frame(), missing), missing, scratch)
        if not valid.all():
            bad = column[~valid]
            many = bad.nunique() > (1 if len(bad) == column.count() else _MOST_CODES)
            (foreign if many and not long else strays).append((str(name), bad.iloc[0]))
    if foreign:
        error = not_an_item([name for name, _ in foreign], foreign[0][1], "an id, weight or label")
        if len(foreign) > frame.shape[1] / 2:
            return RaysimError(
                f"{error} Responses must be scored as whole numbers, such as 0 and 1. "
                "For a file with a row for each response, pass --id, --item and --response."
            )
        return error
    name, value = strays[0]
    remedy = _IF_LOG if long else how_to_ignore(name)
    return stray(f"Column {name!r}", value, "but a response is a whole number from 0 up", remedy)
