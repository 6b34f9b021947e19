"""Growth on logs whose truth is known. `benchmarks.growth_coverage` has the larger study."""

import numpy as np
import pandas as pd
import pytest

import raysim
from benchmarks.growth_coverage import rare_retries
from tests.workflows.fit.logs import PAPER_PRIORS, Platform, fitted


@pytest.mark.parametrize("slope", [0.5, 2.0])
def test_the_scale_comes_from_the_log_whatever_its_slopes(slope):
    platforms = [Platform(seed, 200, 40, slope, gain=(0.5, 0.3)) for seed in range(6)]
    fits = [fitted(platform.log()) for platform in platforms]
    assert np.mean([fit.gain.mean for fit in fits]) == pytest.approx(0.5, abs=0.06)
    assert np.mean([fit.items.slope for fit in fits]) == pytest.approx(slope, rel=0.06)
    assert np.mean(list(map(Platform.covered, platforms, fits)), axis=0).min() > 0.93


def test_priors_describe_the_items_of_a_sparse_log():
    rng = np.random.default_rng(0)
    platform = Platform(0, 150, 600, slope=rng.normal(1.0, 0.3, 600), gain=(0.5, 0.3))
    platform.intercepts += 1
    fit = fitted(platform.log().drop(columns="attempt").sample(frac=0.15, random_state=0))
    assert fit._fitted.priors[["mean", "sd"]].to_numpy() == pytest.approx(
        np.array([[1, 0.3], [1, 1]]), abs=0.15
    )
    assert fit.gain.lower < 0.5 < fit.gain.upper


def test_fixed_priors_stay_as_given():
    fit = fitted(Platform(0, 200, 40, 0.5, gain=(0.5, 0.3)).log(), **PAPER_PRIORS)
    assert fit._fitted.priors.to_numpy().tolist() == [[1.5, 0.5, False], [0, 3, False]]
    assert fit.items.slope.mean() > 0.7


def test_without_growth_few_students_seem_to_grow():
    scores = [fitted(Platform(seed, 300, 15, 1.5).log()).scores() for seed in range(12)]
    assert np.mean([(each.growth / each.se_growth).abs() > 1.96 for each in scores]) < 0.07


@pytest.mark.parametrize(("lasting_sd", "gain"), [(0, 0), (1, 0), (1.5, 0), (1.5, 0.5)])
def test_retries_of_wrong_answers_are_no_decline(lasting_sd, gain):
    fit = fitted(Platform(1, 700, 20, gain=(gain, 0), lasting_sd=lasting_sd).retries(5))
    assert fit.gain.mean == pytest.approx(gain, abs=0.12)
    assert abs(fit.gain.mean - gain) < 2.5 * fit.gain.se
    assert fit._fitted.lasting_sd**2 == pytest.approx(lasting_sd**2, abs=0.2 + 0.2 * lasting_sd**2)
    assert fit.status in ("converged", "boundary")


@pytest.mark.parametrize(("n_links", "is_identified"), [(1, False), (5, False), (200, True)])
def test_a_weak_link_between_occasions_is_no_evidence(n_links, is_identified):
    platform = Platform(2, 300, 30, gain=(0.5, 0.5))
    platform.intercepts[15:] -= 1.5
    rows = platform.log().drop(columns="attempt")
    is_link = (rows.item == 0) & (rows.person < n_links)
    fit = fitted(rows[((rows.item < 15) == (rows.visit == 1)) | is_link])
    assert (fit.status != "not_identified") == is_identified
    assert fit.gain.lower < 0.5 < fit.gain.upper
    assert platform.covered(fit)[2] > 0.9


def test_every_attempt_counts():
    rounds = [(1, 0), (1, 0.35), (1, 0.7), (1, 1.05), (2, 0.5), (2, 1.1), (2, 1.4), (2, 1.7)]
    fit = raysim.fit(Platform(0, 400, 12, 1.5).log(*rounds), model="growth")
    assert fit.rows_left_out == {}
    assert fit.gain.mean == pytest.approx(0.65, abs=0.06)


@pytest.mark.parametrize("itemtype", ["2pl", "rasch"])
def test_practice_within_a_visit_is_not_growth(itemtype):
    """A long first visit would otherwise look better than a short second one."""
    rounds = [(1, 0), (1, 0.8), (1, 1.2), (1, 1.4), (2, 0)]
    log = Platform(0, 400, 12, 1.0, gain=(0.4, 0.3), lasting_sd=0.7).log(*rounds)
    fit = fitted(log, itemtype=itemtype)
    assert fit.gain.mean == pytest.approx(0.4, abs=2.5 * fit.gain.se)
    assert fit._fitted.practice.tolist() == pytest.approx([0.8, 1.2, 1.4], abs=0.15)
    assert fit.status == "converged"
    ignored = fitted(log, itemtype=itemtype, practice=False)
    assert ignored.gain.mean < 0
    assert ignored.status == "misfit"
    assert "attempt 1" in ignored.problems[0].names


def test_the_sequential_model_takes_a_lasting_effect_only_when_the_log_shows_one():
    logs = (Platform(0, 500, 12, lasting_sd=sd).retries(5) for sd in (0, 1.5))
    without, within = (fitted(log, "sequential", ability="constant")._fitted for log in logs)
    assert without.lasting_sd is None
    assert within.lasting_sd == pytest.approx(1.5, abs=0.2)


