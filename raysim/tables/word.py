"""A table as a Word document on A4, with three rules and headings that repeat on each page."""

import io
from typing import Any

import docx
import pandas as pd
from docx.enum.table import WD_CELL_VERTICAL_ALIGNMENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Mm, Pt

from raysim.errors import RaysimError
from raysim.tables.readable import one_line
from raysim.tables.typesetting import GAP, Column, letters_width, panels, spans

MOST_CELLS = 200_000


def word(frame: pd.DataFrame, note: str = "", caption: str = "") -> bytes:
    if frame.size > MOST_CELLS:
        raise RaysimError(
            f"A table of {frame.size:,} values is too large for Word. Save it as .xlsx or .csv."
        )
    tables = panels(frame, note, lambda text, numeric: letters_width(_shown(text, numeric)))
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    page = document.sections[0]
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Inches(1)
    style = document.styles["Normal"]
    style.font.name, style.font.size = "Times New Roman", Pt(min(t.size for t in tables))
    style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(1.5)
    style.paragraph_format.line_spacing = 1
    if caption:
        document.add_paragraph().add_run(_shown(one_line(caption))).italic = True
    for table in tables:
        for number, part in enumerate(filter(None, table.parts)):
            if above := f"{table.title} {'Continued' * bool(number)}".strip():
                between = document.add_paragraph()
                between.add_run(_shown(above)).italic = True
                between.paragraph_format.space_before = Pt(12)
                between.paragraph_format.keep_with_next = True
            _fill(document.add_table(0, len(part)), part, table.size)
        for text in table.notes:
            document.add_paragraph(_shown(text))
    document.save(file := io.BytesIO())
    return file.getvalue()


def _fill(table: Any, columns: list[Column], size: int) -> None:
    table.autofit = False
    margins = _child(table._tbl.tblPr, "tblCellMar", before="tblLook")
    for side in "left", "right":
        _child(margins, side, w=round(20 * size * GAP / 2), type="dxa")
    for place, column in zip(table.columns, columns, strict=True):
        place.width = Pt(size * (column.width + GAP))

    def row(texts: list[str], *, heading: bool = False) -> Any:
        added = table.add_row()
        _child(added._tr.get_or_add_trPr(), "cantSplit")
        if heading:
            _child(added._tr.trPr, "tblHeader")
        for cell, text, column in zip(added.cells, texts, columns, strict=True):
            paragraph = cell.paragraphs[0]
            paragraph.add_run(_shown(text, column.numeric and not heading))
            if column.numeric:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
            if heading:
                cell.vertical_alignment = WD_CELL_VERTICAL_ALIGNMENT.BOTTOM
                paragraph.paragraph_format.keep_with_next = True
        return added

    if any(column.spanner for column in columns):
        cells, start = row([""] * len(columns), heading=True).cells, 0
        for span in spans(columns):
            cell = cells[start].merge(cells[start + len(span) - 1])
            cell.text = _shown(span[0].spanner)
            cell.paragraphs[0].alignment = WD_ALIGN_PARAGRAPH.CENTER
            start += len(span)
    for cell in row([column.heading for column in columns], heading=True).cells:
        borders = _child(cell._tc.get_or_add_tcPr(), "tcBorders", before="vAlign")
        _child(borders, "bottom", val="single", sz=4)
    for texts in zip(*(column.cells for column in columns), strict=True):
        row(list(texts))
    borders = _child(table._tbl.tblPr, "tblBorders", before="tblLayout")
    for side in "top", "bottom":
        _child(borders, side, val="single", sz=8)


def _shown(text: str, numeric: bool = False) -> str:
    text = text.encode(errors="backslashreplace").decode()
    return text.replace("-", "−").replace("( ", "(") if numeric else text


def _child(parent: Any, tag: str, before: str = "", **attributes: object) -> Any:
    """python-docx has no calls for rules and repeated headings. Word minds the order of tags."""
    child = OxmlElement(f"w:{tag}", {qn(f"w:{k}"): str(v) for k, v in attributes.items()})
    if before:
        parent.find(qn(f"w:{before}")).addprevious(child)
    else:
        parent.append(child)
    return child
