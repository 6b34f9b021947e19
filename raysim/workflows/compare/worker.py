"""What a worker does: one model on one fold, or on all the data."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from raysim.errors import RaysimError
from raysim.irt.arrays import Floats, Ints
from raysim.irt.criteria import Criteria
from raysim.irt.diagnosis import diagnose
from raysim.irt.estimation import Estimate
from raysim.irt.m2 import m2
from raysim.irt.model import Model
from raysim.irt.natural import Natural
from raysim.irt.person_fit import person_fit
from raysim.irt.precision import reliability
from raysim.irt.presets import build_model
from raysim.irt.responses import Responses
from raysim.studies.subscores.cross_validation import estimate_part, held_out
from raysim.tables.item_map import ItemMap
from raysim.workflows.calibration import Calibration, score_table
from raysim.workflows.compare import information
from raysim.workflows.compare.candidates import Candidate
from raysim.workflows.compare.misfit import expected_flags
from raysim.workflows.subscores import model_prmse

ALL = 0
"""The fold that stands for all the data."""


@dataclass(frozen=True, eq=False)
class Job:
    """What each worker is sent once."""

    codes: Ints
    fold: Ints
    items: tuple[str, ...]
    categories: Ints
    item_map: ItemMap
    candidates: list[Candidate]
    subscore_model: Candidate | None
    seed: int


class Task(NamedTuple):
    candidate: int
    fold: int


@dataclass(eq=False)
class Outcome:
    """A row of the table `fits` for each part of the data, and what else the task gave.

    A fold gives each of its persons' `held_out` log-likelihood, and all the data give `tables`.
    """

    fits: list[dict[str, Any]]
    held_out: Floats | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    @classmethod
    def failure(cls, task: Task, message: str) -> "Outcome":
        part = "all" if task.fold == ALL else "training"
        return cls([_failed(part, message)])


class Worker:
    def __init__(self, job: Job) -> None:
        self.job = job

    def __call__(self, task: Task) -> Outcome:
        job, candidate = self.job, self.job.candidates[task.candidate]
        columns = np.isin(job.items, candidate.items)
        codes, categories = job.codes[:, columns], job.categories[columns]
        try:
            model = build_model(
                candidate.structure, candidate.itemtype, candidate.items, categories
            )
            if task.fold == ALL:
                return self._on_all(candidate, model, Responses.from_matrix(codes, categories))
            training = Responses.from_matrix(codes[~np.isin(job.fold, (0, task.fold))], categories)
            validation = Responses.from_matrix(codes[job.fold == task.fold], categories)
            return _on_fold(model, training, validation)
        except Exception as error:  # Whatever stops one model must not stop the others.
            return Outcome.failure(task, _described(error))

    def _on_all(self, candidate: Candidate, model: Model, responses: Responses) -> Outcome:
        fit = estimate_part(model, responses)
        problems = diagnose(fit)
        row = _row("all", fit) | _m2(fit)
        if problems:
            row |= {"status": problems[0].status, "message": " ".join(p.message for p in problems)}

        scores = fit.scores("map")
        persons = score_table(scores, pd.RangeIndex(responses.n_persons), model.factors)
        statistics = person_fit(fit.model, responses, scores.theta)._asdict()
        persons = persons.assign(**{k: v for k, v in statistics.items() if v is not None})
        calibration = Calibration(
            candidate.itemtype, model.items, (), (), model.factors, Natural.of(fit.model)
        )
        specific = np.isin(range(len(model.factors)), fit.likelihood.reduction.specific)
        factors = {
            "factor": model.factors,
            "kind": np.where(specific, "specific", "primary"),
            "sd": np.sqrt(calibration.parameters.covariance.diagonal()),
            "reliability": reliability(scores),
        }
        tables = {
            "persons": persons.astype(np.float32),
            "expected_flags": expected_flags(fit, np.random.default_rng(self.job.seed)),
            "reliability": pd.DataFrame(factors),
            "parameters": _parameters(calibration),
            "information": information.curves(calibration),
            "item_information": information.item_curves(calibration),
            "surfaces": information.surface(calibration),
        }
        if candidate is self.job.subscore_model:
            tables["prmse"] = model_prmse(fit, self.job.item_map)
        return Outcome([row], tables=tables)


def _on_fold(model: Model, training: Responses, validation: Responses) -> Outcome:
    trained = estimate_part(model, training)
    logliks = held_out(trained, validation)
    if not np.isfinite(logliks).all():
        raise RaysimError("The fit gives some held-out persons a probability of 0.")
    try:
        refitted = estimate_part(model, validation)
        row = _row("validation", refitted) | _m2(refitted)
    except Exception as error:  # The held-out likelihood doesn't need this fit.
        row = _failed("validation", _described(error))
    row["held_out"] = logliks.sum() / max(validation.n_respondents, 1)
    return Outcome([_row("training", trained), row], logliks)


def _row(part: str, fit: Estimate) -> dict[str, Any]:
    n_persons, size = fit.likelihood.responses.n_respondents, fit.parameters.size
    return {
        "part": part,
        "status": "converged" if fit.converged else "out_of_iterations",
        "n_persons": n_persons,
        "n_parameters": size,
        "loglik": fit.loglik,
        **Criteria.of(fit.loglik, size, n_persons)._asdict(),
    }


def _m2(fit: Estimate) -> dict[str, Any]:
    try:
        return vars(m2(fit.parameters, fit.x, fit.likelihood.responses))
    except RaysimError as error:
        return {"m2_message": str(error)}


def _parameters(calibration: Calibration) -> pd.DataFrame:
    """Items' parameters and factors' covariances, a row for each."""
    covariance = calibration.covariance.add_prefix("covariance_")
    wide = pd.concat([calibration.items, covariance.mask(covariance == 0)])
    long = wide.rename_axis("owner").melt(var_name="parameter", ignore_index=False)
    return long.dropna().reset_index()


def _failed(part: str, message: str) -> dict[str, Any]:
    return {"part": part, "status": "failed", "message": message}


def _described(error: Exception) -> str:
    return str(error) if isinstance(error, RaysimError) else f"{type(error).__name__}: {error}"
