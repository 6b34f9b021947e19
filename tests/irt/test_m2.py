import itertools
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import null_space
from scipy.stats import ncx2

import raysim
from raysim.irt.assessment.m2 import m2
from raysim.irt.assessment.person_fit import person_fit
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.estimate import estimate
from raysim.irt.integration import prior
from raysim.irt.model.coefficients import Coefficients
from raysim.irt.model.free import FreeParameters
from raysim.irt.scoring.scores import reliability, score_fitted
from tests.irt import twins

REFERENCE = Path(__file__).parents[1] / "reference"
BATTERY = json.loads((REFERENCE / "battery_mirt.json").read_text())


def battery_fit(name):
    model, itemtype = ("unidimensional", name) if name[0] in "r12" else (name, "2pl")
    items = REFERENCE / "battery_items.csv"
    return raysim.fit(REFERENCE / "battery.csv", model=model, itemtype=itemtype, items=items)


@pytest.mark.parametrize("name", [name for name in BATTERY if "m2" in BATTERY[name]])
def test_fit_statistics_match_mirt_at_its_parameters(name):
    fit, mirt = battery_fit(name), BATTERY[name]
    optimum, items = fit.optimum, fit.optimum.model.items
    slopes, own = (
        np.where(items.pattern, mirt["slopes"], np.nan),
        {"intercept": np.c_[mirt["intercepts"]]},
    )
    theirs = Coefficients(slopes, own, fit.means.to_numpy(), np.array(mirt["covariance"]))
    values = theirs.model(items.names, items.type_names, optimum.model.factors).values
    optimum = replace(optimum, x=values[optimum.free.first_entry])
    modes = score_fitted(optimum, "map")

    ours = vars(m2(optimum))
    assert ours.pop("m2") == pytest.approx(mirt["m2"]["m2"], rel=0.001)
    for index in ("df", "rmsea", "srmsr", "tli", "cfi"):
        assert ours[index] == pytest.approx(mirt["m2"][index], abs=0.0005)
    np.testing.assert_allclose(reliability(modes, "map"), mirt["map_reliability"], atol=0.0005)
    zh = person_fit(optimum.model, optimum.sample, modes.theta).zh
    np.testing.assert_allclose(zh[:20], mirt["first_20"]["zh_at_map"], atol=0.002)


def test_the_true_two_tier_model_is_not_rejected():
    result = battery_fit("two-tier").m2()
    assert (result.df, result.p > 0.05, result.srmsr < 0.02) == (227, True, True)


def test_the_rmsea_interval_has_its_tail_probabilities():
    result = battery_fit("correlated").m2()
    ends = np.array([result.rmsea_lower, result.rmsea_upper]) ** 2 * result.df * 1999
    np.testing.assert_allclose(ncx2.cdf(result.m2, result.df, ends), [0.95, 0.05], atol=1e-6)


def brute_force(itemtype, parameters, x, codes, count):
    """From the probability of every response pattern, and an orthogonal complement."""
    model = parameters.model
    patterns = np.array(list(itertools.product(*map(range, model.items.categories))))
    pairs = list(itertools.combinations_with_replacement(range(len(model.items)), 2))

    def statistics(y):
        return np.column_stack([y[:, a] if a == b else y[:, a] * y[:, b] for a, b in pairs])

    def chances(x):
        return np.exp(
            twins.brute_force(itemtype, model.at(parameters.values(x)), patterns, count)[0]
        )

    table, p = statistics(patterns), chances(x)
    slopes = np.array([(chances(x + s) - p) @ table / 1e-5 for s in 1e-5 * np.eye(len(x))])
    observed = statistics(np.where(codes < 0, np.nan, codes))
    has = np.isfinite(observed).astype(float)
    covariance = np.cov(table.T, aweights=p, bias=True) * (has.T @ has)
    covariance /= np.outer(has.sum(axis=0), has.sum(axis=0))
    complement = null_space(slopes)
    residuals = (np.nanmean(observed, axis=0) - p @ table) @ complement
    return residuals @ np.linalg.solve(complement.T @ covariance @ complement, residuals)


@pytest.mark.parametrize(
    ("structure", "itemtype", "n_items", "missing", "count"),
    [
        ("two-tier", "2pl", 8, 0.0, 9),
        ("testlet", "2pl", 7, 0.2, 11),
        ("uncorrelated", "2pl", 8, 0.0, 31),
        ("within", "2pl", 7, 0.2, 31),
        ("unidimensional", "gpcm", 7, 0.3, 41),
        (
            "unidimensional",
            ["gpcm", "2pl", "graded", "3pl", "gpcm", "gpcm", "2pl", "2pl"],
            8,
            0.0,
            41,
        ),
        ("correlated", "pcm", 7, 0.0, 31),
    ],
)
def test_m2_equals_brute_force(structure, itemtype, n_items, missing, count):
    rng = np.random.default_rng(n_items)
    model = twins.named(structure, itemtype, n_items, testlets=3)
    if structure == "two-tier":  # The testlets cross the domains.
        items = list(model.items.names)
        factors = {"a": items[::2], "b": items[1::2], "s": items[:4], "t": items[4:]}
        pattern = raysim.Structure(factors, correlated=["a", "b"])
        model = twins.build_model(pattern, itemtype, items, model.items.categories)
    true, parameters = twins.at_random(model, rng, spread=0.4), FreeParameters(model)
    codes, x = (
        twins.simulate(itemtype, true, 800, rng, missing),
        true.values[parameters.first_entry],
    )
    begun = estimate(model, Sample.from_matrix(codes, model.items.categories), max_iterations=1)
    found = m2(replace(begun, x=x))
    assert found.m2 == pytest.approx(brute_force(itemtype, parameters, x, codes, count), rel=2e-3)


def test_quasi_random_points_agree_with_the_grid(monkeypatch):
    fit = battery_fit("correlated")
    exact = fit.m2().m2
    monkeypatch.setattr(prior, "_MOST_AXES", 0)
    assert fit.m2().m2 == pytest.approx(exact, rel=0.002)
    assert fit.m2().m2 != exact


def test_items_that_never_meet_are_left_out_of_the_test():
    data = pd.read_csv(REFERENCE / "battery.csv").iloc[:, :12].astype(float)
    data.iloc[:1000, :3] = data.iloc[1000:, 9:] = np.nan
    assert raysim.fit(data).m2().df == 78 - 9 - 24


@pytest.mark.parametrize(("n_items", "message"), [(3, "no degrees of freedom"), (151, "150 items")])
def test_tests_too_short_or_too_long_are_refused(n_items, message):
    rng = np.random.default_rng(0)
    model = twins.at_random(twins.named("unidimensional", "2pl", n_items), rng)
    with pytest.raises(raysim.RaysimError, match=message):
        raysim.fit(twins.simulate("2pl", model, 300, rng)).m2()
