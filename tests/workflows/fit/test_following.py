"""Every model of a log is saved, scores other logs, predicts, and is reported."""

import json

import numpy as np
import pandas as pd
import pytest

import raysim
from raysim.irt.assessment.prediction import log_loss
from tests.studies.logs import generated
from tests.workflows.fit.logs import PAPER_PRIORS, Platform
from tests.workflows.fit.test_dynamic_fit import command

MODELS = {
    "sequential": {"model": "sequential"},
    "paper": {"model": "sequential", **PAPER_PRIORS},
    "free": {"model": "sequential", "ability": "constant", "item_parameters": "free"},
    "rasch": {"model": "growth", "itemtype": "rasch"},
    "skip-aware": {"model": "skip-aware"},
    "dynamic": {"model": "dynamic"},
}


@pytest.fixture(scope="module")
def log():
    shape = {"n_persons": 200, "n_items": 8, "bank": 20, "max_attempts": 3}
    skips = {"skip_rule": "bernoulli", "skip_ability": -1.0}
    return generated(proportion=0.7, growth=(0.3, 0.8), **shape, **skips)[0].to_frame()


@pytest.fixture(scope="module", params=MODELS)
def fits(request, log, tmp_path_factory):
    """A fit without the last three rows of each student, and the same from its file."""
    fit = raysim.fit(log[~is_late(log)], **MODELS[request.param])
    fit.save(path := tmp_path_factory.mktemp("fit") / "fit.json")
    return fit, raysim.load_fit(path)


def is_late(log):
    return log.groupby("person").cumcount(ascending=False) < 3


def test_a_saved_fit_scores_its_own_log_as_the_fit_did(fits, log):
    fit, saved = fits
    # A saved fit always propagates, and so differs that much from an exact grid on a short log.
    atol = 0.03 if fit.method == "quadrature" else 0.005
    pd.testing.assert_frame_equal(saved.score(log[~is_late(log)]), fit.scores(), atol=atol)


def test_students_carry_on_in_the_middle_of_a_visit(fits, log):
    (_, saved), late = fits, log[is_late(log)]
    whole = saved.predictions(log)["p_correct"]
    np.testing.assert_allclose(saved.predictions(late)["p_correct"], whole[late.index], atol=1e-6)
    pd.testing.assert_frame_equal(saved.score(late), saved.score(log), atol=1e-4)


def test_no_outcome_reaches_a_prediction_at_or_before_it(fits, log):
    _, saved = fits
    before = saved.predictions(log)["p_correct"]
    is_changed = (log.groupby("person").cumcount() >= 4) & (log["attempt"] == 1)
    is_first = is_changed & (is_changed.groupby(log["person"]).cumsum() == 1)
    is_safe = (is_changed.groupby(log["person"]).cumsum() == 0) | is_first
    flipped = log.assign(correct=log["correct"].mask(is_changed, 1 - log["correct"].fillna(0)))
    after = saved.predictions(flipped.drop(columns="attempt"), carry_on=False)["p_correct"]
    assert after[is_safe].equals(before[is_safe])
    assert (after != before)[~is_safe].mean() > 0.5


def test_new_items_are_like_the_known_ones_and_can_be_learned(fits, log):
    fit, saved = fits
    strangers = log.assign(person=log["person"] + 1000)
    renamed = strangers.assign(item=log["item"] + 100)
    known, new = (saved.score(each).iloc[:, :2].to_numpy().T for each in (strangers, renamed))
    assert np.corrcoef(known[0], new[0])[0, 1] > 0.8
    answered = log["correct"].notna()
    frozen, learning = (
        log_loss(log["correct"][answered].to_numpy(int), p["p_correct"][answered].to_numpy())
        for p in (saved.predictions(renamed, learn_items=x) for x in (False, True))
    )
    assert learning < frozen - 0.02
    assert set(fit.report().charts()) == {"learning-curve", "attempts", "trajectory", "calibration"}


