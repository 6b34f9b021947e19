"""A table in LaTeX: a `tabular` if it fits on a page, and otherwise a `longtable`."""

import math
import re
from functools import lru_cache

import pandas as pd

from raysim.tables.latex_text import Sign, escaped, joined, signs
from raysim.tables.typesetting import (
    GAP,
    Column,
    Typeset,
    letters_width,
    panels,
    spans,
    total_width,
)

_MOST_LINES = 40
"""Of a `tabular`, which leaves room on the page for a caption."""
_BREAK = Sign(r"\allowbreak{}", 0)


def latex(frame: pd.DataFrame, note: str = "", caption: str = "") -> str:
    """With a `caption` the table gets a number, and needs no float around it."""
    tables = panels(frame, note, _width)
    parts = [part for table in tables for part in table.parts if part]
    long = bool(caption) or sum(map(_lines, parts)) + len(tables) > _MOST_LINES
    texts = {caption, *(text for table in tables for text in (table.title, *table.notes))}
    texts.update(t for part in parts for c in part for t in (c.spanner, c.heading, *c.cells))
    lines = [rf"% Needs \usepackage{{booktabs{',longtable' * long}}}."]
    if any(sign.transliterated for text in texts for sign in signs(text)):
        lines.append("% Letters that pdfLaTeX lacks are transliterated. A .docx file keeps them.")
    for table in tables:
        lines += _panel(table, caption * (table is tables[0]), long=long)
    return "\n".join([*lines, ""])


def _panel(table: Typeset, caption: str, *, long: bool) -> list[str]:
    lines = [
        rf"\par\begingroup\fontsize{{{table.size}}}{{{table.size + 2}}}\selectfont",
        rf"\setlength{{\tabcolsep}}{{{GAP / 2 * table.size:g}pt}}",
    ]
    for number, part in enumerate(filter(None, table.parts)):
        setter = _Setter(part, table.size, table.title)
        if long:
            lines += setter.longtable("" if number else caption, continued=number > 0)
        else:
            lines += setter.tabular()
    for text in table.notes:
        lines.append(rf"\nopagebreak{{\raggedright\noindent {_breakable(text, 20)}\par}}")
    return [*lines, r"\endgroup\medskip"]


