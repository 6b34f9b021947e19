"""What a worker does: one model on one fold, or on all the data."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from raysim.errors import RaysimError
from raysim.irt.arrays import Floats, Ints
from raysim.irt.assessment.cross_validation import (
    Validation,
    estimate_fold,
    estimate_part,
    validate,
)
from raysim.irt.assessment.direction import Keying, keyed
from raysim.irt.assessment.m2 import m2
from raysim.irt.assessment.misfit import expected_flags
from raysim.irt.assessment.person_fit import person_fit
from raysim.irt.assessment.suspects import can_turn
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.diagnosis import diagnose
from raysim.irt.estimation.estimate import Optimum
from raysim.irt.model.model import Model
from raysim.irt.model.structures import build_model
from raysim.irt.model.unused import Used, without_unused
from raysim.irt.scoring.scores import reliability, score_fitted
from raysim.tables.item_map import ItemMap
from raysim.tables.scales import Scale
from raysim.workflows.compare import information
from raysim.workflows.compare.candidates import Candidate
from raysim.workflows.compare.misfit import FLAGS
from raysim.workflows.fit.calibration import MIXED
from raysim.workflows.fit.estimates import Arrangement, Estimates, score_table
from raysim.workflows.fit.findings import unlinked
from raysim.workflows.fit.subscores import model_prmse
from raysim.workflows.fit.thresholds import by_category, kept_values

ALL = 0
"""The fold that stands for all the data."""


@dataclass(frozen=True, eq=False)
class Job:
    """What each worker is sent once."""

    codes: Ints
    weights: Floats | None
    fold: Ints
    items: dict[str, str]
    """Each item with its type in a mixed model."""
    scales: Sequence[Scale]
    keys: Keying
    item_map: ItemMap
    candidates: list[Candidate]
    subscore_model: Candidate | None
    seed: int
    equivalent_groups: bool


class Task(NamedTuple):
    candidate: int
    fold: int


@dataclass(eq=False)
class Outcome:
    """A row of the table `fits` for each part of the data, and what else the task gave.

    A fold gives each of its persons' `held_out` log-likelihood and weight, which is 0 without
    responses. All the data give `tables`.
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
        candidate = self.job.candidates[task.candidate]
        try:
            (model, sample, rows), scales = self._specified(candidate)
            if task.fold == ALL:
                arrange = by_category(model, scales, kept_values(scales, rows))
                return self._on_all(candidate, model, sample, arrange)
            return _on_fold(model, validate(model, sample, self.job.fold, task.fold))
        except Exception as error:  # Whatever stops one model must not stop the others.
            return Outcome.failure(task, _described(error))

    def _specified(self, candidate: Candidate) -> tuple[Used, list[Scale]]:
        """Items whose slopes can't change sign are turned to point one way, so that no model wins
        or loses by how they are coded. Domains needn't, where each has a factor to itself."""
        job = self.job
        columns = np.isin(list(job.items), candidate.items)
        scales = list(compress(job.scales, columns))
        categories, types = (
            np.array(list(map(len, scales))),
            [job.items[i] for i in candidate.items],
        )
        itemtype = types if candidate.itemtype == MIXED else candidate.itemtype
        model = build_model(candidate.structure, itemtype, candidate.items, categories)
        by_domain = candidate.domain is not None or candidate.model in (
            "uncorrelated",
            "correlated",
        )
        signs = (job.keys.within if by_domain else job.keys.overall)[columns]
        signs = np.where(can_turn(model), 1, signs)
        sample = keyed(Sample.from_matrix(job.codes[:, columns], categories), signs)
        sample = replace(sample, weights=job.weights)
        turned = [scale[::sign] for scale, sign in zip(scales, signs.tolist(), strict=True)]
        return without_unused(model, sample), turned

    def _on_all(
        self, candidate: Candidate, model: Model, sample: Sample, arrange: Arrangement
    ) -> Outcome:
        fit = estimate_part(model, sample)
        problems = [] if self.job.equivalent_groups else unlinked(model, sample)
        problems += diagnose(fit)
        row = _row("all", fit) | _m2(fit)
        if problems:
            row |= {"status": problems[0].status, "message": " ".join(p.message for p in problems)}

        scores = score_fitted(fit, "map")
        persons = score_table(scores, pd.RangeIndex(sample.n_persons), model.factors)
        statistics = person_fit(fit.model, sample, scores.theta)._asdict()
        persons = persons.assign(**{k: v for k, v in statistics.items() if v is not None})
        expected = expected_flags(fit, np.random.default_rng(self.job.seed))
        specific = np.isin(range(len(model.factors)), fit.likelihood.reduction.specific)
        factors = {
            "factor": model.factors,
            "kind": np.where(specific, "specific", "primary"),
            "sd": np.abs(fit.model.population.sd),
            "reliability": reliability(scores, "map", sample.weights),
        }
        tables = {
            "persons": persons.astype(np.float32),
            "expected_flags": pd.DataFrame(expected, columns=FLAGS, dtype=np.float32),
            "reliability": pd.DataFrame(factors),
            "parameters": _parameters(Estimates.of(fit.model, arrange)),
            "information": information.curves(fit.model),
            "item_information": information.item_curves(fit.model),
            "surfaces": information.surface(fit.model),
        }
        if candidate is self.job.subscore_model:
            tables["prmse"] = model_prmse(fit, self.job.item_map)
        return Outcome([row], tables=tables)


def _on_fold(model: Model, fold: Validation) -> Outcome:
    trained, validation, logliks = fold
    try:
        refitted = estimate_fold(model, validation)
        row = _row("validation", refitted) | _m2(refitted)
    except Exception as error:  # The held-out likelihood doesn't need this fit.
        row = _failed("validation", _described(error))
    weights = validation.person_weights * (validation.lists.lengths > 0)
    row["held_out"] = logliks @ weights / (weights.sum() or 1)
    return Outcome([_row("training", trained), row], np.array([logliks, weights]))


def _row(part: str, fit: Optimum) -> dict[str, Any]:
    return {
        "part": part,
        "status": "converged" if fit.converged else "out_of_iterations",
        "n_persons": fit.sample.n_respondents,
        "n_parameters": fit.free.size,
        "loglik": fit.loglik,
        **fit.criteria._asdict(),
    }


def _m2(fit: Optimum) -> dict[str, Any]:
    try:
        return vars(m2(fit))
    except RaysimError as error:
        return {"m2_message": str(error)}


def _parameters(estimates: Estimates) -> pd.DataFrame:
    """Items' parameters and factors' covariances, a row for each."""
    covariance = estimates.covariance.add_prefix("covariance_")
    wide = pd.concat([estimates.items, covariance.mask(covariance == 0)])
    long = wide.rename_axis("owner").melt(var_name="parameter", ignore_index=False)
    return long.dropna().reset_index()


def _failed(part: str, message: str) -> dict[str, Any]:
    return {"part": part, "status": "failed", "message": message}


def _described(error: Exception) -> str:
    return str(error) if isinstance(error, RaysimError) else f"{type(error).__name__}: {error}"
