"""`raysim report` and `export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from raysim.cli.options import (
    AcrossOption,
    AlphaOption,
    FormatOption,
    MethodOption,
    RunArgument,
    names,
    pairs,
)
from raysim.cli.printing import FOR_PROGRAMS, caveats, print_table, say
from raysim.errors import RaysimError
from raysim.tables.formats import Format

if TYPE_CHECKING:
    from raysim.report.page import Page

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
    alpha: AlphaOption = 0.05,
    notes: Notes = None,
) -> None:
    """One self-contained HTML page for a run, finished or not."""
    from raysim.workflows.results.analyse import open_run

    with caveats():
        print(open_run(run).report(out, notes=notes, methods=names(method), alpha=alpha))


@app.command()
def export(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run, or a comparison's folder.")],
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME]", help="As in its caption. Without one, list the names."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help=".svg, .png or .pdf; for a table .tex, .docx, .xlsx, .md or .csv."
        ),
    ] = None,
    show: Annotated[
        list[str] | None,
        typer.Option(metavar="SELECTOR=OPTION", help="Such as method=mml or n=20,50. Repeatable."),
    ] = None,
    columns: Annotated[
        list[str] | None, typer.Option(metavar="C1,C2", help="Only these measures of a table.")
    ] = None,
    across: AcrossOption = None,
    no_mcse: Annotated[
        bool, typer.Option("--no-mcse", help="Give only the largest MCSEs, in a note.")
    ] = False,
    caption: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Your own. LaTeX numbers a table with one.")
    ] = None,
    method: MethodOption = None,
    alpha: AlphaOption = 0.05,
    format: FormatOption = Format.TABLE,
    notes: Notes = None,
) -> None:
    """Save one figure or table of the report of a run or a comparison."""
    from raysim.report.blocks import Table
    from raysim.tables.destinations import check_outputs

    check_outputs([out], [notes])
    chosen = pairs(show, "--show takes SELECTOR=OPTION, such as method=mml")
    with caveats():
        page = _page(run, notes, names(method), alpha)
    if name is None:
        if out or chosen or columns or across:
            raise RaysimError(f"Name a figure or table: {', '.join(page.exhibits())}.")
        print_table(page.contents(), format)
    elif out:
        page.export(
            name, out, chosen, columns=columns, across=across, mcse=not no_mcse, caption=caption
        )
        print(out)
    elif isinstance(page.exhibit(name), Table):
        numbers = format in FOR_PROGRAMS
        table = page.table(
            name, chosen, columns=columns, across=across, mcse=not no_mcse, numbers=numbers
        )
        print_table(table, format, note=table.attrs["note"], caption=caption or "")
        if no_mcse and format != Format.LATEX:
            say(table.attrs["note"])
    else:
        raise RaysimError(f"{name} is a figure. Name its file, as in --out {name}.pdf.")


def _page(source: str, notes: Path | None, methods: list[str] | None, alpha: float) -> "Page":
    from raysim.workflows.compare_folder import is_comparison, open_comparison
    from raysim.workflows.results.analyse import open_run

    if not is_comparison(source):
        return open_run(source).page(notes=notes, methods=methods, alpha=alpha)
    if notes or methods or alpha != 0.05:
        raise RaysimError(f"{source} is a comparison, which takes no --notes, --method or --alpha.")
    return open_comparison(source)
