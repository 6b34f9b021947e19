"""Item fit beside mirt, TAM and plain sums, and the page of a test."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import raysim
from raysim.irt.model.coefficients import Coefficients
from raysim.irt.scoring.sum_scores import SumScores
from tests.irt import twins
from tests.workflows.fit.simulated import questionnaire
from tests.workflows.fit.surveys import BINARY, RATED, SURVEY, answers, responses, two_groups

R = answers("survey")


@pytest.mark.parametrize(
    ("name", "items", "itemtype"),
    [("mean_squares", BINARY, "rasch"), ("partial_credit", RATED, "pcm")],
)
def test_mean_squares_and_rmsd_match_tam(name, items, itemtype):
    found = raysim.fit(SURVEY[items], itemtype=itemtype).item_fit()
    for statistic in ("infit", "outfit", "rmsd"):
        np.testing.assert_allclose(found[statistic], np.ravel(R[name][statistic]), rtol=0.03)


@pytest.mark.parametrize(("name", "items"), [("binary", BINARY), ("rated", RATED)])
def test_s_x2_matches_mirt(name, items):
    found = raysim.fit(SURVEY[items], itemtype="graded").item_fit("s_x2")
    np.testing.assert_allclose(found["s_x2"], R["s_x2"][name]["S_X2"], rtol=0.03)
    assert list(found["s_x2_df"]) == R["s_x2"][name]["df.S_X2"]


@pytest.mark.parametrize("structure", ["unidimensional", "uncorrelated", "correlated", "testlet"])
def test_sum_scores_equal_a_sum_over_all_patterns(structure):
    model = twins.at_random(twins.named(structure, "gpcm", 6), np.random.default_rng(0))
    values, chosen = Coefficients.of(model), np.arange(6) != 4
    codes = np.array(list(itertools.product(*map(range, model.items.categories[chosen]))))
    padded = np.insert(codes, 4, -1, axis=1)
    logliks, means, _ = twins.brute_force(
        "gpcm", model, padded, {1: 61, 2: 41, 3: 21}[len(values.means)]
    )
    chances, totals, sums = np.exp(logliks), codes.sum(axis=1), SumScores(model, 6)
    expected = [
        np.bincount(totals, chances * (column == k))
        for column in codes.T
        for k in np.unique(column)
    ]
    np.testing.assert_allclose(sums.with_rows(chosen), expected, atol=2e-5)
    if structure != "uncorrelated":
        eap = np.bincount(totals, chances * means[:, 0]) / np.bincount(totals, chances)
        np.testing.assert_allclose(sums.abilities(chosen, 0)[0], eap, atol=2e-3)


def test_classical_statistics_and_q3_are_the_plain_ones():
    data = SURVEY[BINARY].assign(twin=SURVEY["b3"].where(SURVEY.index % 3 > 0, SURVEY["b4"]))
    fit = raysim.fit(data)
    found = fit.item_fit()
    np.testing.assert_allclose(found["proportion"], data.mean())
    rest = [data[name].corr(data.drop(columns=name).sum(axis=1)) for name in data]
    np.testing.assert_allclose(found["item_rest"], rest)
    slopes, intercepts = fit.items.to_numpy().T
    q3 = (data - expit(np.outer(fit.scores()["theta"], slopes) + intercepts)).corr()
    mean = q3.to_numpy()[np.triu_indices(13, 1)].mean()
    assert fit.q3().iloc[0].tolist() == [
        "b3",
        "twin",
        pytest.approx(q3["b3"]["twin"] - mean, abs=1e-4),
    ]


def test_reversing_an_item_changes_no_fit_statistic():
    usual, turned = (
        raysim.fit(SURVEY[BINARY].assign(b2=x)).item_fit() for x in (SURVEY["b2"], 1 - SURVEY["b2"])
    )
    pd.testing.assert_frame_equal(usual.iloc[:, 1:], turned.iloc[:, 1:].abs(), rtol=2e-3)


def test_sound_items_in_weighted_booklets_are_seldom_rejected():
    rng, p = np.random.default_rng(0), []
    for seed in range(25):
        data = two_groups(900, 18, seed=seed).astype(object)
        data.iloc[:, :18] = data.iloc[:, :18].mask(
            np.arange(18) // 6 == rng.integers(3, size=(1800, 1))
        )
        fit = raysim.fit(data.assign(w=rng.uniform(0.3, 2, 1800)), group="group", weight="w")
        p += list(fit.item_fit("s_x2")["s_x2_p"])
    assert 0.02 < np.mean(np.array(p) < 0.05) < 0.09


@pytest.fixture(scope="module")
def miskeyed():
    rng = np.random.default_rng(2)
    right = responses(rng.normal(size=1500), np.full(12, 1.4), np.linspace(-1, 1, 12), rng)
    letters = (
        right.astype(object)
        .mask(right == 1, "A")
        .mask(right == 0, rng.choice(list("BCD"), right.shape))
    )
    key = dict.fromkeys(letters, "A") | {"i3": "B"}
    names = np.where(right.mean(axis=1) + rng.normal(0, 0.5, 1500) > 0.5, "<b>north", "south")
    return letters, raysim.fit(letters.assign(area=names), key=key, group="area")


def test_distractors_show_a_wrong_key(miskeyed):
    letters, fit = miskeyed
    options = fit.distractors().set_index(["item", "option"]).loc["i3"]
    np.testing.assert_allclose(
        options["share"], letters["i3"].value_counts(normalize=True).sort_index()
    )
    np.testing.assert_allclose(
        options["mean_theta"], fit.scores()["theta"].groupby(letters["i3"]).mean()
    )
    assert list(options["is_key"]) == [False, True, False, False]


def test_the_page_opens_with_reliability_items_and_groups(miskeyed):
    _, fit = miskeyed
    page = fit.report(cuts=[450, 550], score_scale=(500, 100))
    reliability, _, items, _, groups = page.sections[0].blocks
    assert f"reliability of {fit.reliability('eap').item():.2f}" in reliability
    [line] = items.items
    assert line.startswith("i3: abler persons score lower") and "chose A are abler" in line  # noqa: PT018
    assert "below the group <b>north" in groups.items[0]
    assert "<b>north" not in page.html()
    assert {"wright-map", "item-curve", "information", "raw-scores", "levels"} <= set(
        page.exhibits()
    )


def test_a_rasch_raw_score_has_its_persons_score():
    fit = raysim.fit(SURVEY[BINARY], itemtype="rasch")
    table = fit.raw_scores(score_scale=(500, 100), cuts=[500]).set_index("raw_score")
    own = fit.scores(score_scale=(500, 100)).groupby(SURVEY[BINARY].sum(axis=1)).mean()
    np.testing.assert_allclose(table[["scale_score", "se"]], own.iloc[:, 2:], atol=0.05)
    assert list(table["level"] == "below 500") == list(table["scale_score"] < 500)


@pytest.mark.parametrize("model", ["correlated", "bifactor"])
def test_a_sound_questionnaire_has_no_item_to_look_at(model):
    data, options = questionnaire(1000, 4, 5, 0.5, categories=4)
    page = raysim.fit(data, **options | {"model": model}).report()
    assert page.sections[0].blocks[-1] == "No item stands out as needing a look."
    assert page.html()
