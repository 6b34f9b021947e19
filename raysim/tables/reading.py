"""The one reader of users' tables. A file's suffix names its format."""

import csv
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from raysim.errors import RaysimError
from raysim.tables.cells import UNNAMED, Cells, column_names
from raysim.tables.data_files import READERS
from raysim.tables.delimited import UNPACKERS, read_delimited
from raysim.tables.destinations import note_data
from raysim.tables.names import folded
from raysim.tables.workbooks import WORKBOOKS, read_workbook

ROW_NAMES = "row"
"""The name of the index of a table that has row names."""

_NOT_READ = {
    *(".json", ".jsonl", ".ndjson", ".xml", ".html", ".htm", ".yaml", ".pdf", ".doc", ".docx"),
    *(".por", ".numbers", ".pkl", ".pickle", ".npy", ".npz", ".mat", ".h5", ".hdf5", ".fst", ".qs"),
    *(".db", ".sqlite", ".duckdb", ".mdb", ".accdb", ".dbf", ".jasp", ".omv", ".spv"),
    *(".tar", ".tgz", ".7z", ".rar"),
}
# What pandas and readr call an unnamed first column, which stays when they save it again.
_NO_NAMES = (UNNAMED.format(1), "Unnamed: 0", "...1")


def read_table(
    path: str | Path,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    no_header: bool = False,
    text: Collection[str] = (),
    named: Collection[str] = (),
    keep_empty_rows: bool = False,
    expected: Sequence[str] = (),
) -> pd.DataFrame:
    """The table in a file, without titles above its header, empty rows or stray spaces.

    Args:
        encoding: Of a text file, if not UTF-8, or of a statistical package's if it misstates it.
        sheet: One of a workbook's sheets, or of the tables in an R workspace.
        no_header: The first row is data, and the columns are `column_1`, `column_2` and so on.
        text: Columns that are never turned into numbers.
        named: Columns that the user asked for. Otherwise row names become the index.
        expected: The columns of a table of a known kind, which has the first and some of the
            others. They tell its sheet from the rest, and name its columns if no header does.
    """
    path = Path(path).expanduser()
    suffix = _format(path)
    try:
        path.stat()  # One message for an absent file, whichever library would read it.
        note_data(path)
        if suffix in READERS:
            frame = _tidied(READERS[suffix](path, encoding, sheet))
        else:
            cells: Cells = (
                read_workbook(path, sheet, no_header, expected)
                if suffix in WORKBOOKS
                else read_delimited(path, encoding, no_header)
            )
            frame = cells.frame(no_header, expected, text, keep_empty_rows)
        if frame.empty:
            raise RaysimError("it is empty below its header.")
    except OSError as error:
        raise RaysimError(f"Can't read {path}: {error.strerror or error}.") from error
    except (RaysimError, pa.ArrowException, csv.Error) as error:
        raise RaysimError(f"Can't read {path}: {error}") from error
    return frame if no_header else _with_row_names(frame, named)


def _format(path: Path) -> str:
    suffix = path.suffix.lower()
    inner = Path(path.stem).suffix.lower() if suffix in UNPACKERS else ""
    if suffix in _NOT_READ or inner in _NOT_READ:
        raise RaysimError(
            f"Can't read {path}: raysim doesn't read the format {inner or suffix}. "
            "Save the table as CSV, Parquet, Excel, SPSS, Stata, SAS or R."
        )
    if inner in READERS or inner in WORKBOOKS:
        raise RaysimError(f"Can't read {path}: only text may be compressed. Unpack it first.")
    return suffix


def _tidied(frame: pd.DataFrame) -> pd.DataFrame:
    frame.columns = pd.Index(column_names([str(name) for name in frame.columns]))
    for name, column in frame.items():
        if isinstance(column.dtype, pd.StringDtype):
            frame[name] = column.astype("str").str.strip().replace("", None)
    return frame


def _with_row_names(frame: pd.DataFrame, named: Collection[str]) -> pd.DataFrame:
    """Row names are a first column without a name, which tells every row from the others."""
    name, first = frame.columns[0], frame.iloc[:, 0]
    if name not in _NO_NAMES or folded(name) in map(folded, named) or frame.shape[1] == 1:
        return frame
    if first.hasnans or not first.is_unique:
        return frame
    return frame.set_index(name).rename_axis(ROW_NAMES)
