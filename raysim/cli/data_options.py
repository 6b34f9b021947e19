"""The flags that describe a file of responses, for every command that reads one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from raysim.cli import options
from raysim.cli.flag_groups import with_flags


def _option(metavar: str | None, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel="The file")


File = Annotated[
    Path,
    typer.Argument(metavar="FILE", help="Responses: text, Parquet, Excel, SPSS, Stata, SAS or R."),
]
ITEMS = typer.Option(metavar="MAP", help="A table of item, and domain, testlet or itemtype.")

Id = Annotated[str | None, _option("COL", "The column of persons' ids.", "--id")]
Item = Annotated[str | None, _option("COL", "In a long file: the item's name.")]
Response = Annotated[str | None, _option("COL", "In a long file: the response.")]
Ignore = Annotated[list[str] | None, _option("C1,C2", "Columns that are not items.")]
Missing = Annotated[list[str] | None, _option("CODE", "Codes that mean no response.")]
Encoding = Annotated[str | None, _option("NAME", "Of text files. Default: UTF-8.")]
Sheet = Annotated[str | None, _option("NAME", "Of a workbook that has several.")]
NoHeader = Annotated[bool | None, _option(None, "The first row is data.", "--no-header")]
DropRows = Annotated[
    list[str] | None, _option("R1,R2", "Rows that are no data, by number or by a cell's text.")
]
Only = Annotated[list[str] | None, _option("I1,I2", "A test's items, by name or as 'Q*'.")]
Key = Annotated[Path | None, _option("FILE", "Score options by a table of item and key.")]
Wrong = Annotated[list[str] | None, _option("W1,W2", "With --key: other answers that are wrong.")]
Reverse = Annotated[list[str] | None, _option("I1,I2", "Items whose values run the other way.")]
Scale = Annotated[list[str] | None, _option("LOW,HIGH", "The values that a test's items can take.")]
EQUIVALENT_GROUPS = typer.Option(
    "--equivalent-groups", help="Booklets that nothing links were dealt at random."
)

OF_FILE = {"encoding": Encoding, "sheet": Sheet, "no_header": NoHeader, "drop_rows": DropRows}
FLAGS = {
    "id": Id,
    "item": Item,
    "response": Response,
    "ignore": Ignore,
    "missing": Missing,
    **OF_FILE,
    "only": Only,
    "key": Key,
    "wrong": Wrong,
    "reverse": Reverse,
    "scale": Scale,
}
flags = with_flags(FLAGS)


def layout(context: typer.Context, names: dict[str, Any] = FLAGS) -> dict[str, Any]:
    """The data flags that were given, as the keywords of the Python API."""
    values = {name: context.params[name] for name in names}
    return given({k: split(v) if isinstance(v, list | tuple) else v for k, v in values.items()})


def given(values: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in values.items() if v is not None and v is not False and v != []}


def split(values: Sequence[str] | None) -> list[str]:
    """The names in a repeated flag. An empty one stands for an empty cell, as in `--wrong ''`."""
    return [name for text in values or () for name in options.names([text]) or [""]]
