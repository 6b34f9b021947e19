import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import raysim
from raysim import RaysimError
from raysim.cli.app import app
from raysim.irt.assessment.prediction import log_loss
from tests.irt.dynamic.test_dynamic import design, drawn

REAL = Path(__file__).parents[4] / "shared" / "data"
SKILLS = ["add", "<b>carry</b>", "=borrow", "times", "divide"]


@pytest.fixture(scope="module")
def log():
    """In order of time over all students, as a platform keeps it."""
    answers = drawn(design(150, 50)).histories
    sets = [";".join(SKILLS[k] for k in skills if k >= 0) or None for skills in answers.skills]
    frame = pd.DataFrame(
        {
            "student": [f"s{person}" for person in answers.person],
            "task": answers.item,
            "topic": np.array(sets)[answers.skill_set],
            "when": answers.time - answers.time[answers.first_row[answers.person]],
            "result": np.where(answers.correct, "ok", "no"),
        }
    )
    frame.loc[7::40, "result"] = "hint"
    frame.loc[9::40, "result"] = "skipped"
    return frame.sort_values("when", kind="stable", ignore_index=True)


FLAGS = {"item": "task", "response": "result", "right": "ok", "drop_outcome": "hint"}
FLAGS |= {"skill": "topic", "time": "when", "duplicates": "keep"}


def is_early(log):
    return log.groupby("student").cumcount() < 35


@pytest.fixture(scope="module")
def fit(log):
    return raysim.fit(log[is_early(log)], model="dynamic", **FLAGS)


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_the_fit_has_its_tables(fit, log):
    assert (fit.status, fit.n_persons, fit.method) == ("converged", 150, "filter")
    assert fit.items.columns.tolist() == fit.se.items.columns.tolist()
    assert fit.difficulties["difficulty"].equals(-fit.items["intercept"] / fit.items["slope"])
    assert set(fit.tables["skills"].index) == set(SKILLS)
    assert len(fit.tables["hyperparameters"]) == fit.n_parameters == len(fit.vcov)
    answers = is_early(log) & log["result"].isin(["ok", "no"])
    assert np.log(0.5) < fit.loglik / answers.sum() < np.log(0.7)


def test_scores_are_the_ends_of_the_trajectories(fit):
    scores, paths = fit.scores(), fit.trajectories()
    last = paths.groupby("student").last()
    np.testing.assert_array_equal(scores.loc[last.index, ["theta", "se"]], last[["theta", "se"]])
    in_skills = paths.groupby(["skill", "student"], observed=True)["theta_skill"].last()
    for skill in SKILLS:
        assert scores[f"theta_{skill}"].dropna().to_dict() == in_skills[skill].to_dict()
    assert paths["skill"].isna().any()
    assert paths.duplicated(["student", "step"]).any()


def test_predictions_keep_the_rows_and_ignore_later_ones_and_other_students(fit, log):
    found = fit.predictions(log)
    pd.testing.assert_frame_equal(found.drop(columns="p_correct"), log)
    assert found["p_correct"].isna().equals(log["result"] == "hint")
    for part in (log.head(3000), log[log["student"] == "s5"]):
        assert fit.predictions(part)["p_correct"].equals(found["p_correct"][part.index])
    flipped = log.copy()
    flipped.loc[3000:, "result"] = flipped["result"].replace({"ok": "no", "no": "ok"})
    changed = fit.predictions(flipped)["p_correct"]
    assert changed[:3001].equals(found["p_correct"][:3001])
    assert not changed.equals(found["p_correct"])


@pytest.mark.parametrize("columns", [[], ["when"]])
def test_known_students_carry_on_as_if_the_log_were_whole(log, columns, tmp_path):
    log = log.drop(columns=columns)
    flags = {flag: value for flag, value in FLAGS.items() if value not in columns}
    fit = raysim.fit(log[is_early(log)], model="dynamic", **flags)
    fit.save(tmp_path / "fit.json")
    saved, late = raysim.load_fit(tmp_path / "fit.json"), log[~is_early(log)]
    whole = fit.predictions(log)["p_correct"]
    assert whole.equals(fit.predictions(log, carry_on=False)["p_correct"])
    assert saved.predictions(late)["p_correct"].equals(whole[late.index])
    assert not saved.predictions(late, carry_on=False)["p_correct"].equals(whole[late.index])
    assert not saved.predictions(log, carry_on=True)["p_correct"].equals(whole)
    pd.testing.assert_frame_equal(saved.score(late).sort_index(), fit.score(log).sort_index())
    assert saved.trajectories(late)["step"].min() > 30
    assert "carry on" in saved.follow(late).notes[-1]
    assert "afresh" in saved.follow(log).notes[-1]


def test_new_items_and_skills_are_predicted_and_can_be_learned(fit):
    students = [f"new{k}" for k in range(40)]
    rows = {"student": students, "task": "fresh", "topic": "roots", "when": 0, "result": "ok"}
    new = pd.DataFrame(rows)
    assert fit.predictions(new)["p_correct"].nunique() == 1
    learned = fit.predictions(new, learn_items=True)["p_correct"]
    assert learned.is_monotonic_increasing
    assert learned.iloc[-1] > learned.iloc[0] + 0.4
    assert fit.score(new)["theta_roots"].notna().all()
    with pytest.raises(RaysimError, match="--skill"):
        fit.score(new.drop(columns="topic"))


