from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import raysim
from raysim.studies.multi_attempt.generator import Cell, generate
from raysim.studies.multi_attempt.log import Log
from raysim.studies.multi_attempt.methods import sequential
from raysim.studies.multi_attempt.outcomes import score

REFERENCE = Path(__file__).parents[1] / "reference"
FACTORS = ["proportion", "growth", "n_persons", "n_items"]


def generated(seed=0, **changes):
    cell = {"proportion": 0.6, "growth": (0.5, 1), "n_persons": 400, "n_items": 5, "bank": 100}
    cell |= {"skip_intercept": 0, "skip_ability": -0.1, "skip_difficulty": 0.12}
    cell |= {"skip_rule": "threshold", "growth_rule": "shift"}
    return generate(Cell(**cell | changes), np.random.default_rng(seed))


def test_scores_match_mirt():
    rows = pd.read_csv(REFERENCE / "attempts.csv")
    log = Log(*rows.to_numpy().T.copy(), np.zeros(len(rows), bool), n_persons=1000, n_items=100)
    mirt = pd.read_csv(REFERENCE / "attempts_mirt_eap.csv", index_col="person")
    mirt.loc[~mirt.index.isin(rows.person[rows.visit == 2]), "theta_2"] = np.nan
    np.testing.assert_allclose(sequential(log).theta, mirt, atol=0.005)


@pytest.mark.parametrize("cell", range(4))
def test_cell_means_match_an_independent_implementation(cell, run_inline, tmp_path):
    table = pd.read_csv(REFERENCE / "multi_attempt_cells.csv").set_index("metric")
    expected = table.iloc[5 * cell : 5 * cell + 5]
    levels = {name: expected[name].tolist()[:1] for name in FACTORS}
    run = run_inline("multi-attempt", out=tmp_path, reps=400, set=levels)
    found = run.sql("FROM replications")[expected.index]
    assert found.notna().all(axis=None)
    gap = (found.mean() - expected["mean"]).abs()
    assert (gap < 3 * np.hypot(found.sem(), expected["mcse"])).all()
    assert gap["mnar_rate"] < 0.01


@pytest.mark.parametrize(("n_items", "bank"), [(5, 100), (15, 100), (5, 12), (2, 4)])
def test_every_student_follows_the_rules(n_items, bank):
    log, truth = generated(n_items=n_items, bank=bank)
    frame = log.to_frame()
    ability = truth.theta[frame.person, frame.visit - 1]
    frame["would_skip"] = -0.1 * ability + 0.12 * truth.difficulty[frame.item] >= 0
    free = frame[~frame.required]
    assert (free.correct.isna() == free.would_skip).all()
    assert frame.correct[frame.required].notna().all()
    assert truth.mnar_rate == frame.correct.isna().mean()
    assert frame.person[frame.visit == 2].nunique() == 240
    assert (frame.attempt == frame.groupby(["person", "item"]).cumcount() + 1).all()

    for person, rows in frame.groupby("person"):
        first, second = rows[rows.visit == 1], rows[rows.visit == 2]
        presented, topped_up = first[:n_items], first[n_items:]
        rate, answers = presented.would_skip.mean(), first.correct.count()
        assert topped_up.required.all()
        assert not topped_up.would_skip.any()
        assert presented.required.sum() == (2 if rate == 1 and topped_up.empty else 0)
        assert answers >= 1
        assert topped_up.empty or answers <= 5
        if second.empty:
            assert np.isnan(truth.theta[person, 1])
            continue
        again = second[second.attempt == 2]
        assert len(second) == n_items
        assert len(again) == np.clip(np.floor(answers * (1 - rate) + 0.5 + 1e-9), 1, n_items)
        assert again.item.isin(first.item[first.correct.notna()]).all()
        assert np.diff(truth.theta[person]) == pytest.approx(1 if rate < 0.5 else 0.5)


def test_the_other_readings_of_skipping_and_growth():
    readings = {"skip_rule": "bernoulli", "growth_rule": "normal", "skip_intercept": -1}
    log, truth = generated(n_persons=5000, n_items=30, growth=(0.5, 0.5), **readings)
    assert np.mean(log.correct[~log.required] < 0) == pytest.approx(expit(-1), abs=0.01)
    change = np.diff(truth.theta)
    assert (np.nanmean(change), np.nanstd(change)) == pytest.approx((0, 0.5), abs=0.03)


@pytest.mark.parametrize("loading", ["separate", "additive"])
def test_known_parameters_give_the_posterior_mean_on_a_plain_grid(loading):
    log, truth = generated(n_persons=20, proportion=1, n_items=15)
    found = sequential(log, loading=loading, item_parameters="known", truth=truth).theta
    first, other = np.meshgrid(*[np.linspace(-7, 7, 141)] * 2)
    thetas = first, other + first * (loading == "additive")
    for person, rows in log.to_frame().dropna().groupby("person"):
        weights, solved = np.exp(-(first**2 + other**2) / 2), set()
        for row in rows.itertuples():
            p = expit(truth.slope[row.item] * (thetas[row.visit - 1] - truth.difficulty[row.item]))
            weights *= 1 if row.item in solved else p if row.correct else 1 - p
            solved |= {row.item} if row.correct else set()
        expected = [np.average(theta, weights=weights) for theta in thetas]
        np.testing.assert_allclose(found[person], expected, atol=1e-3)


def test_errors_are_taken_over_the_students_who_made_the_visit():
    log, truth = generated(proportion=0)
    estimates = replace(sequential(log), theta=truth.theta + 0.5)
    expected = {"error_1": 0.5, "mse_1": 0.25, "error_2": None, "mse_2": None}
    assert score(estimates, truth) == pytest.approx(expected | {"mnar_rate": truth.mnar_rate})


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"proportion": [1.5]}, "proportion"), ({"n_items": [60]}, "can't serve two visits of 60")],
)
def test_impossible_cells_are_refused_before_anything_starts(changes, message, tmp_path):
    with pytest.raises(raysim.RaysimError, match=message):
        raysim.prepare("multi-attempt", out=tmp_path / "run", set=changes)
    assert not (tmp_path / "run").exists()
