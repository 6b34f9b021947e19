from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logsumexp, softmax

from raysim.irt.attempts.expansion import expand
from raysim.irt.attempts.fitting import fit_expanded
from raysim.irt.attempts.models import GROWTH, SKIP_AWARE, AttemptModel
from raysim.irt.integration.coupling import blended
from raysim.irt.integration.grid import Axis
from raysim.irt.model.coefficients import Coefficients
from tests.studies.logs import generated

LONGER = {"max_attempts": 4, "skip_rule": "bernoulli", "skip_ability": -1.0, "bank": 12}


def fitted(log, kind):
    return fit_expanded(log, kind, *expand(log, kind))


def row_by_row(log, kind, values):
    """Each student's likelihood from the log itself, on a plain grid of the two abilities."""
    z = np.stack(np.meshgrid(*[np.linspace(-6.5, 6.5, 79)] * 2)).reshape(2, -1)
    variances, axes = np.linalg.eigh(values.covariance)
    theta = values.means[:, None] + (axes * np.sqrt(np.abs(variances))) @ z[: len(axes)]
    logs = np.tile(np.log(softmax(-(z**2).sum(axis=0) / 2)), (log.n_persons, 1))
    slopes, n_items, solved = np.nansum(values.slopes, axis=1), len(log.items), set()

    def add(row, slot, happened):
        j = slot * n_items + row.item
        p = expit(slopes[j] * theta[min(row.visit, len(theta)) - 1] + values.intercepts[j])
        logs[row.person] += np.log(p if happened else 1 - p)

    for row in log.to_frame().fillna(-1).itertuples():
        if kind.choices and not row.required:
            add(row, 0, row.correct < 0)
        if row.correct >= 0 and (row.person, row.item) not in solved:
            step = (row.attempt - 1) * (kind.by_attempt and row.item not in kind.anchors)
            add(row, 2 * (step + kind.choices), row.correct)
            solved |= {(row.person, row.item)} if row.correct and kind.until_solved else set()
    posterior, gain = softmax(logs, axis=1), theta[-1] - theta[0]
    gain_sd = np.sqrt(np.abs(posterior @ gain**2 - (posterior @ gain) ** 2))
    return logsumexp(logs, axis=1).sum(), posterior @ theta[[0, -1]].T, gain_sd


@pytest.mark.parametrize(
    ("kind", "until_correct"),
    [
        (AttemptModel(), False),
        (AttemptModel(rasch=True), True),
        (AttemptModel("constant", by_attempt=True), True),
        (AttemptModel("growing", by_attempt=True, anchors=(1, 2)), False),
        (GROWTH, False),
        (replace(GROWTH, rasch=True), True),
        (SKIP_AWARE, True),
    ],
)
def test_likelihood_and_scores_equal_a_row_by_row_integration(kind, until_correct):
    log, _ = generated(n_persons=150, growth_rule="normal", until_correct=until_correct, **LONGER)
    fit = fitted(log, kind)
    loglik, theta, gain_sd = row_by_row(log, kind, Coefficients.of(fit.model))
    theta[~log.returned, 1] = gain_sd[~log.returned] = np.nan
    assert fit.optimum.converged
    assert fit.optimum.loglik == pytest.approx(loglik, abs=0.005)
    np.testing.assert_allclose(fit.abilities.theta, theta, atol=1e-3)
    if kind.ability != "constant":
        np.testing.assert_allclose(fit.gain_errors(), gain_sd, atol=2e-3)


def test_a_constant_gain_off_the_grid_is_found_with_no_spread():
    cell = {"n_persons": 20_000, "n_items": 15, "growth": (0.37, 0.37), "skip_intercept": -9}
    fits = [fitted(generated(seed, **cell)[0], GROWTH) for seed in range(4)]
    means, slopes, sds = np.transpose([fit.gain for fit in fits])
    assert max(fit.optimum.iterations for fit in fits) < 40
    assert (means.mean(), slopes.mean()) == pytest.approx((0.37, 0), abs=0.01)
    assert sds.min() < 0.02
    assert sds.max() < 0.15


@pytest.mark.parametrize("correlation", [1, 0.999, 0.99, 0.975, 0.9, 0.2])
def test_the_blended_lattice_has_the_right_moments_and_derivative(correlation):
    z, angle = Axis(32).nodes()[0], np.arcsin(correlation)
    weights, by_angles = blended(angle, Axis(32))
    assert weights.min() >= 0
    assert (weights.sum(axis=0) @ z**2, z @ weights @ z) == pytest.approx(
        (1, correlation), abs=1e-3
    )
    anything = np.random.default_rng(0).random((32, 32))
    above, below = ((blended(angle + s, Axis(32)).weights * anything).sum() for s in (1e-6, -1e-6))
    assert by_angles(anything)[0] == pytest.approx((above - below) / 2e-6, abs=1e-6)
