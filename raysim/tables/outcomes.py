"""From a log's words and marks to right, wrong and skipped."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysim.errors import RaysimError, listed
from raysim.quoting import shell_word
from raysim.tables.column_types import BLANKS
from raysim.tables.log_layout import LogLayout
from raysim.tables.names import folded
from raysim.tables.response_values import number, shown

RIGHT, WRONG, SKIPPED, DROPPED = 1, 0, -1, -2

_YES = (1.0, "yes", "y", "t")
_NO = (0.0, "no", "n", "f")
_WORDS: dict[str | float, int] = {
    **dict.fromkeys(("correct", "right", "yes"), RIGHT),
    **dict.fromkeys(("incorrect", "wrong", "no"), WRONG),
    **dict.fromkeys((*BLANKS, "skip", "skipped"), SKIPPED),
}


def outcomes(column: "pd.Series[Any]", layout: LogLayout) -> NDArray[np.int8]:
    """RIGHT, WRONG, SKIPPED or DROPPED for each row."""
    index, distinct = pd.factorize(column)
    meanings = _WORDS | _declared(layout)
    codes, words, marks = [], [], []
    for cell in distinct:
        key = _key(cell)
        if key in meanings:
            codes.append(meanings[key])
        elif isinstance(key, str) or key < 0:
            words.append(cell)
        elif layout.pass_mark is not None:
            codes.append(int(key >= layout.pass_mark))
        elif key in (0, 1):
            codes.append(int(key))
        else:
            marks.append(key)
    if words:
        example = shell_word(words[0] if isinstance(words[0], str) else shown(words[0]))
        raise RaysimError(
            f"Column {column.name!r} holds outcomes that raysim doesn't know: "
            f"{listed(map(shown, words), 10)}. Say what each means with --right, --wrong or "
            f"--skipped, or leave its rows out with --drop-outcome {example}."
        )
    if marks:
        raise RaysimError(
            f"Column {column.name!r} holds partial credit or other marks than 0 and 1: "
            f"{listed((f'{mark:g}' for mark in sorted(marks)), 10)}. Pass --pass-mark with the "
            "lowest mark that counts as right, or name codes with --skipped or --drop-outcome."
        )
    return np.array([*codes, meanings[""]], np.int8)[index]


def yes_or_no(column: "pd.Series[Any]") -> NDArray[np.bool_]:
    """An empty cell means no."""
    index, distinct = pd.factorize(column)
    if strays := [cell for cell in distinct if _key(cell) not in (*_YES, *_NO, *BLANKS)]:
        raise RaysimError(
            f"Column {column.name!r} holds {listed(map(shown, strays))}, but --required takes "
            "true or false, yes or no, or 1 or 0. Mend it, or pass it to --ignore."
        )
    return np.array([*(_key(cell) in _YES for cell in distinct), False])[index]


def _declared(layout: LogLayout) -> dict[str | float, int]:
    flags: dict[int, Iterable[object]] = {
        RIGHT: layout.right,
        WRONG: layout.wrong,
        SKIPPED: (*layout.skipped, *layout.missing),
        DROPPED: layout.drop_outcome,
    }
    meanings: dict[str | float, int] = {}
    for meaning, cells in flags.items():
        for cell in cells:
            if meanings.setdefault(_key(cell), meaning) != meaning:
                raise RaysimError(
                    f"The outcome {shown(cell)} has two meanings. Pass it to only one of "
                    "--right, --wrong, --skipped, --missing and --drop-outcome."
                )
    return meanings


def _key(cell: object) -> str | float:
    """What the spellings of one outcome have in common: its number, or else its folded text."""
    word = folded(str(cell))
    if word in BLANKS:
        return ""
    value = cell if isinstance(cell, float | np.floating) else number(word)
    # Marks that were summed or stored as float32 miss 0.7 by a hair.
    return round(float(value), 6) if np.isfinite(value) else word
