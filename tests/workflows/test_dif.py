"""DIF beside mirt, statsmodels and separate fits."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.contingency_tables import StratifiedTable
from statsmodels.stats.multitest import multipletests

import raysim
from tests.workflows.fit.simulated import questionnaire
from tests.workflows.fit.surveys import BINARY, SURVEY, answers, two_groups

R = answers("survey")


def test_likelihood_ratios_and_wald_tests_match_mirt():
    table = raysim.dif(SURVEY, only=BINARY, group="group", anchors=R["anchors"]).table
    tested = table.set_index("item").loc[list(R["lr"])]
    np.testing.assert_allclose(tested["lr"], list(R["lr"].values()), atol=0.05)
    np.testing.assert_allclose(tested["wald"], R["wald"], rtol=0.02)
    assert (set(table["df"]), tested.loc["b5", "focal"]) == ({4}, "b")
    np.testing.assert_allclose(table["p_adjusted"], multipletests(table["p"], method="fdr_bh")[1])


def grouped_questionnaire(n_factors, categories, **changes):
    data, options = questionnaire(1200, n_factors, 5, 0.5, categories)
    options["items"]["testlet"] = options["items"]["domain"]
    data = data.assign(group=np.arange(1200) % 2)
    data.loc[(data["group"] == 1) & (data.index % 5 == 0), "q1"] = 0
    return data, options | changes


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (two_groups(400, 8, harder=[1], by=2.5), {}),
        (two_groups(400, 8, harder=[1]), {"itemtype": "1pl"}),
        (two_groups(400, 8, harder=[1]).assign(w=np.arange(800) % 3 + 1), {"weight": "w"}),
        grouped_questionnaire(2, 3),
        grouped_questionnaire(3, 2, model="testlet"),
    ],
)
def test_each_ratio_is_that_of_two_whole_fits(data, options):
    found = raysim.dif(data, group="group", **options)
    table = found.table.set_index("item")
    free = set(table.index).difference(found.anchors)
    base = raysim.fit(data, group="group", free_items=free, **options)
    assert table.index[1] in free
    for item in table.index[:3]:
        test = base.lr_test(raysim.fit(data, group="group", free_items=free ^ {item}, **options))
        assert (test.lr, test.df) == pytest.approx(tuple(table.loc[item, ["lr", "df"]]), abs=0.05)
        assert table.loc[item].get("scaling", 1) == pytest.approx(test.scaling, rel=0.25)


def test_an_anchor_that_differs_grossly_is_tested_at_its_own_fit():
    data = two_groups(400, 8, harder=[1, 2, 3], by=3)
    table = raysim.dif(data, group="group", anchors="*").table
    test = raysim.fit(data, group="group").lr_test(
        raysim.fit(data, group="group", free_items=table["item"][1])
    )
    assert table["wald"].notna().all()
    assert table["lr"][1] == pytest.approx(test.lr, abs=0.05)


def test_mantel_haenszel_matches_statsmodels():
    data, anchors = two_groups(500, 10, harder=[0]), [f"i{j}" for j in range(2, 10)]
    table = raysim.dif(data, group="group", anchors=anchors).table.set_index("item")
    for item in ("i0", "i5"):
        strata = data.groupby(data[list({*anchors, item})].sum(axis=1))
        counts = [
            [[((rows["group"] == g) & (rows[item] == k)).sum() for k in (1, 0)] for g in "ab"]
            for _, rows in strata
        ]
        theirs = StratifiedTable([np.array(each) for each in counts])
        assert table.loc[item, "mh"] == pytest.approx(theirs.test_null_odds().statistic)
        assert table.loc[item, "mh_delta"] == pytest.approx(-2.35 * theirs.logodds_pooled)


def test_dif_that_runs_one_way_blames_no_sound_item():
    data = two_groups(6000, 15, gap=-1, harder=[0, 1, 2, 3])
    found = raysim.dif(data, group="group")
    flagged = found.table.query("p_adjusted < 0.01")
    assert list(flagged["item"]) == ["i0", "i1", "i2", "i3"]
    assert (flagged["signed"] < -0.05).all()
    assert (flagged["difficulty_gap"] > 0.3).all()
    assert found.groups.loc["b", "mean"] == pytest.approx(-1, abs=0.07)
    assert ", ".join(found.anchors) in found.notes[1]
    assert (raysim.dif(data, group="group", anchors="*").table["p_adjusted"] < 0.01).sum() > 6
    curves = found.curves.query("item == 'i0' and theta == 0")["expected_score"]
    assert -np.diff(np.log(curves / (1 - curves))) == pytest.approx([0.8], abs=0.15)
    assert "4 of 15 items" in found.report().html()


def test_weights_keep_false_alarms_near_their_level():
    rng, p = np.random.default_rng(0), []
    for seed in range(30):
        data = two_groups(600, 12, seed=seed).assign(w=rng.lognormal(0, 0.8, 1200))
        p.append(raysim.dif(data, group="group", weight="w").table[["p", "mh_p"]])
    assert (pd.concat(p) < 0.05).mean().between(0.02, 0.09).all()


def test_items_that_a_group_lacks_or_always_solves_are_handled():
    data, options = grouped_questionnaire(1, 4)
    is_focal = data["group"] == 1
    data.loc[is_focal & (data["q2"] == 1), "q2"] = 2
    data = data.assign(own=data["q3"].mask(is_focal), easy=(data["q4"] > 1) | is_focal)
    found = raysim.dif(data.astype(float), group="group", itemtype=options["itemtype"])
    table = found.table.set_index("item")
    assert (table.loc["q2", "df"], table.loc["own", "df"]) == (3, 0)
    assert table.loc["easy", "p"] < 1e-50
    assert "merged in q2" in " ".join(found.notes)
    assert found.notes[-1].endswith(": own.")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": None}, "Name their column with --group"),
        ({"anchors": "i99"}, "--anchors matches nothing"),
        ({"ancors": "i1"}, "Did you mean 'anchors'"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(raysim.RaysimError, match=message):
        raysim.dif(two_groups(100), **{"group": "group"} | options)
