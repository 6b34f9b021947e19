"""How a table fits the width of A4 with 1-inch margins, in LaTeX and in Word.

Headings and labels wrap first. Then the type gets smaller. Then what is the same in all rows, or
in a panel of them, moves to a title. Then the columns are dealt into parts, one below the other,
each of which repeats the columns that identify a row. Widths are in ems.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress, groupby
from operator import or_

import pandas as pd

from raysim.tables.readable import heading, is_numeric, one_line, readable

LINE = 450
"""In points."""
GAP = 1.0
"""Between two columns."""

_SIZES = (10, 9, 8)
_SIZE_OF_PARTS = 9
_LONGEST_CELL, _LONGEST_HEADING = 400, 80
"""A longer text is given below the table, since a row can't break across pages."""
_WIDEST_WORD, _WIDEST_LABEL, _WIDEST_COLUMN = 9.0, 11.0, 22.0
_FEWEST_IN_A_PANEL = 3
_CELL_LINES, _HEADING_LINES = 12, 4

_LETTERS = {
    0.28: "il.,:;'!|[]",
    0.34: " -fj",
    0.40: "()rstI_",
    0.45: "cez",
    0.50: "0123456789ago$*/?{}\\^~–",
    0.56: 'bdhknpquvxyJS"',
    0.79: "ABCDEFGHKLNOPQRTUVXYZw+=<>&@−×",
    0.92: "mM%#",
}
_WIDTHS = {letter: width for width, letters in _LETTERS.items() for letter in letters}

Measure = Callable[[str, bool], float]
"""The width of a text on one line, given whether it is a number."""


def letters_width(text: str) -> float:
    """At least the width in Computer Modern, which is wider than Times, and widest at 8 points."""
    return 1.07 * sum(_WIDTHS.get(letter, 1.05) for letter in text)


@dataclass(frozen=True)
class Column:
    spanner: str
    """A heading above its own, which it shares with its neighbours."""
    heading: str
    cells: list[str]
    numeric: bool
    width: float
    """The least that will do, until `typeset` has shared out the line."""
    unwrapped: float
    """The width at which no cell wraps."""
    heading_width: float


@dataclass(frozen=True)
class Typeset:
    size: int
    """Of the type, in points."""
    parts: list[list[Column]]
    notes: list[str]
    title: str = ""


def panels(frame: pd.DataFrame, note: str, measure: Measure) -> list[Typeset]:
    """The table whole if it fits, or else in panels by the columns in `frame.attrs["panels"]`."""
    whole = typeset(frame, note, measure)
    if len(whole.parts) == 1 or len(frame) < 2:
        return [whole]
    # Figures with decimals are measures, which keep their columns even if they never vary.
    texts = [set(readable(column)) for _, column in frame.items()]
    is_constant = [len(own) == 1 and not re.search(r"\d\.\d{3}|\(", min(own)) for own in texts]
    whole = _titled(frame, is_constant, note, measure)
    is_panel = [heading(name) in frame.attrs.get("panels", ()) for name in frame]
    if len(whole.parts) == 1 or not any(is_panel):
        return [whole]
    keys = [column for _, column in compress(frame.items(), is_panel)]
    groups = [rows for _, rows in frame.groupby(keys, sort=False, dropna=False)]
    if len(frame) < _FEWEST_IN_A_PANEL * len(groups):
        return [whole]
    is_fixed = list(map(or_, is_constant, is_panel))
    return [_titled(rows, is_fixed, note * (rows is groups[-1]), measure) for rows in groups]


def _titled(frame: pd.DataFrame, is_fixed: Sequence[bool], note: str, measure: Measure) -> Typeset:
    """Without its empty columns, and with as many of the fixed ones as fit given by a title."""
    title, kept = "", []
    for place, (name, column) in enumerate(frame.items()):
        if not any(texts := readable(column)):
            continue
        longer = f"{title} {one_line(heading(name))}: {texts[0]}.".strip()
        if is_fixed[place] and measure(longer, False) <= _LONGEST_HEADING:
            title = longer
        else:
            kept.append(place)
    if not kept:
        return typeset(frame, note, measure)
    return replace(typeset(frame.iloc[:, kept], note, measure), title=title)


