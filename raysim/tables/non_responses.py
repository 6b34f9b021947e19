"""Why some cells are no responses, and what the user can do about it.

The advice never names as missing what could be an answer.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from raysim.errors import RaysimError, listed
from raysim.tables.column_types import ERRORS
from raysim.tables.response_values import given_numbers, how_to_ignore, not_an_item, shown, stray

USE_KEY = "score them with --key FILE, a table with the columns item and key"

_MOST_CODES, _MOST_OPTIONS, _MOST_MARKS, _LARGEST = 5, 12, 21, 127
_IF_LOG = "For a log of attempts, choose a --model such as sequential or growth."


class _Column:
    def __init__(self, cells: "pd.Series[Any]", missing: Sequence[str | float]) -> None:
        numbers = given_numbers(cells, missing)
        given = ~np.isnan(numbers)
        self.name, self.cells, self.numbers = str(cells.name), cells[given], numbers[given]
        self.is_word = np.isinf(self.numbers)
        self.is_valid = (self.numbers == self.numbers.round()) & (np.abs(self.numbers) <= _LARGEST)
        self.invalid = self.cells[~self.is_valid]

    @property
    def options(self) -> set[str]:
        """Its usual words, if it holds few and little else."""
        if 2 * self.is_word.sum() <= len(self.cells):
            return set()
        shares = self.cells.astype("str").value_counts(normalize=True).iloc[:_MOST_OPTIONS]
        return set(shares.index) if shares.sum() > 0.9 and len(shares) < len(self.cells) else set()

    @property
    def has_partial_credit(self) -> bool:
        marks = np.unique(self.numbers[~self.is_word])
        is_few = 1 < len(marks) <= min(_MOST_MARKS, len(self.cells) / 2)
        return is_few and self.is_valid.any() and bool((marks % 1 != 0).any())

    @property
    def is_foreign(self) -> bool:
        most = _MOST_CODES if self.is_valid.any() else not self.is_word.all()
        return self.invalid.nunique() > most and not self.has_partial_credit


def why_no_responses(
    frame: pd.DataFrame, missing: Sequence[str | float], *, long: bool
) -> RaysimError:
    """Faults of the whole table come first, then columns that are not items, then single cells."""
    columns = [_Column(cells, missing) for _, cells in frame.items()]
    if error := _unscored(columns) or _run_together(columns):
        return error
    if foreign := [column for column in columns if column.is_foreign and not long]:
        names = [column.name for column in foreign]
        error = not_an_item(names, foreign[0].invalid.iloc[0], "an id, weight or label")
        if len(foreign) > len(columns) / 2:
            return RaysimError(
                f"{error} Responses must be scored as whole numbers, such as 0 and 1. "
                "For a file with a row for each response, pass --id, --item and --response."
            )
        return error
    faulty = [column for column in columns if len(column.invalid)]
    if not faulty:
        column = max(columns, key=lambda column: np.abs(column.numbers).max(initial=0))
        value = column.numbers[np.abs(column.numbers).argmax()]
        return stray(f"Column {column.name!r}", value, "which is far from the other responses")
    return _single_cell(faulty[0], _IF_LOG if long else how_to_ignore(faulty[0].name))


def _unscored(columns: list[_Column]) -> RaysimError | None:
    """Items that hold options share their words. Columns that describe persons don't."""
    options = [column.options for column in columns]
    users = Counter(word for words in options for word in words)
    shared = {word for word, count in users.items() if count >= min(3, len(columns))}
    items = [c.name for c, words in zip(columns, options, strict=True) if len(words & shared) > 1]
    if 5 * len(items) < len(columns) - 5 or not items:
        return None
    return RaysimError(
        f"The responses in {listed(items, 3)} are text ({listed(sorted(shared))}), not scores. "
        f"If they are options of which one is right, {USE_KEY}. "
        "If they are ratings, replace them with whole numbers in their order."
        + f" {_IF_LOG}"
        * (len(columns) == 1)
    )


def _run_together(columns: list[_Column]) -> RaysimError | None:
    if len(columns) > 4 or not len(last := columns[-1].invalid):
        return None
    runs = last.astype("str").str.removesuffix(".0").str.fullmatch(r"(?:.* )?[\dA-Z.]{4,}")
    is_decimal = np.isfinite(columns[-1].numbers) & (
        columns[-1].numbers != columns[-1].numbers.round()
    )
    if 2 * runs.sum() <= len(columns[-1].cells) or is_decimal.mean() > 0.5:
        return None
    return RaysimError(
        f"This looks like a fixed-width file, whose responses run together as in "
        f"{shown(last[runs].iloc[0])}. raysim needs a column for each item. Split them, with R's "
        "read.fwf, pandas.read_fwf or a spreadsheet's Text to Columns, and save the table as CSV."
    )


@np.errstate(invalid="ignore")
def _single_cell(column: _Column, otherwise: str) -> RaysimError:
    value, number = column.invalid.iloc[0], column.numbers[~column.is_valid][0]
    place, valid = f"Column {column.name!r}", column.numbers[column.is_valid]
    if value in ERRORS:
        remedy = "which is a spreadsheet's error. Mend the formula, or empty the cell."
    elif np.isfinite(number) and abs(number) <= _LARGEST and number % 1:
        remedy = (
            "but a response is a whole number. Number the levels of partial credit 0, 1, 2 and so "
            f"on, and fit them as ordered categories. {otherwise}"
        )
    elif np.isinf(number) and (re.search(r"\d", str(value)) or valid.min(initial=2) > 1):
        remedy = f"but a response is a whole number. Write it as one. {otherwise}"
    else:
        return stray(place, value, "but a response is a small whole number", otherwise)
    return RaysimError(f"{place} holds {shown(value)}, {remedy}")
