"""`raysim report` and `export`."""

from pathlib import Path
from typing import Annotated

import typer

from raysim.cli.options import FormatOption, MethodOption, RunArgument, names, pairs
from raysim.cli.printing import FOR_PROGRAMS, print_table
from raysim.errors import RaysimError
from raysim.tables.formats import Format

app = typer.Typer()

Notes = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A report.toml with labels, text and published results."),
]


@app.command()
def report(
    run: RunArgument,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="By default, report.html in the run.")
    ] = None,
    method: MethodOption = None,
    notes: Notes = None,
) -> None:
    """One self-contained HTML page for a run, finished or not."""
    from raysim.workflows.results.analyse import open_run

    print(open_run(run).report(out, notes=notes, methods=names(method)))


@app.command()
def export(
    run: RunArgument,
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME]", help="As in its caption. Without one, list the names."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help=".svg, .png or .pdf; for a table .tex, .md or .csv."),
    ] = None,
    show: Annotated[
        list[str] | None,
        typer.Option(metavar="SELECTOR=OPTION", help="Set a selector, as on the page."),
    ] = None,
    method: MethodOption = None,
    format: FormatOption = Format.TABLE,
    notes: Notes = None,
) -> None:
    """Save one figure or table of a run's report."""
    from raysim.report.blocks import Table
    from raysim.tables.destinations import check_outputs
    from raysim.workflows.results.analyse import open_run

    check_outputs([out], [notes])
    chosen = pairs(show, "--show takes SELECTOR=OPTION, such as method=mml")
    page = open_run(run).page(notes=notes, methods=names(method))
    if name is None:
        if out or chosen:
            raise RaysimError(f"Name a figure or table: {', '.join(page.exhibits())}.")
        print_table(page.contents(), format)
    elif out:
        page.export(name, out, chosen)
        print(out)
    elif isinstance(page.exhibit(name), Table):
        print_table(page.table(name, chosen, numbers=format in FOR_PROGRAMS), format)
    else:
        raise RaysimError(f"{name} is a figure. Name its file, as in --out {name}.pdf.")
