import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import raysim

TESTLET = np.repeat(range(6), 6)
ITEMS = pd.DataFrame({"item": [f"i{j}" for j in range(36)], "domain": np.repeat(["a", "b"], 18)})


def sitting(correlation, testlet_sd, n_persons=20_000):
    rng = np.random.default_rng(0)
    theta = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], n_persons)
    eta = 1.3 * theta[:, TESTLET // 3] + rng.normal(0, testlet_sd, (n_persons, 6))[:, TESTLET]
    right = rng.random(eta.shape) < expit(eta + rng.normal(0, 0.8, 36))
    return pd.DataFrame(right.astype(int), columns=ITEMS["item"]), theta


def table(data, testlets=True):
    items, model = (
        (ITEMS.assign(testlet=TESTLET), "two-tier") if testlets else (ITEMS, "correlated")
    )
    return raysim.fit(data, model=model, items=items).prmse().set_index(["basis", "domain"])


@pytest.mark.slow
def test_one_ability_with_strong_testlets_adds_no_value_unless_they_are_ignored():
    data, _ = sitting(correlation=1, testlet_sd=1.8)
    assert not table(data).adds_value.any()
    assert table(data, testlets=False).adds_value.all()


def test_distinct_domains_add_value_by_the_amounts_that_the_truth_shows():
    data, theta = sitting(correlation=0.5, testlet_sd=0.7)
    found = table(data)
    assert found.adds_value.all()

    parts = data.T.groupby(TESTLET).sum().T
    own, total = parts.iloc[:, :3].sum(axis=1), parts.sum(axis=1)
    alpha = 1.5 * (1 - parts.iloc[:, :3].var().sum() / own.var())
    true_variance = alpha * own.var()
    from_total = (true_variance + own.cov(total - own)) ** 2 / true_variance / total.var()
    assert found.loc["sum scores", "a"].iloc[:2].tolist() == pytest.approx([alpha, from_total])

    items = ITEMS.assign(testlet=TESTLET)
    scores = [
        raysim.fit(data.iloc[:, :18], model="testlet", items=items).scores().iloc[:, 0],
        raysim.fit(data).scores().theta,
        raysim.fit(data, model="two-tier", items=items).scores().theta_a,
    ]
    actual = [np.corrcoef(score, theta[:, 0])[0, 1] ** 2 for score in scores]
    assert found.loc["model", "a"].iloc[:3].tolist() == pytest.approx(actual, abs=0.015)
