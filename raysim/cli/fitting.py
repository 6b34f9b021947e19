"""`raysim fit` and `score`."""

from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import typer

from raysim.cli import data_options as data
from raysim.cli import log_options as log
from raysim.cli.flag_groups import Sectioned
from raysim.cli.options import FormatOption
from raysim.cli.printing import print_table, say
from raysim.errors import RaysimError
from raysim.irt.model.item_types import ITEM_TYPES
from raysim.irt.vocabulary import (
    Ability,
    AttemptModelName,
    ItemParameters,
    Method,
    Scoring,
    StructureName,
)
from raysim.tables.formats import Format

app = typer.Typer()

ModelName = Literal[StructureName, AttemptModelName]
_RESULTS, _ESTIMATION, _LOG_MODEL = "Results", "Estimation", "Models of a log"
_MODELS = (
    f"For a test: {', '.join(get_args(StructureName))}. "
    f"For a log of attempts: {', '.join(get_args(AttemptModelName))}."
)
_ITEM_TYPES = f"Of each item that the map gives no type: {', '.join(ITEM_TYPES)}."


def _option(panel: str | None, help: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, case_sensitive=False, **settings)


@app.command(cls=Sectioned)
@log.flags
def fit(
    context: typer.Context,
    file: data.File,
    model: Annotated[ModelName, _option(None, _MODELS, metavar="M")] = "unidimensional",
    itemtype: Annotated[str, _option(None, _ITEM_TYPES, metavar="T")] = "2pl",
    items: Annotated[Path | None, data.ITEMS] = None,
    equivalent_groups: Annotated[bool, data.EQUIVALENT_GROUPS] = False,
    format: FormatOption = Format.TABLE,
    se: Annotated[bool, _option(_RESULTS, "Add standard errors of parameters.", "--se")] = False,
    m2: Annotated[
        bool, _option(_RESULTS, "Add M2*, its indices, reliability, PRMSE and person fit.", "--m2")
    ] = False,
    scores: Annotated[
        Path | None, _option(_RESULTS, "Write every person's scores here.", metavar="FILE")
    ] = None,
    scoring: Annotated[
        Scoring | None, _option(_RESULTS, "The kind of score, and of reliability. Default: eap.")
    ] = None,
    item_error: Annotated[
        bool, _option(_RESULTS, "Count the items' error in the scores' errors.", "--item-error")
    ] = False,
    save: Annotated[
        Path | None, _option(_RESULTS, "Keep the fit for `raysim score`.", metavar="FIT.json")
    ] = None,
    method: Annotated[
        Method, _option(_ESTIMATION, "auto: quadrature where that is cheap, else ep.")
    ] = "auto",
    max_iterations: Annotated[
        int | None, _option(_ESTIMATION, "Default: 500, for MH-RM 10,000.", metavar="N", min=1)
    ] = None,
    seed: Annotated[int, _option(_ESTIMATION, "Fixes any random draws.", metavar="S", min=0)] = 0,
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
    from raysim.irt import progress
    from raysim.tables.destinations import check_outputs
    from raysim.tables.writing import checked_destination, write
    from raysim.workflows.fit import fitting
    from raysim.workflows.fit.estimates import with_id_column
    from raysim.workflows.fit.subscores import on_keying
    from raysim.workflows.fit.summary import Extras, rendered

    is_modal = scoring not in (None, "eap")
    only_tests = data.given({"m2": m2, "save": save, "scoring": is_modal, "item_error": item_error})
    if only_tests and model in get_args(AttemptModelName):
        raise fitting.misplaced(model, only_tests)
    if ((is_modal and not m2) or item_error) and not scores:
        raise RaysimError(
            "--scoring and --item-error describe what --scores writes. Add --scores FILE."
        )
    check_outputs(
        [scores and checked_destination(scores), save], [file, items, context.params["key"]]
    )
    options = {
        "items": items,
        "equivalent_groups": equivalent_groups,
        "method": method != "auto" and method,
        "seed": seed or None,
        "max_iterations": max_iterations,
        "ability": ability,
        "item_parameters": item_parameters,
        "anchors": data.split(anchors),
    }
    with progress.shown("Reading"):
        keywords = data.given(options) | log.layout(context)
        result = fitting.fit(file, model=model, itemtype=itemtype.lower(), **keywords)
        extras = Extras.of(result, se=se, m2=m2, scoring=scoring or ("eap" if scores else "map"))
        if save:
            with extras.attempt():
                result.save(save)
        if scores:
            with extras.attempt():
                table = result.scores(extras.scoring, item_error=item_error)
                if m2:
                    with extras.attempt():
                        table = table.assign(**result.person_fit())
                write(with_id_column(table), scores)
        print(rendered(result, extras, format), end="", flush=True)
    notes = [*(f"{each.status}: {each.message}" for each in result.problems), *result.notes]
    if extras.prmse is not None:
        notes += on_keying(extras.prmse)
    if result.domains and model == "unidimensional" and not m2:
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
    """Score new persons with a saved fit, which remembers its columns, key and missing codes."""
    from raysim.tables.destinations import check_outputs
    from raysim.tables.writing import checked_destination, write
    from raysim.workflows.fit.estimates import with_id_column
    from raysim.workflows.fit.saving import load_fit

    check_outputs([out and checked_destination(out)], [file, saved, context.params["key"]])
    table = with_id_column(load_fit(saved).score(file, scoring, **data.layout(context)))
    if out:
        write(table, out)
    else:
        print_table(table, format)
