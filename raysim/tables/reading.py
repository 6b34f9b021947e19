"""The one reader of users' tables: delimited text, Parquet, Excel and SPSS."""

import csv
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from raysim.errors import RaysimError, listed, unknown
from raysim.tables.column_types import typed, whole_as_integers
from raysim.tables.names import folded

SEPARATORS = ",;\t|"
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
HEAD_ROWS = 50
HEAD_BYTES = 2**22


def read_table(
    path: str | Path,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    text: Collection[str] = (),
    keep_empty_rows: bool = False,
    holding: Collection[str] = (),
) -> pd.DataFrame:
    """The table in a file, without titles above its header, empty rows or stray spaces.

    The suffix names the format, and any unknown one means delimited text. Columns named in
    `text` are never turned into numbers. `encoding` is that of a text file, by default UTF-8.
    Of several sheets, `sheet` names one, or `holding` the columns that it has.
    """
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    try:
        path.stat()  # One message for an absent file, whichever library would read it.
        if suffix in {".parquet", ".pq"}:
            frame = _tidied(_parquet(path))
        elif suffix in {".sav", ".zsav"}:
            frame = _tidied(_spss(path))
        elif suffix in WORKBOOKS:
            frame = _from_cells(*_workbook(path, sheet, holding), text, keep_empty_rows)
        else:
            header, columns, separator = _delimited(path, encoding)
            frame = _from_cells(header, columns, text, keep_empty_rows, separator)
        if frame.empty:
            raise RaysimError("it is empty below its header.")
    except OSError as error:
        raise RaysimError(f"Can't read {path}: {error.strerror or error}.") from error
    except (RaysimError, pa.ArrowException, csv.Error) as error:
        raise RaysimError(f"Can't read {path}: {error}") from error
    return frame


def _parquet(path: Path) -> pd.DataFrame:
    frame = pd.read_parquet(path)
    return frame.reset_index(drop=not any(frame.index.names) or frame.index.name in frame)


def _spss(path: Path) -> pd.DataFrame:
    import pyreadstat

    try:
        # The values that the file declares as missing are read as NaN.
        frame, _ = pyreadstat.read_sav(path, user_missing=False)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise RaysimError(f"it is not a readable SPSS file ({error}).") from error
    return pd.DataFrame({name: whole_as_integers(column) for name, column in frame.items()})


def _tidied(frame: pd.DataFrame) -> pd.DataFrame:
    frame.columns = pd.Index(_column_names([str(name) for name in frame.columns]))
    for name, column in frame.items():
        if isinstance(column.dtype, pd.StringDtype):
            frame[name] = column.str.strip().replace("", None)
    return frame


def _workbook(
    path: Path, sheet: str | None, holding: Collection[str]
) -> tuple[list[str], list[pa.Array]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False)
                for name in book.sheet_names
            }
    except CalamineError as error:
        raise RaysimError(f"it is not a readable workbook ({error}).") from error
    filled = [name for name, cells in sheets.items() if cells.height]
    chosen = [name for name in filled if sheet is None or folded(name) == folded(sheet)]
    if sheet is not None and not chosen:
        raise unknown("sheet", sheet, filled)
    if holding and len(chosen) > 1:
        chosen = [name for name in filled if _holds(sheets[name], holding)]
        if len(chosen) != 1:
            raise RaysimError(
                f"just one of its sheets {listed(filled)} must have the columns {listed(holding)}."
            )
    if len(chosen) > 1:
        raise RaysimError(
            f"it has the sheets {listed(chosen)}. Choose one with --sheet, or save it alone."
        )
    rows = [list(map(_cell_text, row)) for name in chosen for row in sheets[name].to_python()]
    header = _header_row(rows[:HEAD_ROWS])
    columns = zip(*rows[header:], strict=True)
    return rows[header], [pa.array(cells[1:], pa.string()) for cells in columns]


def _holds(sheet: Any, names: Collection[str]) -> bool:
    rows = sheet.to_python(nrows=HEAD_ROWS)
    return any({folded(str(cell)) for cell in row}.issuperset(names) for row in rows)


