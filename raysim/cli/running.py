"""`raysim run`, `status` and `simulate`."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from raysim.cli.closing import close_run, prepare_report
from raysim.cli.options import FormatOption, MethodOption, RunArgument, names
from raysim.cli.printing import print_table, say
from raysim.errors import listed
from raysim.tables.formats import Format

app = typer.Typer()

StudyArgument = Annotated[
    str, typer.Argument(metavar="STUDY", help="A built-in study's name, or a TOML file.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=V1,V2", help="A factor's levels, or a setting. Repeatable."),
]
SeedOption = Annotated[int | None, typer.Option(help="In place of the study's seed.")]
WorkersOption = Annotated[int | None, typer.Option(help="Default: one for each core.")]
AddressOption = Annotated[
    str | None, typer.Option(help="A Ray cluster. Default: RAY_ADDRESS, else a private Ray.")
]
TimeLimitOption = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="For one method on one replication.")
]
RetryOption = Annotated[
    bool, typer.Option("--retry-failed", help="Compute failed replications again.")
]
AcceptOption = Annotated[
    bool, typer.Option("--accept-changes", help="Add rows although code or data has changed.")
]
RedoOption = Annotated[
    list[str] | None,
    typer.Option(metavar="M1,M2", help="Compute these methods anew, with today's code."),
]
NoReportOption = Annotated[bool, typer.Option("--no-report", help="Write no report.html.")]


@app.command()
def run(
    study: StudyArgument,
    out: Annotated[
        str | None, typer.Option(metavar="RUN", help="A folder or s3:// URL. Default: runs/NAME.")
    ] = None,
    reps: Annotated[int | None, typer.Option(help="Replications of each cell.")] = None,
    seed: SeedOption = None,
    assignments: SetOption = None,
    method: MethodOption = None,
    target_mcse: Annotated[
        float | None,
        typer.Option(metavar="X", help="Give each cell the replications for this MCSE."),
    ] = None,
    measure: Annotated[
        list[str] | None, typer.Option(metavar="M1,M2", help="What that MCSE is of, such as bias.")
    ] = None,
    min_reps: Annotated[int | None, typer.Option(help="With a target. Default: 50.")] = None,
    max_reps: Annotated[int | None, typer.Option(help="With a target. Default: 10,000.")] = None,
    pilot_reps: Annotated[int | None, typer.Option(help="With a target. Default: 100.")] = None,
    workers: WorkersOption = None,
    address: AddressOption = None,
    time_limit: TimeLimitOption = None,
    retry_failed: RetryOption = False,
    accept_changes: AcceptOption = False,
    redo: RedoOption = None,
    keep: Annotated[
        bool, typer.Option("--keep", help="Store what the methods return, for `raysim rescore`.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the study and show what would be computed.")
    ] = False,
    no_report: NoReportOption = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Run, resume or extend a study."""
    if not (dry_run or no_report):
        prepare_report()
    from raysim.design.overrides import parse_assignments
    from raysim.design.study import spelled
    from raysim.workflows.study.running import check_resources, prepare

    request = prepare(
        study,
        out=out,
        reps=reps,
        seed=seed,
        set=parse_assignments(assignments or []),
        methods=method,
        target_mcse=target_mcse,
        measures=names(measure),
        min_reps=min_reps,
        max_reps=max_reps,
        pilot_reps=pilot_reps,
        retry_failed=retry_failed,
        accept_changes=accept_changes,
        redo=redo,
        keep=keep,
    )
    if dry_run:
        check_resources(workers, time_limit)
        say(request.describe())
        for name, factor in request.study.factors.items():
            say(f"  {name}: {listed(map(spelled, factor.levels), 12)}")
        for name, value in request.study.settings.items():
            say(f"  {name} = {spelled(value)}")
        print_table(request.work(), format)
        return
    with resumable():
        request.compute(workers=workers, address=address, time_limit=time_limit)
    close_run(request.location, format, report=not no_report)


@contextmanager
def resumable() -> Iterator[None]:
    """Ctrl-C, and the SIGTERM of a scheduler or of `kill`, stop a run in the same orderly way."""
    cause = signal.SIGINT

    def stop(*_: object) -> None:
        nonlocal cause
        cause = signal.SIGTERM
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    except KeyboardInterrupt:
        say("Stopped. Finished work is kept, and the same command resumes the run.")
        raise typer.Exit(128 + cause) from None
    finally:
        signal.signal(signal.SIGTERM, before)


@app.command()
def status(
    location: RunArgument,
    messages: Annotated[
        bool, typer.Option("--messages", help="Tally every error and warning instead.")
    ] = False,
    prints: Annotated[
        bool, typer.Option("--prints", help="Show what the study's code printed instead.")
    ] = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show done, failed and remaining replications."""
    from raysim.store.prints import read_prints
    from raysim.workflows.results.analyse import open_run

    stored = open_run(location)
    if prints:
        print(read_prints(stored.store.folder), end="")
        return
    for override in stored.store.revision.overrides:
        say(override.describe())
    if messages:
        print_table(stored.messages(), format)
        return
    table = stored.status()
    print_table(table, format)
    if format is Format.TABLE and table[["failed", "warned"]].any(axis=None):
        commonest = stored.messages().head(10)
        print()
        print_table(commonest.drop(columns="replay"), format)
        print("\nTo repeat one of each:", *commonest["replay"], sep="\n  ")


@app.command()
def simulate(
    study: StudyArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Its suffix chooses the format.")],
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=V", help="A factor's level, or a setting. Repeatable."),
    ] = None,
    rep: Annotated[int, typer.Option(help="The replication whose data is wanted.")] = 1,
    reps: Annotated[
        int | None, typer.Option(help="So many replications from --rep on, one below the other.")
    ] = None,
    truth: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the truth too.")] = None,
    seed: SeedOption = None,
) -> None:
    """Write generated data. A factor that is not set takes its default level."""
    from raysim.design.overrides import parse_assignments
    from raysim.workflows.study.simulating import write_data_set

    cell = parse_assignments(assignments or [])
    data, beside = write_data_set(study, out, set=cell, rep=rep, reps=reps, seed=seed, truth=truth)
    which = f"replications {rep} to {rep + reps - 1}" if reps else f"replication {rep}"
    say(f"Wrote {len(data.frame):,} rows to {out}: {which} of {data.cell}.")
    for other in filter(None, [*beside, truth]):
        say(f"Wrote {other} beside it.")
