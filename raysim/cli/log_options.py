"""The flags that describe a log of attempts, beside those of `data_options`."""

from typing import Annotated, Any

import typer

from raysim.cli import data_options
from raysim.cli.flag_groups import with_flags
from raysim.tables import formats

_PANEL = "A log of attempts"


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel=_PANEL)


Attempt = Annotated[str | None, _option("COL", "The number of the attempt.")]
Time = Annotated[str | None, _option("COL", "When, as a date or a number.")]
Visit = Annotated[str | None, _option("COL", "The visit or session.")]
Required = Annotated[str | None, _option("COL", "True if a row could not be skipped.")]
Skill = Annotated[str | None, _option("COL", "A row's skills, separated by ; or | or ~~.")]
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
    typer.Option(case_sensitive=False, help="Which duplicate rows to use.", rich_help_panel=_PANEL),
]
DateFormat = Annotated[str | None, _option("FORMAT", "Of the times, such as '%d/%m/%Y %H:%M'.")]

_OF_TESTS = ("only", "key", "reverse", "scale")
OF_LOG = {name: flag for name, flag in data_options.FLAGS.items() if name not in _OF_TESTS} | {
    "attempt": Attempt,
    "time": Time,
    "visit": Visit,
    "required": Required,
    "gap": Gap,
    "min_interval": MinInterval,
    "max_interval": MaxInterval,
    "max_attempts": MaxAttempts,
    "right": Right,
    "wrong": Wrong,
    "skipped": Skipped,
    "drop_outcome": DropOutcome,
    "pass_mark": PassMark,
    "duplicates": Duplicates,
    "date_format": DateFormat,
}
FLAGS = data_options.FLAGS | OF_LOG | {"skill": Skill}
flags = with_flags(FLAGS)
"""For a command that reads a test or a log."""


def layout(context: typer.Context) -> dict[str, Any]:
    """The data flags and log flags that were given, as the keywords of `LogLayout`."""
    return data_options.layout(context, FLAGS)
