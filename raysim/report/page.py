"""A report as an object. Nothing here knows what the report is about.

page = Page("Title", "One line below it", [
    Section("Fit", [
        "A paragraph.",
        Figure("criteria", "A caption.", alt.Chart(frame).mark_point().encode(...)),
        Table("models", "A caption.", frame),
    ]),
])
page.save("report.html")             # or page.html()
page.export("criteria", "fit.pdf")   # .svg, .png, .pdf; for a table .tex, .md, .csv
page.charts()["criteria"]            # for a notebook
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from raysim.errors import RaysimError
from raysim.report.blocks import Chosen, Figure, Section, Table, Views, exhibits, matched, selected
from raysim.report.charts.theme import Chart, themed
from raysim.report.images import save_chart
from raysim.report.rendering import render_page
from raysim.tables.writing import write, write_whole

PAGE_SUFFIXES = (".html", ".htm")


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    sections: Sequence[Section]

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
            (name, "table" if isinstance(b, Table) else "figure", getattr(b, "selectors", ()))
            for name, b in self.exhibits().items()
        ]
        table = pd.DataFrame(rows, columns=["name", "kind", "selectors"])
        return table.assign(selectors=table["selectors"].map(", ".join))

    def charts(self) -> dict[str, Chart]:
        """Every figure, as the page first shows it."""
        figures = (name for name, b in self.exhibits().items() if not isinstance(b, Table))
        return {name: self.chart(name) for name in figures}

    def chart(self, name: str, show: Chosen | None = None) -> Chart:
        """One figure. `show` sets its selectors."""
        figure = self.exhibit(name)
        if isinstance(figure, Table):
            raise RaysimError(f"{name} is a table, and not a figure.")
        if isinstance(figure, Figure):
            selected(pd.DataFrame(), {}, show or {})
            return themed(figure.chart)
        return themed(figure.draw(*selected(figure.rows, figure.selectors, show or {})))

    def table(
        self, name: str, show: Chosen | None = None, *, numbers: bool = False
    ) -> pd.DataFrame:
        """One table, whole but for the selectors that `show` sets.

        With `numbers`, nothing is rounded, and a value and its MCSE have a column each.
        """
        table = self.exhibit(name)
        if not isinstance(table, Table):
            raise RaysimError(f"{name} is a figure, and not a table.")
        columns = [matched("selector", label, table.selectors) for label in show or {}]
        rows = table.numbers if numbers and table.numbers is not None else table.rows
        rows, _ = selected(rows, {column: column for column in columns}, show or {})
        return rows.drop(columns=columns).reset_index(drop=True)

    def export(self, name: str, path: str | Path, show: Chosen | None = None) -> None:
        """Save one figure or table, in the format that the suffix names."""
        if isinstance(self.exhibit(name), Table):
            for_reading = Path(path).suffix.lower() in (".md", ".tex", ".txt")
            write(self.table(name, show, numbers=not for_reading), path)
        else:
            save_chart(self.chart(name, show), path)

    def exhibit(self, name: str) -> Figure | Views | Table:
        known = self.exhibits()
        return known[matched("figure or table", name, list(known))]
