"""From the cells of a text file or a sheet to a table with named, typed columns."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from raysim.errors import RaysimError, listed
from raysim.tables.column_types import typed
from raysim.tables.names import folded

HEAD_ROWS = 50
"""The rows among which the header is looked for."""
UNNAMED = "column_{}"

_IF_DATA = "If the table has no header, pass --no-header."


@dataclass
class Cells:
    """The first row of a table, and the columns of text below it."""

    header: list[str]
    columns: list[pa.ChunkedArray]
    separator: str = ""

    def frame(
        self, no_header: bool, expected: Sequence[str], text: Collection[str], keep_empty_rows: bool
    ) -> pd.DataFrame:
        """The columns are used up, so that only one of them is ever held twice."""
        self.header = [cell.strip() for cell in self.header]
        for position, cells in enumerate(self.columns):
            self.columns[position] = pc.utf8_trim_whitespace(cells)
        if no_header:
            self._name([])
        elif not expected:
            self._refuse_data_as_header()
        elif expected[0] not in map(folded, self.header) and self._recurring():
            self._name(expected)
        names, kept = column_names(self.header), self._kept_rows(keep_empty_rows)
        textual, frame = {folded(name) for name in text}, {}
        for name, label in zip(names, self.header, strict=True):
            cells = self.columns.pop(0)
            cells = cells if kept is None else cells.filter(kept)
            column = typed(cells, folded(name) in textual, self.separator)
            if label or column.notna().any():
                frame[name] = column
            pa.default_memory_pool().release_unused()
        return pd.DataFrame(frame, copy=False)

    def _name(self, names: Sequence[str]) -> None:
        """Make the first row one of data."""
        firsts = (pa.array([cell], pa.string()) for cell in self.header)
        self.columns = [
            pa.chunked_array([first, *cells.chunks])
            for first, cells in zip(firsts, self.columns, strict=True)
        ]
        self.header = [*names, *[""] * len(self.header)][: len(self.header)]

    def _recurring(self) -> int:
        """How many of the header's cells stand again in their column, in rows unlike it."""
        rows = zip(*(cells[:HEAD_ROWS].to_pylist() for cells in self.columns), strict=True)
        columns = zip(*(row for row in rows if list(row) != self.header), strict=True)
        return sum(
            bool(name) and name in cells for name, cells in zip(self.header, columns, strict=False)
        )

    def _refuse_data_as_header(self) -> None:
        """Items may be called 1, 2, 3 and so on, though those are responses too."""
        numbers = [int(name) for name in self.header if name.isdecimal()]
        counts_up = len(numbers) > 1 and numbers == list(range(numbers[0], numbers[-1] + 1))
        if not counts_up and 2 * self._recurring() > sum(map(bool, self.header)):
            raise RaysimError(
                f"its first row ({listed(self.header)}) looks like the rows below it. "
                f"{_IF_DATA} Otherwise give the columns other names."
            )

    def _kept_rows(self, keep_empty_rows: bool) -> pa.ChunkedArray | None:
        """None for all. Files that were joined repeat their header."""
        filled = pa.scalar(keep_empty_rows)
        for cells in () if keep_empty_rows else self.columns:
            filled = pc.or_(filled, pc.not_equal(cells, ""))
        repeats = pa.scalar(any(name and not name.isdecimal() for name in self.header))
        for name, cells in zip(self.header, self.columns, strict=True):
            repeats = pc.and_(repeats, pc.equal(cells, name))
            if not pc.any(repeats).as_py():
                break
        kept = pc.and_not(filled, repeats)
        return None if pc.all(kept, min_count=0).as_py() else kept


def header_row(rows: Sequence[Sequence[str]], no_header: bool = False) -> int:
    """The first row that is more than half full. Titles and notes above it fill few cells.

    Without a header, the first person may have answered few items, so a full-width row that
    holds a number or an option is never a title.
    """
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    if not any(filled):
        raise RaysimError("it is empty.")
    most = max(map(len, filled))

    def begins_table(row: Sequence[str], cells: list[str]) -> bool:
        is_data = no_header and len(row) >= most and any(len(cell) <= 2 for cell in cells)
        return is_data or 2 * len(cells) > most

    return list(map(begins_table, rows, filled)).index(True)


def column_names(header: Sequence[str]) -> list[str]:
    names = [" ".join(cell.split()) or UNNAMED.format(n) for n, cell in enumerate(header, start=1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        remedy = _IF_DATA if all(len(name) < 2 or name.isdecimal() for name in repeated) else ""
        raise RaysimError(
            f"its header repeats {listed(map(repr, repeated))}. "
            f"Give each column a name of its own. {remedy}".rstrip()
        )
    return names
