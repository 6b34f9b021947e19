"""The flags that describe a file of responses, for every command that reads one."""

from pathlib import Path
from typing import Annotated, Any

import typer

from raysim.errors import RaysimError

File = Annotated[
    Path, typer.Argument(metavar="FILE", help="Responses: CSV, TSV, Parquet, Excel or SPSS.")
]
Id = Annotated[str | None, typer.Option("--id", metavar="COL", help="The column of persons' ids.")]
Item = Annotated[str | None, typer.Option(metavar="COL", help="In a long file: the item's name.")]
Response = Annotated[str | None, typer.Option(metavar="COL", help="In a long file: the response.")]
Ignore = Annotated[
    list[str] | None, typer.Option(metavar="C1,C2", help="Columns that are not items.")
]
Missing = Annotated[
    list[str] | None, typer.Option(metavar="CODE", help="Codes that mean no response.")
]
Encoding = Annotated[str | None, typer.Option(help="Of a text file. Default: UTF-8.")]
Sheet = Annotated[str | None, typer.Option(help="Of a workbook that has several.")]


def layout(context: typer.Context) -> dict[str, Any]:
    """A command's data flags, as the keywords of the Python API."""
    flags = context.params
    plain = {name: flags[name] for name in ("id", "item", "response", "encoding", "sheet")}
    return plain | {name: split(flags[name]) for name in ("ignore", "missing")}


def split(values: list[str] | None) -> list[str]:
    """The names in a flag that may be repeated, and may list several with commas."""
    return [name.strip() for names in values or () for name in names.split(",")]


def refuse_overwriting(inputs: list[Path | None], outputs: list[Path | None]) -> None:
    taken = {path.expanduser().resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.expanduser().resolve() in taken:
            raise RaysimError(
                f"{path} is already one of this command's files. Choose another name."
            )
        taken.add(path.expanduser().resolve())
