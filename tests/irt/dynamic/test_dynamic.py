from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from raysim import RaysimError
from raysim.irt.assessment import prediction
from raysim.irt.dynamic import baselines, estimation
from raysim.irt.dynamic.estimation import estimate
from raysim.irt.dynamic.histories import BETWEEN_VISITS, Histories, typical_pause
from raysim.irt.dynamic.hyperparameters import HYPERPARAMETERS
from raysim.irt.dynamic.model import DynamicModel
from raysim.irt.dynamic.parameters import item_parameters
from raysim.irt.dynamic.simulation import simulate
from tests.irt.dynamic import kalman

TRUTH = {name: each.typical for name, each in HYPERPARAMETERS.items()} | {
    "intercept": -2.0,
    "ability_drift": 0.05,
    "ability_practice": 0.2,
    "ability_trend": 0.3,
    "ability_fading": 0.1,
    "ability_growth": 0.15,
    "skill_practice": 0.3,
    "skill_recency": 0.4,
    "skill_fading": -0.1,
    "item_practice": 0.25,
    "item_recency": 0.5,
    "item_fading": 0.3,
}


def design(n_persons, length, n_items=40, n_skills=5, timed=True, seed=0):
    """Items have no skill, one or two. The answers are coin tosses."""
    rng = np.random.default_rng(seed)
    size = n_persons * length
    skills = np.full((n_items, 2 * bool(n_skills)), -1)
    if n_skills:
        skills[1:, 0] = np.arange(1, n_items) % n_skills
        skills[1::4, 1] = (skills[1::4, 0] + 1) % n_skills
    if n_skills == 1:
        skills[:] = 0, -1
    item = rng.integers(n_items, size=size)
    pauses = rng.exponential(np.where(rng.random(size) < 0.05, 2000, 1))
    person, time = np.arange(n_persons).repeat(length), pauses.cumsum() if timed else None
    return Histories(
        person, item, rng.integers(2, size=size), item, skills, time, n_items, n_skills
    )


def position(histories):
    return np.arange(len(histories)) - histories.first_row[histories.person]


def drawn(like, truth=TRUTH, seed=0):
    prior = DynamicModel.from_prior("2pl", truth, like.n_skills, like.n_items)
    return simulate(prior, like, np.random.default_rng(seed))


def kernel_and_twin(truth, moments, **shape):
    """For one student who skips some rows, with items that are known only roughly."""
    answers = drawn(design(30, 120, **shape), truth).histories
    model = DynamicModel.from_prior("2pl", truth, answers.n_skills, answers.n_items).taught(answers)
    one = answers.take(answers.person == 7)
    one.correct[5::11] = -1
    theta, se, _ = model.trajectories(one)
    rows, k = np.arange(len(one)), (one.skills[one.skill_set, :1] >= 0).sum(axis=1)
    found = [model.predict(one), theta[:, 0], se[:, 0], theta[rows, k], se[rows, k]]
    return np.array(found), kalman.follow(model, one, moments)


@pytest.mark.parametrize("timed", [True, False])
def test_where_no_covariance_is_dropped_it_is_the_full_kalman_filter(timed):
    """That is so if ability stands still, and the skills' states are certain."""
    still = ("drift", "passing_sd", "skill_ability_sd")
    truth = {name: value for name, value in TRUTH.items() if not name.endswith(still)}
    found, expected = kernel_and_twin(truth, kalman.flattened_moments, timed=timed)
    np.testing.assert_allclose(found, expected, atol=2e-5)


@pytest.mark.parametrize("n_skills", [0, 1])
def test_the_overall_states_and_one_skill_s_move_as_in_the_full_kalman_filter(n_skills):
    truth = TRUTH | {"item_ability_sd": 0, "ability_drift": 0.2, "ability_passing_sd": 0.7}
    found, expected = kernel_and_twin(truth, kalman.flattened_moments, n_skills=n_skills)
    np.testing.assert_allclose(found, expected, atol=2e-5)


def test_the_whole_model_is_close_to_the_full_filter_with_exact_moments():
    found, expected = kernel_and_twin(TRUTH, kalman.exact_moments)
    p, theta, se, skill_theta, skill_se = np.sqrt(np.mean((found - expected) ** 2, axis=1))
    assert p < 0.015
    assert max(theta, skill_theta) < 0.15 * expected[2].mean()
    assert max(se, skill_se) < 0.08 * expected[2].mean()


@pytest.fixture(scope="module")
def simulated():
    return drawn(design(500, 80))


@pytest.fixture(scope="module")
def fitted(simulated):
    return estimate(simulated.histories, "2pl")


