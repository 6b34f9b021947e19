"""The `raysim` command."""

import io
import logging
import sys
from typing import Annotated

import typer

from raysim.cli import analysing, comparing, fitting, replaying, reporting, running, skips, starting
from raysim.errors import RaysimError
from raysim.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (starting, running, replaying, analysing, reporting, fitting, comparing, skips):
    app.add_typer(commands.app)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"raysim {__version__}")
        raise typer.Exit


@app.callback()
def options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Monte Carlo studies of item response models, on a laptop or a Ray cluster."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    notices = logging.getLogger("raysim")
    notices.addHandler(logging.StreamHandler())
    notices.setLevel(logging.INFO)
    try:
        app()
    except RaysimError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except (ImportError, RuntimeError) as error:
        # Ctrl-C arrives as one of these from a compiled module's import, or from a query.
        if not isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
            raise
        sys.exit(130)
