"""The flags that describe a file of results from other software."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from raysim.cli import data_options as data
from raysim.cli.flag_groups import with_flags
from raysim.cli.options import pairs
from raysim.errors import RaysimError

if TYPE_CHECKING:
    from raysim.workflows.results.analyse import Analysis


def _names(metavar: str, help: str) -> Any:
    option = typer.Option(metavar=metavar, help=help, rich_help_panel="The file")
    return Annotated[list[str] | None, option]


_FLAGS = {
    "factors": _names("F1,F2", "Its design factors."),
    "columns": _names(
        "ROLE=NAME,...",
        "Its columns for rep, method, status, parameter, truth, estimate, se, lower, upper and p.",
    ),
    "truth": _names("X", "The true value, or PARAMETER=X for each parameter."),
    "common": _names("F1,F2", "Factors with common random numbers."),
    "ok": _names("STATUS", "What means success. Default: ok, true, 1, yes, converged or success."),
    **data.OF_FILE,
}
flags = with_flags(_FLAGS)


def opened(source: str, context: typer.Context) -> "Analysis":
    """A run, or a file as the flags describe it."""
    from raysim.tables.layout import as_flags
    from raysim.workflows.results.analyse import open_results, open_run

    path, given = Path(source).expanduser(), data.layout(context, _FLAGS)
    is_table = path.is_file() or (path.suffix.lower() in (".csv", ".parquet") and not path.exists())
    if path.suffix == ".toml" or not (is_table or given):
        return open_run(source)
    if path.is_dir():
        raise RaysimError(f"{source} is a folder, and only a file takes {as_flags(given)}.")
    given["columns"] = pairs(given.get("columns"), "--columns takes ROLE=NAME, such as estimate=b")
    if "truth" in given:
        given["truth"] = _truth(given["truth"])
    return open_results(source, **given)


def _truth(texts: list[str]) -> float | dict[str, float]:
    usage = "--truth takes a number, or PARAMETER=NUMBER for each parameter"
    try:
        if len(texts) == 1 and "=" not in texts[0]:
            return float(texts[0])
        return {name: float(value) for name, value in pairs(texts, usage).items()}
    except ValueError:
        raise RaysimError(
            f"{usage}, and got {','.join(texts)!r}. For a column, pass --columns truth=NAME."
        ) from None
