"""Arguments and flags that several commands share, and how their texts are read."""

import csv
from pathlib import Path
from typing import Annotated

import typer

from raysim.errors import RaysimError
from raysim.tables.formats import Format

RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="A folder or an s3:// URL.")]
FormatOption = Annotated[Format, typer.Option(help="How to print the result.")]
MethodOption = Annotated[
    list[str] | None, typer.Option(metavar="M1,M2", help="Only these methods.")
]
AcrossOption = Annotated[
    list[str] | None,
    typer.Option(metavar="F1,F2", help="Columns for each level of these factors, or `method`."),
]
AlphaOption = Annotated[
    float, typer.Option(help="The level of tests, and of intervals made from standard errors.")
]
CodeOption = Annotated[
    Path | None, typer.Option(metavar="FOLDER", help="The study's modules, if they have moved.")
]


def names(options: list[str] | None) -> list[str] | None:
    """The names in a repeated flag. Double quotes protect a comma, as in CSV."""
    if options is None:
        return None
    rows = csv.reader(options, skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def pairs(texts: list[str] | None, usage: str) -> dict[str, str]:
    """`KEY=VALUE` texts as a mapping. `usage` begins the error for any other text."""
    found = {}
    for text in texts or []:
        key, equals, value = text.partition("=")
        if not equals:
            raise RaysimError(f"{usage}, and got {text!r}.")
        found[key.strip()] = value.strip()
    return found
