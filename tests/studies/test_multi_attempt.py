from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import raysim
from raysim.irt.attempts.log import Log
from raysim.irt.scoring.scores import Scores
from raysim.studies.multi_attempt.methods import first_attempts, growth, sequential, skip_aware
from raysim.studies.multi_attempt.outcomes import score
from tests.studies.logs import generated

REFERENCE = Path(__file__).parents[1] / "reference"
FACTORS = ["proportion", "growth", "n_persons", "n_items"]


def test_scores_match_mirt():
    rows = pd.read_csv(REFERENCE / "attempts.csv")
    columns, items = rows.to_numpy(np.int32).T.copy(), tuple(map(str, range(100)))
    log = Log(*columns, np.zeros(len(rows), bool), 1000, items)
    mirt = pd.read_csv(REFERENCE / "attempts_mirt_eap.csv", index_col="person")
    mirt.loc[~mirt.index.isin(rows.person[rows.visit == 2]), "theta_2"] = np.nan
    np.testing.assert_allclose(sequential(log).theta, mirt, atol=0.005)


@pytest.mark.slow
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


def test_errors_are_taken_over_the_students_concerned():
    _, truth = generated()
    first, returned = truth.theta[:, 0], ~np.isnan(truth.theta[:, 1])
    metrics = score(Scores(truth.theta * [0.5, 1] + [0, 0.25], truth.theta), truth)
    assert metrics["mse_1"] == pytest.approx(np.mean(first**2) / 4)
    assert metrics["error_1_low"] == pytest.approx(-first[first < -1].mean() / 2)
    assert metrics["error_gain"] == pytest.approx(0.25 + first[returned].mean() / 2)
    assert (metrics["error_2"], metrics["mse_2_high"]) == pytest.approx((0.25, 0.0625))
    _, nobody_returns = generated(proportion=0)
    assert score(Scores(nobody_returns.theta, truth.theta), nobody_returns)["error_2"] is None


def test_the_better_models_are_better():
    log, truth = generated(n_persons=2000, n_items=15)
    methods = sequential, first_attempts, growth, skip_aware
    paper, baseline, growing, aware = (score(method(log), truth) for method in methods)
    assert baseline["mse_gain"] == pytest.approx(np.nanmean(np.diff(truth.theta) ** 2))
    for ability in "12":
        assert aware[f"mse_{ability}"] < paper[f"mse_{ability}"] / 4
        assert growing[f"mse_{ability}"] < paper[f"mse_{ability}"]


def test_skip_aware_is_nearly_unbiased():
    samples = [generated(seed, n_persons=1000, n_items=15) for seed in range(6)]
    metrics = pd.DataFrame(score(skip_aware(log), truth) for log, truth in samples)
    # No method can know where a sample's own mean lies.
    origin = np.mean([truth.theta[:, 0] for _, truth in samples])
    assert (metrics[["error_1", "error_2"]].mean() + origin).abs().max() < 0.03


def test_answering_until_correct_stops_at_a_success_at_giving_up_or_at_the_limit():
    log, _ = generated(n_persons=3000, until_correct=True, give_up=0.3, max_attempts=5)
    rows = log.to_frame().dropna()
    same = rows[["person", "item", "visit"]].diff(-1).eq(0).all(axis=1)
    assert (rows.attempt == rows.groupby(["person", "item"]).cumcount() + 1).all()
    assert rows.attempt.max() == 5
    assert not same[rows.correct == 1].any()
    assert same[(rows.correct == 0) & (rows.attempt < 5)].mean() == pytest.approx(0.7, abs=0.015)
    assert rows.required[rows.attempt > 1].all()


def test_items_can_decide_what_is_repeated_and_how_often():
    log, _ = generated(n_items=15, reattempt_rule="item", reattempt_share=0.3, max_attempts=4)
    rows = log.to_frame().dropna()
    first = rows[(rows.visit == 1) & log.returned[rows.person]].set_index(["person", "item"])
    attempts = rows.groupby(["person", "item"]).size()[first.index].groupby("item").agg(set)
    counts = attempts.map(tuple).value_counts()
    assert set(counts.index) == {(1,), (4,)}
    # The hardest few items are skipped by everyone.
    assert 27 <= counts[4,] <= 30


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"proportion": [1.5]}, "proportion"), ({"n_items": [60]}, "can't serve two visits of 60")],
)
def test_impossible_cells_are_refused_before_anything_starts(changes, message, tmp_path):
    with pytest.raises(raysim.RaysimError, match=message):
        raysim.prepare("multi-attempt", out=tmp_path / "run", set=changes)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("fixed", [False, True])
def test_the_bank_can_be_the_same_in_every_replication(fixed):
    one, other = (generated(seed, fixed_items=fixed)[1] for seed in (1, 2))
    assert np.array_equal(one.difficulty, other.difficulty) == fixed
    assert not np.array_equal(one.theta[:, 0], other.theta[:, 0])