def test_growth_over_many_visits_misfits_two_occasions():
    rows = Platform(0, 200, 12).log((1, 0), (2, 0.3), (3, 1), (4, 1.7))
    fit = fitted(rows)
    accuracy = fit._fitted.accuracy.loc["visit"]
    assert accuracy.observed.tolist() == pytest.approx(
        rows.groupby("visit").correct.mean().tolist()
    )
    assert accuracy.answers.tolist() == [2400] * 4
    assert fit.status == "misfit"
    assert {"visit 2", "visit 4"} <= set(fit.problems[0].names)


def test_an_item_tried_hundreds_of_times_does_not_decide_the_gain():
    rows = Platform(0, 200, 10).retries(4)
    rows = rows[(rows.person > 0) | (rows.item > 0)]
    stuck = pd.DataFrame({"person": 0, "item": 0, "correct": 0, "attempt": range(1, 400)})
    with_it, without = fitted(pd.concat([rows, stuck])), fitted(rows)
    assert with_it.status != "out_of_iterations"
    assert with_it.gain.mean == pytest.approx(without.gain.mean, abs=without.gain.se)


@pytest.mark.parametrize("prior", [(1, 0), (1,), "wide", (np.nan, 1), 3])
def test_a_prior_is_a_mean_and_a_positive_sd(prior):
    with pytest.raises(raysim.RaysimError, match="a mean and an SD above 0"):
        fitted(Platform(0, 20, 4).log(), slope_prior=prior)


def test_retries_are_no_decline_when_each_item_has_few_students():
    fit = fitted(rare_retries(np.random.default_rng(0), students_per_item=8))
    # Over such logs, the gain has an SD of about 0.06.
    assert 0.045 < fit.gain.se < 0.075
    assert fit.gain.lower < 0 < fit.gain.upper
    assert fit._fitted.lasting_sd == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("model", ["sequential", "growth"])
def test_a_pilot_changes_only_the_start(model, monkeypatch):
    rows = Platform(0, 1800, 20, gain=(0.5, 0.3), lasting_sd=0.5).log()
    piloted = fitted(rows, model)
    monkeypatch.setattr("raysim.irt.attempts.fitting._PILOT_ROWS", np.inf)
    plain = fitted(rows, model)
    assert piloted.loglik != plain.loglik
    assert piloted.scores().to_numpy() == pytest.approx(plain.scores().to_numpy(), abs=0.01)


@pytest.mark.parametrize("model", ["sequential", "growth", "dynamic"])
def test_a_log_of_right_answers_alone_identifies_nothing(model):
    fit = raysim.fit(Platform(0, 30, 6).log().assign(correct=1), model=model)
    assert fit.status == "not_identified"
    assert "Every answer is right" in fit.problems[0].message


def test_a_skill_shows_no_practice_where_there_is_none():
    """Practice overall and in the skills are hard to tell apart, which their errors must show."""
    logs = (Platform(seed, 60, 15).log().eval("skill = item % 3") for seed in range(4))
    skills = pd.concat(raysim.fit(log, model="dynamic").tables["skills"] for log in logs)
    assert (skills.practice / skills.practice_se).abs().max() < 2


def test_answers_that_never_change_hold_the_lasting_effect_at_its_limit():
    first = Platform(0, 100, 10).answers(1)
    fit = fitted(pd.concat([first, first.assign(visit=2)]))
    assert "the lasting effect's SD" in fit.problems[0].names
    assert fit.gain.mean == pytest.approx(0, abs=0.05)


def retried(n_students, n_items, each, slope, most_attempts, going_on=1, seed=0):
    """Each student tries some random items until they are right, or with some chance give up."""
    rng = np.random.default_rng(seed)
    person = np.arange(n_students).repeat(each)
    item = rng.random((n_students, n_items)).argsort(axis=1)[:, :each].ravel()
    slopes, intercepts = slope * rng.lognormal(0, 0.25, n_items), rng.normal(size=n_items)
    logits = slopes[item] * rng.normal(size=n_students)[person] + intercepts[item]
    correct = rng.logistic(size=(len(item), most_attempts)) < logits[:, None]
    stops = correct | (rng.random(correct.shape) > going_on)
    pair, attempt = np.nonzero(stops.cumsum(axis=1) - stops == 0)
    columns = {"person": person[pair], "item": item[pair], "correct": correct[pair, attempt]}
    return pd.DataFrame(columns)


def test_one_class_on_a_large_bank_keeps_its_scale():
    fit = raysim.fit(retried(30, 4000, 120, 1, 4), model="sequential", max_iterations=60)
    assert fit.status == "converged"
    assert fit.tables["priors"].loc["slope", "mean"] == pytest.approx(1, abs=0.35)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_rare_retries_of_flat_items_get_the_parameters_of_first_attempts(seed):
    rows = retried(2000, 400, 30, 0.4, 4, going_on=0.15, seed=seed)
    fit = raysim.fit(rows, model="sequential", max_iterations=30)
    by_attempt = fit.items.groupby("attempt").mean().loc[:2]
    assert fit.status == "converged"
    assert "practice" not in fit.tables
    np.testing.assert_allclose(by_attempt["slope"], 0.4, atol=0.12)
    np.testing.assert_allclose(by_attempt["intercept"], 0, atol=0.4)
