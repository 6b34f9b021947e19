"""`raysim summary`, `anova`, `sql` and `diff`."""

import csv
import math
import shutil
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from raysim.errors import RaysimError
from raysim.tables.formats import Format

if TYPE_CHECKING:
    import pandas as pd

    from raysim.workflows.analyse import Analysis

app = typer.Typer()

_DATA_FORMATS = (Format.CSV, Format.JSON)

Source = Annotated[
    str, typer.Argument(metavar="RUN", help="A run, or a file of results from other software.")
]
Output = Annotated[Format, typer.Option("--format", help="How to print the table.")]
Measures = Annotated[
    list[str] | None, typer.Option("--measure", metavar="M1,M2", help="Only these measures.")
]
Drop = Annotated[
    Literal["method", "all"],
    typer.Option(help="Leave a failed replication out for its own method, or for all methods."),
]
Factors = Annotated[
    list[str] | None, typer.Option(metavar="F1,F2", help="For a file: its design factors.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ROLE=NAME,...",
        help="For a file: its columns for rep, method, status, parameter, truth, estimate, se, "
        "lower, upper and p.",
    ),
]
Truth = Annotated[float | None, typer.Option(help="For a file: the true value.")]
Common = Annotated[
    list[str] | None,
    typer.Option(metavar="F1,F2", help="For a file: factors with common random numbers."),
]


@app.command()
def summary(
    run: Source,
    by: Annotated[
        list[str] | None, typer.Option(metavar="F1,F2", help="Average over all other factors.")
    ] = None,
    measure: Measures = None,
    versus: Annotated[
        str | None, typer.Option(metavar="METHOD", help="Paired differences from this method.")
    ] = None,
    drop: Drop = "method",
    long: Annotated[bool, typer.Option("--long", help="Give each measure a row.")] = False,
    format: Output = Format.TABLE,
    factors: Factors = None,
    columns: Columns = None,
    truth: Truth = None,
    common: Common = None,
) -> None:
    """Bias, RMSE and the other measures, with their Monte Carlo standard errors."""
    from raysim.analysis.display import summary_pages

    with _notes():
        found = _open(run, factors, columns, truth, common).summarise(
            _split(by), measures=_split(measure), versus=versus, drop=drop
        )
        if long or format in _DATA_FORMATS:
            _print(found.long() if long else found.wide(), format)
        else:
            _print_pages(summary_pages(found, _width(format)), format)
            print("Monte Carlo standard errors are in parentheses.", file=sys.stderr)


@app.command()
def anova(
    run: Source,
    outcome: Annotated[
        list[str] | None, typer.Option(metavar="Y1,Y2", help="The measures to explain.")
    ] = None,
    formula: Annotated[str | None, typer.Option(help="Such as 'a * b + covariate'.")] = None,
    type: Annotated[
        int | None, typer.Option(metavar="1|2|3", help="The type of the sums of squares.")
    ] = None,
    level: Annotated[
        Literal["cell", "replication"], typer.Option(help="What one observation is.")
    ] = "cell",
    method: Annotated[
        list[str] | None, typer.Option(metavar="M1,M2", help="Only these methods.")
    ] = None,
    drop: Drop = "method",
    format: Output = Format.TABLE,
    factors: Factors = None,
    columns: Columns = None,
    truth: Truth = None,
    common: Common = None,
) -> None:
    """Factorial ANOVA with effect sizes. Without flags, the tables that the study asks for."""
    from raysim.analysis.display import anova_pages

    with _notes():
        table = _open(run, factors, columns, truth, common).anova(
            _split(outcome),
            formula=formula,
            type=type,
            level=level,
            methods=_split(method),
            drop=drop,
        )
        if format in _DATA_FORMATS:
            _print(table, format)
        else:
            _print_pages(anova_pages(table, _width(format)), format)


@app.command()
def sql(
    run: Source,
    query: Annotated[
        str, typer.Argument(help="SQL, a .sql file, or a name: summary, failures or timing.")
    ],
    format: Output = Format.TABLE,
    factors: Factors = None,
    columns: Columns = None,
    truth: Truth = None,
) -> None:
    """Query the views `replications` and `estimates` with DuckDB."""
    with _notes():
        _print(_open(run, factors, columns, truth, None).sql(query), format)


@app.command()
def diff(
    before: Annotated[str, typer.Argument(metavar="RUN", help="The baseline.")],
    after: Annotated[str, typer.Argument(metavar="RUN", help="The run to compare with it.")],
    measure: Measures = None,
    alpha: Annotated[float, typer.Option(help="The chance of any false alarm.")] = 0.05,
    everything: Annotated[bool, typer.Option("--all", help="Also show what agrees.")] = False,
    format: Output = Format.TABLE,
) -> None:
    """What differs beyond Monte Carlo error. The exit status is 1 if anything does."""
    from raysim.analysis.display import diff_page
    from raysim.workflows.analyse import open_run

    with _notes():
        tests = open_run(before).diff(open_run(after), measures=_split(measure), alpha=alpha)
        shown = tests if everything else tests[tests["differs"]]
        if format in _DATA_FORMATS:
            _print(shown, format)
        elif len(shown):
            _print_pages([diff_page(shown)], format)
    pairing = "paired" if tests["paired"].all() else "unpaired"
    verdict = f"{tests['differs'].sum():,} of {len(tests):,} {pairing} comparisons differ"
    print(f"{verdict} beyond Monte Carlo error.", file=sys.stderr)
    raise typer.Exit(int(tests["differs"].any()))


def _open(
    source: str,
    factors: list[str] | None,
    columns: list[str] | None,
    truth: float | None,
    common: list[str] | None,
) -> "Analysis":
    from raysim.workflows.analyse import open_results, open_run

    path = Path(source).expanduser()
    if not path.is_file() and not (factors or columns or common or truth is not None):
        return open_run(source)
    if path.is_dir():
        raise RaysimError(
            f"{source} is a folder. --factors, --columns, --truth and --common describe a file."
        )
    roles = {}
    for pair in _split(columns) or []:
        role, equals, name = pair.partition("=")
        if not equals:
            raise RaysimError(f"--columns takes ROLE=NAME, such as estimate=b, and got {pair!r}.")
        roles[role.strip()] = name.strip()
    return open_results(
        source, factors=_split(factors), columns=roles, truth=truth, common=_split(common)
    )


def _split(options: list[str] | None) -> list[str] | None:
    """The names in a repeated option. Double quotes protect a comma, as in CSV."""
    if options is None:
        return None
    rows = csv.reader(options, skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def _width(format: Format) -> float:
    return shutil.get_terminal_size((120, 24)).columns if format == Format.TABLE else math.inf


def _print(table: "pd.DataFrame", format: Format) -> None:
    from raysim.tables.writing import render

    print(render(table, format), end="")


def _print_pages(pages: Iterable["pd.DataFrame"], format: Format) -> None:
    from raysim.analysis.display import titled
    from raysim.tables.writing import render

    texts = (titled(page) if format == Format.TABLE else render(page, format) for page in pages)
    print("\n".join(texts), end="", flush=True)


@contextmanager
def _notes() -> Iterator[None]:
    """Print each caveat once, below the table, where it is seen."""
    from raysim.analysis.results import Caveat

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", Caveat)
        try:
            yield
        finally:
            sys.stdout.flush()
            for text in dict.fromkeys(str(warning.message) for warning in caught):
                print(f"Note: {text}", file=sys.stderr)
