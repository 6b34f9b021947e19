"""`raysim report` and `export`."""

from pathlib import Path
from typing import Annotated

import typer

from raysim.errors import RaysimError
from raysim.tables.formats import Format

app = typer.Typer()

Run = Annotated[str, typer.Argument(metavar="RUN", help="A folder or an s3:// URL.")]
Notes = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A report.toml with labels, text and published results."),
]


@app.command()
def report(
    run: Run,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="By default, report.html in the run.")
    ] = None,
    notes: Notes = None,
) -> None:
    """One self-contained HTML page for a run, finished or not."""
    from raysim.workflows.analyse import open_run

    print(open_run(run).report(out, notes=notes))


@app.command()
def export(
    run: Run,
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
    format: Annotated[Format, typer.Option(help="How to print a table.")] = Format.TABLE,
    notes: Notes = None,
) -> None:
    """Save one figure or table of a run's report."""
    from raysim.report.page import Table
    from raysim.tables.writing import render
    from raysim.workflows.analyse import open_run

    chosen = {}
    for pair in show or []:
        selector, equals, option = pair.partition("=")
        if not equals:
            raise RaysimError(f"--show takes SELECTOR=OPTION, such as method=mml; got {pair!r}.")
        chosen[selector.strip()] = option.strip()
    page = open_run(run).page(notes=notes)
    if name is None:
        if out or chosen:
            raise RaysimError(f"Name a figure or table: {', '.join(page.exhibits())}.")
        print(render(page.contents(), format), end="")
    elif out:
        page.export(name, out, chosen)
        print(out)
    elif isinstance(page.exhibit(name), Table):
        print(render(page.table(name, chosen), format), end="")
    else:
        raise RaysimError(f"{name} is a figure. Name its file, as in --out {name}.pdf.")
