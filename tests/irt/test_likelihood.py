"""Every way of integrating, against brute force."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from raysim.irt.data.sample import Sample
from raysim.irt.estimation.estimate import estimate
from raysim.irt.integration import approximation, grid_information, shards
from raysim.irt.integration.grid import Arrangement
from raysim.irt.integration.likelihood import Likelihood
from raysim.irt.model.coefficients import Coefficients
from raysim.irt.model.constraints import Fix, Free
from raysim.irt.model.free import FreeParameters
from raysim.irt.model.structures import Structure, build_model
from tests.irt import twins

ITEMS = [f"i{j}" for j in range(8)]
MIXED = ["graded", "3pl", "gpcm", "2pl", "1pl", "pcm", "graded", "rasch"]
SHIFTED = [Free("mean"), Free("sd")]


def custom(itemtype, factors, correlated=()):
    structure = Structure({name: ITEMS[of] for name, of in factors.items()}, correlated=correlated)
    return build_model(structure, itemtype, ITEMS, np.full(8, 2), SHIFTED)


CASES = {
    **{
        f"{structure} {itemtype}": (itemtype, twins.named(structure, itemtype), layout)
        for structure, itemtypes, layout in [
            (
                "unidimensional",
                ["rasch", "1pl", "2pl", "3pl", "graded", "pcm", "gpcm"],
                Arrangement.SEPARATE,
            ),
            ("uncorrelated", ["2pl"], Arrangement.SEPARATE),
            ("correlated", ["rasch", "graded"], Arrangement.COUPLED),
            ("within", ["2pl", "gpcm"], Arrangement.JOINT),
            ("bifactor", ["2pl", "3pl"], Arrangement.SEPARATE),
            ("testlet", ["2pl", "graded"], Arrangement.SEPARATE),
            ("two-tier", ["2pl"], Arrangement.COUPLED),
        ]
        for itemtype in itemtypes
    },
    "mixed types": (MIXED, twins.named("correlated", MIXED), Arrangement.COUPLED),
    "mixed types in testlets": (MIXED, twins.named("testlet", MIXED), Arrangement.SEPARATE),
    "three correlated": (
        "2pl",
        twins.named("correlated", "2pl", 9, 3, 3, SHIFTED),
        Arrangement.COUPLED,
    ),
    "four correlated": ("2pl", twins.named("correlated", "2pl", 8, 4), Arrangement.COUPLED),
    "a testlet across domains": (
        "2pl",
        custom("2pl", {"s": slice(2, 6), "a": slice(4), "b": slice(4, 8)}, ["a", "b"]),
        Arrangement.JOINT,
    ),
    "one of three uncorrelated": (
        "2pl",
        custom("2pl", {"a": slice(3), "alone": slice(3, 5), "b": slice(5, 8)}, ["a", "b"]),
        Arrangement.COUPLED,
    ),
    "items outside the testlet": (
        "2pl",
        custom("2pl", {"g": slice(7), "s": slice(5, 8)}),
        Arrangement.SEPARATE,
    ),
    "a perfect correlation": (
        "2pl",
        twins.named("correlated", "2pl", constraints=[Fix("correlation", 1.0)]),
        Arrangement.BLENDED,
    ),
    "a nearly perfect one": (
        "2pl",
        twins.named("correlated", "2pl", constraints=[Fix("correlation", 0.999)]),
        Arrangement.JOINT,
    ),
}


def prepared(name, n_persons=60, missing=0.2, method="quadrature"):
    itemtype, model, _ = CASES[name]
    rng = np.random.default_rng(list(CASES).index(name))
    true = twins.at_random(model, rng)
    codes = twins.simulate(itemtype, true, n_persons, rng, missing)
    codes[3] = -1 if missing else codes[3]
    return (
        itemtype,
        true,
        codes,
        Likelihood(true, Sample.from_matrix(codes, true.items.categories), method),
    )


@pytest.mark.parametrize("name", CASES)
def test_loglik_and_posteriors_equal_brute_force(name):
    itemtype, model, codes, likelihood = prepared(name)
    count = {1: 101, 2: 61, 3: 35, 4: 19}[len(model.factors)]
    logliks, means, sds = twins.brute_force(itemtype, model, codes, count)
    integrator, loglik, mcse = likelihood.evaluated(model.values)
    assert integrator.grid.arrangement == CASES[name][2]
    assert (loglik, mcse) == pytest.approx((logliks.sum(), 0), abs=1e-3)
    np.testing.assert_allclose(integrator.moments(model.values), (means, sds), atol=5e-4)


def differences(function, free, x, step=0.01):
    changes = [
        function(free.values(x + nudge)) - function(free.values(x - nudge))
        for nudge in step * np.eye(free.size)
    ]
    return np.array(changes) / (2 * step)


@pytest.mark.parametrize("name", CASES)
def test_gradients_equal_differences_of_the_loglik(name):
    _, model, _, likelihood = prepared(name)
    free, integrator = FreeParameters(model), likelihood.at(model.values)
    x = model.values[free.first_entry]
    expected = differences(integrator.logliks, free, x)
    np.testing.assert_allclose(integrator.gradients(free, free.values(x)), expected, atol=2e-3)
    gradient = free.gather(integrator.evaluate(model.values).gradient)
    np.testing.assert_allclose(gradient, expected.sum(axis=1), atol=5e-3, rtol=1e-3)


def assert_information_is_the_curvature(likelihood, integrator, share=0.005):
    """To a share of the information in each two parameters."""
    model = likelihood.model
    free = FreeParameters(model)
    x = model.values[free.first_entry]
    expected = -differences(
        lambda values: free.gather(integrator.evaluate(values).gradient), free, x
    )
    scale = np.sqrt(np.maximum(np.abs(expected.diagonal()), 5))
    errors = (likelihood.information(integrator, free, x) - expected) / np.outer(scale, scale)
    if integrator.name == "ep":  # It leaves out a term for two angles that is zero at an optimum.
        errors[np.ix_(free.is_angle, free.is_angle)] = 0
    assert float(np.abs(errors).max()) < share


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("name", CASES)
def test_the_observed_information_equals_differences_of_the_gradient(name, missing):
    _, model, _, likelihood = prepared(name, 400, missing)
    assert_information_is_the_curvature(likelihood, likelihood.at(model.values))


@pytest.mark.parametrize("structure", ["correlated", "within"])
def test_so_do_the_errors_of_a_short_test_with_guessing(structure):
    """Its posteriors have long tails, and little information is left beside what they take."""
    rng = np.random.default_rng(5)
    true = twins.at_random(twins.named(structure, "3pl", 12), rng)
    sample = Sample.from_matrix(twins.simulate("3pl", true, 1500, rng), 2)
    optimum = estimate(twins.named(structure, "3pl", 12), sample, thorough=False)
    free, integrator = optimum.free, optimum.integrator
    rises = differences(lambda at: free.gather(integrator.evaluate(at).gradient), free, optimum.x)
    variances = np.linalg.inv(np.diag(free.prior_precision) - (rises + rises.T) / 2).diagonal()
    np.testing.assert_allclose(optimum.covariance.inverse.diagonal(), variances, rtol=0.01)


@pytest.mark.parametrize("structure", ["unidimensional", "correlated", "two-tier"])
def test_so_it_does_where_each_person_has_few_of_the_items(structure):
    rng = np.random.default_rng(0)
    model = twins.at_random(twins.named(structure, "2pl", 80, testlets=4), rng)
    sample = Sample.from_matrix(twins.simulate("2pl", model, 1500, rng, missing=0.92), 2)
    likelihood = Likelihood(model, sample)
    assert_information_is_the_curvature(likelihood, likelihood.at(model.values))


@pytest.mark.parametrize("name", CASES)
def test_corrected_propagation_equals_the_exact_grid(name):
    _, model, _, likelihood = prepared(name, 300)
    exact, free = likelihood.at(model.values), FreeParameters(model)
    propagation = replace(likelihood, method="ep").at(model.values)
    correction = propagation.correction(model.values)
    found = correction.applied(propagation.evaluate(model.values), model.values)
    expected = exact.evaluate(model.values)
    assert correction.mcse < 0.12
    assert found.loglik == pytest.approx(expected.loglik, abs=4 * correction.mcse + 0.005)
    # A gradient's own standard deviation, over samples, is the root of the cross-product.
    spread = np.linalg.norm(exact.gradients(free, model.values), axis=1)
    assert (np.abs(free.gather(found.gradient - expected.gradient)) < 0.05 * spread + 0.02).all()
    np.testing.assert_allclose(*(x.moments(model.values) for x in (propagation, exact)), atol=0.03)
    np.testing.assert_allclose(*(x.logliks(model.values) for x in (propagation, exact)), atol=0.06)


@pytest.mark.parametrize("name", CASES)
def test_propagation_s_derivatives_are_those_of_its_own_loglik(name, monkeypatch):
    monkeypatch.setattr(approximation, "_TOLERANCE", 1e-5)
    _, model, _, likelihood = prepared(name, 400, method="ep")
    free, integrator = FreeParameters(model), likelihood.at(model.values)
    x = model.values[free.first_entry]
    expected = differences(lambda values: integrator.evaluate(values).loglik, free, x)
    np.testing.assert_allclose(
        free.gather(integrator.evaluate(model.values).gradient), expected, atol=0.03
    )
    np.testing.assert_allclose(
        integrator.gradients(free, free.values(x)).sum(axis=1), expected, atol=0.03
    )
    assert_information_is_the_curvature(likelihood, integrator)


@pytest.mark.parametrize("name", ["unidimensional graded", "correlated rasch", "two-tier 2pl"])
@pytest.mark.parametrize("method", ["quadrature", "ep"])
def test_shards_and_bundles_change_nothing(name, method, monkeypatch):
    _, model, _, likelihood = prepared(name, n_persons=3000, method=method)
    free, bundled = FreeParameters(model), likelihood.at(model.values)
    monkeypatch.setattr(shards, "_MOST_PERSONS", 50)
    monkeypatch.setattr(grid_information, "_MOST_NUMBERS", 10_000)
    parts = shards.shard(likelihood.sample, likelihood.reduction)
    assert (len(parts), parts[0].bundles) == (60, None)
    plain, x = replace(likelihood).at(model.values), model.values[free.first_entry]
    one, other = (each.evaluate(model.values) for each in (bundled, plain))
    slack = 1 if method == "quadrature" else 30
    assert one.loglik == pytest.approx(other.loglik, abs=1e-3 * slack)
    np.testing.assert_allclose(one.gradient, other.gradient, atol=2e-3 * slack)
    np.testing.assert_allclose(
        *(each.moments(model.values) for each in (bundled, plain)), atol=1e-5 * slack
    )
    matrices = (likelihood.information(each, free, x) for each in (bundled, plain))
    np.testing.assert_allclose(*matrices, atol=0.3)


def test_long_testlets_are_bundled_without_changing_the_loglik():
    rng = np.random.default_rng(5)
    model = twins.at_random(twins.named("bifactor", "2pl", n_items=20), rng)
    codes = twins.simulate("2pl", model, 400, rng)
    likelihood = Likelihood(model, Sample.from_matrix(codes, 2))
    assert shards.shard(likelihood.sample, likelihood.reduction)[0].bundles is not None
    expected = twins.brute_force("2pl", model, codes, 35)[0].sum()
    assert likelihood.evaluated(model.values)[1] == pytest.approx(expected, abs=5e-3)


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
    values[model.select("slope")] *= slope
    responses = Sample.from_matrix(
        twins.simulate(itemtype, model.at(values), 5000, rng), model.items.categories
    )
    default, finer = (Likelihood(model, responses, fineness=f).evaluated(values)[1] for f in (1, 2))
    assert default == pytest.approx(finer, abs=0.005)


@pytest.mark.parametrize(("n_items", "correlation"), [(100, 0.9), (200, 0.8), (300, 0.9)])
def test_a_person_with_one_domain_right_and_the_other_wrong(n_items, correlation):
    model = twins.named("correlated", "2pl", n_items, constraints=[Fix("correlation", correlation)])
    model = twins.at_random(model, np.random.default_rng(0))
    model.values[model.select("slope")] *= 1.5
    codes = np.repeat([[1, 0], [1, 1], [0, 1]], n_items // 2, axis=1)
    likelihood, values = Likelihood(model, Sample.from_matrix(codes, 2)), Coefficients.of(model)
    theta = np.stack(np.meshgrid(*[np.linspace(-7, 7, 141)] * 2), axis=-1).reshape(-1, 2)
    prior = multivariate_normal.logpdf(theta, cov=values.covariance) + np.log(0.01)
    joint = twins.log_likelihoods("2pl", values, codes, theta) + prior
    assert likelihood.evaluated(model.values)[1] == pytest.approx(
        logsumexp(joint, 1).sum(), abs=2e-3
    )
    means, _ = likelihood.at(model.values).moments(model.values)
    np.testing.assert_allclose(means, softmax(joint, axis=1) @ theta, atol=1e-3)


def test_the_grid_suits_the_sharpest_booklet():
    rng = np.random.default_rng(0)
    model = twins.at_random(twins.named("unidimensional", "2pl", 320), rng)
    model.values[model.select("slope")] = np.where(np.arange(320) < 40, 2.5, 0.7)
    codes = twins.simulate("2pl", model, 4000, rng)
    codes[np.arange(4000)[:, None] % 8 != np.arange(320) // 40] = -1
    responses = Sample.from_matrix(codes, 2)
    default, finer = (
        Likelihood(model, responses, fineness=f).evaluated(model.values) for f in (1, 3)
    )
    assert default[1] == pytest.approx(finer[1], abs=0.005)
