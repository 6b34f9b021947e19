"""A page as one HTML file. `dashboards/page.js` draws its figures and sorts its tables."""

import logging
from collections.abc import Sequence
from typing import Any

import altair as alt
import jinja2
import numpy as np
import pandas as pd

from raysim.report.blocks import Figure, Section, Table, Views, exhibits, options
from raysim.report.charts.theme import themed
from raysim.report.choosing import first_options
from raysim.report.images import specification
from raysim.report.vega import DrawingError, drawing_library
from raysim.shipped import shipped

PAGE_ROWS = 20

_NUMBER = r"\s*[<>]?[+\-−]?\.?\d[\d,.e+\-−]*(?:%|\s*\(.*|(?: to |–)[\d.e+\-−]+)?|"


def render_page(title: str, subtitle: str, sections: Sequence[Section]) -> str:
    """If the drawing library can't be had, the page keeps its text and tables and says why."""
    sources = shipped("dashboards")
    template, style, script = (
        (sources / f"page.{suffix}").read_text("utf-8") for suffix in ("html", "css", "js")
    )
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    frames: dict[int, dict[str, Any]] = {}
    contents, previews = {}, {}
    for name, exhibit in exhibits(sections).items():
        if isinstance(exhibit, Table):
            contents[name], previews[name] = _table(exhibit, frames)
    figures = {name: b for name, b in exhibits(sections).items() if not isinstance(b, Table)}
    library = warning = ""
    try:
        library = drawing_library().result() if figures else ""
    except DrawingError as error:
        figures, warning = {}, f"The page has no figures. {error}"
        logging.getLogger("raysim").warning(warning)
    for name, figure in figures.items():
        if isinstance(figure, Figure):
            contents[name] = {"spec": specification(themed(figure.chart)), "selectors": []}
        else:
            contents[name] = _views(figure, frames)
    return environment.from_string(template).render(
        title=title,
        subtitle=subtitle,
        warning=warning,
        sections=[section for section in sections if section.blocks],
        kind=lambda block: type(block).__name__,
        previews=previews,
        content={"exhibits": contents, "frames": list(frames.values()), "pageRows": PAGE_ROWS},
        style=style,
        script=script,
        vega=library,
    )


def _views(views: Views, frames: dict[int, dict[str, Any]]) -> dict[str, Any]:
    if id(views.rows) not in frames:
        frames[id(views.rows)] = _packed(views.rows)
    stand_ins = {label: f"\0{position}" for position, label in enumerate(views.selectors)}
    return {
        "spec": specification(themed(views.draw(alt.NamedData("rows"), stand_ins))),
        "frame": list(frames).index(id(views.rows)),
        "selectors": list(views.selectors.items()),
        "filters": list(views.filters.items()),
    }


def _table(table: Table, frames: dict[int, dict[str, Any]]) -> tuple[dict[str, Any], Any]:
    """What the script needs, and the first rows for a reader without scripts."""
    position = {name: str(i) for i, name in enumerate(table.rows.columns)}
    texts = pd.DataFrame({str(i): _texts(rows) for i, (_, rows) in enumerate(table.rows.items())})
    frames[id(table)] = _packed(texts)
    selectors = {name: position[name] for name in table.selectors}
    columns = [
        {"key": key, "heading": str(name), "numeric": _is_numeric(texts[key])}
        for key, name in zip(texts.columns, table.rows.columns, strict=True)
        if name not in selectors
    ]
    first = first_options(texts, selectors)[0].drop(columns=list(selectors.values()))
    exhibit = {"frame": len(frames) - 1, "selectors": list(selectors.items()), "columns": columns}
    return exhibit, {"columns": columns, "rows": first.head(PAGE_ROWS).to_numpy().tolist()}


def _texts(column: "pd.Series[Any]") -> "pd.Series[Any]":
    if isinstance(column.dtype, pd.CategoricalDtype):
        order = dict.fromkeys([*options(column), ""])
        return column.astype("str").fillna("").astype(pd.CategoricalDtype(list(order)))
    style = {"f": "{:z,.3f}", "i": "{:,.0f}", "u": "{:,.0f}"}.get(column.dtype.kind, "{}")
    texts = column.map(style.format, na_action="ignore").astype("str").fillna("")
    return texts.str.replace("^-", "−", regex=True) if _is_numeric(texts) else texts


def _is_numeric(texts: "pd.Series[Any]") -> bool:
    return bool(texts.drop_duplicates().astype("str").str.fullmatch(_NUMBER).all())


def _packed(frame: pd.DataFrame) -> dict[str, Any]:
    """Column by column, with each text once and floats to six digits."""
    columns: dict[str, dict[str, Any]] = {}
    for name, column in frame.items():
        if column.dtype.kind == "f":
            values = column.to_numpy(float, na_value=np.nan)
            pairs = zip(values.tolist(), np.isfinite(values).tolist(), strict=True)
            columns[str(name)] = {"values": [float(f"{x:.6g}") if ok else None for x, ok in pairs]}
        elif column.dtype.kind in "iub":
            columns[str(name)] = {"values": column.tolist()}
        else:
            ordered = isinstance(column.dtype, pd.CategoricalDtype)
            codes, levels = pd.factorize(column, sort=ordered)
            columns[str(name)] = {
                "levels": list(map(str, levels)),
                "values": codes.tolist(),
                "ordered": ordered,
            }
    return {"length": len(frame), "columns": columns}
