"""Turning a column of text cells into numbers, where that loses nothing."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

BLANKS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "#null!", ".")
"""What R, Excel, pandas, SPSS, SAS and Stata write for a missing number, in lower case."""

ERRORS = ("#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#SPILL!", "#CALC!", "#ERROR!")
"""What a spreadsheet shows for a formula that fails."""

_SAMPLE = 2**14
# A leading zero, or more digits than a float holds, marks an id.
_NUMBER = r"[+-]?(?:(?:0|[1-9]\d{0,14})(?:\.\d*)?|\.\d+)(?:e[+-]?\d{1,3})?"
_INTEGER = r"-?(?:0|[1-9]\d{0,17})"
_DOTTED = r"-?(?:\d+|[1-9]\d{0,2}\.\d{3})"
_GROUPINGS = (",", r"\."), (r"\.", ","), ("[ '\u00a0\u202f]", "[.,]")
_THOUSANDS = r"[^,]*|-?[1-9]\d{0,2},\d{3}"


def typed(
    cells: pa.Array | pa.ChunkedArray, as_text: bool = False, separator: str = ""
) -> "pd.Series[Any]":
    """Integers, floats or booleans if all cells are such or blank, and otherwise text.

    Where cells repeat, as responses do, only the distinct ones are parsed.
    """
    repeats = 2 * pc.count_distinct(cells[:_SAMPLE]).as_py() < _SAMPLE
    distinct = pc.unique(cells) if repeats else cells
    values = None if as_text else _values(distinct, separator)
    if values is None:
        values = pc.if_else(pc.equal(distinct, ""), None, distinct)
    if repeats and (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        return pd.Series(np.array(values).take(pc.index_in(cells, distinct)), copy=False)
    column = values.take(pc.index_in(cells, distinct)) if repeats else values
    if pa.types.is_string(column.type):
        return pd.Series(column, dtype="str")
    if pa.types.is_boolean(column.type) and column.null_count:
        return pd.Series(column.to_pandas(), dtype="boolean")
    return pd.Series(np.array(column), copy=False)


def whole_as_integers(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """SPSS, and pandas beside a blank, hold the id 1001 as 1001.0."""
    if column.dtype.kind == "f" and ((column % 1 == 0) & (column.abs() <= 2**53)).all():
        return column.astype("int64")
    return column


def _values(distinct: pa.Array, separator: str) -> pa.Array | None:
    lower = pc.utf8_lower(distinct)
    words = pc.if_else(pc.is_in(lower, pa.array(BLANKS)), None, lower)
    if not words.null_count and _all_match(words, _INTEGER):
        return words.cast(pa.int64())
    words = _ungrouped(words)
    # Semicolons go with decimal commas, and there 1.234 may be over a thousand.
    if separator == ";" and _all_match(words, _DOTTED) and not _all_match(words, _INTEGER):
        return None
    # 1,234 could be either of two numbers, unless another cell shows that the comma is decimal.
    if not _all_match(words, _THOUSANDS):
        words = pc.replace_substring(words, ",", ".")
    if _all_match(words, _NUMBER):
        numbers = words.cast(pa.float64())
        # As numbers, the labels 1.1 and 1.10 would become one.
        return numbers if pc.count_distinct(numbers) == pc.count_distinct(words) else None
    return pc.equal(words, "true") if _all_match(words, "true|false") else None


def _ungrouped(words: pa.Array) -> pa.Array:
    """Without the marks between thousands, if some cell has decimals too and so shows which."""
    for mark, point in _GROUPINGS:
        if _all_match(words, rf"-?\d{{1,3}}(?:{mark}\d{{3}})*(?:{point}\d+)?"):
            shows = pc.match_substring_regex(words, rf"{mark}\d{{3}}{point}")
            if pc.any(shows, min_count=0).as_py():
                return pc.replace_substring_regex(
                    pc.replace_substring_regex(words, mark, ""), point, "."
                )
    return words


def _all_match(words: pa.Array, pattern: str) -> bool:
    """Most columns that fail do so in their first cells, which are tried first."""
    return all(
        pc.all(pc.match_substring_regex(part, f"^(?:{pattern})$"), min_count=0).as_py()
        for part in (words[:_SAMPLE], words[_SAMPLE:])
    )