@pytest.mark.parametrize("learning", [False, True])
@pytest.mark.parametrize("row", [0, 79, 1000, 20_011])
def test_changing_an_answer_changes_no_prediction_at_or_before_it(simulated, fitted, row, learning):
    answers = simulated.histories
    changed = answers.correct.copy()
    changed[row] = 1 - changed[row]
    teaches = answers.answered if learning else None
    before = fitted.model.predict(answers, teaches)
    after = fitted.model.predict(replace(answers, correct=changed), teaches)
    moved = np.flatnonzero(before != after)
    assert (moved > row).all()
    if learning or answers.person[row + 1] == answers.person[row]:
        assert len(moved)
    if not learning:
        assert (answers.person[moved] == answers.person[row]).all()


def test_the_estimates_are_near_the_truth_by_their_own_errors(simulated, fitted):
    model = fitted.model
    assert fitted.converged
    assert list(model.hyperparameters) == list(TRUTH)
    errors = np.subtract(list(model.hyperparameters.values()), list(TRUTH.values()))
    z = errors / np.sqrt(np.diag(model.uncertainty.covariance))
    assert np.abs(z).max() < 3.5
    assert np.mean(z**2) < 2
    found, se = item_parameters(model, simulated.histories)
    true, _ = item_parameters(simulated.model, simulated.histories)
    assert np.corrcoef(found.intercept, true.intercept)[0, 1] > 0.95
    assert np.corrcoef(found.slope, true.slope)[0, 1] > 0.8
    assert np.all(np.abs(np.log(np.std(np.subtract(found, true) / se, axis=1))) < np.log(1.5))


@pytest.mark.slow
def test_intervals_cover_with_the_true_model_and_with_the_estimated_one():
    """All students of one log share the estimates' error, so coverage takes several logs."""
    shares = []
    for seed in range(8):
        log = drawn(design(500, 80), seed=seed)
        for model in (log.model, estimate(log.histories, "2pl").model):
            theta, se, _ = model.trajectories(log.histories)
            covered = np.abs(theta - log.theta) < 1.96 * se
            shares.append(covered.sum(axis=0) / np.isfinite(theta).sum(axis=0))
    np.testing.assert_allclose(np.reshape(shares, (8, -1)).mean(axis=0), 0.95, atol=0.02)


def test_it_follows_a_jump_that_is_no_part_of_the_model():
    like, rng = design(300, 100, n_items=200, n_skills=0, timed=False), np.random.default_rng(1)
    jump = rng.choice([-1.5, 1.5], 300)
    theta = rng.normal(size=300)[like.person] + jump[like.person] * (position(like) >= 40)
    correct = rng.random(len(like)) < expit(theta + rng.normal(size=200)[like.item])
    answers = replace(like, correct=correct.astype(int))
    path = estimate(answers, "rasch").model.trajectories(answers).theta.reshape(300, 100)
    assert np.mean(np.sign(path[:, -1] - path[:, 39]) == np.sign(jump)) > 0.93


def test_a_log_estimates_only_what_it_can_show():
    like = design(50, 10, n_skills=0, timed=False)
    once = replace(like, item=position(like), skill_set=position(like))
    model = estimate(once, "rasch").model
    assert not [name for name in model.hyperparameters if HYPERPARAMETERS[name].needs]
    assert not model.effects.items[:, 1].any()
    with pytest.raises(RaysimError, match="2pl"):
        estimate(once, "3pl")


@pytest.mark.parametrize(
    ("n_persons", "length", "n_items"), [(1, 1, 2), (3, 4, 5), (1, 30_000, 40), (200, 20, 5000)]
)
def test_odd_shapes_give_sound_answers(n_persons, length, n_items):
    answers = drawn(design(n_persons, length, n_items), TRUTH | {"ability_drift": 0.01}).histories
    for correct in (answers.correct, np.ones(len(answers), int)):
        answers = replace(answers, correct=correct)
        fit = estimate(answers, "2pl")
        p, (theta, se, _) = fit.model.predict(answers), fit.model.trajectories(answers)
        assert fit.converged
        assert np.isfinite(theta[:, 0] / se[:, 0]).all()
        assert prediction.log_loss(correct, p) < np.log(2)


def test_a_long_log_takes_its_hyperparameters_from_a_part(simulated, fitted, monkeypatch):
    monkeypatch.setattr(estimation, "MOST_ROWS", 10_000)
    answers = simulated.histories
    part = estimate(answers, "2pl").model
    assert part.hyperparameters != fitted.model.hyperparameters
    losses = [
        prediction.log_loss(answers.correct, m.predict(answers)) for m in (part, fitted.model)
    ]
    assert losses[0] == pytest.approx(losses[1], abs=0.003)


