"""`raysim skips`."""

from pathlib import Path
from typing import Annotated

import typer

from raysim.cli import data_options as data
from raysim.cli import log_options as log
from raysim.cli.flag_groups import Sectioned, with_flags
from raysim.cli.options import FormatOption
from raysim.cli.printing import FOR_PROGRAMS, print_table, say
from raysim.errors import RaysimError
from raysim.tables.formats import Format

app = typer.Typer()


@app.command(cls=Sectioned)
@with_flags(log.OF_LOG)
def skips(
    context: typer.Context,
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="A log of attempts. Default: simulated data."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "--report", metavar="FILE.html", help="Write a page with the plots."),
    ] = None,
    draws: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the draws after burn-in here.")
    ] = None,
    chains: Annotated[int, typer.Option(help="From 2 to 32.")] = 4,
    iterations: Annotated[int, typer.Option(help="Of each chain; half are burn-in.")] = 10_000,
    seed: Annotated[int, typer.Option(help="Fixes the draws and the simulated data.")] = 2022,
    format: FormatOption = Format.TABLE,
) -> None:
    """Estimate how skipping depends on ability and difficulty."""
    from raysim.tables.destinations import check_outputs
    from raysim.tables.writing import checked_destination, write
    from raysim.workflows import skips as workflow

    check_outputs([out, draws], [file])
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise RaysimError(f"Can't write {out}: end the page's name in .html.")
    if draws:
        checked_destination(draws)
    result = workflow.skips(
        file, chains=chains, iterations=iterations, seed=seed, **data.layout(context, log.OF_LOG)
    )
    if draws:
        write(result.draws, draws)
    if out:
        result.report().save(out)
    summary = result.summary
    if format not in FOR_PROGRAMS:
        summary = summary.assign(ess=summary["ess"].round().astype(int))
    print_table(summary, format)
    for note in filter(None, [*result.notes(), result.warning]):
        say(note)
    if out:
        say(f"The page is in {out}.")
    else:
        say("For the diagnostic plots, add --out skips.html.")
