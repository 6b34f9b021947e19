"""The tables behind the page of a fit of a log."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from raysim.irt.attempts.results import Gain
from raysim.irt.estimation.diagnosis import Problem
from raysim.report.logs import MOST_STUDENTS, LogFindings, log_page
from raysim.report.page import Page
from raysim.tables.logs import AttemptLog
from raysim.workflows.fit.dynamic import as_histories, by_skill
from raysim.workflows.fit.following import LogCalibration
from raysim.workflows.fit.holdout import Holdout, calibration_table


def log_report(
    name: str,
    calibration: LogCalibration,
    gain: Gain | None,
    problems: Sequence[Problem],
    notes: Sequence[str],
    parameters: Mapping[str, pd.DataFrame],
    holdout: Holdout | None,
) -> Page:
    model, log = calibration.model, calibration.log
    answered = log.correct >= 0
    columns = {"person": log.person, "attempt": log.attempt, "correct": log.correct}
    answers = pd.DataFrame(columns | {"p": model.predict(log)})
    if holdout:
        bins = holdout.calibration
    else:
        bins = calibration_table(log.correct[answered], {name: answers["p"].to_numpy()[answered]})
    if log.skills:
        entry, _, skill = by_skill(as_histories(log), log.skills)
        answers = answers.iloc[entry].assign(skill=skill)
    counts = {
        "Students": len(np.unique(log.person)),
        "Items": len(log.items),
        "Skills": len(log.skills),
        "Answers": answered.sum(),
        "Skips": (~answered).sum(),
    }
    facts = {name: f"{count:,}" for name, count in counts.items() if count}
    if gain:
        facts["Mean gain"] = f"{gain.mean:.2f} (95% interval {gain.lower:.2f} to {gain.upper:.2f})"
    return log_page(
        LogFindings(
            model=name,
            facts=facts,
            problems=[problem.message for problem in problems],
            notes=[*notes, *(holdout.notes if holdout else ())],
            answers=answers[answers["correct"] >= 0],
            trajectories=model.trajectories(_some_students(log)),
            calibration=bins,
            holdout=holdout.table if holdout else None,
            parameters={name: table.reset_index() for name, table in parameters.items()},
        )
    )


def _some_students(log: AttemptLog) -> AttemptLog:
    """From the longest history to the shortest, evenly."""
    lengths = np.bincount(log.person)
    ranked = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    places = np.unique(np.linspace(0, len(ranked) - 1, MOST_STUDENTS).round().astype(int))
    return log.take(np.isin(log.person, ranked[places]))