def test_intervals_cover_on_items_that_the_fit_never_met():
    fit = raysim.fit(Platform(0, 300, 40, gain=(0.5, 0.3)).log(), model="growth")
    other = Platform(1, 1000, 40, gain=(0.5, 0.3))
    # All students would share the error of a few new items, so each gets items of their own.
    other.intercepts = other.rng.normal(size=(1000, 40))
    rows = other.log().eval("item = 100 + 40 * person + item").eval("person = person + 1000")
    theta, se = fit.score(rows)[["theta_1", "se_1"]].to_numpy().T
    assert 0.93 < np.mean(abs(theta - other.theta) < 1.96 * se) < 0.98


def test_a_pause_shorter_than_the_gap_goes_on_with_the_visit(log):
    timed = log.assign(timestamp=100 * log["visit"] + log.groupby("person").cumcount())
    timed = timed.drop(columns="visit")
    fit = raysim.fit(timed[~is_late(log)], model="growth", gap=50)
    pd.testing.assert_frame_equal(fit.score(timed[is_late(log)]), fit.score(timed), atol=1e-4)
    with pytest.raises(raysim.RaysimError, match="times were numbers"):
        fit.score(timed.assign(timestamp=pd.to_datetime(timed["timestamp"], unit="s")), gap="1m")


def test_under_strict_skipping_a_saved_fit_finds_the_same_scores_from_scratch():
    rows = generated(n_persons=600, n_items=30, proportion=0.6, growth=(0, 0.5))[0].to_frame()
    fit = raysim.fit(rows, model="skip-aware")
    assert fit.items["skip_slope"].iloc[0] < -20
    pd.testing.assert_frame_equal(fit.score(rows), fit.scores(), atol=0.01)


def test_the_same_items_on_another_visit_are_no_repetition_of_the_log():
    rows = Platform(0, 30, 6).log().drop(columns="attempt")
    fit = raysim.fit(rows[rows["visit"] == 1], model="dynamic")
    assert "carry on" in fit._kept().follow(rows[rows["visit"] == 2]).notes[0]
    assert "afresh" in fit._kept().follow(rows).notes[0]


def test_the_command_holds_out_every_model_and_prints_the_gain_s_interval(log, tmp_path):
    log.to_csv(file := tmp_path / "log.csv", index=False)
    flags = "--model=growth", "--slope-prior=1.5,0.5", "--intercept-prior=0,3"
    record = json.loads(command("fit", file, *flags, "--holdout", "--format=json").stdout)
    losses = {row["model"]: row["log_loss"] for row in record["holdout"]}
    assert losses.keys() == {"sequential", "growth", "skip-aware", "dynamic", "elo", "item means"}
    assert losses["skip-aware"] < min(losses["sequential"], losses["elo"], losses["item means"])
    assert record["priors"][0] == {"prior": "slope", "mean": 1.5, "sd": 0.5, "estimated": False}
    assert "gain_lower" in command("fit", file, *flags).stdout


@pytest.mark.parametrize(
    ("key", "value"),
    [("item", [99] * 20), ("step", [0]), ("repeats", [1]), ("terms", {"ability": "other"})],
)
def test_a_damaged_model_is_refused(log, tmp_path, key, value):
    raysim.fit(log, model="sequential").save(path := tmp_path / "fit.json")
    content = json.loads(path.read_text())
    content["model"][key] = value
    path.write_text(json.dumps(content))
    with pytest.raises(raysim.RaysimError, match="is not a saved fit"):
        raysim.load_fit(path)


def test_rows_that_are_no_data_are_named_and_can_be_dropped(log, tmp_path):
    labels = pd.DataFrame([["Learner", "Question", "Session", "Try", "Result", "Forced"]])
    pd.concat([labels.set_axis(log.columns, axis=1), log]).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(raysim.RaysimError, match="--drop-rows 1"):
        raysim.fit(tmp_path / "a.csv", model="growth")
    found = raysim.fit(tmp_path / "a.csv", model="growth", drop_rows=[1])
    assert found.loglik == pytest.approx(raysim.fit(log, model="growth").loglik)


@pytest.mark.parametrize("flag", [{"only": "q*"}, {"reverse": "3"}, {"scale": (0, 1)}])
def test_a_test_s_flags_are_refused_wherever_a_log_is_read(log, flag, tmp_path):
    for call in (
        lambda: raysim.skips(log, **flag),
        lambda: raysim.init(like="a", out=tmp_path, **flag),
    ):
        with pytest.raises(raysim.RaysimError, match="for tests"):
            call()
