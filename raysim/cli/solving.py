"""`raysim solve`."""

from typing import Annotated

import typer

from raysim.cli import running as run
from raysim.cli.options import AlphaOption, FormatOption, MethodOption, names
from raysim.cli.printing import FOR_PROGRAMS, caveats, print_table, say
from raysim.tables.formats import Format

app = typer.Typer()


@app.command()
def solve(
    study: run.StudyArgument,
    factor: Annotated[
        str, typer.Option("--for", metavar="F", help="A numeric factor, or such a setting.")
    ],
    between: Annotated[str, typer.Option(metavar="A,B", help="The range to search.")],
    measure: Annotated[
        str, typer.Option(metavar="M", help="As in `summary`. Power is `rejection`.")
    ],
    target: Annotated[float, typer.Option(metavar="X", help="What the measure is to reach.")],
    parameter: Annotated[
        list[str] | None, typer.Option(metavar="P1,P2", help="Only these named estimates.")
    ] = None,
    alpha: AlphaOption = 0.05,
    fractional: Annotated[
        bool, typer.Option("--fractional", help="Also try levels between whole numbers.")
    ] = False,
    precision: Annotated[
        float, typer.Option(help="Stop when the interval is within this share of the level.")
    ] = 0.01,
    max_reps: Annotated[int, typer.Option(help="For each row of the answer.")] = 10_000,
    out: Annotated[
        str | None,
        typer.Option(metavar="RUN", help="A folder or s3:// URL. Default: runs/NAME-solve-F."),
    ] = None,
    seed: run.SeedOption = None,
    assignments: run.SetOption = None,
    method: MethodOption = None,
    workers: run.WorkersOption = None,
    address: run.AddressOption = None,
    time_limit: run.TimeLimitOption = None,
    retry_failed: run.RetryOption = False,
    accept_changes: run.AcceptOption = False,
    redo: run.RedoOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Find the sample size, or any numeric level, at which a measure reaches a target."""
    from raysim.design.overrides import parse_assignments
    from raysim.workflows.study import solving

    with caveats(), run.resumable():
        table = solving.solve(
            study,
            factor,
            between=between,
            measure=measure,
            target=target,
            parameters=names(parameter),
            alpha=alpha,
            fractional=fractional,
            precision=precision,
            max_reps=max_reps,
            out=out,
            seed=seed,
            set=parse_assignments(assignments or []),
            methods=method,
            workers=workers,
            address=address,
            time_limit=time_limit,
            retry_failed=retry_failed,
            accept_changes=accept_changes,
            redo=redo,
        )
        if format not in FOR_PROGRAMS:
            table = table.drop(columns=f"{factor}_unrounded", errors="ignore")
        print_table(table, format, table.loc[:, :"method"].columns.tolist())
        say(f"{factor}_lower and {factor}_upper are the ends of a 95% interval.")