class _Setter:
    def __init__(self, columns: list[Column], size: int, title: str) -> None:
        self.columns, self.size, self.title = columns, size, title
        self.alignment = "@{}" + "".join("r" if c.numeric else "l" for c in columns) + "@{}"

    def tabular(self) -> list[str]:
        return [
            rf"\noindent\begin{{tabular}}{{{self.alignment}}}",
            *self._above(self.title),
            *self._head(fixed=False),
            *self._rows(),
            r"\bottomrule",
            r"\end{tabular}\par\nopagebreak\smallskip",
        ]

    def longtable(self, caption: str, *, continued: bool) -> list[str]:
        """Headings of fixed width align the pages in one run of LaTeX."""
        head = self._head(fixed=True)
        again = self._above(f"{self.title} Continued")
        first = again if continued else self._above(self.title)
        if caption:
            first = [rf"\caption{{{_breakable(caption, 20)}}} \\", *first]
        return [
            r"\setlength{\LTpost}{\smallskipamount}\setlength{\LTcapwidth}{\linewidth}",
            rf"\begin{{longtable}}{'[c]' if caption else '[l]'}{{{self.alignment}}}",
            *[*first, *head, r"\endfirsthead"],
            *[*again, *head, r"\endhead"],
            r"\bottomrule\endfoot",
            *self._rows(),
            # A longtable takes a number even if it has no caption to show it in.
            r"\end{longtable}" + r"\addtocounter{table}{-1}" * (not caption),
        ]

    def _above(self, text: str) -> list[str]:
        """A line of italics that takes no width from the columns."""
        if not text:
            return []
        box = self._box(text.strip(), max(total_width(self.columns), 10), "b")
        return [
            rf"\multicolumn{{{len(self.columns)}}}{{@{{}}l@{{}}}}{{\rlap{{\itshape {box}}}}} \\"
        ]

    def _head(self, *, fixed: bool) -> list[str]:
        spanners, rules, start = [], [], 1
        for span in spans(self.columns):
            end = start + len(span) - 1
            text = self._box(span[0].spanner, total_width(span), "b", r"\centering")
            edges = "@{}" * (start == 1) + "c" + "@{}" * (end == len(self.columns))
            spanners.append(text and rf"\multicolumn{{{len(span)}}}{{{edges}}}{{{text}}}")
            trim = "l" * (start > 1) + "r" * (end < len(self.columns))
            rules += [rf"\cmidrule({trim}){{{start}-{end}}}"] * bool(text)
            start = end + 1
        headings = [
            self._box(
                c.heading, c.width, "b", r"\raggedleft" if c.numeric else r"\raggedright", fixed
            )
            for c in self.columns
        ]
        above = [_row(spanners), " ".join(rules)] if rules else []
        return [r"\toprule", *above, _row(headings), r"\midrule"]

    def _rows(self) -> list[str]:
        columns = []
        for column in self.columns:
            code = {
                text: _number(text) if column.numeric else self._box(text, column.width, "t")
                for text in set(column.cells)
            }
            columns.append([code[text] for text in column.cells])
        return [_row(list(cells)) for cells in zip(*columns, strict=True)]

    def _box(
        self, text: str, width: float, edge: str, align: str = r"\raggedright", fixed: bool = False
    ) -> str:
        """The text as it is if it fits, and otherwise as a paragraph of this width."""
        if _width(text, False) <= width + 1e-6 and not fixed:
            return escaped(text)
        points = math.floor(10 * width * self.size) / 10
        return rf"\parbox[{edge}]{{{points}pt}}{{{align}\strut {_breakable(text, width)}\strut}}"


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _lines(columns: list[Column]) -> int:
    """About the height of a part, and rather more."""
    heights = [
        [
            1 if (share := _width(text, c.numeric) / c.width) < 1.001 else math.ceil(1.4 * share)
            for text in (c.spanner, c.heading, *c.cells)
        ]
        for c in columns
    ]
    return 1 + sum(map(max, zip(*heights, strict=True)))


def _breakable(text: str, width: float) -> str:
    """A word that is too wide breaks after an underscore if that is enough, and else anywhere."""
    words = []
    for word in text.split():
        parts = signs(word)
        if _width(word, False) > width + 1e-6:
            parts = []
            for piece in filter(None, re.split(r"(?<=[_/:])", word)):
                if _width(piece, False) > width + 1e-6:
                    parts += [part for sign in signs(piece) for part in (sign, _BREAK)]
                else:
                    parts += [*signs(piece), _BREAK]
            parts = parts[:-1]
        # TeX reads at most 200,000 characters in a line.
        words.append("%\n".join(joined(parts[i : i + 200]) for i in range(0, len(parts), 200)))
    words = list(filter(None, words))
    return "\n".join(" ".join(words[i : i + 50]) for i in range(0, len(words), 50))


@lru_cache(2**16)
def _width(text: str, numeric: bool) -> float:
    if numeric:
        return letters_width(re.sub(r"e\+?", "×10", text).replace("-", "−").replace("inf", "W"))
    return sum(sign.width for sign in signs(text))


def _number(text: str) -> str:
    """In math mode, for the minus sign. Braces keep a sign from being spaced as an operator."""
    text = re.sub(r"[<=,]", r"{\g<0>}", text.replace("( ", "(")).replace("%", r"\%")
    text = re.sub(r"[eE]([+-]?\d+)", lambda power: rf"{{\times}}10^{{{int(power[1])}}}", text)
    words = text.replace("inf", r"\infty").replace("–", "$--$").split()
    return " ".join(word if word == "to" else f"${word}$" for word in words)
