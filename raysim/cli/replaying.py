"""`raysim replay`."""

import faulthandler
import sys
from typing import Annotated

import typer

from raysim.cli.options import CodeOption, FormatOption, MethodOption, RunArgument
from raysim.cli.printing import print_table, say
from raysim.errors import listed
from raysim.tables.formats import Format

app = typer.Typer()


@app.command()
def replay(
    location: RunArgument,
    rep: Annotated[int, typer.Option(metavar="K", help="The replication's number.")],
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=V", help="The cell's level of a factor. Repeatable."),
    ] = None,
    method: MethodOption = None,
    code: CodeOption = None,
    estimates: Annotated[
        bool, typer.Option("--estimates", help="Print only the named estimates.")
    ] = False,
    debug: Annotated[bool, typer.Option("--pdb", help="Open the debugger at an error.")] = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Compute one replication again in this process. Exits with 1 if a method fails."""
    import pdb

    from raysim.design.imports import own_frames
    from raysim.design.overrides import parse_assignments
    from raysim.workflows.study import replaying

    # A replication that crashed its worker will crash this process, and should say where.
    faulthandler.enable(sys.__stderr__ or sys.stderr)
    cell = parse_assignments(assignments or [])
    result = replaying.replay(location, set=cell, rep=rep, methods=method, code=code)
    if result.changed:
        say(f"Changed since the run: {listed(result.changed)}.")
    print_table(result.estimates if estimates else result.replications, format)
    if format is Format.TABLE and not estimates and len(result.estimates):
        print()
        print_table(result.estimates.loc[:, "method":].dropna(axis=1, how="all"), format)
    for name, error in result.errors.items():
        say(f"\n{name}:\n{own_frames(error)}")
        if debug:
            pdb.post_mortem(error.__traceback__)
    if result.errors:
        raise typer.Exit(1)
