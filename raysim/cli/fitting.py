"""`raysim fit` and `score`."""

from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import typer

from raysim.cli import data_options as data
from raysim.cli import log_options as log
from raysim.cli import person_options as persons
from raysim.cli.flag_groups import Sectioned
from raysim.cli.options import FormatOption
from raysim.cli.printing import print_table, say
from raysim.errors import RaysimError
from raysim.irt.model.item_types import ITEM_TYPES
from raysim.irt.vocabulary import (
    Ability,
    ItemParameters,
    Linking,
    LogModelName,
    Method,
    Scoring,
    StructureName,
)
from raysim.tables.formats import Format

app = typer.Typer()

ModelName = Literal[StructureName, LogModelName]
_RESULTS, _ESTIMATION, _LOG_MODEL = "Results", "Estimation", "Models of a log"
_OF_TEST, _OF_LOG, _LINKING = "Results of a test", "Results of a log", "Linking"
_MODELS = (
    f"For a test: {', '.join(get_args(StructureName))}. "
    f"For a log of attempts: {', '.join(get_args(LogModelName))}."
)
_ITEM_TYPES = f"Of each item that the map gives no type: {', '.join(ITEM_TYPES)}. Default: 2pl."


def _option(panel: str | None, help: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, case_sensitive=False, **settings)


ScoreScale = Annotated[
    list[str] | None, _option(_OF_TEST, "Of the reference group's scale scores.", metavar="MEAN,SD")
]
Trajectories = Annotated[
    Path | None, _option(_OF_LOG, "Write the dynamic ability after each row here.", metavar="FILE")
]
Prior = Annotated[
    str | None, _option(_LOG_MODEL, "A fixed normal prior. Default: estimated.", metavar="MEAN,SD")
]


@app.command(cls=Sectioned)
@log.flags
@persons.flags
def fit(
    context: typer.Context,
    file: data.File,
    model: Annotated[ModelName, _option(None, _MODELS, metavar="M")] = "unidimensional",
    itemtype: Annotated[str | None, _option(None, _ITEM_TYPES, metavar="T")] = None,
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
    report: Annotated[
        Path | None, _option(_RESULTS, "Write a page about the test or log.", metavar="FILE.html")
    ] = None,
    item_fit: Annotated[
        bool, _option(_OF_TEST, "Add infit, outfit, S-X², RMSD, Q3 and distractors.", "--item-fit")
    ] = False,
    plausible_values: Annotated[
        int | None, _option(_OF_TEST, "Add so many draws to the scores.", metavar="M", min=1)
    ] = None,
    score_scale: ScoreScale = None,
    cuts: Annotated[
        list[str] | None, _option(_OF_TEST, "Where proficiency levels begin.", metavar="X1,X2")
    ] = None,
    free_items: Annotated[
        list[str] | None, _option(persons.PANEL, "Items that differ by group.", metavar="I1,I2")
    ] = None,
    link: Annotated[
        Path | None, _option(_LINKING, "Use this saved fit's scale.", metavar="FIT.json")
    ] = None,
    linking: Annotated[Linking | None, _option(_LINKING, "Default: fixed anchors.")] = None,
    anchors: Annotated[
        list[str] | None,
        _option(
            _LINKING, "Default: all common items. In a log: those that stay tied.", metavar="I1,I2"
        ),
    ] = None,
    holdout: Annotated[
        bool, _option(_OF_LOG, "Compare the models and baselines on unseen answers.", "--holdout")
    ] = False,
    trajectories: Trajectories = None,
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
    slope_prior: Prior = None,
    intercept_prior: Prior = None,
) -> None:
    """Fit an item response model to a test or a log of attempts, and score its persons."""
    import pandas as pd

    from raysim.irt import progress
    from raysim.tables.destinations import check_outputs
    from raysim.tables.writing import checked_destination, write
    from raysim.workflows.fit import fitting
    from raysim.workflows.fit.estimates import with_id_column
    from raysim.workflows.fit.populations import USUAL_DRAWS, checked_cuts
    from raysim.workflows.fit.subscores import on_keying
    from raysim.workflows.fit.summary import Extras, rendered

    is_modal = scoring not in (None, "eap")
    if model in get_args(LogModelName):
        of_test = {"item_fit": item_fit, "plausible_values": plausible_values, "cuts": cuts}
        misplaced = data.given(
            of_test | {"m2": m2, "scoring": is_modal, "score_scale": score_scale}
        )
    else:
        misplaced = data.given({"holdout": holdout, "trajectories": trajectories})
    if misplaced:
        raise fitting.misplaced(model, misplaced)
    if ((is_modal and not m2) or item_error) and not scores:
        raise RaysimError(
            "--scoring and --item-error describe what --scores writes. Add --scores FILE."
        )
    tables = (checked_destination(path) for path in (scores, trajectories) if path)
    check_outputs([*tables, save, report], [file, items, link, context.params["key"]])
    scaled: dict[str, Any] = {"score_scale": _scale(score_scale)}
    levels: dict[str, Any] = scaled | {"cuts": checked_cuts(data.split(cuts)), "seed": seed}
    levels["plausible_values"] = plausible_values if (plausible_values or 0) > 1 else USUAL_DRAWS
    options = {
        "items": items,
        "itemtype": itemtype and itemtype.lower(),
        "free_items": data.split(free_items),
        "link": link,
        "linking": linking,
        "equivalent_groups": equivalent_groups,
        "method": method != "auto" and method,
        "seed": seed or None,
        "max_iterations": max_iterations,
        "ability": ability,
        "item_parameters": item_parameters,
        "anchors": data.split(anchors),
        "slope_prior": slope_prior,
        "intercept_prior": intercept_prior,
    }
    with progress.shown("Reading"):
        keywords = data.given(options) | log.layout(context) | persons.background(context)
        result = fitting.fit(file, model=model, **keywords)
        scoring = scoring or ("eap" if scores else "map")
        extras = Extras.of(result, se=se, m2=m2, scoring=scoring, holdout=holdout)
        if item_fit:
            extras.add_item_fit(result, has_key="key" in keywords)
        if plausible_values or cuts:
            with extras.attempt():
                extras.tables["distribution"] = result.distribution(**levels)
        if save:
            with extras.attempt():
                result.save(save)
        if scores:
            with extras.attempt():
                table = result.scores(extras.scoring, item_error=item_error, **scaled)
                if m2:
                    with extras.attempt():
                        table = table.assign(**result.person_fit())
                if plausible_values:
                    draws = result.plausible_values(plausible_values, seed=seed, **scaled)
                    table = pd.concat((table, draws), axis=1)
                write(with_id_column(table), scores)
        if trajectories:
            with extras.attempt():
                write(result.trajectories(), trajectories)
        if report:
            with extras.attempt():
                result.report(holdout=extras.holdout is not None, **levels).save(report)
        print(rendered(result, extras, format), end="", flush=True)
    notes = [*(f"{each.status}: {each.message}" for each in result.problems), *result.notes]
    if extras.holdout:
        notes += extras.holdout.notes
    if extras.prmse is not None:
        notes += on_keying(extras.prmse)
    if result.domains and model == "unidimensional" and not m2:
        notes.append("This model has one factor. To fit the item map's domains, choose a --model.")
    if plausible_values and not scores:
        notes.append("To keep the plausible values, add --scores FILE.")
    for note in notes:
        say(note)
    if extras.failures:
        raise RaysimError(" ".join([*dict.fromkeys(extras.failures), "The other results stand."]))


