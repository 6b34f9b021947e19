"""Groups, weights and covariates on every integrator, against brute force."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from raysim.irt.data.sample import Sample
from raysim.irt.integration import approximation
from raysim.irt.integration.groups import likelihood_of
from raysim.irt.model.coefficients import Coefficients
from raysim.irt.model.constraints import Free, constrain
from raysim.irt.model.free import FreeParameters
from raysim.irt.model.populations import with_groups, with_regression
from tests.irt import twins
from tests.irt.test_likelihood import CASES, assert_information_is_the_curvature, differences

NAMES = [
    "unidimensional rasch",
    "unidimensional 3pl",
    "uncorrelated 2pl",
    "correlated graded",
    "within gpcm",
    "testlet 2pl",
    "two-tier 2pl",
    "three correlated",
]


def prepared(name, n_persons, method="quadrature", missing=0.2):
    """Two groups in which one item differs, with two covariates and uneven weights."""
    itemtype, model, _ = CASES[name]
    rng = np.random.default_rng(NAMES.index(name))
    one = twins.at_random(model, rng)
    codes = twins.simulate(itemtype, one, n_persons, rng, missing)
    model = with_groups(with_regression(one, {"x": 1.0, "y": 1.0}), ["a", "b"])
    free = FreeParameters(constrain(model, [Free("intercept", items=["i1"])]))
    model = free.at(free.model.values[free.first_entry] + rng.uniform(-0.2, 0.2, free.size))
    sample = replace(
        Sample.from_matrix(codes, model.items.categories),
        weights=rng.uniform(0.2, 1.8, n_persons),
        covariates=rng.normal(0.5, 1.5, (n_persons, 2)),
        groups=rng.integers(2, size=n_persons),
    )
    return itemtype, codes, likelihood_of(model, sample, method)


@pytest.mark.parametrize("name", NAMES)
def test_logliks_and_posteriors_equal_brute_force(name):
    itemtype, codes, likelihood = prepared(name, 12)
    model, sample, logliks, means = likelihood.model, likelihood.sample, [], []
    for answers, group, x in zip(codes, sample.groups, sample.covariates, strict=True):
        values = Coefficients.of(model.by_group[group])
        own = replace(values, means=values.means + x @ values.regression)
        theta, prior = twins.full_grid(own, {1: 101, 2: 51, 3: 25, 4: 15}[len(own.means)])
        [joint] = twins.log_likelihoods(itemtype, own, answers[None], theta) + prior
        logliks.append(logsumexp(joint))
        means.append(softmax(joint) @ theta)
    integrator, loglik, _ = likelihood.evaluated(model.values)
    assert loglik == pytest.approx(sample.weights @ logliks, abs=1e-3)
    np.testing.assert_allclose(integrator.logliks(model.values), logliks, atol=2e-4)
    np.testing.assert_allclose(integrator.moments(model.values)[0], means, atol=1e-3)


@pytest.mark.parametrize("method", ["quadrature", "ep"])
@pytest.mark.parametrize("name", NAMES)
def test_derivatives_equal_differences(name, method, monkeypatch):
    monkeypatch.setattr(approximation, "_TOLERANCE", 1e-5)
    *_, likelihood = prepared(name, 400, method, missing=0.2 * ("rasch" not in name))
    model, weights = likelihood.model, likelihood.sample.weights
    free, integrator = FreeParameters(model), likelihood.at(model.values)
    x = model.values[free.first_entry]
    expected = differences(lambda values: integrator.evaluate(values).loglik, free, x)
    found = free.gather(integrator.evaluate(model.values).gradient)
    np.testing.assert_allclose(found, expected, atol=0.03, rtol=2e-3)
    assert_information_is_the_curvature(likelihood, integrator)
    by_person = weights * differences(integrator.logliks, free, x)
    middle, expected = (
        likelihood.cross_product(integrator, free, x, 400, 2),
        by_person @ by_person.T,
    )
    scale = np.sqrt(expected.diagonal())
    # Each person's log-likelihood has a correction that the gradients of propagation lack.
    assert np.abs((middle - expected) / np.outer(scale, scale)).max() < (
        0.06 if method == "ep" else 0.005
    )


@pytest.mark.parametrize("name", NAMES)
def test_corrected_propagation_equals_the_exact_grid(name):
    *_, likelihood = prepared(name, 300)
    model = likelihood.model
    exact, free = likelihood.at(model.values), FreeParameters(model)
    propagation = replace(likelihood, method="ep").at(model.values)
    correction = propagation.correction(model.values)
    found = correction.applied(propagation.evaluate(model.values), model.values)
    expected = exact.evaluate(model.values)
    assert found.loglik == pytest.approx(expected.loglik, abs=4 * correction.mcse + 0.005)
    product = likelihood.cross_product(exact, free, model.values[free.first_entry], 300)
    gap = np.abs(free.gather(found.gradient - expected.gradient))
    assert (gap < 0.05 * np.sqrt(product.diagonal()) + 0.02).all()


def test_covariates_that_pull_close_factors_apart_leave_the_coupled_grid():
    """There the shifted priors would fall below the floors, and the likelihood exceed 1."""
    rng = np.random.default_rng(0)
    one = twins.at_random(twins.named("correlated", "2pl"), rng)
    codes, model = twins.simulate("2pl", one, 10, rng), with_regression(one, {"x": 1.0})
    sample = replace(Sample.from_matrix(codes, 2), covariates=np.linspace(-2, 2, 10)[:, None])
    likelihood, values = likelihood_of(model, sample), model.values.copy()
    model.entries.regression(values)[:] = 1, -1
    model.entries.angles(values)[:] = np.arcsin(0.98)
    true, expected = Coefficients.of(model.at(values)), 0
    for answers, x in zip(codes, sample.covariates, strict=True):
        own = replace(true, means=true.means + x @ true.regression)
        theta, prior = twins.full_grid(own, 51)
        expected += logsumexp(twins.log_likelihoods("2pl", own, answers[None], theta) + prior)
    assert likelihood.evaluated(values)[1] == pytest.approx(expected, abs=0.05)
    assert not likelihood.covers(likelihood.integrator(model.values), values)
