"""From the cells of response columns to small whole numbers."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysim.errors import RaysimError, listed
from raysim.tables.column_types import BLANKS
from raysim.tables.names import as_argument, folded

MISSING = -1
FREQUENCY_NAMES = {"freq", "frequency"}

_CELLS_IN_CACHE = 2**17
_TRUTH = {"true": 1.0, "false": 0.0}


class Values(NamedTuple):
    """`above[column, row]` is how far a response lies above `lowest`, up to 127, or MISSING."""

    above: NDArray[np.int8]
    lowest: int = 0


def response_values(frame: pd.DataFrame, missing: Sequence[str | float]) -> Values | None:
    """None unless every cell is missing or a whole number, and these span at most 128."""
    if (above := _above(frame, missing, 0)) is not None:
        return Values(above)
    numbers = (given_numbers(column, missing) for _, column in frame.items())
    lowest = min(np.nanmin(column, initial=np.inf) for column in numbers)
    if abs(lowest) > 1e9 or lowest % 1 or (above := _above(frame, missing, int(lowest))) is None:
        return None
    return Values(above, int(lowest))


def given_numbers(column: "pd.Series[Any]", missing: Sequence[str | float]) -> NDArray[np.float64]:
    """With NaN for no response, and infinity for a cell that is not a number."""
    numbers = _numbers(column, missing).astype(float)
    return np.where(np.isin(numbers, _codes(missing)), np.nan, numbers) if missing else numbers


def not_an_item(names: Sequence[str], value: object, looks: str) -> RaysimError:
    """The error for columns that describe persons. `value` is from the first."""
    first, *others = names
    if folded(first) in FREQUENCY_NAMES and not others:
        return RaysimError(f"Column {first!r} holds {shown(value)}. {how_to_ignore(first)}")
    also = f" The same goes for: {listed(others)}." if others else ""
    return RaysimError(
        f"Column {first!r} holds {shown(value)} and looks like {looks}, not an item.{also} "
        f"Pass --ignore {as_argument(names[:20])}, "
        "or name the column that identifies persons with --id and ignore the rest."
        + " To name the items by a pattern instead, use --only."
        * (len(others) > 3)
    )


def stray(
    place: str, value: object, problem: str, *remedies: str, others: Sequence[object] = ()
) -> RaysimError:
    """The error for a value among responses that may be a code for none, as may some `others`."""
    codes = as_argument(x if isinstance(x, str) else shown(x) for x in (value, *others))
    subject = f"it and {listed(others)} mean" if others else "it means"
    remedy = f"If {subject} no response, pass --missing {codes}."
    return RaysimError(" ".join([f"{place} holds {shown(value)}, {problem}.", remedy, *remedies]))


def how_to_ignore(name: str) -> str:
    if folded(name) in FREQUENCY_NAMES:
        return f"If it counts the persons with each row's responses, pass --frequency {name}."
    return f"If it is not an item, pass --ignore {as_argument([name])}."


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
    if re.fullmatch(r"[+-]?\d+(\.\d*|,\d\d?)?(e[+-]\d\d)?", word):
        return float(word.replace(",", "."))
    return _TRUTH.get(word, np.inf)


def _codes(missing: Sequence[str | float]) -> list[float]:
    return [code for code in (number(folded(str(code))) for code in missing) if code != np.inf]


def _above(
    frame: pd.DataFrame, missing: Sequence[str | float], lowest: int
) -> NDArray[np.int8] | None:
    above, codes = np.empty(frame.shape[::-1], np.int8), _codes(missing)
    # A small table is quickest in one piece, and a large one column by column, within the cache.
    pieces: Iterable[tuple[NDArray[Any], NDArray[np.int8]]]
    if frame.size <= _CELLS_IN_CACHE:
        pieces = [(cell_numbers(frame, missing), above)]
    else:
        pieces = zip((_numbers(c, missing) for _, c in frame.items()), above, strict=True)
    for numbers, narrow in pieces:
        shifted = numbers - float(lowest) if lowest else numbers
        with np.errstate(invalid="ignore"):
            np.copyto(narrow, shifted, casting="unsafe")
        valid = (narrow == shifted) & (narrow >= 0)
        gaps = [np.isnan(numbers)] if numbers.dtype.kind == "f" else []
        for absent in gaps + [numbers == code for code in codes]:
            valid |= absent
            # Setting every bit gives MISSING without a branch for each cell.
            narrow |= -absent.view(np.int8)
        if not valid.all():
            return None
    return above
