"""Models of `benchmarks/random_models.py` that each take a rare path to their optimum."""

import numpy as np
import pytest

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