def test_a_table_of_counts_has_no_known_students():
    counts = pd.DataFrame(np.random.default_rng(0).choice([1, 1, 2, 3, -2], (40, 5)))
    fit = raysim.fit(counts.add_prefix("q"), model="dynamic")
    found = fit.predictions(counts.add_prefix("q"), carry_on=True)
    assert len(found) == counts.abs().sum().sum()
    assert found.groupby("row")["p_correct"].first().nunique() == 1


def test_the_holdout_is_what_a_fit_of_the_rest_predicts(log):
    log = log[log["result"] != "hint"].sort_values("student", kind="stable")
    log = log[log["task"].diff() != 0]
    table = raysim.fit(log, model="dynamic", **FLAGS).holdout().table.set_index("model")
    assert table.index[0] == "dynamic"
    assert table.loc["elo", "excess"] > 2 * table.loc["elo", "excess_se"] > 0
    students = log.groupby("student")
    late = students.cumcount(ascending=False) < (students["task"].transform("size") / 5).round()
    found = raysim.fit(log[~late], model="dynamic", **FLAGS).predictions(
        log[late], learn_items=True
    )
    found = found[found["result"] != "skipped"]
    expected = log_loss((found["result"] == "ok").to_numpy(), found["p_correct"].to_numpy())
    assert table.loc["dynamic", "log_loss"] == pytest.approx(expected, abs=1e-5)


def test_the_commands_fit_save_report_and_score(log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log[is_early(log)].to_csv("early.csv", index=False)
    log[~is_early(log)].to_csv("late.csv", index=False)
    flags = [f"--{flag.replace('_', '-')}={value}" for flag, value in FLAGS.items()]
    outputs = [
        "--save",
        "fit.json",
        "--report",
        "page.html",
        "--trajectories",
        "paths.csv",
        "--scores",
        "ends.csv",
    ]
    done = command(
        "fit",
        "early.csv",
        "--model=dynamic",
        *flags,
        *outputs,
        "--holdout",
        "--se",
        "--format=json",
    )
    record = json.loads(done.stdout)
    assert {"elo", "item means", "dynamic"} <= {row["model"] for row in record["holdout"]}
    assert len(record["skills"]) == 5
    assert record["items"][0]["slope_se"] > 0
    assert "<b>carry" not in Path("page.html").read_text()
    assert "'=borrow" in set(pd.read_csv("paths.csv")["skill"])
    scored = command("score", "fit.json", "late.csv", "--predictions", "p.csv", "--out", "now.csv")
    assert "carry on from the fitted log: 150" in scored.stderr
    assert pd.read_csv("p.csv").columns.tolist() == [*log, "p_correct"]
    assert pd.read_csv("p.csv")["task"].equals(pd.read_csv("late.csv")["task"])
    assert len(pd.read_csv("now.csv")) == 150


def test_the_report_s_curves_are_the_log_s_own(fit, log):
    page = fit.report()
    assert set(page.charts()) == {"learning-curve", "attempts", "trajectory", "calibration"}
    rows = log[is_early(log) & log["result"].isin(["ok", "no"])]
    rows = rows[rows["topic"].str.contains("divide", na=False)]
    expected = (rows["result"] == "ok").groupby(rows.groupby("student").cumcount()).mean()
    drawn = page.exhibit("learning-curve").rows.query("answers_in == 'Skill divide'")
    np.testing.assert_allclose(drawn["Observed"], expected[: len(drawn)])


@pytest.mark.parametrize(
    ("part", "key", "value"),
    [
        ("log", "items", ["one"]),
        ("log", "ids", []),
        ("log", "correct", [1]),
        ("log", "skill_sets", [["add"]]),
        ("model", "effects", {}),
        ("model", "hyperparameters", {"intercept": 0}),
        ("model", "covariance", [[1], [1, 2]]),
        ("layout", "max_attempts", "many"),
        ("layout", "key", "elsewhere.csv"),
    ],
)
def test_a_damaged_file_is_refused(fit, tmp_path, part, key, value):
    fit.save(path := tmp_path / "fit.json")
    content = json.loads(path.read_text())
    content[part][key] = value
    path.write_text(json.dumps(content))
    with pytest.raises(RaysimError, match="is not a saved fit"):
        raysim.load_fit(path)


def test_what_does_not_apply_is_refused(fit, log):
    test = raysim.fit(np.random.default_rng(0).integers(2, size=(50, 4)))
    for call, message in (
        (lambda: raysim.fit(log, model="dynamic", ability="growing"), "--ability"),
        (lambda: raysim.fit(log, skill="topic"), "--skill"),
        (lambda: fit.score(log, reverse="q1"), "--reverse"),
        (lambda: fit.scores("wle"), "EAP"),
        (lambda: raysim.fit(log.head(3), model="dynamic", **FLAGS).holdout(), "too few"),
        (fit.m2, "for tests"),
        (test.holdout, "for logs"),
    ):
        with pytest.raises(RaysimError, match=message):
            call()


@pytest.mark.skipif(not REAL.exists(), reason="needs the public data sets")
@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("lkt_practice_log", {"drop_outcome": "STUDY", "skill": "cluster"}),
        ("forget_se", {"item": "qid", "time": "log_id", "pass_mark": 0.5, "skill": "sequence_id"}),
    ],
)
def test_it_predicts_real_logs_better_than_the_baselines(name, flags):
    table = raysim.fit(REAL / f"{name}.csv", model="dynamic", **flags).holdout().table
    assert table["model"][0] == "dynamic"
    assert table["calibration_error"][0] < 0.04
