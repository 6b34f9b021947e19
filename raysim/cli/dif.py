"""`raysim dif`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from raysim.cli import data_options as data
from raysim.cli import person_options as persons
from raysim.cli.flag_groups import Sectioned
from raysim.cli.options import FormatOption
from raysim.cli.printing import FOR_PROGRAMS, print_table, say
from raysim.irt.vocabulary import StructureName
from raysim.tables.formats import Format

app = typer.Typer()


@app.command(cls=Sectioned)
@data.flags
@persons.flags
def dif(
    context: typer.Context,
    file: data.File,
    anchors: Annotated[
        list[str] | None,
        typer.Option(metavar="I1,I2", help="Items without DIF. Default: the data choose them."),
    ] = None,
    model: Annotated[
        StructureName, typer.Option(metavar="M", case_sensitive=False, help="As for `fit`.")
    ] = "unidimensional",
    itemtype: Annotated[str, typer.Option(metavar="T", help="As for `fit`.")] = "2pl",
    items: Annotated[Path | None, data.ITEMS] = None,
    curves: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each group's item curves here.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a page with the curves.")
    ] = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Test each item for differential item functioning between the groups of --group."""
    from raysim.tables.destinations import check_outputs
    from raysim.tables.writing import checked_destination, write
    from raysim.workflows import dif as workflow

    inputs = file, items, context.params["key"]
    check_outputs([curves and checked_destination(curves), report], inputs)
    keywords: dict[str, Any] = {"group": None}
    keywords |= persons.background(context) | data.layout(context)
    result = workflow.dif(
        file,
        anchors=data.split(anchors),
        model=model,
        itemtype=itemtype.lower(),
        items=items,
        **keywords,
    )
    print_table(result.table if format in FOR_PROGRAMS else result.table.round(3), format)
    for note in [*(f"{each.status}: {each.message}" for each in result.problems), *result.notes]:
        say(note)
    if curves:
        write(result.curves, curves)
    if report:
        result.report().save(report)
