import numpy as np
import pytest
from scipy.optimize import minimize

from raysim.errors import RaysimError
from raysim.irt.data.sample import Sample
from raysim.irt.model.coefficients import Coefficients
from raysim.irt.model.simulation import draw_responses
from raysim.irt.scoring.scores import score
from tests.irt import twins


def scored(model, codes, method):
    return score(model, Sample.from_matrix(codes, model.items.categories), method)


def fisher(itemtype, values, answered, theta):
    steps, information = 1e-4 * np.eye(len(theta)), 0
    for item in np.flatnonzero(answered):
        above, below, at = (
            twins.probabilities(itemtype, values, item, theta + s)
            for s in (steps, -steps, 0 * steps)
        )
        change = (above - below) / 2e-4
        information = information + change / at @ change.T
    return information


@pytest.mark.parametrize("method", ["map", "ml", "wle"])
@pytest.mark.parametrize(("structure", "itemtype"), [("within", "graded"), ("correlated", "gpcm")])
def test_modes_equal_those_of_a_general_optimiser(structure, itemtype, method):
    rng = np.random.default_rng(0)
    model = twins.at_random(twins.named(structure, itemtype, 30), rng, spread=0.4)
    values, codes = Coefficients.of(model), twins.simulate(itemtype, model, 4, rng, missing=0.2)

    def loss(theta, answers):
        loss = -twins.log_likelihoods(itemtype, values, answers[None], theta[None])[0, 0]
        if method == "wle":
            loss -= np.linalg.slogdet(fisher(itemtype, values, answers >= 0, theta))[1] / 2
        return loss + (method == "map") * theta @ np.linalg.solve(values.covariance, theta) / 2

    expected = [minimize(loss, [0, 0], args=(row,), jac="3-point").x for row in codes]
    np.testing.assert_allclose(scored(model, codes, method).theta, expected, atol=2e-3)


def test_ml_is_infinite_for_an_extreme_pattern_and_absent_without_responses():
    model = twins.at_random(twins.named("uncorrelated", "2pl"), np.random.default_rng(0))
    codes = np.array([[1, 1, 1, 1, 0, 1, 0, 1], [0, 0, 0, 0, -1, -1, -1, -1]])
    theta, se = scored(model, codes, "ml")
    assert theta[:, 0].tolist() == [np.inf, -np.inf]
    assert np.isfinite([theta[0, 1], se[0, 1]]).all()
    assert np.isnan([theta[1, 1], se[1, 1], *se[:, 0]]).all()
    assert np.isfinite(scored(model, codes, "wle").theta[:, 0]).all()


@pytest.mark.parametrize(("structure", "itemtype"), [("testlet", "2pl"), ("bifactor", "rasch")])
def test_ml_and_wle_are_refused_where_the_slopes_are_dependent(structure, itemtype):
    model = twins.at_random(twins.named(structure, itemtype), np.random.default_rng(0))
    for method in ("ml", "wle"):
        with pytest.raises(RaysimError, match="Use EAP or MAP"):
            scored(model, np.ones((1, 8), np.int8), method)


def test_two_thousand_answers_give_a_finite_and_precise_score():
    rng = np.random.default_rng(0)
    model = twins.at_random(twins.named("unidimensional", "2pl", 2000), rng)
    codes = twins.simulate("2pl", model, 3, rng)
    eap, mode = scored(model, codes, "eap"), scored(model, codes, "map")
    np.testing.assert_allclose(eap.theta, mode.theta, atol=0.005)
    np.testing.assert_allclose(eap.se, mode.se, rtol=0.01)


@pytest.mark.parametrize("itemtype", ["3pl", "graded", "gpcm"])
def test_drawn_responses_have_the_textbook_probabilities(itemtype):
    rng = np.random.default_rng(0)
    model = twins.at_random(twins.named("within", itemtype), rng)
    theta = np.array([[0.7, -0.2]])
    codes = draw_responses(model, theta.repeat(40_000, axis=0), rng)
    for item, answers in enumerate(codes.T):
        expected = twins.probabilities(itemtype, Coefficients.of(model), item, theta)[0]
        np.testing.assert_allclose(np.bincount(answers) / len(answers), expected, atol=0.01)
