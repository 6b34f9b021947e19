"""A parameter belongs to a category's value, whether or not anybody chose the others."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logsumexp, softmax

import raysim
from raysim.errors import RaysimError
from tests.workflows.fit.simulated import questionnaire
from tests.workflows.fit.test_real_files import CASES

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(61)
FULL = questionnaire(600, 1, 6, 0, categories=5)[0] + 1
LACKING = FULL.assign(
    q0=FULL["q0"].clip(lower=2), q1=FULL["q1"].replace(3, 4), q2=FULL["q2"].clip(upper=4)
)


def loglik_from_table(data, items, itemtype):
    """An empty intercept is a category without probability."""
    total = np.zeros((len(data), len(NODES)))
    for name, (slope, *intercepts) in items.iterrows():
        values = sorted(data[name].dropna().unique().astype(int))
        d = np.array([0, *(intercepts[value - 2] for value in values[1:])])
        if itemtype == "graded":
            above = expit(slope * NODES + d[1:, None])
            p = -np.diff(above, axis=0, prepend=1, append=0)
        else:
            p = softmax(np.outer(values, slope * NODES) + d[:, None], axis=0)
        total += np.log(p[np.searchsorted(values, data[name])])
    return logsumexp(total, axis=1, b=WEIGHTS / WEIGHTS.sum()).sum()


def test_thresholds_stay_in_their_columns():
    fit = raysim.fit(CASES / "unseen-category/data.csv", itemtype="graded")
    assert fit.items.loc["q2"].isna().tolist() == [False, True, False, False, False]
    gaps = fit.items.loc["q2"] - fit.items.drop("q2").mean()
    assert gaps.abs().max() < 0.3
    assert fit.notes == ["Nobody chose these values: 1 in q2."]


@pytest.mark.parametrize("itemtype", ["graded", "gpcm"])
def test_the_table_gives_the_likelihood_with_each_value_at_its_own_score(itemtype):
    fit = raysim.fit(LACKING, itemtype=itemtype)
    assert (fit.status, fit.n_parameters) == ("converged", 6 * 5 - 3)
    assert loglik_from_table(LACKING, fit.items, itemtype) == pytest.approx(fit.loglik, abs=0.01)
    empty = fit.items.isna().stack()
    expected = [("q0", "intercept_1"), ("q1", "intercept_2"), ("q2", "intercept_4")]
    assert empty[empty].index.tolist() == expected
    assert fit.se.items.isna().equals(fit.items.isna())
    assert fit.se.difficulties.isna().equals(fit.difficulties.isna())
    assert fit.difficulties.abs().max(axis=None) < 10
    assert fit.vcov.loc["intercept_2[q0]", "intercept_2[q0]"] == pytest.approx(
        fit.se.items.loc["q0", "intercept_2"] ** 2
    )


def test_a_declared_scale_has_columns_for_values_that_no_item_shows():
    data = FULL.clip(2, 4)
    plain, declared = (raysim.fit(data, itemtype="graded", scale=s) for s in ((), (1, 5)))
    np.testing.assert_allclose(declared.items.iloc[:, [0, 2, 3]], plain.items)
    assert declared.items.iloc[:, [1, 4]].isna().all(axis=None)
    by_map = pd.DataFrame({"item": data.columns, "lowest": 1, "highest": 5})
    assert raysim.fit(data, itemtype="graded", items=by_map).items.equals(declared.items)


@pytest.mark.parametrize("itemtype", ["graded", "gpcm"])
def test_a_saved_fit_scores_a_declared_value_that_its_sample_lacked(itemtype, tmp_path):
    with pytest.raises(RaysimError, match=r"'q2' holds 5.*--scale"):
        raysim.fit(LACKING, itemtype=itemtype).score(FULL)
    fit = raysim.fit(LACKING, itemtype=itemtype, scale=(1, 5))
    fit.save(tmp_path / "fit.json")
    saved = raysim.load_fit(tmp_path / "fit.json")
    pd.testing.assert_frame_equal(saved.items, fit.items)
    new = pd.DataFrame({"q1": [2, 3, 4], "q3": 3})
    assert saved.score(new)["theta"].is_monotonic_increasing
    gaps = saved.score(FULL) - raysim.fit(FULL, itemtype=itemtype).scores()
    assert (gaps["theta"] ** 2).mean() ** 0.5 < 0.15


@pytest.mark.parametrize("itemtype", ["graded", "gpcm"])
@pytest.mark.parametrize("item", ["q0", "q1", "q2"])
def test_tied_items_share_the_thresholds_of_the_same_values(itemtype, item):
    """With everything tied, two groups are one sample of one test."""
    groups = FULL[:300], FULL[300:].assign(**{item: LACKING[item][300:]})
    wide = pd.concat([groups[0].add_prefix("r"), groups[1].add_prefix("f")])
    ties = [raysim.Tie(p, items=[f"r{j}", f"f{j}"]) for j in FULL for p in ("slope", "intercept")]
    tied = raysim.fit(wide, itemtype=itemtype, constraints=ties)
    pooled = raysim.fit(pd.concat(groups), itemtype=itemtype)
    assert (tied.status, tied.loglik) == ("converged", pytest.approx(pooled.loglik, abs=0.01))
    np.testing.assert_allclose(tied.items.loc[f"f{item}"], pooled.items.loc[item], atol=0.01)


def test_fixed_intercepts_belong_to_the_values_too():
    known = raysim.fit(FULL, itemtype="graded").items.loc["q0"]
    rule = raysim.Fix("intercept", known.iloc[1:].to_numpy(), items=["q0"])
    found = raysim.fit(LACKING, itemtype="graded", constraints=[rule]).items.loc["q0"]
    np.testing.assert_allclose(found.iloc[1:], known.iloc[1:])
