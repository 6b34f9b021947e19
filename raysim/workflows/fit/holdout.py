"""Comparing the models of a log, and two baselines, on answers that they have not seen."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from raysim.errors import RaysimError
from raysim.irt import progress
from raysim.irt.arrays import Floats, Ints
from raysim.irt.assessment import prediction
from raysim.irt.dynamic import baselines
from raysim.tables.logs import AttemptLog
from raysim.workflows.fit.dynamic import as_histories
from raysim.workflows.fit.fitted import Fitted

SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Holdout:
    """`table` has a row for each model, the best first, and `calibration` one for each of its bins.

    `notes` say why a model is missing.
    """

    table: pd.DataFrame
    calibration: pd.DataFrame
    notes: list[str]


def holdout(log: AttemptLog, fitters: Mapping[str, Callable[[AttemptLog], Fitted]]) -> Holdout:
    """Fit without the last fifth of each student's items, and predict those one step ahead.

    Like Elo's, each model's items go on learning from the held-out answers of earlier students.
    """
    answers = as_histories(log)
    held_out = answers.last_share(SHARE)
    if not ((held_out & answers.answered).any() and (~held_out & answers.answered).any()):
        raise RaysimError(
            "--holdout predicts the last fifth of each student's items from the rest, and this log "
            "has too few answers for that. Leave it out."
        )
    predictions = {
        "item means": baselines.item_means(answers, held_out),
        "elo": baselines.elo(answers, held_out),
    }
    notes = []
    for name, fitter in fitters.items():
        progress.report(f"Holding out, for the {name} model")
        try:
            model = fitter(log.take(~held_out)).log_model
            predictions[name] = model.predict(log, held_out)[held_out]
        except RaysimError as error:
            cause = str(error).partition(". ")[0].rstrip(".")
            notes.append(f"--holdout leaves out the {name} model. {cause}.")
    scored = answers.answered[held_out]
    correct, person = log.correct[held_out][scored], log.person[held_out][scored]
    predictions = {name: p[scored] for name, p in predictions.items()}
    table = _compared(correct, person, predictions)
    ranked = {name: predictions[name] for name in table["model"]}
    return Holdout(table, calibration_table(correct, ranked), notes)


def calibration_table(correct: Ints, predictions: Mapping[str, Floats]) -> pd.DataFrame:
    bins = {
        name: pd.DataFrame(prediction.calibration(correct, p)._asdict())
        for name, p in predictions.items()
    }
    return pd.concat(bins, names=["model"]).reset_index("model").reset_index(drop=True)


def _compared(correct: Ints, person: Ints, predictions: Mapping[str, Floats]) -> pd.DataFrame:
    losses = {name: prediction.losses(correct, p) for name, p in predictions.items()}
    ranked = sorted(losses, key=lambda name: float(np.mean(losses[name])))
    rows = []
    for name in ranked:
        excess = losses[name] - losses[ranked[0]]
        rows.append(
            {
                "model": name,
                "n_answers": len(correct),
                "log_loss": losses[name].mean(),
                "excess": excess.mean(),
                "excess_se": prediction.error_of_mean(excess, person),
                "auc": prediction.auc(correct, predictions[name]),
                "calibration_error": prediction.calibration_error(correct, predictions[name]),
            }
        )
    return pd.DataFrame(rows)
