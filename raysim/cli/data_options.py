"""The flags that describe a file of responses, for every command that reads one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from raysim.cli import options
from raysim.cli.flag_groups import with_flags


def _option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel="The file")


File = Annotated[
    Path, typer.Argument(metavar="FILE", help="Responses: CSV, TSV, Parquet, Excel or SPSS.")
]
ITEMS = typer.Option(metavar="MAP", help="A table of item, domain and testlet.")

Id = Annotated[str | None, _option("COL", "The column of persons' ids.", "--id")]
Item = Annotated[str | None, _option("COL", "In a long file: the item's name.")]
Response = Annotated[str | None, _option("COL", "In a long file: the response.")]
Ignore = Annotated[list[str] | None, _option("C1,C2", "Columns that are not items.")]
Missing = Annotated[list[str] | None, _option("CODE", "Codes that mean no response.")]
Encoding = Annotated[str | None, _option("NAME", "Of text files. Default: UTF-8.")]
Sheet = Annotated[str | None, _option("NAME", "Of a workbook that has several.")]

FLAGS = {
    "id": Id,
    "item": Item,
    "response": Response,
    "ignore": Ignore,
    "missing": Missing,
    "encoding": Encoding,
    "sheet": Sheet,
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
