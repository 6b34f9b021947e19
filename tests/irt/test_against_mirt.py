"""Fits beside those of R mirt, as described in tests/reference/README.md."""

import json
from functools import cache
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import raysim
from raysim.irt.model.coefficients import Coefficients

REFERENCE = Path(__file__).parents[1] / "reference"
BATTERY = json.loads((REFERENCE / "battery_mirt.json").read_text())

HALVES = {"domain": np.repeat(["a", "b"], 5)}
BLOCKS = np.repeat(["x", "y", "z"], 4)
MODELS = {
    "rasch": ("unidimensional", "rasch", None),
    "2pl": ("unidimensional", "2pl", None),
    "2pl_missing": ("unidimensional", "2pl", None),
    "3pl": ("unidimensional", "3pl", None),
    "graded": ("unidimensional", "graded", None),
    "gpcm": ("unidimensional", "gpcm", None),
    "pcm": ("unidimensional", "pcm", None),
    "mixed": ("unidimensional", "2pl", {"itemtype": ["2pl", "graded", "gpcm", "3pl", "gpcm"] * 2}),
    "correlated_2pl": ("correlated", "2pl", HALVES),
    "correlated_graded": ("correlated", "graded", HALVES),
    "bifactor": ("bifactor", "2pl", {"domain": BLOCKS}),
    "testlet": ("testlet", "2pl", {"domain": "all", "testlet": BLOCKS}),
    "two_tier": ("two-tier", "2pl", {"domain": ["odd", "even"] * 6, "testlet": BLOCKS}),
}


@cache
def fitted(name):
    model, itemtype, columns = MODELS[name]
    data = pd.read_csv(REFERENCE / "models" / f"{name}.csv")
    items = columns and pd.DataFrame({"item": data.columns, **columns})
    mirt = json.loads((REFERENCE / "models" / f"{name}.json").read_text())
    return raysim.fit(data, model=model, itemtype=itemtype, items=items), mirt


def padded(rows):
    return np.array(list(zip_longest(*rows)), dtype=float).T


@pytest.mark.parametrize("name", MODELS)
def test_parameters(name):
    fit, mirt = fitted(name)
    ours = Coefficients.of(fit.optimum.model)
    assert (fit.status, fit.n_parameters) == ("converged", mirt["n_parameters"])
    assert fit.loglik == pytest.approx(mirt["loglik"], abs=0.005)
    np.testing.assert_allclose(np.nan_to_num(ours.slopes), mirt["slopes"], atol=0.005)
    np.testing.assert_allclose(ours.intercepts, padded(mirt["intercepts"]), atol=0.005)
    np.testing.assert_allclose(ours.covariance, mirt["covariance"], atol=0.005)
    if name == "3pl":
        logit = np.log(fit.items["guessing"] / (1 - fit.items["guessing"]))
        np.testing.assert_allclose(logit, mirt["logit_guessing"], atol=0.005)


@pytest.mark.parametrize("name", MODELS)
def test_standard_errors(name):
    fit, mirt = fitted(name)
    for kind in ("slopes", "intercepts", "covariance"):
        ours = getattr(fit.se.coefficients, kind)
        np.testing.assert_allclose(ours, padded(mirt["se"][kind]), rtol=0.02)
    if name == "3pl":
        g = fit.items["guessing"]
        on_logit = fit.se.items["guessing"] / (g * (1 - g))
        np.testing.assert_allclose(on_logit, mirt["se"]["logit_guessing"], rtol=0.02)


@pytest.mark.parametrize("name", MODELS)
def test_scores(name):
    fit, mirt = fitted(name)
    for method, theirs in mirt["first_20"].items():
        ours = fit.scores(method).replace([np.inf, -np.inf], np.nan).to_numpy()[:20]
        np.testing.assert_allclose(
            ours[:, ::2], padded(theirs["theta"]), atol=0.005, err_msg=method
        )
        np.testing.assert_allclose(ours[:, 1::2], padded(theirs["se"]), rtol=0.02, err_msg=method)


@pytest.mark.parametrize("name", BATTERY)
def test_battery(name):
    model, itemtype = ("unidimensional", name) if name[0] in "r12" else (name, "2pl")
    data, items = REFERENCE / "battery.csv", REFERENCE / "battery_items.csv"
    fit, mirt = raysim.fit(data, model=model, itemtype=itemtype, items=items), BATTERY[name]
    assert (fit.status, fit.n_parameters) == ("converged", mirt["n_parameters"])
    assert fit.loglik == pytest.approx(mirt["loglik"], abs=0.02)
    for criterion in ("aic", "bic", "sabic"):
        assert getattr(fit, criterion) == pytest.approx(mirt[criterion], abs=0.04)
    if "first_20" in mirt:
        modes = fit.scores("map").to_numpy()[:20, ::2]
        np.testing.assert_allclose(modes, mirt["first_20"]["map"], atol=0.01)
    if name == "2pl":
        np.testing.assert_allclose(fit.se.items, mirt["se_slope_intercept"], rtol=0.02)
