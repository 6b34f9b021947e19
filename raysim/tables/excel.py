"""A table as an Excel workbook, in which numbers are numbers and text is never a formula."""

import io
import math
from datetime import datetime

import pandas as pd
import xlsxwriter

from raysim.errors import RaysimError
from raysim.tables.readable import heading

MOST_ROWS, MOST_COLUMNS, LONGEST_TEXT = 1_048_575, 16_384, 32_767


def excel(frame: pd.DataFrame, note: str = "", caption: str = "") -> bytes:
    """The caption and the note have a sheet of their own, so that the table starts at A1."""
    if len(frame) > MOST_ROWS or frame.shape[1] > MOST_COLUMNS:
        raise RaysimError(
            f"A sheet of Excel holds {MOST_ROWS:,} rows of {MOST_COLUMNS:,} columns, and this "
            f"table has {len(frame):,} of {frame.shape[1]:,}. Save it as .csv or .parquet."
        )
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        # With a fixed date, one table always gives the same bytes.
        book.set_properties({"created": datetime(2000, 1, 1)})
        sheet, bold = book.add_worksheet("Table"), book.add_format({"bold": True, "bottom": 1})
        for place, (name, column) in enumerate(frame.items()):
            sheet.write_string(0, place, _text(heading(name)), bold)
            for row, (value, absent) in enumerate(zip(column.tolist(), column.isna(), strict=True)):
                if isinstance(value, bool):
                    sheet.write_boolean(row + 1, place, value)
                elif _is_number(value):
                    sheet.write_number(row + 1, place, value)
                elif not absent:
                    sheet.write_string(row + 1, place, _text(value))
        sheet.freeze_panes(1, 0)
        sheet.autofit(400)
        if about := " ".join(filter(None, [caption, note])):
            book.add_worksheet("Note").write_string(0, 0, _text(about))
    return file.getvalue()


def _is_number(value: object) -> bool:
    """Excel has no infinity, and would round an id of more than 15 digits."""
    if isinstance(value, int):
        return abs(value) < 10**15
    return isinstance(value, float) and math.isfinite(value)


def _text(value: object) -> str:
    text = str(value).encode(errors="backslashreplace").decode()
    if len(text) > LONGEST_TEXT:
        raise RaysimError(
            f"A cell of Excel holds {LONGEST_TEXT:,} characters, and {text[:20]!r}… has more. "
            "Save the table as .csv."
        )
    return text
