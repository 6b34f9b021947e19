"""The covariance of the estimates, and the errors of difficulties and scores."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logsumexp
from statsmodels.tools.numdiff import approx_fprime, approx_hess
from typer.testing import CliRunner

import raysim
from raysim.cli.app import app
from tests.workflows.fit.golden import REFERENCE
from tests.workflows.fit.simulated import questionnaire

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(61)


def joint(data, slopes, intercepts):
    logits = NODES[:, None] * slopes + intercepts
    return data.to_numpy() @ logits.T - np.logaddexp(0, logits).sum(axis=1) + np.log(WEIGHTS)


@pytest.fixture(scope="module")
def small():
    data, _ = questionnaire(400, 1, 6, 0)
    return data, raysim.fit(data)


def test_the_labelled_matrix_is_the_inverse_curvature(small):
    data, fit = small
    labels = [f"{kind}[{item}]" for kind in fit.items for item in data]
    x = fit.items.to_numpy().T.ravel()
    curvature = approx_hess(x, lambda x: -logsumexp(joint(data, *x.reshape(2, -1)), axis=1).sum())
    assert fit.vcov.shape == (12, 12)
    np.testing.assert_allclose(fit.vcov.loc[labels, labels], np.linalg.inv(curvature), atol=2e-4)


def test_difficulties_have_the_errors_of_a_model_written_in_them(small):
    data, fit = small
    x = np.append(fit.items["slope"], fit.difficulties["difficulty"])
    curvature = approx_hess(
        x, lambda x: -logsumexp(joint(data, x[:6], -x[:6] * x[6:]), axis=1).sum()
    )
    assert expit(x[:6] * x[6:] + fit.items["intercept"]).tolist() == pytest.approx([0.5] * 6)
    expected = np.linalg.inv(curvature).diagonal()[6:] ** 0.5
    np.testing.assert_allclose(fit.se.difficulties["difficulty"], expected, rtol=0.005)


def test_the_items_error_in_a_score_is_that_of_the_delta_method(small):
    data, fit = small

    def eap(x):
        logs = joint(data.head(20), *x.reshape(-1, 2).T)
        return np.exp(logs - logsumexp(logs, axis=1, keepdims=True)) @ NODES

    jacobian = approx_fprime(fit.items.to_numpy().ravel(), eap, centered=True)
    plain, whole = (fit.scores(item_error=each).head(20) for each in (False, True))
    assert plain.theta.equals(whole.theta)
    added = np.vecdot(jacobian @ fit.vcov.to_numpy(), jacobian)
    np.testing.assert_allclose(whole.se**2 - plain.se**2, added, rtol=0.03)


def test_a_partial_credit_step_is_where_two_categories_are_equally_likely():
    fit = raysim.fit(REFERENCE / "models/gpcm.csv", itemtype="gpcm")
    slope, (first, second) = fit.items.loc["i02", "slope"], fit.items.loc["i02"].iloc[1:3]
    step = fit.difficulties.loc["i02", "difficulty_2"]
    assert slope * step + first == pytest.approx(2 * slope * step + second)
    labels = [f"{name}[i02]" for name in ("slope", "intercept_1", "intercept_2")]
    gradient = np.array([-step, 1, -1]) / slope
    expected = (gradient @ fit.vcov.loc[labels, labels] @ gradient) ** 0.5
    assert fit.se.difficulties.loc["i02", "difficulty_2"] == pytest.approx(expected)
    assert fit.difficulties.isna().equals(fit.se.difficulties.isna())


@pytest.mark.parametrize(
    ("file", "options", "label"),
    [
        (
            "battery.csv",
            {"model": "two-tier", "itemtype": "rasch"},
            "covariance[reading, listening]",
        ),
        (
            "battery.csv",
            {"model": "correlated", "itemtype": "3pl"},
            "covariance[reading, listening]",
        ),
        ("attempts.csv", {"model": "growth"}, "mean[theta_2]"),
    ],
)
def test_the_matrix_has_the_square_of_every_standard_error(file, options, label):
    items = {"items": REFERENCE / "battery_items.csv"} if file == "battery.csv" else {}
    fit = raysim.fit(REFERENCE / file, **options, **items)
    errors = pd.Series(np.diag(fit.vcov) ** 0.5, fit.vcov.index)
    expected = {f"{name}[{item}]": se for (item, name), se in fit.se.items.stack().dropna().items()}
    expected |= {f"mean[{name}]": se for name, se in fit.se.means.dropna().items()}
    for (one, other), se in fit.se.covariance.stack().dropna().items():
        expected |= (
            {} if f"covariance[{other}, {one}]" in expected else {f"covariance[{one}, {other}]": se}
        )
    assert label in expected
    assert errors.dropna().to_dict() == pytest.approx(expected)


def test_the_command_prints_difficulties_and_counts_the_items_error(small, tmp_path):
    data, fit = small
    data.to_csv(file := tmp_path / "data.csv", index=False)
    flags = ["--se", "--format", "json", "--item-error", "--scores", str(tmp_path / "scores.csv")]
    printed = json.loads(CliRunner().invoke(app, ["fit", str(file), *flags]).stdout)
    assert printed["items"][0]["difficulty_se"] == pytest.approx(fit.se.difficulties.iloc[0, 0])
    written = pd.read_csv(tmp_path / "scores.csv")
    np.testing.assert_allclose(written["se"], fit.scores(item_error=True)["se"])
