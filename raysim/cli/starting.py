"""`raysim init`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from raysim.cli import data_options as data
from raysim.cli import log_options as log

app = typer.Typer()


@app.command()
def init(
    context: typer.Context,
    study: Annotated[
        str | None, typer.Argument(metavar="[STUDY]", help="A built-in study to start from.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write.")] = Path(),
    like: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Data whose shape the study should take.")
    ] = None,
    items: Annotated[
        Path | None, typer.Option(metavar="MAP", help="A table of item, domain and testlet.")
    ] = None,
    id: data.Id = None,
    item: data.Item = None,
    response: data.Response = None,
    ignore: data.Ignore = None,
    missing: data.Missing = None,
    encoding: data.Encoding = None,
    sheet: data.Sheet = None,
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
) -> None:
    """Write a commented study file and a module to edit. No file is ever replaced."""
    from raysim.workflows import starting

    flags = log.layout(context) | {"items": items}
    given = {name: value for name, value in flags.items() if value not in (None, [])}
    study_file, module = starting.init(study, out=out, like=like, **given)
    print(f"Wrote {study_file} and {module}.", file=sys.stderr)
    print(f"\nNext:\n  raysim run {shlex.quote(str(study_file))}", file=sys.stderr)
