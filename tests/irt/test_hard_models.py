"""Models that each take a rare path to their optimum or their status."""

import numpy as np
import pandas as pd
import pytest

import raysim
from benchmarks.random_models import drawn
from raysim.irt.estimation.diagnosis import diagnose
from raysim.irt.estimation.estimate import estimate


def fitted(seed):
    _, model, sample, _ = drawn(seed)
    return estimate(model, sample)


def test_propagation_converges_where_many_sites_share_a_factor():
    optimum = fitted(489)
    assert (optimum.method, diagnose(optimum)) == ("ep", [])
    assert optimum.iterations < 100


def test_an_item_that_the_search_led_out_on_a_plateau_comes_back():
    optimum = fitted(16)
    assert np.abs(optimum.model.slopes).max() < 4
    assert diagnose(optimum) == []


@pytest.mark.parametrize(("seed", "item"), [(86, "item_13"), (183, "item_33"), (3349, "item_13")])
def test_a_heywood_case_of_an_identified_model_is_a_boundary(seed, item):
    optimum = fitted(seed)
    assert [(p.status, p.names) for p in diagnose(optimum)] == [("boundary", (item,))]
    lacking = np.isnan(optimum.covariance.inverse.diagonal())
    assert {optimum.model.items.names[j] for j in optimum.free.item[lacking]} == {item}


def test_a_scale_from_0_to_100_is_identified_and_has_errors():
    rng = np.random.default_rng(0)
    logits = 1.5 * rng.normal(size=(3000, 1)) + rng.logistic(size=(3000, 6))
    codes = np.searchsorted(np.linspace(-2.5, 2.5, 100), logits)
    fit = raysim.fit(pd.DataFrame(codes).add_prefix("i"), itemtype="graded")
    assert fit.status == "converged"
    assert fit.se.items.notna().all(axis=None)
    assert (np.abs(fit.items["slope"] - 1.5) < 4 * fit.se.items["slope"]).all()
    assert fit.se.items["slope"].between(0.03, 0.06).all()
