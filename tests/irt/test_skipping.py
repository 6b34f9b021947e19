import numpy as np
import pytest
from scipy.special import expit, softmax
from scipy.stats import bernoulli, norm

from raysim.irt.attempts import skipping
from raysim.irt.attempts.mcmc import effective_size, shrink_factor, standard_error


def integrated(predictors, skipped, means, sds, axes):
    """The posterior's means and SDs by the rectangle rule."""
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))
    loglik = bernoulli.logpmf(skipped, expit(grid @ predictors)).sum(axis=1)
    weights = softmax(loglik + norm.logpdf(grid, means, sds).sum(axis=1))
    on_edge = ((grid == grid.min(axis=0)) | (grid == grid.max(axis=0))).any(axis=1)
    assert weights[on_edge].sum() < 1e-4
    mean = weights @ grid
    return mean, np.sqrt(weights @ (grid - mean) ** 2)


def assert_matches(chains, means, sds):
    for draws, mean, sd in zip(np.moveaxis(chains.kept, 2, 0), means, sds, strict=True):
        assert shrink_factor(draws)[0] < 1.1
        assert draws.mean() == pytest.approx(mean, abs=3.5 * standard_error(draws))
        squares = (draws - mean) ** 2
        assert squares.mean() == pytest.approx(sd**2, abs=3.5 * standard_error(squares))
        assert standard_error(draws) < 0.1 * sd


def choices(persons, items, coefficients):
    rng = np.random.default_rng(1)
    ability, difficulty = rng.standard_normal(persons), rng.standard_normal(items)
    person, item = np.indices((persons, items)).reshape(2, -1)
    predictors = np.stack([np.ones(len(item)), ability[person], difficulty[item]])
    skipped = rng.random(len(item)) < expit(coefficients @ predictors)
    return skipping.Choices(person, item, skipped, ability, difficulty), predictors


def test_the_papers_posterior_matches_numerical_integration():
    predictors, skipped = skipping.paper_data(np.random.default_rng(skipping.SEED))
    axes = np.linspace(-0.45, 0.25, 41), np.linspace(-0.05, 0.3, 41)
    means, sds = integrated(predictors, skipped, [-0.1, 0.12], np.sqrt([0.01, 0.001]), axes)
    chains = skipping.sample_as_paper()
    assert chains.kept.shape == (4, 5000, 2)
    assert_matches(chains, means, sds)
    assert skipping.sampled_coefficients() == tuple(chains.kept.mean(axis=(0, 1)))


def test_a_logs_posterior_matches_numerical_integration():
    data, predictors = choices(40, 8, np.array([-1.0, -0.8, 0.5]))
    axes = np.linspace(-2.6, 0.4, 31), np.linspace(-2.4, 0.6, 31), np.linspace(-1, 2, 31)
    assert_matches(
        skipping.sample_choices(data), *integrated(predictors, data.skipped, 0, 10, axes)
    )


@pytest.mark.parametrize("truth", [(0, -0.1, 0.12), (-7, -1, 1), (1, -6, 7)])
def test_a_large_log_condenses_to_the_same_posterior(truth):
    data, _ = choices(1000, 50, np.array(truth))
    exact = data.posterior()
    mode, root = exact.laplace()
    small = skipping.condensed(exact, data, mode + 4 * np.vstack([root.T, -root.T]))
    elsewhere = mode + np.random.default_rng(0).standard_normal((30, 3)) @ root.T
    assert len(small.weights) < len(exact.weights) / 2
    assert np.ptp(small.log_density(elsewhere) - exact.log_density(elsewhere)) < 2e-3


def test_chains_mix_on_a_large_log():
    truth = np.array([-1.0, -0.5, 0.3])
    chains = skipping.sample_choices(choices(2000, 50, truth)[0], iterations=4000)
    assert 0.2 < chains.acceptance < 0.45
    for draws, value in zip(np.moveaxis(chains.kept, 2, 0), truth, strict=True):
        assert effective_size(draws) > 400
        assert draws.mean() == pytest.approx(value, abs=3.5 * draws.std())
