"""A table's values as the text that a reader sees, in any format that rounds."""

import math
import re
from collections.abc import Hashable
from typing import Any

import pandas as pd

DECIMALS = 4

NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
# A number, perhaps with its standard error and its count, or an interval, as summaries print them.
_FIGURE = (
    rf"\s*<?{NUMBER}(?:,\d{{3}}(?:\.\d+)?)*%?"
    rf"(?: \(\s*{NUMBER}\)|(?: to |–){NUMBER})?(?: n=\d+)?\s*"
)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]+")


def one_line(text: str) -> str:
    return _CONTROL.sub(" ", text)


def heading(name: Hashable) -> str:
    """A column's name. That of a spread table is a pair of a measure and a level."""
    return ": ".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)


def is_numeric(column: "pd.Series[Any]") -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype) and len(column):
        return bool(column.dropna().astype("str").str.fullmatch(NUMBER).all())
    if column.dtype.kind != "O":
        return column.dtype.kind in "iuf"
    texts = column.dropna().astype("str")
    # Whole numbers alone are more likely ids.
    is_formatted = texts.str.contains(r"[.(]").any()
    return bool(is_formatted and (texts.str.fullmatch(_FIGURE) | (texts == "")).all())


def readable(column: "pd.Series[Any]") -> list[str]:
    """A column's cells. Its floats share the fewest decimals that show them, at most DECIMALS."""
    values = column.tolist()
    floats = [value for value in values if isinstance(value, float) and math.isfinite(value)]
    exact = (n for n in range(DECIMALS) if all(round(value, n) == value for value in floats))
    decimals = next(exact, DECIMALS)
    return [
        "" if absent else _cell(value, decimals)
        for value, absent in zip(values, column.isna(), strict=True)
    ]


def _cell(value: object, decimals: int) -> str:
    if not isinstance(value, float):
        return one_line(str(value))
    if 0 < abs(value) < 10**-DECIMALS or abs(value) >= 1e15:
        return f"{value:.1e}"
    return f"{value:z.{decimals}f}"
