"""Printing and saving tables. Text stays text in every format, and numbers stay numbers."""

import json
import math
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
from rich.cells import cell_len

from raysim.errors import RaysimError
from raysim.tables.destinations import check_kind, check_unnamed, destination, explained
from raysim.tables.formats import Format
from raysim.tables.latex import latex
from raysim.tables.readable import DECIMALS, NUMBER, heading, is_numeric, one_line, readable

ROUNDED = (".md", ".tex", ".txt", ".docx")
"""The suffixes of files for reading. The others keep every digit."""

_FORMULA = r"\s*[=+\-@]|[\t\r]"
# An underscore between two letters or digits has no meaning in Markdown.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")


def render(
    frame: pd.DataFrame, format: Format | str = Format.TABLE, *, note: str = "", caption: str = ""
) -> str:
    """The columns of `frame`, without its index, as text that ends in a line break.

    CSV and JSON keep every digit. The other formats are for reading, and round. LaTeX sets the
    `caption` above the table and the `note` below it.
    """
    if Format(format) == Format.LATEX:
        return latex(frame, note, caption)
    return _RENDERERS[Format(format)](_flat(frame))


def with_distinct(frame: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """`frame` for reading, with text for any of these columns whose values `render` would blur."""
    frame = frame.copy(deep=False)
    for position, (name, column) in enumerate(frame.items()):
        if name in names and pd.api.types.infer_dtype(column) in ("floating", "string"):
            levels = column.dropna().drop_duplicates().tolist()
            if all(isinstance(level, str) or round(level, DECIMALS) == level for level in levels):
                texts = distinct([level for level in levels if isinstance(level, str)])
            else:
                texts = distinct(levels)
            if texts:
                frame.isetitem(position, column.map(dict(zip(levels, texts, strict=True))).array)
    return frame


def distinct(levels: Sequence[str | float]) -> list[str]:
    """Texts that a reader can tell apart: numbers with enough digits, words quoted if need be."""
    for digits in range(6, 17):
        texts = [level if isinstance(level, str) else f"{level:.{digits}g}" for level in levels]
        if len({" ".join(one_line(text).split()) for text in texts}) == len(texts):
            return texts
    return [json.dumps(level, ensure_ascii=False).replace(" ", "␣") for level in levels]


def write(
    frame: pd.DataFrame,
    path: str | Path,
    beside: Mapping[Path, pd.DataFrame] = {},
    *,
    note: str = "",
    caption: str = "",
) -> None:
    """Save `frame` in the format that the suffix names, whole or not at all.

    The tables `beside` it go to files that the user didn't name, and so never change one.
    LaTeX, Word and Excel keep the `note` and the `caption`.
    """
    path = checked_destination(path)
    suffix = path.suffix.lower()
    others = {other: _content(table, suffix) for other, table in beside.items()}
    for other, content in others.items():
        check_unnamed(other, content)
    for place, content in {path: _content(frame, suffix, note, caption), **others}.items():
        write_whole(place, content)


def write_whole(path: Path, content: str | bytes, *, replacing: Collection[str] = ()) -> None:
    """Replace a file's content, whole or not at all. Every result outside a run is saved by this.

    `replacing` has the suffixes of the kind of file that this is. Default: that of `path`.
    """
    target, content = destination(path), _encoded(content)
    draft = target.with_name(f".{uuid4().hex}.tmp")
    with explained(path):
        check_kind(path, content, replacing or [path.suffix.lower()])
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _content(frame: pd.DataFrame, suffix: str, note: str = "", caption: str = "") -> bytes:
    if suffix in _DOCUMENTS:
        return _encoded(resolve_name(_DOCUMENTS[suffix])(frame, note, caption))
    return _encoded(_FILES[suffix](_flat(frame)))


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    """With one row of headings."""
    return (
        frame.set_axis(frame.columns.map(heading), axis=1) if frame.columns.nlevels > 1 else frame
    )


def _encoded(content: str | bytes) -> bytes:
    return content.encode(errors="backslashreplace") if isinstance(content, str) else content


def checked_destination(path: str | Path) -> Path:
    """`path`, if `write` knows its suffix. Call this before the work that makes the table."""
    path = Path(path)
    if path.suffix.lower() not in (known := [*_FILES, *_DOCUMENTS]):
        raise RaysimError(f"Can't write {path}: end its name in one of {', '.join(known)}.")
    return path


def _delimited(frame: pd.DataFrame, separator: str) -> str:
    safe = frame.set_axis(_without_formulas(pd.Series(frame.columns, dtype="str")), axis=1)
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype.kind == "O":
            safe.isetitem(position, _without_formulas(column.astype("str")).array)
    return safe.to_csv(index=False, sep=separator, lineterminator="\n")


def _without_formulas(texts: "pd.Series[str]") -> "pd.Series[str]":
    """A leading apostrophe makes a spreadsheet show a cell instead of running it."""
    texts = texts.str.replace(r"\r\n?", "\n", regex=True)
    return texts.mask(texts.str.match(_FORMULA) & ~texts.str.fullmatch(NUMBER), "'" + texts)


def _json(frame: pd.DataFrame) -> str:
    return "[" + ",\n ".join(map(as_json, frame.to_dict("records"))) + "]\n"


def as_json(value: object, indent: int | None = None) -> str:
    return json.dumps(_plain(value), ensure_ascii=False, default=str, indent=indent)


def _plain(value: Any) -> Any:
    """`value` in JSON's types, which have neither NaN nor infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    if pd.isna(value) or (isinstance(value, float) and math.isinf(value)):
        return None
    return value


def _terminal(frame: pd.DataFrame) -> str:
    header, *rows = _aligned(frame, escape=str)
    rule = ["-" * cell_len(name) for name in header]
    return "".join("  ".join(row).rstrip() + "\n" for row in [header, rule, *rows])


def _markdown(frame: pd.DataFrame) -> str:
    header, *rows = _aligned(frame, escape=partial(_MARKDOWN.sub, r"\\\g<0>"))
    rule = [
        "-" * max(cell_len(name) - 1, 1) + (":" if is_numeric(column) else "-")
        for name, (_, column) in zip(header, frame.items(), strict=True)
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])


def _aligned(frame: pd.DataFrame, escape: Callable[[str], str]) -> list[list[str]]:
    """The header and the rows as cells of one line, each padded to the width of its column."""
    columns = []
    for name, column in frame.items():
        numeric = is_numeric(column)
        cells = [escape(one_line(str(name)))]
        cells += [text if numeric else escape(text) for text in readable(column)]
        lengths = [cell_len(cell) for cell in cells]
        gaps = [" " * gap for gap in max(lengths) - np.array(lengths)]
        pairs = zip(gaps, cells, strict=True) if numeric else zip(cells, gaps, strict=True)
        columns.append(["".join(pair) for pair in pairs])
    return [list(row) for row in zip(*columns, strict=True)] or [[]]


_RENDERERS: dict[Format, Callable[[pd.DataFrame], str]] = {
    Format.TABLE: _terminal,
    Format.CSV: partial(_delimited, separator=","),
    Format.JSON: _json,
    Format.MARKDOWN: _markdown,
}
_FILES: dict[str, Callable[[pd.DataFrame], str | bytes]] = {
    ".csv": _RENDERERS[Format.CSV],
    ".tsv": partial(_delimited, separator="\t"),
    ".parquet": lambda frame: frame.to_parquet(index=False),
    ".json": _json,
    ".md": _markdown,
    ".txt": _terminal,
}
_DOCUMENTS = {
    ".tex": "raysim.tables.latex:latex",
    ".docx": "raysim.tables.word:word",
    ".xlsx": "raysim.tables.excel:excel",
}
"""By name, so that their libraries are imported only when they are used."""
