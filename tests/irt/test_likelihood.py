"""Every way of integrating, against brute force."""

import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from raysim.irt import posterior, shards
from raysim.irt.constraints import Fix, Free
from raysim.irt.grid import Layout
from raysim.irt.likelihood import Likelihood
from raysim.irt.natural import Natural
from raysim.irt.parameters import Parameters
from raysim.irt.presets import Structure, build_model
from raysim.irt.resolution import Accuracy
from raysim.irt.responses import Responses
from tests.irt import twins

ITEMS = [f"i{j}" for j in range(8)]
SHIFTED = [Free("mean"), Free("sd")]


def custom(itemtype, factors, correlated=()):
    structure = Structure({name: ITEMS[of] for name, of in factors.items()}, correlated=correlated)
    return build_model(structure, itemtype, ITEMS, np.full(8, 2), SHIFTED)


CASES = {
    **{
        f"{structure} {itemtype}": (itemtype, twins.named(structure, itemtype), layout)
        for structure, itemtypes, layout in [
            ("unidimensional", ["rasch", "1pl", "2pl", "3pl", "graded", "gpcm"], Layout.SEPARATE),
            ("uncorrelated", ["2pl"], Layout.SEPARATE),
            ("correlated", ["rasch", "graded"], Layout.COUPLED),
            ("within", ["2pl", "gpcm"], Layout.JOINT),
            ("bifactor", ["2pl", "3pl"], Layout.SEPARATE),
            ("testlet", ["2pl", "graded"], Layout.SEPARATE),
            ("two-tier", ["2pl"], Layout.COUPLED),
        ]
        for itemtype in itemtypes
    },
    "three correlated": ("2pl", twins.named("correlated", "2pl", 9, 3, 3, SHIFTED), Layout.COUPLED),
    "four correlated": ("2pl", twins.named("correlated", "2pl", 8, 4), Layout.COUPLED),
    "a testlet across domains": (
        "2pl",
        custom("2pl", {"s": slice(2, 6), "a": slice(4), "b": slice(4, 8)}, ["a", "b"]),
        Layout.JOINT,
    ),
    "one of three uncorrelated": (
        "2pl",
        custom("2pl", {"a": slice(3), "alone": slice(3, 5), "b": slice(5, 8)}, ["a", "b"]),
        Layout.COUPLED,
    ),
    "items outside the testlet": (
        "2pl",
        custom("2pl", {"g": slice(7), "s": slice(5, 8)}),
        Layout.SEPARATE,
    ),
    "a perfect correlation": (
        "2pl",
        twins.named("correlated", "2pl", constraints=[Fix("correlation", 1.0)]),
        Layout.BLENDED,
    ),
    "a nearly perfect one": (
        "2pl",
        twins.named("correlated", "2pl", constraints=[Fix("correlation", 0.999)]),
        Layout.JOINT,
    ),
}


def prepared(name, n_persons=60, missing=0.2):
    itemtype, model, _ = CASES[name]
    rng = np.random.default_rng(list(CASES).index(name))
    true = twins.at_random(model, rng)
    codes = twins.simulate(itemtype, true, n_persons, rng, missing)
    codes[3] = -1
    return itemtype, true, codes, Likelihood(true, Responses.from_matrix(codes, true.categories))


@pytest.mark.parametrize("name", CASES)
def test_loglik_and_posteriors_equal_brute_force(name):
    itemtype, model, codes, likelihood = prepared(name)
    count = {1: 101, 2: 61, 3: 35, 4: 19}[len(model.factors)]
    logliks, means, sds = twins.brute_force(itemtype, model, codes, count)
    grid = likelihood.grid(model.values)
    assert grid.layout == CASES[name][2]
    assert likelihood.loglik(model.values) == pytest.approx((logliks.sum(), 0), abs=1e-3)
    found = likelihood.moments(model.values, grid)
    np.testing.assert_allclose(found, (means, sds), atol=5e-4)


@pytest.mark.parametrize("name", CASES)
def test_gradients_equal_differences_of_the_loglik(name):
    _, model, _, likelihood = prepared(name)
    parameters, quadrature = Parameters(model), likelihood.on(likelihood.grid(model.values))
    x, steps = model.values[parameters.home], 0.01 * np.eye(parameters.size)
    logliks = [
        [posterior.person_logliks(quadrature, parameters.values(x + sign * step)) for step in steps]
        for sign in (1, -1)
    ]
    expected = np.subtract(*logliks).T / 0.02
    by_person = parameters.gather_rows(posterior.person_gradients(quadrature, model.values))
    np.testing.assert_allclose(by_person, expected, atol=2e-3)
    gradient = parameters.gather(quadrature.evaluate(model.values).gradient)
    np.testing.assert_allclose(gradient, expected.sum(axis=0), atol=5e-3, rtol=1e-3)


