"""What a page is made of. All text is shown as text, so nothing needs escaping.

`raysim.report.charts.theme` has the colours, and the encodings that keep levels in order and users'
labels out of Vega's expressions.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from raysim.report.charts.theme import Chart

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
    filters: Mapping[str, str] = field(default_factory=dict)
    """Further selectors, which keep all rows unless they are set."""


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
    """If `rows` has numbers as text: the numbers themselves, for programs."""
    subject: str | None = None
    """The column that completes the names of measures, as an estimand does in `Bias, slope`."""


Block = str | Bullets | Facts | Notice | Folded | Figure | Views | Table


@dataclass(frozen=True)
class Section:
    """A section without blocks is left out."""

    title: str
    blocks: Sequence[Block]


def exhibits(sections: Sequence[Section]) -> dict[str, Figure | Views | Table]:
    """The figures and tables, by name."""
    blocks = (block for section in sections for block in section.blocks)
    return {block.name: block for block in blocks if isinstance(block, Figure | Views | Table)}


def options(column: "pd.Series[Any]") -> list[str]:
    """The values that occur, in the order of the categories or else of the rows."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.drop_duplicates().sort_values()
    return [str(value) for value in column.dropna().unique()]
