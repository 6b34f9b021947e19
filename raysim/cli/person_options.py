"""The flags that name persons' groups, weights and covariates."""

from typing import Annotated, Any

import typer

from raysim.cli import data_options
from raysim.cli.flag_groups import with_flags

PANEL = "Groups, weights and covariates"


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel=PANEL)


FREQUENCY = _option("COL", "In a table of response patterns: how many persons gave each.")
FLAGS = {
    "group": Annotated[str | None, _option("COL", "Groups with their own means and covariances.")],
    "reference": Annotated[str | None, _option("LEVEL", "Default: the first in sorted order.")],
    "weight": Annotated[str | None, _option("COL", "Sampling weights.")],
    "replicate_weights": Annotated[
        list[str] | None, _option("C1,C2", "For standard errors, by name or as 'rw*'.")
    ],
    "jackknife": Annotated[
        list[str] | None, _option("ZONE,HALF", "Make replicates as TIMSS and PIRLS do.")
    ],
    "replicate_factor": Annotated[
        float | None, _option("X", "Of a replicate's squared deviation. Default: from the weights.")
    ],
    "covariates": Annotated[list[str] | None, _option("C1,C2", "For a latent regression.")],
    "frequency": Annotated[str | None, FREQUENCY],
}
flags = with_flags(FLAGS)


def background(context: typer.Context) -> dict[str, Any]:
    return data_options.layout(context, FLAGS)
