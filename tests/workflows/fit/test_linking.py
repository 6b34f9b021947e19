"""Putting a new form on a saved fit's scale."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import raysim
from raysim import Fix, Free
from tests.workflows.fit.simulated import questionnaire
from tests.workflows.fit.surveys import responses

SLOPES, INTERCEPTS = np.tile([0.9, 1.7, 1.3], 8), np.tile(np.linspace(-1.5, 1.5, 8), 3)
ANCHORS = [f"i{j}" for j in range(8, 16)]


def forms(mean=0.5, sd=1.2, drift=0.0, slopes=SLOPES, n=4000, seed=0):
    rng = np.random.default_rng(seed)
    old = responses(rng.normal(size=n), slopes, INTERCEPTS, rng).iloc[:, :16]
    harder = INTERCEPTS - drift * (np.arange(24) == 10)
    return old, responses(rng.normal(mean, sd, n), slopes, harder, rng).iloc[:, 8:]


@pytest.mark.parametrize("linking", ["fixed", "stocking-lord"])
@pytest.mark.parametrize("itemtype", ["rasch", "1pl", "2pl"])
def test_a_trend_is_found(itemtype, linking, tmp_path):
    old, new = forms(slopes=SLOPES if itemtype == "2pl" else np.ones(24))
    raysim.fit(old, itemtype=itemtype).save(tmp_path / "old.json")
    fit = raysim.fit(new, link=tmp_path / "old.json", linking=linking)
    assert (fit.status, fit.itemtype, fit.notes) == ("converged", itemtype, [])
    assert fit.groups.iloc[0][["mean", "sd"]].tolist() == pytest.approx([0.5, 1.2], abs=0.09)
    assert fit.scores()["theta"].mean() == pytest.approx(fit.means.item(), abs=0.01)
    assert list(fit.link.anchors.index) == ANCHORS


def test_fixed_anchors_are_the_rules_that_one_would_write():
    old, new = forms()
    saved = raysim.fit(old)
    fixed = [Fix(kind, saved.items[kind][ANCHORS]) for kind in ("slope", "intercept")]
    by_hand = raysim.fit(new, constraints=[*fixed, Free("mean"), Free("sd")])
    pd.testing.assert_frame_equal(raysim.fit(new, link=saved).items, by_hand.items, atol=1e-3)
    assert not by_hand.notes
    assert "free the mean and the SD" in raysim.fit(new, constraints=fixed).notes[0]


def test_stocking_lord_equals_a_plain_minimisation_and_its_jackknife():
    old, new = forms(n=800)
    saved, own = raysim.fit(old), raysim.fit(new)
    theta, weights = np.polynomial.hermite_e.hermegauss(61)

    def line(anchors):
        def curve(fit, points):
            slopes, intercepts = fit.items.loc[anchors].to_numpy().T
            return expit(np.outer(points, slopes) + intercepts).sum(axis=1)

        def loss(x):
            return weights @ (curve(saved, theta) - curve(own, (theta - x[0]) / x[1])) ** 2

        return minimize(loss, [0, 1], method="Nelder-Mead", tol=1e-9).x

    fit = raysim.fit(new, link=saved, linking="stocking-lord")
    [(_, shift, stretch, error)] = fit.link.factors.to_numpy()
    assert [shift, stretch] == pytest.approx(line(ANCHORS), abs=1e-3)
    assert fit.loglik == pytest.approx(own.loglik, abs=0.01)
    np.testing.assert_allclose(
        fit.scores()["theta"], shift + stretch * own.scores()["theta"], atol=2e-3
    )
    shifts = [line([x for x in ANCHORS if x != left_out])[0] for left_out in ANCHORS]
    assert error == pytest.approx(np.sqrt(7 * np.var(shifts)), rel=0.05)


def test_a_drifting_anchor_is_named_and_the_advice_mends_the_link():
    old, new = forms(drift=1.0)
    saved = raysim.fit(old)
    fit = raysim.fit(new, link=saved)
    assert list(fit.link.anchors.query("drifts").index) == ["i10"]
    assert fit.link.anchors.loc["i10", "drift"] == pytest.approx(1 / 1.7, abs=0.12)
    mended = raysim.fit(
        new, link=saved, anchors=fit.notes[0].split("--anchors ")[1][:-1].split(",")
    )
    assert mended.means.item() == pytest.approx(0.5, abs=0.07)
    assert (
        mended.link.factors["linking_error"].item() < fit.link.factors["linking_error"].item() / 2
    )


def test_a_chain_of_links_keeps_the_first_scale(tmp_path):
    old, new = forms()
    raysim.fit(new, link=raysim.fit(old)).save(tmp_path / "new.json")
    again = raysim.fit(new, link=tmp_path / "new.json")
    mean = again.distribution(score_scale=(500, 100))["estimate"][0]
    assert mean == pytest.approx(550, abs=8)


@pytest.mark.parametrize("linking", ["fixed", "stocking-lord"])
@pytest.mark.parametrize("model", ["correlated", "testlet"])
def test_graded_factors_link_with_reversed_and_unseen_categories(model, linking):
    data, options = questionnaire(3000, 3, 6, 0.5, categories=4)
    options["items"]["testlet"] = options["items"]["domain"]
    data["q0"], options["model"] = 3 - data["q0"], model
    saved = raysim.fit(data[:1500], reverse="q0", **options)
    new = data[1500:].drop(columns="q5").assign(g=np.arange(1500) % 2)
    new = new[new["q1"] != new["q1"].value_counts().idxmin()]
    options["items"] = options["items"].query("item != 'q5'")
    fit = raysim.fit(new, link=saved, linking=linking, group="g", **options)
    assert fit.status == "converged"
    assert fit.items.loc["q0"].dropna().iloc[0] > 0
    assert fit.groups.filter(regex=r"^mean(?!.*_se$)").abs().to_numpy().max() < 0.3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"anchors": ["i9", "i20"]}, "The saved fit lacks an anchor"),
        ({"anchors": ["i9", "i2"]}, "The new form lacks the anchors i2"),
        ({"only": "i2?"}, "no item in common"),
        ({"linking": "mean"}, "Unknown way of linking"),
        ({"link": None, "anchors": "i9"}, "Add --link"),
    ],
)
def test_bad_links_name_their_cause(options, message):
    old, new = forms(n=300)
    with pytest.raises(raysim.RaysimError, match=message):
        raysim.fit(new, **{"link": raysim.fit(old)} | options)


def test_an_item_that_differs_by_group_holds_no_other_group_to_the_reference():
    (old, new), (_, shifted) = forms(n=1500), forms(n=1500, drift=1.5, seed=1)
    both = pd.concat([new.assign(g="a"), shifted.assign(g="b")], ignore_index=True)
    fit = raysim.fit(both, group="g", free_items=["i10"], link=raysim.fit(old))
    own = fit.items_by_group.loc["i10", "intercept"]
    assert own["a"] - own["b"] == pytest.approx(1.5, abs=0.4)
    assert "i10" not in raysim.fit(shifted, link=fit).link.anchors.index
