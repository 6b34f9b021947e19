"""`raysim fit` and `score`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import typer

from raysim.cli import data_options as data
from raysim.cli import log_options as log
from raysim.errors import RaysimError, listed
from raysim.irt.vocabulary import (
    Ability,
    AttemptModelName,
    ItemParameters,
    ItemType,
    Method,
    Scoring,
    StructureName,
)
from raysim.tables.formats import Format

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer()

ModelName = Literal[StructureName, AttemptModelName]
ScoringOption = Annotated[Scoring, typer.Option(case_sensitive=False, help="The kind of score.")]
FormatOption = Annotated[Format, typer.Option(help="How to print the result.")]


@app.command()
def fit(
    context: typer.Context,
    file: data.File,
    model: Annotated[ModelName, typer.Option(case_sensitive=False)] = "unidimensional",
    itemtype: Annotated[ItemType, typer.Option(case_sensitive=False)] = "2pl",
    items: Annotated[
        Path | None, typer.Option(metavar="MAP", help="A table of item, domain and testlet.")
    ] = None,
    id: data.Id = None,
    item: data.Item = None,
    response: data.Response = None,
    ignore: data.Ignore = None,
    missing: data.Missing = None,
    encoding: data.Encoding = None,
    sheet: data.Sheet = None,
    se: Annotated[bool, typer.Option("--se", help="Add standard errors of parameters.")] = False,
    m2: Annotated[
        bool,
        typer.Option("--m2", help="Add M2* and its indices, reliabilities, PRMSE and person fit."),
    ] = False,
    scores: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every person's scores here.")
    ] = None,
    scoring: ScoringOption = "eap",
    save: Annotated[
        Path | None, typer.Option(metavar="FIT.json", help="Keep the fit for `raysim score`.")
    ] = None,
    method: Annotated[
        Method, typer.Option(case_sensitive=False, help="auto: a grid if affordable, else MH-RM.")
    ] = "auto",
    max_iterations: Annotated[int | None, typer.Option(min=1)] = None,
    seed: Annotated[int, typer.Option(min=0, help="For MH-RM.")] = 0,
    format: FormatOption = Format.TABLE,
    ability: Annotated[
        Ability | None, typer.Option(help="For --model sequential: the later ability.")
    ] = None,
    item_parameters: Annotated[
        ItemParameters | None, typer.Option(help="In a log: across the attempts at an item.")
    ] = None,
    anchors: Annotated[
        list[str] | None, typer.Option(metavar="I1,I2", help="In a log: items that stay tied.")
    ] = None,
    attempt: log.Attempt = None,
    time: log.Time = None,
    visit: log.Visit = None,
    required: log.Required = None,
    gap: log.Gap = None,
    min_interval: log.MinInterval = None,
    max_interval: log.MaxInterval = None,
    max_attempts: log.MaxAttempts = None,
    right: log.Right = None,
    wrong: log.Wrong = None,
    skipped: log.Skipped = None,
    drop_outcome: log.DropOutcome = None,
    pass_mark: log.PassMark = None,
    duplicates: log.Duplicates = None,
    date_format: log.DateFormat = None,
) -> None:
    """Fit an item response model to a test or a log of attempts, and score its persons."""
    from raysim.tables.writing import checked_destination, write
    from raysim.workflows import fit_summary, fitting
    from raysim.workflows.fit_result import Fit

    is_log = model in get_args(AttemptModelName)
    for_tests = {"items": items, "method": method != "auto" and method, "seed": seed or None}
    for_logs = {
        "ability": ability,
        "item_parameters": item_parameters,
        "anchors": data.split(anchors),
    }
    for_logs |= {k: v for k, v in log.layout(context).items() if k not in data.layout(context)}
    only_tests = for_tests | {"m2": m2, "save": save, "scoring": scoring != "eap"}
    if misplaced := _given(only_tests if is_log else for_logs):
        flags = listed(f"--{name.replace('_', '-')}" for name in misplaced)
        raise RaysimError(
            f"The {model} model takes no {flags}. "
            "The models sequential, growth and skip-aware are for logs, and the others for tests."
        )
    data.refuse_overwriting([file, items], [scores, save])
    if scores:
        checked_destination(scores)
    options = data.layout(context) | _given(for_logs if is_log else for_tests)
    result = fitting.fit(
        file, model=model, itemtype=itemtype, max_iterations=max_iterations, **options
    )
    if isinstance(result, Fit):
        if save:
            result.save(save)
        if scores:
            table = result.scores(scoring)
            write(_with_ids(table.assign(**result.person_fit()) if m2 else table), scores)
    elif scores:
        write(_with_ids(result.scores()), scores)
    print(fit_summary.rendered(result, format, se=se, m2=m2), end="", flush=True)
    for note in [*(f"{each.status}: {each.message}" for each in result.problems), *result.notes]:
        print(note, file=sys.stderr)


@app.command()
def score(
    context: typer.Context,
    saved: Annotated[Path, typer.Argument(metavar="FIT.json", help="From `raysim fit --save`.")],
    file: data.File,
    id: data.Id = None,
    item: data.Item = None,
    response: data.Response = None,
    ignore: data.Ignore = None,
    missing: data.Missing = None,
    encoding: data.Encoding = None,
    sheet: data.Sheet = None,
    scoring: ScoringOption = "eap",
    out: Annotated[
        Path | None, typer.Option("--out", "--scores", metavar="FILE", help="Default: print them.")
    ] = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Score new persons with a saved fit."""
    from raysim.tables.writing import checked_destination, render, write
    from raysim.workflows.saved_fit import load_fit

    data.refuse_overwriting([file, saved], [out])
    if out:
        checked_destination(out)
    table = _with_ids(load_fit(saved).score(file, scoring, **data.layout(context)))
    if out:
        write(table, out)
    else:
        print(render(table, format), end="")


def _given(flags: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in flags.items() if v is not None and v is not False and v != []}


def _with_ids(scores: "pd.DataFrame") -> "pd.DataFrame":
    """The ids as a first column. Without an id column, that is the row below the header."""
    if scores.index.name is None:
        scores = scores.set_axis(scores.index + 1).rename_axis("row")
    return scores.reset_index(allow_duplicates=True)
