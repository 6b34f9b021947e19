"""The cells of a text file, which may be compressed."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv

from raysim.errors import RaysimError, listed
from raysim.tables.cells import HEAD_ROWS, Cells, header_row

SEPARATORS = ",;\t|"
MOST_UNPACKED = 4 * 2**30

_HEAD_BYTES, _BLOCK = 2**22, 2**24


def _only_member(path: Path) -> Any:
    archive = zipfile.ZipFile(path)
    names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", name)]
    if len(names) != 1:
        raise RaysimError(f"it holds the files {listed(names)}. Unpack it, and name one.")
    return archive.open(names[0])


UNPACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path, "zstd"),
    ".zip": _only_member,
}


def read_delimited(path: Path, encoding: str | None, no_header: bool) -> Cells:
    content = _as_utf8(path, encoding)
    separator = _separator(_head(content))
    if separator == " " and not _has_empty_cells(_head(content)):
        content = re.sub(rb"  +", b" ", content).replace(b"\n ", b"\n").replace(b" \n", b"\n")
        content = content.removeprefix(b" ")
    reader = csv.reader(_head(content), delimiter=separator, skipinitialspace=separator != " ")
    head = [(row, reader.line_num) for row in reader]
    rows = [row for row, _ in head]
    at = _spaced_header_row(rows) if separator == " " else header_row(rows, no_header)
    header = _completed(rows[at], [row for row in rows[at + 1 :] if any(map(str.strip, row))])
    return Cells(header, _columns(content, separator, head[at][1], len(header)), separator)


def _as_utf8(path: Path, encoding: str | None) -> bytes:
    """The file's text, ending in two line breaks so that an unclosed quotation shows."""
    remedy = (
        "Save it as CSV UTF-8, or name its encoding: --encoding cp1252 for Excel's plain CSV "
        "on Windows, --encoding utf-16 for its Unicode text. If it is not text, give it the suffix "
        "of a format that raysim reads, such as .xlsx, .sav, .dta, .rds, .parquet or .gz."
    )
    try:
        text = io.TextIOWrapper(io.BytesIO(_content(path)), encoding or "utf-8").read()
    except LookupError as error:
        raise RaysimError(f"there is no encoding {encoding!r}. {remedy}") from error
    except UnicodeError as error:
        raise RaysimError(f"it is not {encoding or 'UTF-8'} text. {remedy}") from error
    if "\0" in text:
        raise RaysimError(f"it holds NUL characters, which text does not. {remedy}")
    text = text.removeprefix("\ufeff")
    text += "\n\n"  # In place, so that a large file is never held three times.
    return text.encode()


def _content(path: Path) -> bytes | bytearray:
    suffix, content = path.suffix.lower(), bytearray()
    if suffix not in UNPACKERS:
        return path.read_bytes()
    try:
        with UNPACKERS[suffix](path) as stream:
            while len(content) <= MOST_UNPACKED and (block := stream.read(_BLOCK)):
                content += block
    except (EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise RaysimError(f"it is not a readable {suffix} file ({error}).") from error
    if len(content) > MOST_UNPACKED:
        raise RaysimError(f"it unpacks to over {MOST_UNPACKED >> 30} GB. Save it as Parquet.")
    return content


def _head(content: bytes) -> list[str]:
    return content[:_HEAD_BYTES].decode(errors="ignore").split("\n", HEAD_ROWS)[:HEAD_ROWS]


def _separator(lines: Sequence[str]) -> str:
    """The one that gives the largest table. Spaces occur within cells too, so they come last."""
    shapes = {separator: _shape(lines, separator) for separator in [*SEPARATORS, " "]}
    best = max(SEPARATORS, key=lambda separator: shapes[separator][0] * shapes[separator][1])
    return " " if shapes[" "][0] > 2 * shapes[best][0] else best


def _shape(lines: Sequence[str], separator: str) -> tuple[int, int]:
    """The rows and columns of the largest set of rows that are cut into equally many cells."""
    trimmed = (line.strip(" ") for line in lines)
    rows = csv.reader(trimmed, delimiter=separator, skipinitialspace=True)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    shapes = ((count, width) for width, count in widths.items())
    return max(shapes, key=lambda shape: shape[0] * shape[1], default=(0, 0))


def _has_empty_cells(lines: Sequence[str]) -> bool:
    """Whether two spaces enclose an empty cell. Otherwise they only align the columns."""
    each = Counter(len(row) for row in csv.reader(lines, delimiter=" ") if row)
    return max(each.values()) > _shape(lines, " ")[0]


def _spaced_header_row(rows: Sequence[Sequence[str]]) -> int:
    """Spaces cut a title into cells too, so the header is the first row of the table's width.

    Above R's row names it is one short, and the row below it has numbers or cells that recur.
    """
    widths = [len(row) for row in rows]
    [(width, _)] = Counter(filter(None, widths)).most_common(1)
    first = widths.index(width)
    below = {cell for row in rows[first + 1 :] for cell in row}
    is_data = any(cell in below or re.fullmatch(r"[-\d.]+", cell) for cell in rows[first])
    return first - (is_data and first > 0 and widths[first - 1] == width - 1)


def _completed(header: list[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Rows that all have one more cell end in a separator, or begin with R's row names."""
    if len(rows) < 2 or any(len(row) != len(header) + 1 for row in rows[:-1]):
        return header
    return ["", *header] if any(row[-1].strip() for row in rows) else [*header, ""]


def _columns(content: bytes, separator: str, skipped: int, width: int) -> list[pa.ChunkedArray]:
    ragged = []

    def skip_if_blank(row: Any) -> str:
        if not row.text.replace(separator, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    positions = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                column_names=positions, skip_rows=skipped, use_threads=False, block_size=2**23
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise
        aside = " If the file is of fixed width, split it into columns and save it as CSV."
        raise RaysimError(
            f"its header has {width} cells separated by {separator!r}, but the row "
            f"{ragged[0].text[:60]!r} has {ragged[0].actual_columns}. Mend or delete that row."
            + aside
            * (separator == " ")
        ) from error
    if len(table) and table.columns[-1][-1].as_py().endswith("\n\n"):
        raise RaysimError(f'a quotation mark (") in row {len(table)} is never closed.')
    return list(table.columns)