def test_too_few_iterations_are_reported(simulated):
    assert not estimate(
        simulated.histories.take(np.arange(8000)), "2pl", max_iterations=1
    ).converged


def test_new_items_and_skills_start_at_their_priors(simulated, fitted):
    answers = simulated.histories.take(np.arange(200))
    wider = fitted.model.extended(7, 50)
    more = replace(answers, n_skills=7, n_items=50)
    np.testing.assert_array_equal(wider.predict(more), fitted.model.predict(answers))
    variance = fitted.model.hyperparameters["item_intercept_sd"] ** 2
    np.testing.assert_allclose(wider.effects.items[40:, 0], [[0, variance, 0, 0]] * 10, rtol=1e-6)


def test_a_look_alike_retries_as_the_log_does():
    rng, rows = np.random.default_rng(2), []
    for person, theta in enumerate(rng.normal(size=600)):
        for item in range(12):
            knack = theta + rng.normal() + item / 6 - 1
            for attempt in range(4):
                rows.append((person, item, int(rng.random() < expit(knack + 0.8 * attempt))))
                if rows[-1][2] or rng.random() < 0.2:
                    break
    person, item, correct = np.transpose(rows)
    real = Histories(person, item, correct, 0 * item, np.empty((1, 0), int), None, 12, 0)
    alike = simulate(estimate(real, "2pl").model, real, rng, ranked=True)
    answers = alike.histories
    np.testing.assert_array_equal(alike.attempt, answers.attempt)
    assert len(answers) == pytest.approx(len(real), rel=0.05)
    assert alike.attempt.max() == 4
    assert not answers.correct[:-1][alike.attempt[1:] > 1].any()
    for attempt in (1, 2, 3):
        expected = correct[real.attempt == attempt].mean()
        assert answers.correct[alike.attempt == attempt].mean() == pytest.approx(expected, abs=0.05)


def test_the_last_share_keeps_retries_with_their_item():
    person, item = np.array([[0] * 7 + [1] + [2] * 10, [0, 1, 2, 3, 4, 4, 4, 4, *range(10)]])
    answers = Histories(person, item, 0 * item, 0 * item, np.empty((1, 0), int), None, 10, 0)
    assert np.flatnonzero(answers.last_share(0.2)).tolist() == [4, 5, 6, 16, 17]


def test_the_typical_pause_is_within_students_and_survives_bare_dates():
    person = np.array([0, 0, 0, 0, 1, 1])
    assert typical_pause(person, np.array([0, 2, 5, 500, 9000, 9003.0])) == 3
    assert typical_pause(person, np.array([0, 0, 0, 7, 7, 7.0])) == 7 / BETWEEN_VISITS


def test_the_baselines_are_their_plain_loops():
    answers = design(12, 30, n_items=8)
    answers.correct[::7] = -1
    held_out = answers.last_share(0.2)
    training = answers.correct[~held_out & answers.answered]
    overall = (training.sum() + 1) / (len(training) + 2)
    ability, easiness, by_item, by_person = np.zeros(12), np.zeros(8), {}, {}
    expected = []
    for row in [*np.flatnonzero(~held_out), *np.flatnonzero(held_out)]:
        i, j, y = answers.person[row], answers.item[row], answers.correct[row]
        mine, its = by_person.setdefault(i, []), by_item.setdefault(j, [])
        p = expit(ability[i] + easiness[j])
        if held_out[row]:
            expected.append(((sum(its) + 5 * overall) / (len(its) + 5), p))
        if y >= 0:
            ability[i] += (y - p) / (1 + len(mine) / 20)
            easiness[j] += (y - p) / (1 + len(its) / 20)
            mine.append(y)
            its.append(y)
    found = [baselines.item_means(answers, held_out), baselines.elo(answers, held_out)]
    np.testing.assert_allclose(np.transpose(found), expected)


def test_the_measures_of_prediction():
    correct, p = np.array([1, 0, 1, 0, 1]), np.array([0.95, 0.95, 0.35, 0.1, 1.0])
    assert prediction.auc(correct, p) == pytest.approx((0.5 + 1 + 0 + 1 + 1 + 1) / 6)
    assert prediction.log_loss(correct, p) == pytest.approx(-np.log(0.95 * 0.05 * 0.35 * 0.9) / 5)
    assert prediction.calibration_error(correct, p) == pytest.approx((0.1 + 0.65 + 0.9) / 5)
    assert np.isnan(prediction.auc(correct[:1], p[:1]))
