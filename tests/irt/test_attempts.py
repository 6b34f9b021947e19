from dataclasses import replace

import numba
import numpy as np
import pytest
from scipy.integrate import trapezoid
from scipy.special import expit, log_expit, logsumexp, softmax
from scipy.stats import norm

from raysim.irt.attempts import answers
from raysim.irt.attempts.answers import Answers
from raysim.irt.attempts.calibration import OccasionModel
from raysim.irt.attempts.fitting import fit_attempts
from raysim.irt.attempts.models import GROWTH, SKIP_AWARE, AttemptModel, Normal
from raysim.irt.attempts.objective import GAIN_MEAN, STEEPNESS, Objective
from raysim.irt.attempts.parameters import ability_covariance
from raysim.irt.attempts.priors import ItemPrior, reestimated
from raysim.irt.integration.coupling import blended
from raysim.irt.integration.grid import Axis
from raysim.irt.kernels import pairs
from tests.studies.logs import generated

LONGER = {"max_attempts": 4, "skip_rule": "bernoulli", "skip_ability": -1.0, "bank": 12}
PLAIN = {
    "slope_prior": Normal(1.5, 0.5),
    "intercept_prior": Normal(0, 3),
    "lasting_effect": False,
    "practice": False,
}
EVERY_TERM = {"lasting_effect": True, "practice": True, "gain_by_skipping": True}


