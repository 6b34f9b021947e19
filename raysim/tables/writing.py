"""Printing and saving tables. Text stays text in every format, and numbers stay numbers."""

import json
import math
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
from rich.cells import cell_len

from raysim.errors import RaysimError
from raysim.tables.destinations import check_kind, check_unnamed, destination, explained
from raysim.tables.formats import Format

DECIMALS = 4

_FORMULA = r"\s*[=+\-@]|[\t\r]"
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
# A figure, perhaps with its standard error and its count, as summaries print them.
_FIGURE = rf"\s*<?{_NUMBER}(?: \(\s*{_NUMBER}\))?(?: n=\d+)?\s*"
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
# An underscore between two letters or digits has no meaning in Markdown.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    # At the start of a row, these would be read as arguments of the line break before it.
    | {"[": "{[}", "*": "{*}"}
)


def render(frame: pd.DataFrame, format: Format | str = Format.TABLE) -> str:
    """The columns of `frame`, without its index, as text that ends in a line break.

    CSV and JSON keep every digit. The other formats are for reading, and round.
    """
    return _RENDERERS[Format(format)](frame)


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
    for digits in range(6, 18):
        texts = [level if isinstance(level, str) else f"{level:.{digits}g}" for level in levels]
        if len({" ".join(_CONTROL.sub(" ", text).split()) for text in texts}) == len(texts):
            return texts
    return [json.dumps(level, ensure_ascii=False).replace(" ", "␣") for level in levels]


def write(frame: pd.DataFrame, path: str | Path, beside: Mapping[Path, pd.DataFrame] = {}) -> None:
    """Save `frame` in the format that the suffix names, whole or not at all.

    The tables `beside` it go to files that the user didn't name, and so never change one.
    """
    path = checked_destination(path)
    suffix = path.suffix.lower()
    others = {other: _encoded(_FILES[suffix](table)) for other, table in beside.items()}
    for other, content in others.items():
        check_unnamed(other, content)
    for place, content in {path: _encoded(_FILES[suffix](frame)), **others}.items():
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


def _encoded(content: str | bytes) -> bytes:
    return content.encode(errors="backslashreplace") if isinstance(content, str) else content


def checked_destination(path: str | Path) -> Path:
    """`path`, if `write` knows its suffix. Call this before the work that makes the table."""
    path = Path(path)
    if path.suffix.lower() not in _FILES:
        raise RaysimError(f"Can't write {path}: end its name in one of {', '.join(_FILES)}.")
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
    return texts.mask(texts.str.match(_FORMULA) & ~texts.str.fullmatch(_NUMBER), "'" + texts)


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
        "-" * max(cell_len(name) - 1, 1) + (":" if _is_numeric(column) else "-")
        for name, (_, column) in zip(header, frame.items(), strict=True)
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])


def _latex(frame: pd.DataFrame) -> str:
    cells = _aligned(frame, escape=lambda text: text.translate(_LATEX), number=_latex_number)
    header, *rows = (" & ".join(row) + r" \\" for row in cells)
    alignment = "".join("r" if _is_numeric(column) else "l" for _, column in frame.items())
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _latex_number(text: str) -> str:
    if len(words := re.sub(r"\( +", "(", text).split()) > 1:
        return " ".join(f"${word}$" for word in words)
    mantissa, _, exponent = text.strip().replace("inf", r"\infty").partition("e")
    if exponent:
        return rf"${mantissa} \times 10^{{{int(exponent)}}}$"
    return mantissa and f"${mantissa}$"


def _aligned(
    frame: pd.DataFrame, escape: Callable[[str], str], number: Callable[[str], str] = str
) -> list[list[str]]:
    """The header and the rows as cells of one line, each padded to the width of its column."""
    columns = []
    for name, column in frame.items():
        numeric = _is_numeric(column)
        cells = [escape(_CONTROL.sub(" ", str(name)))]
        cells += [(number if numeric else escape)(text) for text in _readable(column)]
        lengths = [cell_len(cell) for cell in cells]
        gaps = [" " * gap for gap in max(lengths) - np.array(lengths)]
        pairs = zip(gaps, cells, strict=True) if numeric else zip(cells, gaps, strict=True)
        columns.append(["".join(pair) for pair in pairs])
    return [list(row) for row in zip(*columns, strict=True)] or [[]]


def _is_numeric(column: "pd.Series[Any]") -> bool:
    if column.dtype.kind != "O":
        return column.dtype.kind in "iuf"
    texts = column.dropna().astype("str")
    # Whole numbers alone are more likely ids.
    is_formatted = texts.str.contains(r"[.(]").any()
    return bool(is_formatted and (texts.str.fullmatch(_FIGURE) | (texts == "")).all())


def _readable(column: "pd.Series[Any]") -> list[str]:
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
        return _CONTROL.sub(" ", str(value))
    if 0 < abs(value) < 10**-DECIMALS or abs(value) >= 1e15:
        return f"{value:.1e}"
    return f"{value:z.{decimals}f}"


_RENDERERS: dict[Format, Callable[[pd.DataFrame], str]] = {
    Format.TABLE: _terminal,
    Format.CSV: partial(_delimited, separator=","),
    Format.JSON: _json,
    Format.MARKDOWN: _markdown,
    Format.LATEX: _latex,
}
_FILES: dict[str, Callable[[pd.DataFrame], str | bytes]] = {
    ".csv": _RENDERERS[Format.CSV],
    ".tsv": partial(_delimited, separator="\t"),
    ".parquet": lambda frame: frame.to_parquet(index=False),
    ".json": _json,
    ".md": _markdown,
    ".tex": _latex,
    ".txt": _terminal,
}
