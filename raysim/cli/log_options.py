"""The flags that describe a log of attempts, beside those of `data_options`."""

from typing import Annotated, Any

import typer

from raysim.cli import data_options
from raysim.tables import formats


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


Attempt = Annotated[str | None, _option("COL", "In a log: the number of the attempt.")]
Time = Annotated[str | None, _option("COL", "In a log: when, as a date or a number.")]
Visit = Annotated[str | None, _option("COL", "In a log: the visit or session.")]
Required = Annotated[str | None, _option("COL", "In a log: true if a row could not be skipped.")]
Gap = Annotated[str | None, _option("DURATION", "A longer pause starts a new visit, such as 12h.")]
MinInterval = Annotated[str | None, _option("DURATION", "Leave out re-attempts that come sooner.")]
MaxInterval = Annotated[str | None, _option("DURATION", "Leave out re-attempts that come later.")]
MaxAttempts = Annotated[int | None, _option("N", "Leave out later attempts at an item.")]
Right = Annotated[list[str] | None, _option("W1,W2", "Outcomes that mean a right answer.")]
Wrong = Annotated[list[str] | None, _option("W1,W2", "Outcomes that mean a wrong answer.")]
Skipped = Annotated[list[str] | None, _option("W1,W2", "Outcomes that mean a skipped item.")]
DropOutcome = Annotated[list[str] | None, _option("W1,W2", "Outcomes whose rows are left out.")]
PassMark = Annotated[float | None, _option("X", "The lowest partial credit that counts as right.")]
Duplicates = Annotated[
    formats.Duplicates | None,
    typer.Option(case_sensitive=False, help="Which of a log's duplicate rows to use."),
]
DateFormat = Annotated[str | None, _option("FORMAT", "Of the times, such as '%d/%m/%Y %H:%M'.")]

_LISTS = ("right", "wrong", "skipped", "drop_outcome")
_VALUES = (
    *("attempt", "time", "visit", "required", "gap", "min_interval", "max_interval"),
    *("max_attempts", "pass_mark", "duplicates", "date_format"),
)


def layout(context: typer.Context) -> dict[str, Any]:
    """A command's data flags and log flags, as the keywords of `LogLayout`."""
    flags = context.params
    lists = {name: data_options.split(flags[name]) for name in _LISTS}
    return data_options.layout(context) | lists | {name: flags[name] for name in _VALUES}
