"""Known items, against the textbook formulas."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import raysim
from raysim import Bank, RaysimError
from raysim.design.elements import checked
from raysim.design.keeping import from_text, to_text
from raysim.design.scoring import score_named

NAN = np.nan
MIXED = pd.DataFrame(
    [
        ("a", "2pl", 1.2, 0.5, NAN, NAN),
        ("b", "3pl", 0.8, -1, NAN, 0.2),
        ("c", "graded", 1.5, -0.5, 1, NAN),
        ("d", "gpcm", 0.7, 0.4, -0.3, NAN),
    ],
    columns=["item", "itemtype", "slope", "difficulty_1", "difficulty_2", "guessing"],
)


def by_formula(theta):
    right = expit(1.2 * (theta - 0.5)), 0.2 + 0.8 * expit(0.8 * (theta + 1))
    graded = -np.diff([1, expit(1.5 * (theta + 0.5)), expit(1.5 * (theta - 1)), 0])
    partial = softmax(np.cumsum([0, 0.7 * (theta - 0.4), 0.7 * (theta + 0.3)]))
    return np.array([1 - right[0], right[0], 1 - right[1], right[1], *graded, *partial])


def test_probabilities_information_and_scores():
    bank, grid = Bank(MIXED), np.linspace(-7, 7, 561)
    chances = np.array([by_formula(theta) for theta in grid])
    assert bank.probabilities(grid).to_numpy() == pytest.approx(chances, abs=1e-7)
    change = (by_formula(0.3001) - by_formula(0.2999)) / 0.0002
    expected = (change**2 / by_formula(0.3)).sum()
    assert bank.information([0.3])["information"][0] == pytest.approx(expected, rel=1e-5)
    posterior = chances[:, [1, 2, 6, 8]].prod(axis=1) * np.exp(-(grid**2) / 2)
    eap = bank.score(np.array([1, 0, 2, 1]))["theta"].iloc[0]
    assert eap == pytest.approx(np.average(grid, weights=posterior), abs=1e-4)


def test_responses_follow_the_curves():
    data = Bank(MIXED).simulate(np.full(40_000, 0.3), np.random.default_rng(1))
    shares = np.concatenate([np.bincount(data[item]) / len(data) for item in "abcd"])
    assert shares == pytest.approx(by_formula(0.3), abs=0.008)


def test_every_way_to_give_items_agrees(tmp_path):
    bank = Bank(MIXED)
    MIXED.to_csv(tmp_path / "items.csv", index=False)
    both = bank.items.join(bank.difficulties).assign(slope_se=0.1, domain="x")
    for other in [
        Bank(tmp_path / "items.csv"),
        Bank(bank),
        Bank(both, itemtype=bank.itemtypes),
        Bank(MIXED.assign(difficulty_1=9.0), intercept=bank.parameters()["intercept"].to_numpy()),
        from_text(to_text(bank)),
    ]:
        pd.testing.assert_frame_equal(other.items, bank.items)
    assert Bank(difficulty=[1, 2], itemtype="rasch").items.loc["item_2"].tolist() == [1, -2]
    assert list(Bank(slope=1, difficulty=[0, 1], guessing=[0, 0.2]).itemtypes) == ["2pl", "3pl"]


def test_a_fit_meets_its_truth_under_the_same_names():
    rng = np.random.default_rng(1)
    slopes = pd.DataFrame(np.repeat(np.eye(2), 5, axis=0) * 1.5, columns=["x", "y"])
    steps = np.sort(rng.normal(size=(10, 2)) / 3 + [-0.7, 0.7])
    bank = Bank(slope=slopes, difficulty=steps, itemtype="graded", covariance=[[1, 0.5], [0.5, 1]])
    data = bank.simulate(4000, rng)
    items = pd.DataFrame({"item": data.columns, "domain": list("xxxxxyyyyy")})
    fit = raysim.fit(data.iloc[:, ::-1], model="correlated", items=items, itemtype="graded")
    found = {name: checked(name, each) for name, each in score_named(fit, bank).items()}
    sizes = {name: len(each.labels) for name, each in found.items()}
    assert sizes == {"slope": 10, "intercept": 20, "difficulty": 20, "mean": 0, "covariance": 1}
    values = np.hstack([each.values for each in found.values()])
    z = (values[0] - values[-1]) / values[1]
    assert np.abs(z).max() < 3.5
    assert 0.6 < z.std() < 1.4
    pd.testing.assert_frame_equal(Bank(fit).score(data[:5]), fit.score(data[:5]), atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"slope": 1, "difficulty": [[0, 1]]}, "Say itemtype"),
        ({"slope": 1, "difficulty": [[1, 0]], "itemtype": "graded"}, "difficulties rise"),
        ({"slope": 1, "difficulty": [[NAN, 0]], "itemtype": "gpcm"}, "lacks a step"),
        ({"slope": [1, 2], "difficulty": [0, 1, 2]}, "for every item"),
        ({"slope": 1, "difficulty": [0], "guess": 0.2}, "Rename or drop"),
        ({"slope": 1, "difficulty": [1], "intercept": [1]}, "disagrees"),
        ({"slope": 1, "difficulty": [0], "guessing": 1}, "below 1"),
        ({"slope": 1, "difficulty": [0], "itemtype": "3pl"}, "need a guessing"),
        ({"slope": 1, "difficulty": [0], "itemtype": "grm"}, "Unknown item type"),
        ({"slope": ["x"], "difficulty": [0]}, "must be numbers"),
        ({"difficulty": [0]}, "has no slope"),
        ({"slope": [[1, 1]], "intercept": [0], "covariance": [[1, 2], [2, 1]]}, "valid 2 × 2"),
        ({}, "needs items"),
    ],
)
def test_doubtful_items_are_refused(options, message):
    with pytest.raises(RaysimError, match=message):
        Bank(**options)


@pytest.mark.parametrize("persons", [0, 2.5, 10**9, [NAN], np.zeros((3, 2)), "many"])
def test_impossible_persons_are_refused(persons):
    with pytest.raises(RaysimError):
        Bank(MIXED).simulate(persons)


def test_a_table_of_items_may_have_their_fit_beside_it():
    fit = raysim.fit(Bank(slope=[1.0] * 5, difficulty=[0.0] * 5).simulate(300, 0))
    pd.testing.assert_frame_equal(Bank(fit.items.join(fit.item_fit())).items, fit.items)
