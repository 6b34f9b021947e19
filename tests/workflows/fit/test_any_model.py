"""Right answers for many factors, reversed items, far abilities and long scales."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logsumexp, softmax

import raysim
from raysim.irt import progress
from tests.workflows.fit.simulated import questionnaire

CASES = Path(__file__).with_name("cases")


def case(name, file, **options):
    return raysim.fit(CASES / name / file, items=CASES / name / "map.csv", **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n_persons", "n_factors", "each", "correlation", "categories"),
    [
        (5000, 3, 3, 0.9, 2),
        (5000, 3, 5, 0.8, 2),
        (5000, 3, 10, 0.9, 2),
        (2000, 3, 4, 0.6, 5),
        (2000, 4, 3, 0.9, 2),
        (1000, 4, 6, 0.5, 2),
    ],
)
def test_propagation_gives_the_answers_of_the_exact_grid(
    n_persons, n_factors, each, correlation, categories
):
    data, options = questionnaire(n_persons, n_factors, each, correlation, categories)
    exact, found = (raysim.fit(data, method=method, **options) for method in ("quadrature", "ep"))
    assert (exact.status, found.status) == ("converged", "converged")
    assert abs(found.loglik - exact.loglik) < min(0.5, 4 * found.loglik_mcse + 0.02)
    for table in ("items", "covariance"):
        ours, theirs, se, exact_se = (getattr(x, table) for x in (found, exact, found.se, exact.se))
        assert ((ours - theirs) / exact_se).abs().max(axis=None) < 0.1
        assert (se / exact_se - 1).abs().max(axis=None) < 0.03
    np.testing.assert_allclose(found.scores(), exact.scores(), atol=0.03)


@pytest.mark.parametrize(("n_factors", "method"), [(2, "quadrature"), (3, "quadrature"), (5, "ep")])
def test_the_exact_grid_is_kept_where_it_is_cheap(n_factors, method):
    data, options = questionnaire(1000, n_factors, 6, 0.4, 4)
    fit = raysim.fit(data, **options)
    assert (fit.method, fit.status, fit.loglik_mcse > 0) == (method, "converged", method == "ep")


def test_a_bifactor_model_reaches_its_optimum_however_its_items_are_keyed():
    for file in ("keyed.csv", "reversed.csv"):
        fit = case("local-optimum", file, model="bifactor", itemtype="graded")
        assert (fit.status, round(fit.loglik, 2) >= -15371.01) == ("converged", True)


def test_five_waves_have_one_optimum_whatever_the_seed():
    one, other = (case("five-waves", "data.csv", model="two-tier", seed=seed) for seed in (0, 1))
    assert (one.status, other.status) == ("converged", "converged")
    assert min(one.loglik, other.loglik) > -9235
    np.testing.assert_allclose(one.items, other.items, atol=0.03)


def test_twenty_domains_are_fitted():
    fit = case("twenty-domains", "data.csv", model="correlated")
    assert (fit.status, fit.iterations < 30) == ("converged", True)
    assert fit.se.items["intercept"].between(0.05, 0.3).all()


@pytest.mark.parametrize("seed", range(10))
def test_reversing_items_changes_neither_the_maximum_nor_the_status(seed):
    rng = np.random.default_rng(seed)
    n_factors, categories = [1, 2, 3, 5, 3][seed % 5], rng.choice([2, 4])
    data, options = questionnaire(600, n_factors, 6, rng.uniform(0.1, 0.7), categories, seed)
    options |= {"model": "bifactor"} if seed % 5 == 4 else {}
    options |= {"itemtype": "gpcm"} if seed > 4 and categories > 2 else {}
    turned = data.columns[rng.random(data.shape[1]) < 0.5]
    reversed_data = data.assign(**(categories - 1 - data[turned]))
    one, other = (raysim.fit(each, **options) for each in (data, reversed_data))
    assert one.status == other.status
    assert one.loglik == pytest.approx(other.loglik, abs=0.02)


@pytest.mark.parametrize("method", ["quadrature", "ep"])
def test_an_ability_far_beyond_the_others_is_not_cut_off(method, tmp_path):
    rng = np.random.default_rng(0)
    theta, difficulty = np.append(rng.normal(0, 0.3, 3000), 4.0), rng.uniform(-2, 4, 400)
    data = 1 * (rng.random((len(theta), 400)) < expit(theta[:, None] - difficulty))
    fit = raysim.fit(data, itemtype="rasch", method=method)
    sd, points = fit.covariance.iloc[0, 0] ** 0.5, np.linspace(-2, 6, 801)
    logits = points[:, None] + fit.items["intercept"].to_numpy()
    prior = -((points / sd) ** 2) / 2 + np.log(0.01 / sd / np.sqrt(2 * np.pi))
    joint = data @ logits.T - np.logaddexp(0, logits).sum(axis=1) + prior
    mean, square = softmax(joint[-1]) @ np.c_[points, points**2]
    assert mean > 8 * sd
    assert fit.loglik == pytest.approx(logsumexp(joint, axis=1).sum(), abs=0.05)
    fit.save(tmp_path / "fit.json")
    for scores in (fit.scores(), raysim.load_fit(tmp_path / "fit.json").score(data[-1:])):
        np.testing.assert_allclose(scores.iloc[-1], [mean, (square - mean**2) ** 0.5], atol=1e-3)


def test_a_scale_of_128_categories_is_fitted_with_its_errors():
    rng = np.random.default_rng(0)
    latent = 1.5 * rng.normal(size=(3000, 1)) + rng.logistic(size=(3000, 5))
    fit = raysim.fit(pd.DataFrame(latent).rank().sub(1).mul(128).floordiv(3000), itemtype="graded")
    assert (fit.status, fit.n_parameters) == ("converged", 5 * 128)
    assert ((fit.items["slope"] - 1.5).abs() < 3 * fit.se.items["slope"]).all()


@pytest.mark.parametrize("quiet", [False, True])
def test_a_long_fit_shows_its_progress_unless_quiet(quiet, monkeypatch, capsys):
    monkeypatch.delenv("RAYSIM_QUIET", raising=False)
    data, options = questionnaire(300, 2, 4, 0.5)
    monkeypatch.setattr(progress, "SECONDS_BEFORE_FIRST_LINE", 0)
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    assert raysim.fit(data, quiet=quiet, **options).status == "converged"
    printed = capsys.readouterr()
    assert printed.out == ""
    assert (
        bool(re.search(r"iteration 2, log-likelihood -\d+.*information", printed.err, re.S))
        != quiet
    )
    assert bool(printed.err) != quiet
    monkeypatch.setenv("RAYSIM_QUIET", "1")
    raysim.fit(data, **options)
    assert capsys.readouterr().err == ""
