import itertools

import numpy as np
import pytest

from raysim.irt.assessment.person_fit import person_fit
from raysim.irt.data.sample import Sample
from raysim.irt.model.coefficients import Coefficients
from raysim.irt.scoring import information
from raysim.irt.scoring.scores import score
from tests.irt import twins

POINTS = np.array([[-1.0, 0.5], [1.5, 0.5]])


def by_enumeration(itemtype, model, point, answered):
    """Σ P′P′/P over all patterns of the answered items, with the other factors integrated out."""
    values, n_primary = Coefficients.of(model), len(point)
    choices = [
        range(k) if on else [-1] for k, on in zip(model.items.categories, answered, strict=True)
    ]
    patterns, (theta, log_weights) = (
        np.array(list(itertools.product(*choices))),
        twins.full_grid(values, 11),
    )

    def chances(at):
        theta[:, :n_primary] = at
        return np.exp(twins.log_likelihoods(itemtype, values, patterns, theta) + log_weights).sum(1)

    change = np.array([chances(point + s) - chances(point - s) for s in 1e-4 * np.eye(n_primary)])
    return change / chances(point) @ change.T / 4e-8


@pytest.mark.parametrize(
    ("structure", "itemtype", "n_primary"),
    [("within", "graded", 2), ("two-tier", "2pl", 2), ("testlet", "3pl", 1)],
)
def test_information_equals_that_of_all_patterns(structure, itemtype, n_primary):
    model = twins.at_random(twins.named(structure, itemtype, 6), np.random.default_rng(0))
    points = POINTS[:, :n_primary]
    expected = [by_enumeration(itemtype, model, point, [True] * 6) for point in points]
    found = information.total_information(model, points)
    np.testing.assert_allclose(found, expected, atol=2e-4)
    errors = np.sqrt(np.linalg.inv(expected).diagonal(axis1=1, axis2=2))
    np.testing.assert_allclose(information.conditional_errors(found), errors, rtol=2e-3)
    alone = by_enumeration(itemtype, model, points[0], np.arange(6) == 4)
    np.testing.assert_allclose(information.item_information(model, points)[0, 4], alone, atol=1e-4)


def test_drawn_patterns_of_a_long_testlet_come_close_to_all_of_them(monkeypatch):
    model = twins.at_random(twins.named("bifactor", "2pl", 28), np.random.default_rng(0))
    drawn = information.total_information(model, POINTS[:, :1])
    monkeypatch.setattr(information, "_MOST_PATTERNS", 2**14)
    np.testing.assert_allclose(
        drawn, information.total_information(model, POINTS[:, :1]), rtol=0.03
    )


@pytest.mark.parametrize("itemtype", ["2pl", "gpcm"])
def test_lz_star_is_standard_at_estimated_scores_where_zh_is_not(itemtype):
    rng = np.random.default_rng(0)
    model = twins.at_random(twins.named("unidimensional", itemtype, 40), rng, spread=0.5)
    codes = twins.simulate(itemtype, model, 8000, rng, missing=0.2)
    responses = Sample.from_matrix(codes, model.items.categories)
    theta = score(model, responses, "map").theta
    zh, lz_star = person_fit(model, responses, theta)
    assert (lz_star.mean(), lz_star.std()) == pytest.approx((0, 1), abs=0.06)
    assert zh.std() < 0.8


def test_lz_star_follows_snijders_formula():
    rng = np.random.default_rng(1)
    model = twins.at_random(twins.named("unidimensional", "2pl", 15), rng, spread=0.6)
    codes, values = twins.simulate("2pl", model, 5, rng), Coefficients.of(model)
    responses = Sample.from_matrix(codes, 2)
    theta = score(model, responses, "map").theta
    a, logit = values.slopes.T, theta @ values.slopes.T + values.intercepts.T
    p = 1 / (1 + np.exp(-logit))
    c = (a * p * (1 - p) * logit).sum(1) / (a**2 * p * (1 - p)).sum(1)
    variance = ((logit - c[:, None] * a) ** 2 * p * (1 - p)).sum(1)
    expected = (((codes - p) * logit).sum(1) - c * theta[:, 0]) / np.sqrt(variance)
    np.testing.assert_allclose(person_fit(model, responses, theta).lz_star, expected, atol=1e-4)
