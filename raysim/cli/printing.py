"""Results on standard output, and remarks on standard error."""

import math
import shutil
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from raysim.tables.formats import Format

if TYPE_CHECKING:
    import pandas as pd

    from raysim.analysis.summary import Summary

FOR_PROGRAMS = (Format.CSV, Format.JSON)
"""These get numbers with every digit, and never a figure such as `0.31 (0.02)`."""


def say(text: str) -> None:
    print(text, file=sys.stderr)


def print_table(
    table: "pd.DataFrame", format: Format, factors: Sequence[str] = (), **words: str
) -> None:
    """The columns named in `factors` hold levels, which rounding must not merge.

    `words` are the `note` and the `caption` of `render`.
    """
    from raysim.tables.writing import render, with_distinct

    table = table if format in FOR_PROGRAMS else with_distinct(table, factors)
    print(render(table, format, **words), end="", flush=True)


def print_pages(pages: Iterable["pd.DataFrame"], format: Format, legend: str = "") -> None:
    from raysim.analysis.display import titled

    print("\n".join(titled(page, format, legend) for page in pages), end="", flush=True)


def print_summary(summary: "Summary", format: Format, across: Sequence[str] = ()) -> None:
    from raysim.analysis.display import spread_page, summary_pages
    from raysim.analysis.measures import ABSOLUTE_BIAS

    if format in FOR_PROGRAMS:
        print_table(summary.spread(summary.wide(), across) if across else summary.wide(), format)
        return
    legend = "Monte Carlo standard errors are in parentheses."
    if ABSOLUTE_BIAS in summary.names and "versus" not in summary.labels:
        legend += (
            f" Without any bias, a cell's {ABSOLUTE_BIAS} is about 0.8 × empirical_se / √reps."
        )
    if across:
        table, note = spread_page(summary, across)
        print_table(table, format, note=f"{legend} {note}".strip())
        if note and format != Format.LATEX:
            say(note)
    else:
        print_pages(summary_pages(summary, width(format)), format, legend)
    say(legend)


def width(format: Format) -> float:
    return shutil.get_terminal_size((120, 24)).columns if format == Format.TABLE else math.inf


@contextmanager
def caveats() -> Iterator[None]:
    """Print each caveat once, below the table, where it is seen."""
    from raysim.analysis.results import Caveat

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", Caveat)
        try:
            yield
        finally:
            for text in dict.fromkeys(str(warning.message) for warning in caught):
                say(f"Note: {text}")
