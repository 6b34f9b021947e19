"""`raysim skips`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from raysim.cli import data_options as data
from raysim.cli import log_options as log
from raysim.cli.fitting import FormatOption
from raysim.errors import RaysimError
from raysim.tables.formats import Format

app = typer.Typer()


@app.command()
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
    chains: int = 4,
    iterations: Annotated[int, typer.Option(help="Of each chain; half are burn-in.")] = 10_000,
    seed: Annotated[int, typer.Option(min=0)] = 2022,
    id: data.Id = None,
    item: data.Item = None,
    response: data.Response = None,
    attempt: log.Attempt = None,
    time: log.Time = None,
    visit: log.Visit = None,
    required: log.Required = None,
    gap: log.Gap = None,
    min_interval: log.MinInterval = None,
    max_interval: log.MaxInterval = None,
    max_attempts: log.MaxAttempts = None,
    right: log.Right = None,
    wrong: log.Wrong = None,
    skipped: log.Skipped = None,
    drop_outcome: log.DropOutcome = None,
    pass_mark: log.PassMark = None,
    duplicates: log.Duplicates = None,
    date_format: log.DateFormat = None,
    ignore: data.Ignore = None,
    missing: data.Missing = None,
    encoding: data.Encoding = None,
    sheet: data.Sheet = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Estimate how skipping depends on ability and difficulty."""
    from raysim.tables.writing import checked_destination, render, write
    from raysim.workflows import skips as workflow

    data.refuse_overwriting([file], [out, draws])
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise RaysimError(f"Can't write {out}: end the page's name in .html.")
    if draws:
        checked_destination(draws)
    result = workflow.skips(
        file, chains=chains, iterations=iterations, seed=seed, **log.layout(context)
    )
    summary = result.summary
    if format not in (Format.CSV, Format.JSON):
        summary = summary.assign(ess=summary["ess"].round().astype(int))
    print(render(summary, format), end="", flush=True)
    for note in filter(None, [*result.notes(), result.warning]):
        print(note, file=sys.stderr)
    if draws:
        write(result.draws, draws)
    if out:
        result.report().save(out)
        print(f"The plots are in {out}.", file=sys.stderr)
    else:
        print("For the diagnostic plots, add --out skips.html.", file=sys.stderr)