@app.command(cls=Sectioned)
@log.flags
def score(
    context: typer.Context,
    saved: Annotated[Path, typer.Argument(metavar="FIT.json", help="From `raysim fit --save`.")],
    file: data.File,
    scoring: Annotated[Scoring, _option(None, "The kind of score.")] = "eap",
    out: Annotated[
        Path | None, typer.Option("--out", "--scores", metavar="FILE", help="Default: print them.")
    ] = None,
    format: FormatOption = Format.TABLE,
    score_scale: ScoreScale = None,
    predictions: Annotated[
        Path | None,
        _option(_OF_LOG, "Write its rows here, with p_correct from earlier rows.", metavar="FILE"),
    ] = None,
    trajectories: Trajectories = None,
    carry_on: Annotated[
        bool | None,
        _option(_OF_LOG, "Known students keep their past. Default: unless the log repeats it."),
    ] = None,
    learn_items: Annotated[
        bool, _option(_OF_LOG, "Predict with earlier students' answers too.", "--learn-items")
    ] = False,
) -> None:
    """Score new persons or a new log with a saved fit, which remembers how its data were read."""
    from raysim.irt import progress
    from raysim.tables.destinations import check_outputs
    from raysim.tables.layout import Layout, as_flags
    from raysim.tables.writing import checked_destination, write
    from raysim.workflows.fit.estimates import with_id_column
    from raysim.workflows.fit.following import LogCalibration, plain_eap
    from raysim.workflows.fit.saving import load_fit

    if learn_items and not predictions:
        raise RaysimError("--learn-items describes --predictions. Add --predictions FILE.")
    outputs = (checked_destination(path) for path in (out, predictions, trajectories) if path)
    check_outputs(outputs, [file, saved, context.params["key"]])
    calibration, layout = load_fit(saved), log.layout(context)
    if isinstance(calibration, LogCalibration):
        plain_eap(scoring)
        if score_scale:
            raise RaysimError(f"{saved} is the fit of a log. Leave out --score-scale.")
        with progress.shown("Scoring"):
            followed = calibration.follow(file, carry_on=carry_on, **layout)
            if trajectories:
                write(followed.trajectories(), trajectories)
            if predictions:
                write(followed.predictions(learn_items=learn_items), predictions)
        for note in followed.notes:
            say(note)
        if (predictions or trajectories) and not out:
            return
        table = followed.scores()
    else:
        asked = {"predictions": predictions, "trajectories": trajectories, "carry_on": carry_on}
        if of_logs := {*data.given(asked), *layout} - Layout.keywords():
            raise RaysimError(f"{saved} is the fit of a test. Leave out {as_flags(of_logs)}.")
        table = calibration.score(file, scoring, score_scale=_scale(score_scale), **layout)
    if out:
        write(with_id_column(table), out)
    else:
        print_table(with_id_column(table), format)


def _scale(flag: list[str] | None) -> tuple[float, float] | None:
    from raysim.workflows.fit.score_scale import checked_scale

    return checked_scale(data.split(flag)) if flag else None
