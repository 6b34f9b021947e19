import numpy as np
import pytest

from raysim.irt.data.sample import Sample
from raysim.irt.estimation.diagnosis import diagnose
from raysim.irt.estimation.estimate import estimate
from raysim.irt.model.constraints import Fix, Free
from raysim.irt.model.structures import Structure, build_model
from tests.irt import twins


def drawn(structure, n_items, n_persons, seed=0, rules=(), **parts):
    rng = np.random.default_rng(seed)
    true = twins.at_random(twins.named(structure, "2pl", n_items, constraints=rules, **parts), rng)
    true.values[true.select("slope")] *= 1.5
    return twins.simulate("2pl", true, n_persons, rng)


def standard_errors(fit):
    return fit.covariance.uncertainty.errors()


def problems(model, codes, **options):
    fit = estimate(model, Sample.from_matrix(codes, 2), **options)
    return [(problem.status, problem.names) for problem in diagnose(fit)], fit


@pytest.mark.parametrize("n_persons", [70, 2000])
def test_a_sound_fit_has_no_problem(n_persons):
    codes = drawn("unidimensional", 40, n_persons)
    assert problems(twins.named("unidimensional", "2pl", 40), codes)[0] == []


def test_running_out_of_iterations_is_said():
    codes = drawn("unidimensional", 8, 500)
    [(status, names)], _ = problems(twins.named("unidimensional", "2pl"), codes, max_iterations=1)
    assert status == "out_of_iterations"
    assert names


def test_an_item_and_its_copy_run_away():
    codes = drawn("unidimensional", 8, 500)
    codes[:, 5] = codes[:, 2]
    found, fit = problems(twins.named("unidimensional", "2pl"), codes)
    assert found == [("boundary", ("i2", "i5"))]
    assert np.isnan(standard_errors(fit).slopes[:, 0]).nonzero()[0].tolist() == [2, 5]


def test_a_variance_of_zero_and_a_perfect_correlation_are_boundaries():
    codes = drawn("unidimensional", 12, 1000)
    # Items that share a factor across the halves leave the halves nothing of their own.
    codes[:300, 6:] = codes[:300, :6]
    found, fit = problems(twins.named("correlated", "rasch", 12), codes)
    assert found == [("boundary", ("d0", "d1"))]
    assert fit.iterations < 40
    found, _ = problems(twins.named("testlet", "rasch", 12), codes)
    assert found == [("boundary", ("t0", "t1"))]


@pytest.mark.parametrize("n_persons", [60, 3000])
def test_a_free_scale_is_not_identified(n_persons):
    model = twins.named("unidimensional", "2pl", 10, constraints=[Free("sd")])
    [(status, names)], fit = problems(model, drawn("unidimensional", 10, n_persons, seed=3))
    assert (status, names[0]) == ("not_identified", "theta")
    assert np.isnan(standard_errors(fit).slopes).all()


def test_a_factor_of_two_items_is_not_identified_and_the_rest_keeps_its_errors():
    items = [f"i{j}" for j in range(8)]
    model = build_model(Structure({"a": items[:6], "b": items[6:]}), "2pl", items, np.full(8, 2))
    found, fit = problems(model, drawn("unidimensional", 8, 2000))
    assert found == [("not_identified", ("i6", "i7"))]
    assert np.isfinite(standard_errors(fit).slopes[:6, 0]).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_bifactor_model_of_two_correlated_factors_is_not_identified(seed):
    codes = drawn("correlated", 20, 2000, seed, [Fix("correlation", 0.6)])
    found, fit = problems(twins.named("bifactor", "2pl", 20), codes)
    assert found[0] == ("not_identified", ("general", "d0", "d1"))
    assert fit.loglik > problems(twins.named("correlated", "2pl", 20), codes)[1].loglik


def test_a_large_sample_tells_them_apart_too():
    for structure, is_ridge in (("correlated", True), ("bifactor", False)):
        found, _ = problems(twins.named("bifactor", "2pl", 10), drawn(structure, 10, 50_000, 1))
        assert (("not_identified", ("general", "d0", "d1")) in found) == is_ridge


def test_a_rarely_solved_item_in_a_large_sample_is_no_problem():
    codes = drawn("unidimensional", 10, 80_000)
    able = np.flatnonzero(codes.sum(axis=1) >= 6)
    for seed in range(3):
        codes[:, 0] = 0
        codes[np.random.default_rng(seed).choice(able, 20, replace=False), 0] = 1
        found, fit = problems(twins.named("unidimensional", "2pl", 10), codes)
        assert found == []
        assert np.isfinite(standard_errors(fit).slopes).all()


@pytest.mark.parametrize("seed", range(4))
def test_three_copies_of_one_factor_are_at_most_a_boundary(seed):
    codes = drawn("unidimensional", 18, 1000, seed)
    found, _ = problems(twins.named("correlated", "2pl", 18, domains=3), codes)
    assert all(status == "boundary" and set(names) <= {"d0", "d1", "d2"} for status, names in found)


def test_a_testlet_of_one_item_is_not_identified():
    items = [f"i{j}" for j in range(8)]
    model = build_model(Structure({"g": items, "s": items[:1]}), "2pl", items, np.full(8, 2))
    assert problems(model, drawn("unidimensional", 8, 2000))[0][0] == ("not_identified", ("i0",))


def test_a_fit_with_nothing_free_has_no_errors_and_no_problems():
    model = twins.named("unidimensional", "2pl", constraints=[Fix("slope", 1), Fix("intercept", 0)])
    found, fit = problems(model, drawn("unidimensional", 8, 100))
    assert found == []
    assert np.isnan(standard_errors(fit).slopes).all()
