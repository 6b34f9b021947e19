"""`raysim fit` and `score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import typer

from raysim.cli import data_options as data
from raysim.cli import log_options as log
from raysim.cli.flag_groups import Sectioned
from raysim.cli.options import FormatOption
from raysim.cli.printing import print_table, say
from raysim.errors import RaysimError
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
    from raysim.workflows.fit_result import Fit
    from raysim.workflows.fit_summary import Extras
    from raysim.workflows.log_fit import LogFit

app = typer.Typer()

ModelName = Literal[StructureName, AttemptModelName]
_RESULTS, _ESTIMATION, _LOG_MODEL = "Results", "Estimation", "Models of a log"
_MODELS = (
    f"For a test: {', '.join(get_args(StructureName))}. "
    f"For a log of attempts: {', '.join(get_args(AttemptModelName))}."
)


def _option(panel: str | None, help: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, case_sensitive=False, **settings)


@app.command(cls=Sectioned)
@log.flags
def fit(
    context: typer.Context,
    file: data.File,
    model: Annotated[ModelName, _option(None, _MODELS, metavar="M")] = "unidimensional",
    itemtype: Annotated[ItemType, _option(None, "The response function of all items.")] = "2pl",
    items: Annotated[Path | None, data.ITEMS] = None,
    format: FormatOption = Format.TABLE,
    se: Annotated[bool, _option(_RESULTS, "Add standard errors of parameters.", "--se")] = False,
    m2: Annotated[
        bool, _option(_RESULTS, "Add M2*, its indices, reliability, PRMSE and person fit.", "--m2")
    ] = False,
    scores: Annotated[
        Path | None, _option(_RESULTS, "Write every person's scores here.", metavar="FILE")
    ] = None,
    scoring: Annotated[Scoring, _option(_RESULTS, "The kind of score.")] = "eap",
    save: Annotated[
        Path | None, _option(_RESULTS, "Keep the fit for `raysim score`.", metavar="FIT.json")
    ] = None,
    method: Annotated[
        Method, _option(_ESTIMATION, "auto: a grid if affordable, else MH-RM.")
    ] = "auto",
    max_iterations: Annotated[
        int | None, _option(_ESTIMATION, "Default: 500, for MH-RM 10,000.", metavar="N", min=1)
    ] = None,
    seed: Annotated[int, _option(_ESTIMATION, "For MH-RM.", metavar="S", min=0)] = 0,
    ability: Annotated[
        Ability | None, _option(_LOG_MODEL, "The later ability, for --model sequential.")
    ] = None,
    item_parameters: Annotated[
        ItemParameters | None, _option(_LOG_MODEL, "Across the attempts at an item.")
    ] = None,
    anchors: Annotated[
        list[str] | None, _option(_LOG_MODEL, "Items that stay tied.", metavar="I1,I2")
    ] = None,
) -> None:
    """Fit an item response model to a test or a log of attempts, and score its persons."""
    from raysim.tables.destinations import check_outputs
    from raysim.tables.writing import checked_destination
    from raysim.workflows import fitting
    from raysim.workflows.fit_result import Fit
    from raysim.workflows.fit_summary import Extras, rendered

    only_tests = data.given({"m2": m2, "save": save, "scoring": scoring != "eap"})
    if only_tests and model in get_args(AttemptModelName):
        raise fitting.misplaced(model, only_tests)
    if scoring != "eap" and not scores:
        raise RaysimError("--scoring chooses the scores that --scores writes. Add --scores FILE.")
    check_outputs([scores and checked_destination(scores), save], [file, items])
    options = {
        "items": items,
        "method": method != "auto" and method,
        "seed": seed or None,
        "max_iterations": max_iterations,
        "ability": ability,
        "item_parameters": item_parameters,
        "anchors": data.split(anchors),
    }
    result = fitting.fit(
        file, model=model, itemtype=itemtype, **data.given(options), **log.layout(context)
    )

    extras = Extras.of(result, se=se, m2=m2)
    if save and isinstance(result, Fit):
        with extras.attempt():
            result.save(save)
    if scores:
        with extras.attempt():
            _write_scores(result, scores, scoring, extras, person_fit=m2)
    print(rendered(result, extras, format), end="", flush=True)
    notes = [*(f"{each.status}: {each.message}" for each in result.problems), *result.notes]
    if items and model == "unidimensional" and not m2:
        notes.append("This model has one factor. To fit the item map's domains, choose a --model.")
    for note in notes:
        say(note)
    if extras.failures:
        raise RaysimError(" ".join([*dict.fromkeys(extras.failures), "The other results stand."]))


@app.command(cls=Sectioned)
@data.flags
def score(
    context: typer.Context,
    saved: Annotated[Path, typer.Argument(metavar="FIT.json", help="From `raysim fit --save`.")],
    file: data.File,
    scoring: Annotated[Scoring, _option(None, "The kind of score.")] = "eap",
    out: Annotated[
        Path | None, typer.Option("--out", "--scores", metavar="FILE", help="Default: print them.")
    ] = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Score new persons with a saved fit, which remembers its columns and missing codes."""
    from raysim.tables.destinations import check_outputs
    from raysim.tables.writing import checked_destination, write
    from raysim.workflows.calibration import with_id_column
    from raysim.workflows.saved_fit import load_fit

    check_outputs([out and checked_destination(out)], [file, saved])
    table = with_id_column(load_fit(saved).score(file, scoring, **data.layout(context)))
    if out:
        write(table, out)
    else:
        print_table(table, format)


def _write_scores(
    fit: "Fit | LogFit", path: Path, scoring: Scoring, extras: "Extras", *, person_fit: bool
) -> None:
    from raysim.tables.writing import write
    from raysim.workflows.calibration import with_id_column
    from raysim.workflows.fit_result import Fit

    table = fit.scores(scoring) if isinstance(fit, Fit) else fit.scores()
    if person_fit and isinstance(fit, Fit):
        with extras.attempt():
            table = table.assign(**fit.person_fit())
    write(with_id_column(table), path)