def row_by_row(log, kind, known):
    """Each student's likelihood from the log itself, on a plain grid of the two abilities and of
    each item's lasting effect. Returns it, and the moments of θ₁, θ₂ and their difference."""
    z = np.stack(np.meshgrid(*[np.linspace(-6, 6, 41)] * 2)).reshape(2, -1)
    u = np.linspace(-5, 5, 17 if known.lasting_sd else 1)[:, None]
    variances, axes = np.linalg.eigh(
        ability_covariance(kind.ability, known.gain_slope, known.gain_sd**2)
    )
    curve = {key: c for c, key in enumerate(zip(known.item, known.step, strict=True))}
    loglik, means, sds = 0, [], []
    for _, own in log.to_frame().fillna(-1).groupby("person"):
        rows = list(own.itertuples())
        skips = [r.correct < 0 for r in rows if r.visit == 1 and not r.required]
        band = min(10 * sum(skips) // max(len(skips), 1), 9) * kind.choices
        theta = (axes * np.sqrt(np.abs(variances))) @ z
        theta[1] += known.gain_mean + known.band_gains[band]
        logs, of_curves, solved, seen = np.log(softmax(-(z**2).sum(axis=0) / 2)), {}, set(), []
        for row in rows:
            ability = theta[min(row.visit, 2) - 1]
            if kind.choices and not row.required:
                logit = known.skip_slope * ability + known.skip_intercepts[row.item]
                logs += log_expit(logit if row.correct < 0 else -logit)
            if row.correct < 0 or row.item in solved:
                continue
            step = (row.attempt - 1) * (kind.by_attempt and row.item not in kind.anchors)
            place = row.item, row.visit * (kind.ability != "constant")
            ability = ability + known.practice[known.repeats <= seen.count(place)][-1]
            c = curve[row.item, step]
            logit = known.slopes[c] * ability + known.intercepts[c] + known.lasting_sd * u
            of_curves[c] = of_curves.get(c, 0) + log_expit(logit if row.correct else -logit)
            seen.append(place)
            solved |= {row.item} if row.correct and kind.until_solved else set()
        for given_u in of_curves.values():
            logs += np.log((np.exp(given_u) * softmax(-(u**2) / 2)).sum(axis=0))
        values, posterior = np.vstack((theta, theta[1] - theta[0])), softmax(logs)
        loglik += logsumexp(logs)
        means.append(values @ posterior)
        sds.append(np.sqrt(np.abs(values**2 @ posterior - means[-1] ** 2)))
    return loglik, np.array(means), np.array(sds)


@pytest.mark.parametrize(
    ("kind", "until_correct"),
    [
        (AttemptModel(), False),
        (AttemptModel(rasch=True), True),
        (AttemptModel("constant", by_attempt=True), True),
        (AttemptModel("growing", by_attempt=True, anchors=(1, 2)), False),
        (GROWTH, False),
        (replace(GROWTH, rasch=True), True),
    ],
)
def test_the_grid_equals_a_row_by_row_integration(kind, until_correct):
    log, _ = generated(n_persons=80, growth_rule="normal", until_correct=until_correct, **LONGER)
    fit = fit_attempts(log, replace(kind, **PLAIN))
    loglik, theta, _ = row_by_row(log, kind, fit.parameters)
    theta[~log.returned, 1] = np.nan
    scale = fit.parameters.slopes[0] if kind.rasch else 1
    assert (fit.method, fit.converged) == ("quadrature", True)
    assert fit.optimum.loglik == pytest.approx(loglik, abs=0.005)
    np.testing.assert_allclose(fit.abilities.theta, scale * theta[:, :2], atol=1e-3)


def somewhere(kind, until_correct):
    """A log, and a point at which every term of a model is far from 0."""
    log, _ = generated(n_persons=40, until_correct=until_correct, **LONGER | {"max_attempts": 5})
    objective = Objective.of(Answers.of(log, kind), replace(kind, **EVERY_TERM))
    x = objective.start() + objective.is_free * np.random.default_rng(0).normal(
        0, 0.2, objective.size
    )
    x[objective.variances] = objective.is_free[objective.variances] * [0.4, 1.5]
    return log, objective, x


KINDS = [
    (GROWTH, False),
    (SKIP_AWARE, True),
    (AttemptModel(), True),
    (AttemptModel("constant", rasch=True), True),
    (replace(GROWTH, by_attempt=True, anchors=(1, 2, 3)), False),
]


@pytest.mark.parametrize(("kind", "until_correct"), KINDS)
def test_propagation_equals_a_row_by_row_integration(kind, until_correct):
    log, objective, x = somewhere(kind, until_correct)
    found = objective.evaluate(x, 1e-5)
    loglik, means, sds = row_by_row(log, kind, objective.parameters(x))
    found_means, found_variances = objective.moments(found)
    assert found.loglik == pytest.approx(loglik, abs=0.003 * log.n_persons)
    np.testing.assert_allclose(found_means / objective.scale(x), means, atol=0.005)
    np.testing.assert_allclose(found_variances**0.5 / objective.scale(x), sds, rtol=0.02, atol=1e-3)


@pytest.mark.parametrize(("kind", "until_correct"), KINDS)
def test_the_gradient_is_that_of_the_log_posterior(kind, until_correct):
    _, objective, x = somewhere(kind, until_correct)
    slopes = replace(objective.priors[0], learnt=np.full(objective.answers.n_curves, 0.3))
    objective = replace(
        objective, priors=(slopes, objective.priors[1]), noise=objective.noise + 0.2
    )

    def value(at):
        return objective.evaluate(at, 1e-5).loglik - objective.penalty(at)[0]

    steps = 0.01 * np.eye(len(x))[objective.is_free]
    differences = [(value(x + step) - value(x - step)) / 0.02 for step in steps]
    gradient = objective.ascent(objective.evaluate(x, 1e-5))[objective.is_free]
    np.testing.assert_allclose(gradient, differences, atol=0.01, rtol=0.003)


@numba.njit
def compiled(mean, variance, rules):
    return pairs.logistic_normal(mean, variance, rules)


@pytest.mark.parametrize("variance", [0, 0.5, 2.9, 3.1, 30, 3000])
@pytest.mark.parametrize("sds", [-3, -1, 0, 2, 20])
def test_one_curve_is_integrated_at_any_steepness(variance, sds):
    mean, z = sds * np.sqrt(3 + variance), np.linspace(-12, 12, 20_001)
    p, density = expit(mean + np.sqrt(variance) * z), norm.pdf(z)
    mass, first, second = trapezoid(density * p * [p**0, 1 - p, (1 - p) * (1 - 2 * p)], z)
    shift, scaled, slope, curvature = compiled(mean, float(variance), pairs.scratch_for(1).rules)
    assert shift + np.log(scaled) == pytest.approx(np.log(mass), abs=2e-3)
    assert slope == pytest.approx(first / mass, abs=1e-3)
    assert curvature == pytest.approx((first / mass) ** 2 - second / mass, abs=1e-3)


@pytest.mark.parametrize(
    "kind",
    [
        AttemptModel(),
        AttemptModel("constant", by_attempt=True),
        replace(SKIP_AWARE, **EVERY_TERM),
    ],
)
def test_a_forecast_is_the_ratio_of_row_by_row_likelihoods(kind):
    log, _ = generated(n_persons=300, n_items=5, proportion=1, growth=(0.2, 0.8), **LONGER)
    known = fit_attempts(log, kind).parameters
    known = replace(known, noise=0 * known.noise, lasting_sd=0.8)
    forecast = OccasionModel(kind, known).forecast(log)

    def up_to(row, correct, required):
        rows = np.flatnonzero(log.person[: row + 1] == log.person[row])
        own = {name: x[rows] for name, x in vars(log).items() if isinstance(x, np.ndarray)}
        own["correct"][-1], own["required"][-1] = correct, required
        own.pop("returned", None)
        return row_by_row(replace(log, **own), kind, known)

    used = np.flatnonzero(np.isin(np.arange(len(log.person)), Answers.of(log, kind).source))
    for row in used[log.person[used] < 2]:
        odds = up_to(row, 1, True)[0] - up_to(row, 0, True)[0]
        assert forecast.p[row] == pytest.approx(expit(odds), abs=0.015)
        _, means, sds = up_to(row, log.correct[row], log.required[row])
        occasion = min(log.visit[row], 2) - 1
        assert forecast.theta[row] == pytest.approx(means[0, occasion], abs=0.03)
        assert forecast.se[row] == pytest.approx(sds[0, occasion], abs=0.03)


def test_a_pass_in_parts_is_the_same_on_any_number_of_threads(monkeypatch):
    def passed(pairs_in_part, n_threads):
        monkeypatch.setattr(answers, "_PAIRS_IN_PART", pairs_in_part)
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", n_threads)
        _, objective, x = somewhere(SKIP_AWARE, False)
        found = objective.evaluate(x, 1e-4)
        sums = np.concatenate([[found.loglik], *map(np.ravel, found.sums)])
        return len(objective.answers._parts), sums

    (one, whole), (several, serial), (_, threaded) = passed(10**6, 1), passed(1, 1), passed(1, 3)
    assert one == 1 < several
    np.testing.assert_allclose(serial, whole, rtol=1e-10, atol=1e-12)
    np.testing.assert_array_equal(threaded, serial)


def test_steep_sites_settle_wherever_the_last_pass_left_them():
    log, _ = generated(n_persons=600, n_items=30, proportion=1, growth=(0, 0.5))
    found = fit_attempts(log, replace(SKIP_AWARE, **PLAIN, gain_by_skipping=False)).maximum
    objective, far = found.objective, found.at.x.copy()
    far[objective.place(STEEPNESS)] -= 2
    far[objective.variances] = 0
    objective.evaluate(far, 1e-3)
    assert objective.evaluate(found.at.x, 1e-3).loglik == pytest.approx(found.at.loglik, abs=0.1)


def test_errors_are_those_of_the_exact_information():
    """The engine's own come from Louis's identity on a grid."""
    log, _ = generated(n_persons=400, n_items=10, bank=20, growth_rule="normal", skip_intercept=-9)
    fit = fit_attempts(log, replace(GROWTH, **PLAIN))
    exact = fit.optimum.covariance.uncertainty.errors()
    objective, sds = fit.maximum.objective, np.sqrt(fit.covariance.matrix.diagonal())
    assert fit.gain.se == pytest.approx(exact.means[1], rel=0.01)
    assert sds[objective.place(GAIN_MEAN)] == pytest.approx(exact.means[1], rel=0.01)
    np.testing.assert_allclose(objective.parts(sds).slopes, exact.slopes[:20, 0], rtol=0.01)
    np.testing.assert_allclose(objective.parts(sds).intercepts, exact.intercepts[:20, 0], rtol=0.01)


def test_priors_maximise_the_marginal_likelihood_of_normal_measurements():
    rng = np.random.default_rng(0)
    roots = rng.normal(size=(60, 2, 3))
    information, measured = 3 * roots @ roots.mT, rng.normal([1, 0], [0.7, 1.5], (60, 2))
    values = rng.normal(size=(60, 2))
    priors = tuple(ItemPrior(mean, 1.0, np.empty((60, 0)), 2.0) for mean in (1.0, 0.0))
    gradient = (information @ (measured - values)[:, :, None])[:, :, 0]
    packed = information[:, [0, 0, 1], [0, 1, 1]].T
    found = reestimated(priors, values.T, gradient.T, packed, np.full(60, 100))

    def density(sds):
        covariance, x = np.linalg.inv(information) + np.diag(sds**2), measured - [1, 0]
        squares = np.vecdot(x, np.linalg.solve(covariance, x[:, :, None])[:, :, 0])
        of_items = -(squares + np.linalg.slogdet(covariance)[1]).sum() / 2
        return of_items + (np.log(sds) - sds / 2).sum()

    best = np.array([prior.sd for prior in found])
    assert all(
        density(best) > density(best + step) for step in np.kron([[0.01], [-0.01]], np.eye(2))
    )


def test_a_constant_gain_off_the_grid_is_found_with_no_spread():
    cell = {"n_persons": 20_000, "n_items": 15, "growth": (0.37, 0.37), "skip_intercept": -9}
    kind = replace(GROWTH, **PLAIN)
    fits = [fit_attempts(generated(seed, **cell)[0], kind) for seed in range(4)]
    known = [fit.parameters for fit in fits]
    means, slopes, sds = np.transpose([(p.gain_mean, p.gain_slope, p.gain_sd) for p in known])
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
