"""The `raysim` command."""

import atexit
import gc
import logging
import sys
import traceback
from contextlib import suppress
from typing import Annotated

import typer

from raysim.cli import (
    analysing,
    comparing,
    dif,
    fitting,
    mending,
    replaying,
    reporting,
    running,
    skips,
    solving,
    starting,
)
from raysim.cli.streams import prepare_streams
from raysim.errors import RaysimError
from raysim.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (
    starting,
    running,
    solving,
    mending,
    replaying,
    analysing,
    reporting,
    fitting,
    dif,
    comparing,
    skips,
):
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
    # The collector would walk the libraries' objects again and again as they load, and at the end.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    prepare_streams()
    notices = logging.getLogger("raysim")
    notices.addHandler(logging.StreamHandler())
    notices.setLevel(logging.INFO)
    try:
        try:
            # On Windows, Typer would take the * of a query or of --only for files.
            app(windows_expand_args=False)
        finally:
            sys.stdout.flush()
    except Exception as error:
        # Ctrl-C arrives as another error from a compiled module's import, or from a query.
        if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
            sys.exit(130)
        if (text := _short_error(error)) is None:
            raise
        with suppress(OSError):
            print(f"Error: {text}", file=sys.stderr)
        sys.exit(2)


def _short_error(error: Exception) -> str | None:
    """The message for what the user or the machine must mend. A fault of raysim's has none."""
    if isinstance(error, RaysimError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory. Raise its limit, or ask for less at once."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
    # pathlib has errors of other classes for `~nobody`, a loop of links, and an empty name.
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    if frame.f_globals.get("__name__", "").startswith("pathlib") and not isinstance(
        error, TypeError
    ):
        return f"A file's name is impossible ({str(error).rstrip('.')}). Choose another."
    return None
