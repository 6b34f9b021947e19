"""`raysim drop` and `rescore`."""

from typing import Annotated

import typer

from raysim.cli.closing import close_run
from raysim.cli.options import CodeOption, FormatOption, RunArgument
from raysim.cli.printing import say
from raysim.cli.running import AddressOption, NoReportOption, WorkersOption, resumable
from raysim.errors import listed
from raysim.tables.formats import Format

app = typer.Typer()


@app.command()
def drop(
    location: RunArgument,
    method: Annotated[list[str], typer.Option(metavar="M1,M2", help="The methods to remove.")],
    no_report: NoReportOption = False,
) -> None:
    """Remove methods from a run, with all of their rows."""
    from raysim.workflows.study import mending

    run = mending.drop(location, method)
    say(f"{run.location} now has {listed(run.study.methods, 20)}.")
    if not no_report:
        from raysim.workflows.results.reporting import write_report

        say(f"Report: {write_report(run.store)}")


@app.command()
def rescore(
    location: RunArgument,
    score: Annotated[
        str | None, typer.Option(metavar="MODULE:FUNCTION", help="Default: the study file's.")
    ] = None,
    code: CodeOption = None,
    workers: WorkersOption = None,
    address: AddressOption = None,
    no_report: NoReportOption = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Score a run's kept results anew, without calling any method."""
    from raysim.workflows.study import mending

    with resumable():
        mending.rescore(location, score=score, code=code, workers=workers, address=address)
    close_run(location, format, report=not no_report)
