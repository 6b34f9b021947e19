import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

from raysim.errors import RaysimError
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.estimate import estimate
from raysim.irt.estimation.maximisation import FINISH, SEARCH, begin, maximise
from raysim.irt.estimation.start import starting_values
from raysim.irt.integration.likelihood import Likelihood
from raysim.irt.model.coefficients import Coefficients
from raysim.irt.model.constraints import Fix, Free, Prior, Tie
from raysim.irt.model.free import FreeParameters
from raysim.irt.scoring.scores import score_fitted
from tests.irt import twins


def sample(model, itemtype, n_persons, seed, missing=0.0, steepness=1.5):
    rng = np.random.default_rng(seed)
    true = twins.at_random(model, rng, spread=0.3)
    true.values[true.select("slope")] *= steepness
    codes = twins.simulate(itemtype, true, n_persons, rng, missing)
    return true, codes, Sample.from_matrix(codes, model.items.categories)


def test_fixed_tied_and_prior_bound_parameters_reach_the_optimum_of_a_general_optimiser():
    rules = [
        Fix("slope", 1.3, items=["i0"]),
        Fix("intercept", 0.2, items=["i0"]),
        Free("mean"),
        Free("sd"),
        Tie("slope", items=["i1", "i2"]),
        Prior("slope", 1.0, 0.1, items=["i1", "i2"]),
        Tie("intercept", items=["i3", "i4"]),
    ]
    model = twins.named("unidimensional", "2pl", 5, constraints=rules)
    _, codes, responses = sample(model, "2pl", 400, seed=1)

    def laid_out(x):
        slopes, intercepts = [1.3, x[0], x[0], x[1], x[2]], [0.2, x[3], x[4], x[5], x[5]]
        return Coefficients(
            np.c_[slopes], {"intercept": np.c_[intercepts]}, x[6:7], np.c_[x[7:]] ** 2
        )

    def loss(x):
        known = laid_out(x).model(model.items.names, "2pl", model.factors)
        return 50 * (x[0] - 1) ** 2 - twins.brute_force("2pl", known, codes, 61)[0].sum()

    expected = laid_out(minimize(loss, [1, 1, 1, 0, 0, 0, 0, 1]).x)
    fit = estimate(model, responses)
    assert fit.free.size == 8
    for kind in ("slopes", "intercepts", "means", "covariance"):
        found = getattr(Coefficients.of(fit.model), kind)
        np.testing.assert_allclose(found, getattr(expected, kind), atol=2e-3)


@pytest.mark.parametrize(("structure", "itemtype"), [("correlated", "2pl"), ("testlet", "graded")])
def test_mhrm_agrees_with_quadrature_within_its_own_error(structure, itemtype):
    model = twins.named(structure, itemtype, n_items=12, testlets=3)
    *_, responses = sample(model, itemtype, 800, seed=2, missing=0.1)
    exact, sampled = (estimate(model, responses, method=m) for m in ("quadrature", "mhrm"))
    assert sampled.converged
    z = (sampled.x - exact.x) / sampled.mcse
    assert np.abs(z).max() < 4.5
    assert 0.5 < np.sqrt(np.mean(z**2)) < 1.6
    assert exact.loglik - 0.3 < sampled.loglik < exact.loglik


@pytest.mark.slow
@pytest.mark.parametrize(("method", "named"), [("auto", "ep"), ("mhrm", "mhrm")])
def test_six_correlated_factors_are_recovered(method, named):
    model = twins.named("correlated", "2pl", n_items=36, domains=6)
    true, _, responses = sample(model, "2pl", 1500, seed=3)
    fit = estimate(model, responses, method=method)
    assert (fit.method, fit.converged) == (named, True)
    found, expected, se = (
        Coefficients.of(fit.model),
        Coefficients.of(true),
        fit.covariance.uncertainty.errors(),
    )
    for kind in ("slopes", "intercepts", "covariance"):
        z = (getattr(found, kind) - getattr(expected, kind)) / getattr(se, kind)
        assert np.nanmax(np.abs(z)) < 4
        assert 0.5 < np.sqrt(np.nanmean(z**2)) < 1.4
    with pytest.raises(RaysimError, match="--method auto"):
        estimate(model, responses, method="quadrature")


def test_a_pilot_on_a_sample_ends_at_the_same_optimum(monkeypatch):
    model = twins.named("two-tier", "2pl", n_items=16, testlets=4)
    *_, responses = sample(model, "2pl", 30_000, seed=4)
    piloted = estimate(model, responses)
    monkeypatch.setattr(Likelihood, "pilot_size", 30_000)
    np.testing.assert_allclose(piloted.x, estimate(model, responses).x, atol=1e-3)


def test_rival_optima_of_a_bifactor_model_are_searched():
    *_, responses = sample(twins.named("two-tier", "2pl", 24, testlets=4), "2pl", 2000, seed=0)
    model = twins.named("bifactor", "2pl", 24)
    optimum, rng = estimate(model, responses), np.random.default_rng(0)
    best, x = optimum.loglik, starting_values(optimum.free, responses).x
    starts = (x + rng.normal(0, 0.4, len(x)) for _ in range(8))
    reached = [
        maximise(begin(optimum.likelihood, optimum.free, start), [SEARCH, FINISH], 500).point.value
        for start in starts
    ]
    assert min(reached) < best - 1
    assert max(reached) < best + 0.01


