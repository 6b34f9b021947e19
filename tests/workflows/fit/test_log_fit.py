import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import raysim
from raysim.studies.multi_attempt.methods import sequential
from tests.studies.logs import generated
from tests.workflows.fit.logs import PAPER_PRIORS, fitted

REFERENCE = Path(__file__).parents[2] / "reference" / "attempts"
REAL = Path(__file__).parents[4] / "shared" / "data"


@pytest.fixture(scope="module")
def log():
    return generated(n_persons=600, n_items=10, bank=30)[0]


def test_the_command_needs_no_flags_for_a_simulated_log(log, tmp_path):
    log.to_frame().to_csv(tmp_path / "log.csv", index=False)
    flags = ["--model", "sequential", "--scores", "scores.csv", "--format", "json"]
    call = [sys.executable, "-m", "raysim", "fit", "log.csv", *flags]
    finished = subprocess.run(call, cwd=tmp_path, capture_output=True, text=True, check=True)
    record, scores = json.loads(finished.stdout), pd.read_csv(tmp_path / "scores.csv")
    assert (record["status"], record["n_parameters"], len(record["items"])) == ("converged", 60, 30)
    assert "after a right answer" in finished.stderr
    assert list(scores)[:5] == ["person", "theta_1", "se_1", "theta_2", "se_2"]
    own = sequential(log, slope_prior=(), intercept_prior=())
    np.testing.assert_allclose(scores[["theta_1", "theta_2"]], own.theta, atol=1e-3)


def test_fixed_priors_give_the_scores_of_the_study(log):
    scores = fitted(log.to_frame(), "sequential", **PAPER_PRIORS).scores()
    np.testing.assert_allclose(scores[["theta_1", "theta_2"]], sequential(log).theta, atol=1e-3)


def test_intervals_for_abilities_and_growth_cover_the_truth():
    cell = {"n_persons": 4000, "n_items": 20, "skip_rule": "bernoulli", "skip_ability": -1.0}
    log, truth = generated(growth_rule="normal", growth=(0.6, 0.6), **cell)
    fit = raysim.fit(log.to_frame(), model="skip-aware")
    scores, true = fit.scores(), np.c_[truth.theta, np.diff(truth.theta)]
    z = ((scores.iloc[:, ::2] - true) / scores.iloc[:, 1::2].to_numpy()).dropna()
    np.testing.assert_allclose((z.abs() < 1.96).mean(), 0.95, atol=0.015)
    assert fit.gain == pytest.approx((0, 0, 0.6), abs=0.05)
    assert fit.items.skip_slope.iloc[0] == pytest.approx(-1, abs=0.05)


@pytest.mark.parametrize("gains", [{}, {"growth_rule": "normal"}])
def test_under_strict_skipping_intervals_cover_and_the_scale_is_standard(gains):
    covered, errors = [], []
    for seed in range(3):
        log, truth = generated(seed, n_persons=500, n_items=20, bank=40, **gains)
        fit = raysim.fit(log.to_frame(), model="skip-aware")
        # All students share the error in the origin, so a few samples can't show its coverage.
        theta = truth.theta - truth.theta[:, 0].mean()
        scores, true = fit.scores(), np.c_[theta, np.diff(theta)]
        z = ((scores.iloc[:, ::2] - true) / scores.iloc[:, 1::2].to_numpy()).dropna()
        covered.append((z.abs() < 1.96).mean())
        errors.append(fit.gain.sd - np.std(residual_gains(truth)))
    assert np.mean(covered, axis=0).min() > 0.93
    assert np.mean(errors) == pytest.approx(0, abs=0.05)
    assert "almost strictly" in fit.notes[-1]
    items = fit.items.rename(index=int).sort_index()
    assert np.median(items.slope / truth.slope) == pytest.approx(1, abs=0.08)
    assert np.median(np.abs(items.skip_intercept / items.skip_slope + 1.2 * truth.difficulty)) < 0.1


def residual_gains(truth):
    first, later = truth.theta[~np.isnan(truth.theta[:, 1])].T
    return later - np.polyval(np.polyfit(first, later, 1), first)


def test_attempts_past_the_maximum_are_counted():
    rows = generated(max_attempts=5)[0].to_frame()
    fit = raysim.fit(rows, model="growth", max_attempts=3)
    assert fit.rows_left_out == {"past attempt 3": (rows.attempt > 3).sum()}


def test_free_item_parameters_are_listed_by_attempt(log):
    fit = raysim.fit(log.to_frame(), model="growth", item_parameters="free", anchors=["3"])
    assert fit.items.loc["3"].index.tolist() == [1]
    assert fit.items.loc["4"].index.tolist() == [1, 2]
    assert fit.n_parameters == 2 * len(fit.items) + len(("mean", "slope", "sd", "lasting"))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows[rows.visit == 1], {"model": "sequential"}, "no second attempts"),
        (lambda rows: rows.dropna(), {"model": "skip-aware"}, "no skips"),
        (lambda rows: rows.drop(columns="visit"), {"item_parameters": "free"}, "--anchors"),
        (lambda rows: rows, {"itemtype": "3pl"}, "item type for a log"),
        (lambda rows: rows, {"anchors": ["x"]}, "anchor item"),
        (lambda rows: rows, {"anchors": 13}, "--item-parameters free"),
        (lambda rows: rows, {"model": "grwth"}, "Did you mean 'growth'"),
    ],
)
def test_a_log_that_cannot_carry_the_model_says_so(change, options, message, log):
    with pytest.raises(raysim.RaysimError, match=message):
        raysim.fit(change(log.to_frame()), **{"model": "growth"} | options)


@pytest.mark.parametrize("item_parameters", ["free", "tied"])
def test_a_table_of_attempt_counts_matches_mirt(item_parameters):
    options = {"model": "sequential", "max_attempts": 3, "item_parameters": item_parameters}
    fit = fitted(REFERENCE / "counts.csv", **options, **PAPER_PRIORS)
    mirt = pd.read_csv(REFERENCE / f"mirt_{item_parameters}_scores.csv")
    ours = fit.scores()[["theta_1", "se_1"]]
    np.testing.assert_allclose(ours.dropna(), mirt.dropna(), atol=0.002)


def test_a_log_without_visits_says_what_its_later_ability_is(log):
    rows = log.to_frame()
    start = pd.Timestamp("2026-01-01")
    rows["date"] = start + pd.to_timedelta(rows.pop("visit"), unit="D")
    assert "no visits" in " ".join(raysim.fit(rows, model="growth").notes)
    visits = raysim.fit(rows, model="growth", gap=pd.Timedelta(hours=12))
    assert "no visits" not in " ".join(visits.notes)
    assert visits.loglik == pytest.approx(raysim.fit(log.to_frame(), model="growth").loglik)
