"""`raysim skips`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from raysim.cli import data_options as data
from raysim.cli import log_options as log
from raysim.cli.flag_groups import Sectioned
from raysim.errors import RaysimError
from raysim.tables.formats import Format

app = typer.Typer()


@app.command(cls=Sectioned)
@log.flags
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
    format: data.Printing = Format.TABLE,
) -> None:
    """Estimate how skipping depends on ability and difficulty."""
    from raysim.tables.destinations import check_outputs
    from raysim.tables.writing import checked_destination, render, write
    from raysim.workflows import skips as workflow

    check_outputs([out, draws], [file])
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise RaysimError(f"Can't write {out}: end the page's name in .html.")
    if draws:
        checked_destination(draws)
    result = workflow.skips(
        file, chains=chains, iterations=iterations, seed=seed, **log.layout(context)
    )
    if draws:
        write(result.draws, draws)
    if out:
        result.report().save(out)
    summary = result.summary
    if format not in (Format.CSV, Format.JSON):
        summary = summary.assign(ess=summary["ess"].round().astype(int))
    print(render(summary, format), end="", flush=True)
    for note in filter(None, [*result.notes(), result.warning]):
        print(note, file=sys.stderr)
    if out:
        print(f"The plots are in {out}.", file=sys.stderr)
    else:
        print("For the diagnostic plots, add --out skips.html.", file=sys.stderr)
