"""The page of a fit of a log of attempts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from raysim.report.blocks import Block, Facts, Figure, Notice, Section, Table, Views
from raysim.report.charts import logs as charts
from raysim.report.page import Page

MOST_STEPS, MOST_SKILLS, MOST_STUDENTS, MOST_POINTS, MOST_ITEMS = 150, 200, 30, 300, 5000
FEWEST_ANSWERS = 10
_OVERALL = "Overall"
_Z = 1.96


@dataclass(frozen=True, eq=False)
class LogFindings:
    """`answers` has the columns person, attempt, correct and p, and a categorical `skill` if there
    are skills, with a row for each. `trajectories` has those of a few students, whose ids are in
    its first column. `calibration` has each model's bins."""

    model: str
    facts: Mapping[str, str]
    problems: Sequence[str]
    notes: Sequence[str]
    answers: pd.DataFrame
    trajectories: pd.DataFrame
    calibration: pd.DataFrame
    holdout: pd.DataFrame | None
    parameters: Mapping[str, pd.DataFrame]


def log_page(found: LogFindings) -> Page:
    about: list[Block] = [*map(Notice, found.problems), Facts(found.facts), *found.notes]
    return Page(
        "A log of attempts",
        f"The {found.model} model",
        [
            Section("The fit", about),
            Section("Learning curves", _learning_curves(found.answers)),
            Section("Trajectories", _trajectories(found.trajectories)),
            Section("Calibration", _calibration(found.calibration, found.holdout)),
            Section("Parameters", [_parameters(*each) for each in found.parameters.items()]),
        ],
    )


def _learning_curves(answers: pd.DataFrame) -> list[Block]:
    once = answers[~answers.index.duplicated()]
    curves = {_OVERALL: _curve(once, once.groupby("person").cumcount() + 1)}
    if "skill" in answers:
        step = answers.groupby(["person", "skill"]).cumcount() + 1
        by_skill = answers.assign(step=step.to_numpy()).groupby("skill")
        largest = by_skill.size().nlargest(MOST_SKILLS).index
        for skill, rows in ((skill, by_skill.get_group(skill)) for skill in largest):
            curves[f"Skill {skill}"] = _curve(rows, rows["step"])
    blocks: list[Block] = [
        "Bars are 95% intervals that take the answers as independent. Students who stop early "
        "leave the later points, so a curve shows who stays as well as what they learn.",
        Views(
            "learning-curve",
            "Accuracy by the number of answers so far, in all and in each skill.",
            pd.concat(curves, names=["answers_in"]).reset_index(),
            {"Answers in": "answers_in"},
            lambda rows, _: charts.learning_curve(rows, "Answer"),
        ),
    ]
    if len(by_attempt := _curve(once, once["attempt"])) > 1:
        chart = charts.learning_curve(by_attempt.reset_index(), "Attempt")
        blocks.append(Figure("attempts", "Accuracy by the attempt at an item.", chart))
    return blocks


def _curve(answers: pd.DataFrame, step: "pd.Series[int]") -> pd.DataFrame:
    """The steps with enough answers, or else the first, with Wilson's intervals."""
    curve = answers.groupby(pd.Index(step, name="x")).agg(
        answers=("p", "size"), Observed=("correct", "mean"), Predicted=("p", "mean")
    )
    curve = curve[(curve["answers"] >= FEWEST_ANSWERS) | (curve.index == 1)].head(MOST_STEPS)
    n, share = curve["answers"], curve["Observed"]
    middle = (n * share + _Z**2 / 2) / (n + _Z**2)
    half = _Z * np.sqrt(n * share * (1 - share) + _Z**2 / 4) / (n + _Z**2)
    return curve.assign(lower=middle - half, upper=middle + half)


def _trajectories(table: pd.DataFrame) -> list[Block]:
    longest = table.groupby(table.iloc[:, 0])["step"].transform("max").to_numpy()
    table = table.iloc[np.argsort(-longest, kind="stable")]
    outcome = table["correct"].map({1: "Right", 0: "Wrong"}).fillna("Skipped")
    rows = table.iloc[:, 1:].assign(student=table.iloc[:, 0].astype("str"), outcome=outcome)
    parts = [rows.drop_duplicates(["student", "step"]).assign(ability=_OVERALL)]
    if "skill" in rows:
        rows = rows.dropna(subset="skill")
        ability = "Skill " + rows["skill"].astype("str")
        parts.append(rows.assign(ability=ability, theta=rows["theta_skill"], se=rows["se_skill"]))
    rows = pd.concat(parts, ignore_index=True)
    steps = rows.groupby(["student", "ability"])["step"]
    rows = rows[steps.cumcount() % np.ceil(steps.transform("size") / MOST_POINTS) == 0]
    half = _Z * rows["se"]
    rows = rows[["student", "ability", "step", "outcome", "theta"]].assign(
        lower=rows["theta"] - half, upper=rows["theta"] + half
    )
    caption = (
        f"Ability after each row, from the rows so far, with its 95% interval. These "
        f"{rows['student'].nunique()} students range from the longest history to the shortest."
    )
    selectors = {"Student": "student", "Ability": "ability"}
    return [Views("trajectory", caption, rows, selectors, lambda rows, _: charts.trajectory(rows))]


def _calibration(bins: pd.DataFrame, holdout: pd.DataFrame | None) -> list[Block]:
    shown = bins[bins["n"] >= min(FEWEST_ANSWERS, bins["n"].max())]
    chart = charts.calibration(shown, list(bins["model"].unique()))
    caption = "Answers in ten bins of predicted probability."
    if holdout is None:
        return [
            "These are the answers that were fitted, which flatters the model. "
            "--holdout tests it on others.",
            Figure("calibration", caption, chart),
        ]
    headings = ["Model", "Answers", "Log loss", "Its excess over the best", "SE of that", "AUC"]
    return [
        "Each model was fitted without the last fifth of every student's items, and predicts "
        "those answers one step ahead.",
        Table(
            "holdout",
            "Held-out predictions.",
            holdout.set_axis([*headings, "Calibration error"], axis=1),
        ),
        Figure("calibration", caption, chart),
    ]


def _parameters(name: str, table: pd.DataFrame) -> Table:
    part = f", the first {MOST_ITEMS:,} of {len(table):,}" if len(table) > MOST_ITEMS else ""
    return Table(name, f"The {name.replace('_', ' ')}{part}.", table.head(MOST_ITEMS))
