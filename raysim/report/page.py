"""What a report is made of. Nothing here knows what the report is about.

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

All text is shown as text, so nothing needs escaping. `raysim.dashboards.theme` has the colours,
and the encodings that keep levels in order and users' labels out of Vega's expressions.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from raysim.dashboards.theme import Chart, themed
from raysim.errors import RaysimError, unknown
from raysim.report.images import save_chart
from raysim.tables.writing import write, write_whole

Chosen = Mapping[str, str]
"""The option that each selector shows."""


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Facts:
    """Named values, one a line."""

    items: Mapping[str, str]


@dataclass(frozen=True)
class Notice:
    """A paragraph that must not be missed, such as a verdict or a warning."""

    text: str


@dataclass(frozen=True)
class Folded:
    """A list that opens on a click."""

    title: str
    items: Sequence[str]


@dataclass(frozen=True)
class Figure:
    """An Altair chart without a `configure`, for the theme gives that. Keep it under 900 pixels."""

    name: str
    caption: str
    chart: Chart


@dataclass(frozen=True, eq=False)
class Views:
    """A figure with selectors, each of which keeps the rows with one value of a column.

    `draw(rows, chosen)` makes the chart. A page calls it once, with stand-ins for both arguments
    that the browser fills in. So pass `rows` to `alt.Chart` as it is, and use a value of `chosen`
    only as a whole title. Figures that share one frame share its bytes in the page.
    """

    name: str
    caption: str
    rows: pd.DataFrame
    selectors: Mapping[str, str]
    """Each selector's label, and its column. Options are in the order of the categories."""
    draw: Callable[[Any, Chosen], Chart]


@dataclass(frozen=True, eq=False)
class Table:
    """A sortable table, in pages if it is long. Its column names are its headings.

    Floats get three decimals, so give text for any other look. Text that starts with a number
    sorts as that number, and a categorical column sorts in the order of its categories.
    """

    name: str
    caption: str
    rows: pd.DataFrame
    selectors: Sequence[str] = ()
    """The columns that the page shows as selectors."""
    numbers: pd.DataFrame | None = None
    """If `rows` has numbers as text: the same rows with the numbers themselves, for programs."""


Block = str | Bullets | Facts | Notice | Folded | Figure | Views | Table


@dataclass(frozen=True)
class Section:
    """A section without blocks is left out."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    sections: Sequence[Section]

    def html(self) -> str:
        """One file that needs no network."""
        from raysim.report.rendering import render_page

        return render_page(self)

    def save(self, path: str | Path) -> None:
        write_whole(Path(path), self.html())

    def exhibits(self) -> dict[str, Figure | Views | Table]:
        """The figures and tables, by name."""
        return {b.name: b for b in self._blocks() if isinstance(b, Figure | Views | Table)}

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
        return {b.name: self.chart(b.name) for b in self._blocks() if isinstance(b, Figure | Views)}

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
        columns = [_match("selector", label, table.selectors) for label in show or {}]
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
        exhibits = self.exhibits()
        return exhibits[_match("figure or table", name, list(exhibits))]

    def _blocks(self) -> Iterator[Block]:
        return (block for section in self.sections for block in section.blocks)


def options(column: "pd.Series[Any]") -> list[str]:
    """The values that occur, in the order of the categories or else of the rows."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.drop_duplicates().sort_values()
    return [str(value) for value in column.dropna().unique()]


def selected(
    rows: pd.DataFrame, selectors: Mapping[str, str], show: Chosen
) -> tuple[pd.DataFrame, Chosen]:
    """The rows that the selectors keep. One that `show` doesn't set takes its first option."""
    chosen = {}
    for label, option in show.items():
        label = _match("selector", label, list(selectors))
        chosen[label] = _match(label.lower(), option, options(rows[selectors[label]]))
        rows = rows[rows[selectors[label]].astype("str") == chosen[label]]
    for label, column in selectors.items():
        if label not in chosen and len(rows):
            chosen[label] = options(rows[column])[0]
            rows = rows[rows[column].astype("str") == chosen[label]]
    return rows, chosen


def _match(kind: str, name: str, valid: Sequence[str]) -> str:
    for candidate in [name] if name in valid else valid:
        if candidate.casefold() == name.casefold():
            return candidate
    raise unknown(kind, name, valid)