def test_the_order_of_persons_and_the_format_of_the_responses_change_nothing():
    model = twins.named("correlated", "gpcm")
    _, codes, responses = sample(model, "gpcm", 500, seed=5, missing=0.4, steepness=1)
    person, item = np.random.default_rng(0).permutation(np.argwhere(codes >= 0)).T
    long = Sample.from_rows(499 - person, item, codes[person, item], 500, model.items.categories)
    one, other = estimate(model, responses), estimate(model, long)
    assert one.loglik == pytest.approx(other.loglik, abs=1e-3)
    scores = [score_fitted(fit, "map").theta for fit in (one, other)]
    np.testing.assert_allclose(scores[0], scores[1][::-1], atol=1e-3)


def test_a_model_too_large_for_mhrm_is_refused():
    model = twins.named("within", "2pl", n_items=400, domains=12)
    responses = Sample.from_matrix(np.eye(400, dtype=np.int8), 2)
    with pytest.raises(RaysimError, match="MH-RM takes up to 2,500 parameters"):
        estimate(model, responses, method="mhrm")


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (Fix("slop", 1.0), "Did you mean 'slope'"),
        (Fix("slope", 1.0, items=["j1"]), "Unknown item 'j1'"),
        (Fix("slope", [1.0, 2.0]), "needs 1 value or 9"),
        (Fix("guessing", 0.2), "no parameter"),
        (Fix("correlation", 1.5, factors=["d0", "d1"]), "impossible value"),
        (Fix("correlation", 0.5, factors=["d1", "d2"]), "first correlated factor"),
        (Prior("slope", 1.0, 0.0), "sd above 0"),
    ],
)
def test_impossible_constraints_are_refused(rule, message):
    with pytest.raises(RaysimError, match=message):
        twins.named("correlated", "2pl", 9, 3, constraints=[rule])


@pytest.mark.parametrize(
    "rule",
    [
        Fix("intercept", [1, -1], items=["i7", "i0"]),
        Fix("intercept", pd.Series({"i7": 1, "i0": -1})),
    ],
)
def test_fixed_values_go_to_the_items_in_the_order_given(rule):
    intercepts = Coefficients.of(
        twins.named("unidimensional", "2pl", constraints=[rule])
    ).intercepts
    assert intercepts[[7, 0], 0].tolist() == [1, -1]


def test_the_last_prior_holds_for_a_whole_tie():
    rules = [Tie("slope"), Prior("slope", 1, 1), Prior("slope", 2, 0.5, items=["i0"])]
    parameters = FreeParameters(twins.named("unidimensional", "2pl", constraints=rules))
    assert parameters.prior_mean[parameters.prior_precision > 0].tolist() == [2]


def test_a_fixed_correlation_keeps_its_sign():
    opposed = twins.named("correlated", "2pl", 16, constraints=[Fix("correlation", -0.3)])
    *_, responses = sample(opposed, "2pl", 1000, seed=0)
    model = twins.named("correlated", "rasch", 16, constraints=[Fix("correlation", 0.9)])
    assert Coefficients.of(estimate(model, responses).model).covariance[0, 1] >= 0


@pytest.mark.parametrize(("structure", "factor"), [("bifactor", "d1"), ("correlated", "d1")])
def test_a_reflected_factor_is_turned_back(structure, factor):
    model = twins.at_random(twins.named(structure, "2pl", 9, 3), np.random.default_rng(0))
    reflected, parameters = model.values.copy(), FreeParameters(model)
    reflected[model.select("slope", factors=[factor])] *= -1
    turned = Coefficients.of(
        model.at(parameters.values(parameters.oriented(reflected[parameters.first_entry])))
    )
    signs = np.where(np.array(model.factors) == factor, -1, 1)
    np.testing.assert_allclose(turned.slopes, Coefficients.of(model).slopes)
    np.testing.assert_allclose(
        turned.covariance, Coefficients.of(model).covariance * np.outer(signs, signs)
    )


def test_mhrm_stops_when_its_iterations_run_out():
    model = twins.named("unidimensional", "2pl")
    fit = estimate(model, sample(model, "2pl", 200, seed=0)[2], method="mhrm", max_iterations=40)
    assert (fit.converged, fit.iterations) == (False, 40)


@pytest.mark.parametrize("rules", [[], [Free("sd")]])
def test_a_pilot_settles_a_costly_fit_s_status_only_if_it_is_identified(rules, monkeypatch):
    monkeypatch.setattr("raysim.irt.estimation.covariance._COSTLY", 0)
    *_, responses = sample(twins.named("unidimensional", "2pl"), "2pl", 50_000, seed=6)
    optimum = estimate(twins.named("unidimensional", "2pl", constraints=rules), responses)
    passes, information = [], optimum.integrator.information
    monkeypatch.setattr(
        optimum.integrator, "information", lambda *a: passes.append(1) or information(*a)
    )
    assert optimum.covariance.undetermined.any() == bool(rules) == bool(passes)
