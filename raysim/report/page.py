"""A report as an object. Nothing here knows what the report is about.

page = Page("Title", "One line below it", [
    Section("Fit", [
        "A paragraph.",
        Figure("criteria", "A caption.", alt.Chart(frame).mark_point().encode(...)),
        Table("models", "A caption.", frame),
    ]),
])
page.save("report.html")             # or page.html()
page.export("criteria", "fit.pdf")   # .svg, .png, .pdf; for a table .tex, .docx, .xlsx, .csv
page.charts()["criteria"]            # for a notebook
"""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from raysim.errors import RaysimError
from raysim.report import choosing
from raysim.report.blocks import Figure, Section, Table, Views, exhibits
from raysim.report.charts.theme import Chart, captioned, themed
from raysim.report.choosing import Names, Show
from raysim.report.images import save_chart
from raysim.report.rendering import render_page
from raysim.report.shaping import Columns, Shape, label_columns
from raysim.tables.destinations import data_files, protect
from raysim.tables.writing import ROUNDED, write, write_whole

PAGE_SUFFIXES = (".html", ".htm")


def path_digest(path: str | Path) -> str:
    """Stands for a file's place in what may be passed on, where the path would tell too much."""
    place = os.path.realpath(Path(path).expanduser()).casefold()
    return hashlib.sha256(os.fsencode(place)).hexdigest()


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    sections: Sequence[Section]
    names: Names = field(default_factory=dict)
    """The words that this page has for the names that other commands take."""
    sources: Sequence[str | Path] = ()
    """Files that no export may replace, besides the data that this process has read."""
    source_digests: Sequence[str] = ()
    """More such files, known only by their `path_digest`."""

    def html(self) -> str:
        """One file that needs no network."""
        return render_page(self.title, self.subtitle, self.sections)

    def save(self, path: str | Path) -> None:
        write_whole(Path(path), self.html(), replacing=PAGE_SUFFIXES)

    def exhibits(self) -> dict[str, Figure | Views | Table]:
        """The figures and tables, by name."""
        return exhibits(self.sections)

    def contents(self) -> pd.DataFrame:
        """The name, kind and selectors of each figure and table."""
        rows = [
            (name, "table" if isinstance(b, Table) else "figure", ", ".join(_selectors(b)))
            for name, b in self.exhibits().items()
        ]
        return pd.DataFrame(rows, columns=["name", "kind", "selectors"])

    def charts(self) -> dict[str, Chart]:
        """Every figure, as the page first shows it."""
        figures = (name for name, b in self.exhibits().items() if not isinstance(b, Table))
        return {name: self.chart(name) for name in figures}

    def chart(self, name: str, show: Show | None = None, *, caption: str | None = None) -> Chart:
        """One figure, headed by its selectors' options and its caption. `show` sets those."""
        figure = self.exhibit(name)
        if isinstance(figure, Table):
            raise RaysimError(f"{name} is a table, and not a figure.")
        caption = figure.caption if caption is None else caption
        if isinstance(figure, Figure):
            choosing.narrowed(pd.DataFrame(), {}, show or {}, {})
            return themed(captioned(figure.chart, "", caption))
        rows, kept = choosing.narrowed(figure.rows, _selectors(figure), show or {}, self.names)
        for label in figure.selectors:
            if len(left := kept.get(label, ())) > 1:
                raise RaysimError(
                    f"A figure shows one {label.lower()}. Choose among: {'; '.join(left[:20])}."
                )
        rows, chosen = choosing.first_options(rows, figure.selectors)
        heading = choosing.described({label: [text] for label, text in chosen.items()} | kept)
        return themed(captioned(figure.draw(rows, chosen), heading, caption))

    def table(
        self,
        name: str,
        show: Show | None = None,
        *,
        columns: Columns = None,
        across: Columns = None,
        mcse: bool = True,
        numbers: bool = False,
    ) -> pd.DataFrame:
        """One table, with the rows that `show` keeps.

        `columns` chooses among its measures, and `across` gives a column to each level of some
        factors, or to each method. Without `mcse`, only a note gives the largest. That note is in
        `attrs["note"]`. With `numbers`, nothing is rounded, and an MCSE has a column of its own.
        """
        table = self.exhibit(name)
        if not isinstance(table, Table):
            raise RaysimError(f"{name} is a figure, and not a table.")
        shape = Shape(show or {}, columns, across, mcse, self.names)
        return shape.applied(table, numbers=numbers)

    def export(
        self,
        name: str,
        path: str | Path,
        show: Show | None = None,
        *,
        columns: Columns = None,
        across: Columns = None,
        mcse: bool = True,
        caption: str | None = None,
    ) -> None:
        """Save one figure or table, in the format that the suffix names.

        A `caption` replaces a figure's own. A table gets it above, with a number in LaTeX.
        """
        protect(path := Path(path), [*self.sources, *data_files()])
        if path_digest(path) in self.source_digests:
            raise RaysimError(
                f"Writing {path} would replace this page's data. Choose another name."
            )
        if isinstance(self.exhibit(name), Table):
            numbers = path.suffix.lower() not in ROUNDED
            rows = self.table(
                name, show, columns=columns, across=across, mcse=mcse, numbers=numbers
            )
            write(rows, path, note=rows.attrs["note"], caption=caption or "")
        elif columns or across or not mcse:
            raise RaysimError(f"{name} is a figure, and takes no --columns, --across or --no-mcse.")
        else:
            save_chart(self.chart(name, show, caption=caption), path)

    def exhibit(self, name: str) -> Figure | Views | Table:
        known = self.exhibits()
        return known[choosing.meant("figure or table", name, list(known), {})[0]]


def _selectors(exhibit: Figure | Views | Table) -> dict[str, str]:
    """The label and the column of all that `show` can set."""
    if isinstance(exhibit, Table):
        return {label: label for label in label_columns(exhibit)}
    return {} if isinstance(exhibit, Figure) else {**exhibit.selectors, **exhibit.filters}
