"""`raysim init`."""

from pathlib import Path
from typing import Annotated

import typer

from raysim.cli import data_options as data
from raysim.cli import log_options as log
from raysim.cli.flag_groups import Sectioned
from raysim.cli.printing import say
from raysim.errors import listed
from raysim.quoting import shell_word

app = typer.Typer()


@app.command(cls=Sectioned)
@log.flags
def init(
    context: typer.Context,
    study: Annotated[
        str | None, typer.Argument(metavar="[STUDY]", help="A built-in study to start from.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write.")] = Path(),
    like: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Data whose shape the study should take.")
    ] = None,
    items: Annotated[Path | None, data.ITEMS] = None,
) -> None:
    """Write a commented study file and a module to edit. No file is ever replaced."""
    from raysim.workflows.study import starting

    layout = log.layout(context) | data.given({"items": items})
    study_file, *others = starting.init(study, out=out, like=like, **layout)
    say(f"Wrote {study_file}, with {listed(path.name for path in others)} beside it.")
    say(f"\nNext:\n  raysim run {shell_word(str(study_file))}")
