"""The study `multi-attempt`, with logs drawn from the dynamic model of a user's own."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomlkit
from numpy.random import Generator
from pydantic import BaseModel, Field

from raysim.errors import RaysimError
from raysim.irt.arrays import Bools
from raysim.irt.attempts.log import Log
from raysim.irt.dynamic.parameters import item_parameters
from raysim.irt.dynamic.simulation import Simulated, simulate
from raysim.studies.multi_attempt.log import Truth
from raysim.tables.logs import AttemptLog, LogLayout
from raysim.workflows.fit.dynamic import DynamicLogModel, fit_dynamic
from raysim.workflows.fit.following import LogCalibration, entries
from raysim.workflows.fit.inputs import Table
from raysim.workflows.fit.logs import read_attempts
from raysim.workflows.fit.occasions import engine_log
from raysim.workflows.fit.saving import as_text, load_fit

MODULE_FILE, FIT_FILE = "like_log.py", "like_log.json"
MOST_ROWS = 50_000_000

_DESIGN = f"""\
description = "Logs like your own, drawn from its dynamic model"
generator = "like_log:generate"
# As from `raysim fit --model dynamic --save`. It holds your log's answers, but not its ids.
inputs = ["{FIT_FILE}"]

[factors]
# Each student takes the place of one in your log, with their items, times and skips.
n_persons = []
# Abilities move as in the fitted model, or not at all.
growth = {{ observed = true, none = false }}
"""

_MODULE = f'''\
"""Logs like your own."""

from pathlib import Path

from {__name__} import Cell, look_alike


def generate(cell: Cell, rng):
    """A log, and each student's true ability on the first occasion and on the later one."""
    return look_alike(Path(__file__).with_name("{FIT_FILE}"), cell, rng)
'''


def like_log(
    built_in: tomlkit.TOMLDocument, data: Table, **flags: Any
) -> tuple[tomlkit.TOMLDocument, list[str]]:
    """The study, and the text of `MODULE_FILE` and `FIT_FILE`."""
    if "items" in flags:
        raise RaysimError("The multi-attempt study has no item map. Leave out --items.")
    log = read_attempts(data, LogLayout.of(flags))
    study = tomlkit.document()
    for key in ("name", "seed", "reps", "score"):
        study[key] = built_in[key]
    study.update(tomlkit.parse(_DESIGN))
    study["factors"]["n_persons"] = [len(np.unique(log.person))]
    # As in `raysim fit`: the paper's priors and independent answers don't suit a real log.
    as_fitted = {"slope_prior": [], "intercept_prior": [], "independent": False}
    methods = built_in["methods"].unwrap()
    study["methods"] = {name: method | as_fitted for name, method in methods.items()}
    nameless = replace(log, ids=pd.RangeIndex(1, len(log.ids) + 1, name="row"))
    fit = LogCalibration(fit_dynamic(log).log_model, nameless, LogLayout())
    return study, [_MODULE, as_text(fit)]


class Cell(BaseModel):
    n_persons: int = Field(ge=1)
    growth: bool


@dataclass(frozen=True, eq=False)
class LookAlike(Log):
    """The log as the study's methods take it, and `whole` with its visits, times and skills."""

    whole: AttemptLog

    def to_frame(self) -> pd.DataFrame:
        log = self.whole
        frame = entries(log).assign(required=log.required)
        if not log.has_visits:
            del frame["visit"]
        if log.time is not None:
            frame["timestamp"] = log.time
        if log.skill_set is not None:
            frame["skill"] = np.array([";".join(names) for names in log.skill_sets])[log.skill_set]
        return frame


def look_alike(fit_file: Path, cell: Cell, rng: Generator) -> tuple[LookAlike, Truth]:
    """Every real student is followed equally often, as far as `n_persons` allows."""
    fitted, real = _loaded(fit_file, fit_file.stat().st_mtime_ns)
    model, everyone = fitted.applied_to(real)
    n_real = len(everyone.first_row) - 1
    if cell.n_persons > (most := MOST_ROWS * n_real // len(everyone)):
        raise RaysimError(f"A look-alike has up to {MOST_ROWS:,} rows: set n_persons to {most:,}.")
    students = np.sort(np.resize(rng.permutation(n_real), cell.n_persons))
    rows, person = everyone.rows_of(students)
    like = replace(everyone.take(rows), person=person)
    drawn = simulate(model, like, rng, ranked=True, still=not cell.growth)
    made, followed = drawn.histories, real.take(rows[drawn.source])
    log = replace(
        followed,
        ids=pd.RangeIndex(cell.n_persons, name="person"),
        person=made.person.astype(np.int32),
        attempt=drawn.attempt.astype(np.int32),
        correct=made.correct.astype(np.int32),
        time=None if real.time is None or made.time is None else made.time * fitted.pause,
    )
    occasions = engine_log(log)
    return LookAlike(**vars(occasions), whole=log), _truth(drawn, occasions.visit > 1)


@lru_cache(maxsize=1)
def _loaded(path: Path, _changed: int) -> tuple[DynamicLogModel, AttemptLog]:
    saved = load_fit(path)
    if not (isinstance(saved, LogCalibration) and isinstance(saved.model, DynamicLogModel)):
        raise RaysimError(f"{path} is no fit of the dynamic model. Save one with --model dynamic.")
    return saved.model, saved.log


def _truth(drawn: Simulated, is_later: Bools) -> Truth:
    """A student's mean ability over the rows of each occasion, in SDs of the first's."""
    histories = drawn.histories
    in_skills = pd.DataFrame(drawn.theta[:, 1:]).mean(axis=1)
    ability = in_skills.fillna(pd.Series(drawn.theta[:, 0])).astype(float)
    by_occasion = ability.groupby([histories.person, is_later]).mean().unstack()
    theta = by_occasion.reindex(columns=[False, True]).to_numpy()
    mean, sd = np.nanmean(theta[:, 0]), np.nanstd(theta[:, 0]) or 1.0
    items, _ = item_parameters(drawn.model, histories)
    skipped = float(np.mean(~histories.answered))
    return Truth((theta - mean) / sd, items.slope * sd, (items.difficulty - mean) / sd, skipped)
