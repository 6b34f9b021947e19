"""Dates and durations as numbers."""

import re
import warnings
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from raysim.errors import RaysimError
from raysim.irt.arrays import Floats
from raysim.quoting import shell_word
from raysim.tables.response_values import shown

_SECONDS = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("m", "min", "minute"), 60),
    **dict.fromkeys(("h", "hr", "hour"), 3600),
    **dict.fromkeys(("d", "day"), 86400),
    **dict.fromkeys(("w", "week"), 604800),
}
_DURATION = re.compile(r"(\d+\.?\d*(?:e\+?\d+)?|\.\d+) *([a-z]?|[a-z]{2,}?)(?:(?<=[a-z]{2})s)?")
# pandas makes a Python string of every date that it parses.
_DATES_AT_ONCE = 2**18
_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")


@dataclass(frozen=True)
class Clock:
    """A column's times since `origin`: seconds if it holds dates, and otherwise its own numbers."""

    name: str
    times: Floats
    has_dates: bool
    origin: float = 0.0

    def duration(self, value: str | float | timedelta, flag: str) -> float:
        if isinstance(value, timedelta):
            value = f"{value.total_seconds():f}s"
        match = _DURATION.fullmatch(str(value).strip().lower())
        if not match or (match[2] and match[2] not in _SECONDS):
            raise RaysimError(
                f"{flag} {value} is not a duration. Give one such as 30s, 10m, 12h, 2d or 1w, "
                "or a plain number if the times are numbers."
            )
        amount, unit = float(match[1]), match[2]
        if amount and bool(unit) != self.has_dates:
            raise RaysimError(
                f"Column {self.name!r} holds dates, so {flag} needs a unit, such as {amount:g}m."
                if self.has_dates
                else f"Column {self.name!r} holds numbers, so give {flag} as a plain number "
                "in the same unit."
            )
        return amount * _SECONDS.get(unit, 1)


def read_clock(column: "pd.Series[Any]", date_format: str | None = None) -> Clock:
    """The times in a column without empty cells."""
    name = str(column.name)
    if column.dtype.kind in "iuf" and not date_format:
        if not np.isfinite(column).all():
            raise RaysimError(f"Column {name!r} holds an infinite time. Mend or delete that row.")
        # Nanoseconds since 1970 have more digits than a float, but their differences don't.
        origin = column.min()
        return Clock(name, (column - origin).to_numpy(float), has_dates=False, origin=float(origin))
    if column.dtype.kind == "m":
        return Clock(name, column.dt.total_seconds().to_numpy(), has_dates=True)
    if column.dtype.kind == "M":
        return Clock(name, _seconds(column, None), has_dates=True)
    return Clock(name, _parsed(column.astype("str"), date_format), has_dates=True)


def date_formats(example: str) -> list[str]:
    """The formats that a date could have. Where the year comes first, the month is next."""
    year_first = re.match(r"\d{4}[-/.]\d", example)
    if year_first and pd.notna(pd.to_datetime(example, format="ISO8601", errors="coerce")):
        return ["ISO8601"]
    orders = (False,) if year_first else (False, True)
    with warnings.catch_warnings(action="ignore"):
        guesses = {guess_datetime_format(example, dayfirst=first) for first in orders}
    return sorted(guess for guess in guesses if guess and "%d" in guess)


def _parsed(column: "pd.Series[str]", date_format: str | None) -> Floats:
    formats = [date_format] if date_format else date_formats(column.iloc[0])
    try:
        readings = {format: _seconds(column, format) for format in formats}
    except (ValueError, re.error) as error:
        raise RaysimError(f"--date-format {date_format!r} is not a format: {error}.") from error
    whole = [format for format, times in readings.items() if not np.isnan(times).any()]
    if not whole:
        fitting = {format: int(np.isnan(times).argmax()) for format, times in readings.items()}
        row, best = max(((row, format) for format, row in fitting.items()), default=(0, None))
        problem = f"does not fit the format {best!r}" if best else "is ambiguous or not a date"
        raise RaysimError(
            f"Column {column.name!r} holds {shown(column.iloc[row])}, which {problem}. "
            f"Mend it, or pass the format, such as --date-format {shell_word('%d/%m/%y %H:%M')}."
        )
    if (differs := readings[whole[0]] != readings[whole[-1]]).any():
        raise RaysimError(
            f"Column {column.name!r} holds ambiguous dates such as "
            f"{shown(column.iloc[int(differs.argmax())])}: the day or the month could be first. "
            f"Pass {' or '.join(f'--date-format {shell_word(format)}' for format in whole)}."
        )
    return readings[whole[0]]


def _seconds(column: "pd.Series[Any]", format: str | None) -> Floats:
    """Since 1970, with NaN from the first part of the column that doesn't fit the format."""
    seconds = np.full(len(column), np.nan)
    for start in range(0, len(column), _DATES_AT_ONCE):
        rows = slice(start, start + _DATES_AT_ONCE)
        dates = pd.to_datetime(column.iloc[rows], format=format, utc=True, errors="coerce")
        seconds[rows] = (dates - _EPOCH).dt.total_seconds()
        if dates.hasnans:
            break
    return seconds
