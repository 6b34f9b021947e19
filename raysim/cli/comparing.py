"""`raysim compare`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from raysim.cli import data_options as data
from raysim.cli.flag_groups import Sectioned
from raysim.cli.options import FormatOption
from raysim.cli.person_options import FREQUENCY
from raysim.cli.printing import FOR_PROGRAMS, print_table
from raysim.tables.formats import Format

app = typer.Typer()

_SHOWN = ["scope", "model", "rank", "held_out", "behind", "behind_se", "n_parameters", "status"]


@app.command(cls=Sectioned)
@data.flags
def compare(
    context: typer.Context,
    file: data.File,
    items: Annotated[Path, data.ITEMS],
    groups: Annotated[
        list[str] | None, typer.Option(metavar="C1,C2", help="Columns to break person fit down by.")
    ] = None,
    weight: Annotated[str | None, typer.Option(metavar="COL", help="Sampling weights.")] = None,
    frequency: Annotated[str | None, FREQUENCY] = None,
    folds: Annotated[int, typer.Option(metavar="K", help="Of the cross-validation.")] = 5,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: FILE's name with -comparison.")
    ] = None,
    model: Annotated[
        list[str] | None, typer.Option(metavar="M1,M2", help="Default: every structure.")
    ] = None,
    itemtype: Annotated[
        list[str] | None, typer.Option(metavar="T1,T2", help="Default: rasch, 1pl and 2pl.")
    ] = None,
    equivalent_groups: Annotated[bool, data.EQUIVALENT_GROUPS] = False,
    seed: Annotated[int, typer.Option(help="Fixes the folds.")] = 0,
    workers: Annotated[int | None, typer.Option(help="Default: one for each core.")] = None,
    address: Annotated[
        str | None, typer.Option(help="A Ray cluster. Default: RAY_ADDRESS, else a private Ray.")
    ] = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Find which model fits a test, and whether its subscores are worth reporting."""
    from raysim.workflows import compare as workflow

    comparison = workflow.compare(
        file,
        items=items,
        groups=data.split(groups),
        weight=weight,
        frequency=frequency,
        folds=folds,
        seed=seed,
        equivalent_groups=equivalent_groups,
        models=_names(model),
        itemtypes=_names(itemtype),
        out=out or f"{file.stem}-comparison",
        workers=workers,
        address=address,
        **data.layout(context),
    )
    whole = format in FOR_PROGRAMS
    print_table(comparison.models if whole else comparison.models[_SHOWN], format)
    notes = [f"Left out: {name}. {reason}" for name, reason in comparison.left_out.to_numpy()]
    stream = sys.stdout if format is Format.TABLE else sys.stderr
    print("", *notes, comparison.verdict, sep="\n", file=stream, flush=True)


def _names(flags: list[str] | None) -> list[Any]:
    return [name.lower() for name in data.split(flags)]
