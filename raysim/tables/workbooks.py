"""The cells of one sheet of a workbook."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from raysim.errors import RaysimError, listed
from raysim.tables.cells import HEAD_ROWS, Cells, header_row
from raysim.tables.names import folded, one_of

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


def read_workbook(path: Path, sheet: str | None, no_header: bool, expected: Sequence[str]) -> Cells:
    """A hidden sheet is read only if it is named."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                each.name: book.get_sheet_by_name(each.name, load_merged_cells=False)
                for each in book.sheets_metadata
                if sheet is not None or each.visible == SheetVisibleEnum.Visible
            }
    except CalamineError as error:
        raise RaysimError(f"it is not a readable workbook ({error}).") from error
    names = [name for name, cells in sheets.items() if cells.height]
    if sheet is None:  # Notes fill one row or column.
        names = [
            name for name in names if min(sheets[name].height, sheets[name].width) > 1
        ] or names
    if expected and len(names) > 1:
        suitable = [name for name in names if _holds(sheets[name], expected)]
        if len(suitable) != 1:
            raise RaysimError(
                f"just one of its sheets {listed(names)} must have the column {expected[0]} "
                f"and any of {listed(expected[1:])}."
            )
        names = suitable
    cells = sheets[one_of("sheet", names, sheet)].to_python(preserve_errors=True)
    rows = [list(map(_cell_text, row)) for row in cells]
    first = header_row(rows[:HEAD_ROWS], no_header)
    columns = zip(*rows[first:], strict=True)
    return Cells(rows[first], [pa.chunked_array([below], pa.string()) for _, *below in columns])


def _holds(sheet: Any, expected: Sequence[str]) -> bool:
    rows = ({folded(str(cell)) for cell in row} for row in sheet.to_python(nrows=HEAD_ROWS))
    return any(expected[0] in row and row.intersection(expected[1:]) for row in rows)


def _cell_text(cell: object) -> str:
    """As the sheet would be saved in CSV, where an error is a word such as #REF!."""
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return str(getattr(cell, "value", cell))