def typeset(frame: pd.DataFrame, note: str, measure: Measure) -> Typeset:
    footnotes: dict[str, int] = {}

    def within(text: str, longest: int) -> str:
        text = " ".join(one_line(text).split())
        if measure(text, False) <= longest:
            return text
        return f"{text[:30]}… [{footnotes.setdefault(text, len(footnotes) + 1)}]"

    columns = []
    for name, values in frame.items():
        pair = name if isinstance(name, tuple) else ("", name)
        spanner, own = (within(str(text), _LONGEST_HEADING) for text in pair)
        texts = readable(values)
        shortened = {text: within(text, _LONGEST_CELL) for text in dict.fromkeys(texts)}
        cells = [shortened[text] for text in texts]
        columns.append(_column(spanner, own, cells, is_numeric(values), measure))
    notes = [one_line(note)] * bool(note) + [f"[{n}] {text}" for text, n in footnotes.items()]
    for size in _SIZES:
        if total_width(columns) <= LINE / size:
            return Typeset(size, [_widened(columns, LINE / size)], notes)
    room = LINE / _SIZE_OF_PARTS
    parts = _parts(columns, room, measure)
    return Typeset(_SIZE_OF_PARTS, [_widened(part, room) for part in parts], notes)


def total_width(columns: Sequence[Column]) -> float:
    return sum(column.width + GAP for column in columns) - GAP


def spans(columns: Sequence[Column]) -> list[list[Column]]:
    """Neighbours with one spanner. A column without one stands alone."""
    runs = groupby(enumerate(columns), lambda pair: pair[1].spanner or pair[0])
    return [[column for _, column in run] for _, run in runs]


def _column(
    spanner: str, heading: str, cells: list[str], numeric: bool, measure: Measure
) -> Column:
    def wrapped(text: str, lines: int) -> float:
        word = max(measure(word, False) for word in re.split(r"(?<=_)| ", text))
        return max(min(word, _WIDEST_WORD), measure(text, False) / lines)

    texts = set(cells)
    unwrapped = max((measure(text, numeric) for text in texts), default=0)
    if numeric and unwrapped > _WIDEST_COLUMN:
        return _column(spanner, heading, cells, False, measure)
    least = unwrapped
    if not numeric and unwrapped > _WIDEST_LABEL:
        least = max(_WIDEST_LABEL, unwrapped / _CELL_LINES)
    least = max(least, wrapped(heading, _HEADING_LINES), wrapped(spanner, 2 * _HEADING_LINES), 1.2)
    width = min(least, _WIDEST_COLUMN)
    return Column(spanner, heading, cells, numeric, width, unwrapped, measure(heading, False))


def _parts(columns: list[Column], room: float, measure: Measure) -> list[list[Column]]:
    """Rows get numbers if the columns that identify them would leave too little room."""
    count = _identifying(columns)
    first, rest = columns[:count], columns[count:]
    stub = [column for column in first if len(set(column.cells)) > 1]
    widest = max((column.width for column in rest), default=room)
    if total_width(first) + GAP + widest > room or total_width(stub) > 0.65 * room:
        numbers = [str(row + 1) for row in range(len(columns[0].cells))]
        first = stub = [_column("", "Row", numbers, True, measure)]
        rest = columns

    def dealt(line: float) -> list[list[Column]]:
        parts, fresh = [list(first)], True
        for span in spans(rest):
            whole = total_width([*stub, *span]) <= room
            for group in [span] if whole else [[column] for column in span]:
                if total_width([*parts[-1], *group]) > (room if fresh else line):
                    parts.append(list(stub))
                parts[-1] += group
                fresh = False
        return parts

    # The shortest line that needs no further part makes the parts about equally wide.
    fewest = len(dealt(room))
    lines = (room * share / 20 for share in range(10, 21))
    return next(parts for parts in map(dealt, lines) if len(parts) <= fewest)


def _identifying(columns: Sequence[Column]) -> int:
    """How many leading columns tell the rows apart."""
    rows: list[tuple[str, ...]] = [()] * len(columns[0].cells)
    for count, column in enumerate(columns):
        if len(set(rows)) == len(rows):
            return count
        rows = [(*row, cell) for row, cell in zip(rows, column.cells, strict=True)]
    return len(columns)


def _widened(columns: list[Column], room: float) -> list[Column]:
    """Spare room goes to cells that wrap, and then to headings that do."""
    for wanted in ([c.unwrapped for c in columns], [c.heading_width for c in columns]):
        lacks = [max(0, width - c.width) for c, width in zip(columns, wanted, strict=True)]
        spare = room - total_width(columns)
        for position in sorted(range(len(columns)), key=lacks.__getitem__):
            # Roots, so that one long text doesn't starve the short ones.
            share = math.sqrt(lacks[position]) / (sum(map(math.sqrt, lacks)) or 1)
            extra, lacks[position] = min(lacks[position], spare * share), 0
            column, spare = columns[position], spare - extra
            wider = replace(column, width=column.width + extra)
            columns = [*columns[:position], wider, *columns[position + 1 :]]
    return columns