@pytest.mark.parametrize("name", ["unidimensional graded", "correlated rasch", "two-tier 2pl"])
def test_shards_and_bundles_change_nothing(name, monkeypatch):
    _, model, _, bundled = prepared(name, n_persons=3000)
    grid = bundled.grid(model.values)
    monkeypatch.setattr(shards, "_MOST_PERSONS", 50)
    plain = Likelihood(model, bundled.responses)
    assert len(plain.shards) == 60
    assert plain.shards[0].bundles is None
    assert bundled.shards[0].bundles is not None or name == "two-tier 2pl"
    one, other = (each.on(grid).evaluate(model.values) for each in (bundled, plain))
    assert one.loglik == pytest.approx(other.loglik, abs=1e-3)
    np.testing.assert_allclose(one.gradient, other.gradient, atol=2e-3)
    np.testing.assert_allclose(
        *(x.moments(model.values, grid) for x in (bundled, plain)), atol=1e-5
    )


def test_long_testlets_are_bundled_without_changing_the_loglik():
    rng = np.random.default_rng(5)
    model = twins.at_random(twins.named("bifactor", "2pl", n_items=20), rng)
    codes = twins.simulate("2pl", model, 400, rng)
    likelihood = Likelihood(model, Responses.from_matrix(codes, 2))
    assert likelihood.shards[0].bundles is not None
    expected = twins.brute_force("2pl", model, codes, 35)[0].sum()
    assert likelihood.loglik(model.values)[0] == pytest.approx(expected, abs=5e-3)


@pytest.mark.parametrize("name", ["correlated graded", "bifactor 3pl", "three correlated"])
def test_sampling_agrees_with_the_grid(name, monkeypatch):
    _, model, _, likelihood = prepared(name, n_persons=300)
    parameters, grid = Parameters(model), likelihood.grid(model.values)
    x, exact = model.values[parameters.home], likelihood.loglik(model.values)[0]
    monkeypatch.setattr(Likelihood, "grid", lambda *_: None)
    loglik, error = likelihood.loglik(model.values)
    assert 0 < error < 0.1
    assert loglik == pytest.approx(exact, abs=4 * error)
    moments = [likelihood.moments(model.values, on) for on in (grid, None)]
    np.testing.assert_allclose(*moments, atol=0.02)
    on_grid, sampled = (likelihood.cross_product(parameters, x, on, 300) for on in (grid, None))
    assert np.linalg.norm(sampled - on_grid) < 0.02 * np.linalg.norm(on_grid)


@pytest.mark.parametrize(
    ("structure", "itemtype", "n_items", "slope"),
    [
        ("unidimensional", "2pl", 4, 6.0),
        ("unidimensional", "2pl", 10, 2.5),
        ("unidimensional", "rasch", 200, 1.0),
        ("unidimensional", "2pl", 200, 2.0),
        ("unidimensional", "gpcm", 40, 1.5),
        ("unidimensional", "graded", 40, 2.5),
        ("correlated", "2pl", 60, 2.0),
        ("within", "2pl", 30, 1.2),
        ("bifactor", "2pl", 40, 1.5),
    ],
)
def test_a_finer_grid_changes_nothing_that_is_printed(structure, itemtype, n_items, slope):
    rng = np.random.default_rng(n_items)
    model = twins.at_random(twins.named(structure, itemtype, n_items), rng)
    values = model.values.copy()
    values[model.entries("slope")] *= slope
    responses = Responses.from_matrix(
        twins.simulate(itemtype, model.at(values), 5000, rng), model.categories
    )
    default, finer = (Likelihood(model, responses, Accuracy(f)).loglik(values)[0] for f in (1, 2))
    assert default == pytest.approx(finer, abs=0.005)


@pytest.mark.parametrize(("n_items", "correlation"), [(100, 0.9), (200, 0.8), (300, 0.9)])
def test_a_person_with_one_domain_right_and_the_other_wrong(n_items, correlation):
    model = twins.named("correlated", "2pl", n_items, constraints=[Fix("correlation", correlation)])
    model = twins.at_random(model, np.random.default_rng(0))
    model.values[model.entries("slope")] *= 1.5
    codes = np.repeat([[1, 0], [1, 1], [0, 1]], n_items // 2, axis=1)
    likelihood, values = Likelihood(model, Responses.from_matrix(codes, 2)), Natural.of(model)
    theta = np.stack(np.meshgrid(*[np.linspace(-7, 7, 141)] * 2), axis=-1).reshape(-1, 2)
    prior = multivariate_normal.logpdf(theta, cov=values.covariance) + np.log(0.01)
    joint = twins.log_likelihoods("2pl", values, codes, theta) + prior
    assert likelihood.loglik(model.values)[0] == pytest.approx(logsumexp(joint, 1).sum(), abs=2e-3)
    means, _ = likelihood.moments(model.values, likelihood.grid(model.values))
    np.testing.assert_allclose(means, softmax(joint, axis=1) @ theta, atol=1e-3)


def test_the_grid_suits_the_sharpest_booklet():
    rng = np.random.default_rng(0)
    model = twins.at_random(twins.named("unidimensional", "2pl", 320), rng)
    model.values[model.entries("slope")] = np.where(np.arange(320) < 40, 2.5, 0.7)
    codes = twins.simulate("2pl", model, 4000, rng)
    codes[np.arange(4000)[:, None] % 8 != np.arange(320) // 40] = -1
    responses = Responses.from_matrix(codes, 2)
    default, finer = (
        Likelihood(model, responses, Accuracy(f)).loglik(model.values) for f in (1, 3)
    )
    assert default[0] == pytest.approx(finer[0], abs=0.005)