def _cell_text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _delimited(path: Path, encoding: str | None) -> tuple[list[str], list[pa.ChunkedArray], str]:
    content = _as_utf8(path, encoding)
    lines = content[:HEAD_BYTES].decode(errors="ignore").split("\n", HEAD_ROWS)[:HEAD_ROWS]
    separator = max(SEPARATORS, key=lambda separator: _regularity(lines, separator))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    head = [(row, reader.line_num) for row in reader]
    header, last_line = head[_header_row([row for row, _ in head])]
    ragged = []

    def skip_if_blank(row: Any) -> str:
        if not row.text.replace(separator, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    positions = [str(position) for position in range(len(header))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                column_names=positions, skip_rows=last_line, use_threads=False, block_size=2**23
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise
        raise RaysimError(
            f"its header has {len(header)} cells separated by {separator!r}, but the row "
            f"{ragged[0].text[:60]!r} has {ragged[0].actual_columns}. Mend or delete that row."
        ) from error
    if len(table) and table.columns[-1][-1].as_py().endswith("\n\n"):
        raise RaysimError(f'a quotation mark (") in row {len(table)} is never closed.')
    return header, table.columns, separator


def _as_utf8(path: Path, encoding: str | None) -> bytes:
    """The file's text, ending in two line breaks so that an unclosed quotation shows."""
    remedy = (
        "Save it as CSV UTF-8, or name its encoding: --encoding cp1252 for Excel's plain CSV "
        "on Windows, --encoding utf-16 for its Unicode text."
    )
    try:
        text = path.read_text(encoding or "utf-8-sig")
    except LookupError as error:
        raise RaysimError(f"there is no encoding {encoding!r}. {remedy}") from error
    except UnicodeError as error:
        raise RaysimError(f"it is not {encoding or 'UTF-8'} text. {remedy}") from error
    if "\0" in text:
        raise RaysimError(f"it holds NUL characters, which text does not. {remedy}")
    text = text.removeprefix("\ufeff")
    text += "\n\n"  # In place, so that a large file is never held three times.
    return text.encode()


def _regularity(lines: Sequence[str], separator: str) -> int:
    """The cells in the largest set of rows that the separator cuts into equally many."""
    widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator) if len(row) > 1)
    return max((rows * width for width, rows in widths.items()), default=0)


def _header_row(rows: Sequence[Sequence[str]]) -> int:
    """The first row that is more than half full. Titles and notes above it fill few cells."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise RaysimError("it is empty.")
    return next(row for row, count in enumerate(filled) if 2 * count > max(filled))


def _column_names(header: Sequence[str]) -> list[str]:
    names = [" ".join(cell.split()) or f"column_{n}" for n, cell in enumerate(header, start=1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise RaysimError(
            f"its header repeats {listed(map(repr, repeated))}. "
            "The table must start with a row that gives each column a name of its own."
        )
    return names


def _from_cells(
    header: list[str],
    columns: list[Any],
    text: Collection[str],
    keep_empty_rows: bool,
    separator: str = "",
) -> pd.DataFrame:
    names = _column_names(header)
    textual = {folded(name) for name in text}
    # `columns` is changed in place and then emptied, so that only one column is ever held twice.
    filled = pa.scalar(False)
    for position, cells in enumerate(columns):
        columns[position] = pc.utf8_trim_whitespace(cells)
        filled = pc.or_(filled, pc.not_equal(columns[position], ""))
    keep_all = keep_empty_rows or pc.all(filled, min_count=0).as_py()
    frame = {}
    for name, label in zip(names, header, strict=True):
        cells = columns.pop(0)
        column = typed(
            cells if keep_all else cells.filter(filled), folded(name) in textual, separator
        )
        if label.strip() or column.notna().any():
            frame[name] = column
        pa.default_memory_pool().release_unused()
    return pd.DataFrame(frame, copy=False)
