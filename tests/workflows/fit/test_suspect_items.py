"""Items that are reversed or measure nothing, and booklets that nothing links."""

import numpy as np
import pandas as pd
import pytest

import raysim
from tests.workflows.fit.simulated import questionnaire
from tests.workflows.fit.test_real_files import CASES, advice, as_long, fitted


def test_sum_scores_are_keyed_and_say_which_items_they_reverse():
    folder = CASES / "reversed-prmse"
    flags = "--items", folder / "map.csv", "--model", "correlated", "--itemtype", "graded", "--m2"
    sums = pd.DataFrame(fitted(folder / "raw.csv", *flags)["prmse"]).query("basis == 'sum scores'")
    figures = sums[["subscore", "total"]].round(3).to_numpy().tolist()
    assert figures == [[0.828, 0.592], [0.858, 0.639]]
    assert sums["reversed_items"].tolist() == ["q2, q4, q6", "q8, q10, q12"]


def test_a_rasch_model_names_reversed_items_and_its_advice_mends_them(tmp_path):
    raw, keyed = (CASES / "rasch-reversed" / name for name in ("raw.csv", "keyed.csv"))
    found = fitted(raw, "--itemtype", "rasch", "--reverse", "q2,q3")
    assert found["status"] == "misfit"
    flags = advice(found["problems"][0]["message"], "--reverse")
    assert flags == ["--reverse", "q2,q4,q6,q8,q10"]
    mended = fitted(raw, "--itemtype", "rasch", *flags, "--save", tmp_path / "fit.json")
    assert (mended["status"], mended["loglik"]) == ("converged", pytest.approx(-2275.47, abs=0.01))
    # With exactly half reversed, the first item gives the direction, and that file has the other.
    expected = raysim.fit(keyed, itemtype="rasch").scores() * [-1, 1]
    scores = raysim.load_fit(tmp_path / "fit.json").score(raw)
    pd.testing.assert_frame_equal(scores, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("itemtype", "n_factors"), [("rasch", 1), ("1pl", 2), ("3pl", 1), ("pcm", 1), ("pcm", 3)]
)
@pytest.mark.parametrize("missing", [0, 0.5])
def test_every_type_that_cannot_absorb_a_reversed_item_names_it(itemtype, n_factors, missing):
    top = 3 if itemtype == "pcm" else 1
    data, options = questionnaire(1500, n_factors, 8, -0.3, top + 1)
    data = data.mask(np.random.default_rng(0).random(data.shape) < missing)
    options["itemtype"] = itemtype
    assert raysim.fit(data, **options).status == "converged"
    fit = raysim.fit(data.assign(q0=top - data["q0"], q5=top - data["q5"]), **options)
    assert (fit.status, fit.problems[0].names) == ("misfit", ("q0", "q5"))


def test_a_miskeyed_item_is_named():
    data, _ = questionnaire(500, 1, 12, 0)
    chose_distractor = (1 - data["q3"]) * (np.random.default_rng(0).random(500) < 1 / 3)
    fit = raysim.fit(data.assign(q3=chose_distractor), itemtype="rasch")
    assert (fit.status, fit.problems[0].names) == ("misfit", ("q3",))


@pytest.mark.parametrize("itemtype", ["2pl", "rasch", "graded"])
@pytest.mark.parametrize("n_persons", [400, 20_000])
def test_a_column_that_measures_nothing_is_named(itemtype, n_persons):
    data, _ = questionnaire(n_persons, 1, 10, 0, 4 if itemtype == "graded" else 2)
    assert raysim.fit(data, itemtype=itemtype).notes == []
    urban = np.random.default_rng(5).integers(0, 2, n_persons)
    [note] = raysim.fit(data.assign(urban=urban), itemtype=itemtype).notes
    assert advice(note, "--ignore") == ["--ignore", "urban"]


def test_booklets_that_nothing_links_are_named():
    file = CASES / "unlinked/data.csv"
    found = fitted(file, "--itemtype", "rasch")
    assert found["status"] == "not_identified"
    assert "(q1, q2, q3, q4, q5, q6), (q7," in found["problems"][0]["message"]
    assert "--equivalent-groups" in found["problems"][0]["message"]
    assumed = fitted(file, "--itemtype", "rasch", "--equivalent-groups")
    assert (assumed["status"], assumed["loglik"]) == ("converged", found["loglik"])


def test_a_chain_of_booklets_or_known_items_are_links():
    data, _ = questionnaire(3000, 1, 12, 0)
    booklet, block = np.arange(3000)[:, None] % 3, np.arange(12) // 3
    chain = data.where((block == booklet) | (block == booklet + 1))
    assert raysim.fit(as_long(chain)).status == "converged"
    apart = chain[booklet[:, 0] != 1]
    assert raysim.fit(as_long(apart)).status == "not_identified"
    for rule in (
        raysim.Fix("intercept", 0, items=["q0", "q11"]),
        raysim.Tie("intercept", items=["q0", "q11"]),
    ):
        assert raysim.fit(apart, constraints=[rule]).status == "converged"


@pytest.mark.parametrize("scoring", ["eap", "map", "ml", "wle"])
def test_reliability_is_that_of_the_scores_that_are_asked_for(scoring, tmp_path):
    flags = "--itemtype", "rasch", "--m2", "--scoring", scoring
    file = CASES / "rasch-reversed/keyed.csv"
    found = fitted(file, *flags)["reliability"]["theta"]
    scores = raysim.fit(file, itemtype="rasch").scores(scoring).dropna()
    variance, error = scores["theta"].var(), (scores["se"] ** 2).mean()
    shrunken = scoring in ("eap", "map")
    assert found == pytest.approx(
        variance / (variance + error) if shrunken else 1 - error / variance
    )
