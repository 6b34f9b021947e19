"""The posterior of the skipping coefficients, by random-walk Metropolis-Hastings.

P(skip) = logistic(B0 + B1·ability + B2·difficulty), as in Li et al. (2022), who have no B0.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit

from raysim.irt.arrays import Bools, Floats, Ints

SEED, CHAINS, ITERATIONS = 2022, 4, 10_000
PAPER_MEAN, PAPER_VARIANCE = np.array([-0.10, 0.12]), np.array([0.010, 0.001])
PAPER_ROWS, PAPER_PROPOSAL_VARIANCE = 1000, 0.10
WEAK_PRIOR_SD = 10.0

# Chains start further apart than the posterior's draws, so that R-hat can tell if they fail to mix.
_DISPERSION = 3.0
_NODES = (8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
_PROBE_SDS, _LOG_DENSITY_TOLERANCE = 4.0, 1e-3


@dataclass(frozen=True, eq=False)
class Posterior:
    """A logistic regression with independent normal priors.

    log p(B) = totals · B − Σᵢ weightsᵢ · log(1 + exp(B · predictors[:, i])) + log prior, where
    `totals` sums the predictors of the rows that were skipped.
    """

    predictors: Floats
    weights: Floats
    totals: Floats
    prior_mean: Floats
    prior_variance: Floats

    @classmethod
    def of(cls, predictors: Floats, skipped: Bools, mean: Floats, variance: Floats) -> "Posterior":
        return cls(predictors, np.ones(len(skipped)), predictors @ skipped, mean, variance)

    def log_density(self, coefficients: Floats) -> Floats:
        """Up to a constant, for one set of coefficients or for each row of them."""
        logits = coefficients @ self.predictors
        softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
        prior = (coefficients - self.prior_mean) ** 2 @ (0.5 / self.prior_variance)
        return np.asarray(coefficients @ self.totals - softplus @ self.weights - prior)

    def laplace(self) -> tuple[Floats, Floats]:
        """The mode, and a square root of the inverse curvature there."""

        def gradient(b: Floats) -> Floats:
            fitted = self.predictors @ (self.weights * expit(b @ self.predictors))
            return np.asarray(fitted - self.totals + (b - self.prior_mean) / self.prior_variance)

        def curvature(b: Floats) -> Floats:
            p = expit(b @ self.predictors)
            information = self.predictors * (self.weights * p * (1 - p)) @ self.predictors.T
            return np.asarray(information + np.diag(1 / self.prior_variance))

        # SciPy's stubs want callbacks that take further arguments.
        mode = minimize(  # type: ignore[call-overload]
            lambda b: -float(self.log_density(b)),
            self.prior_mean,
            method="trust-exact",
            jac=gradient,
            hess=curvature,
        ).x
        return mode, np.linalg.cholesky(np.linalg.inv(curvature(mode))).astype(float)


@dataclass(frozen=True, eq=False)
class Chains:
    """`draws[chain, iteration, coefficient]`, of which the first half is burn-in."""

    names: tuple[str, ...]
    draws: Floats

    @property
    def burn_in(self) -> int:
        return int(self.draws.shape[1] + 1) // 2

    @property
    def kept(self) -> Floats:
        return self.draws[:, self.burn_in :]

    @property
    def acceptance(self) -> float:
        return float(np.diff(self.kept, axis=1).any(axis=2).mean())


def metropolis(
    posterior: Posterior, starts: Floats, step: Floats, iterations: int, rng: np.random.Generator
) -> Floats:
    """A chain from each start, with proposals B′ = B + step · N(0, I)."""
    draws = np.empty((len(starts), iterations, starts.shape[1]))
    moves = rng.standard_normal((iterations, *starts.shape)) @ step.T
    thresholds = -rng.standard_exponential((iterations, len(starts)))
    current, density = starts.copy(), posterior.log_density(starts)
    for iteration in range(iterations):
        proposal = current + moves[iteration]
        proposed = posterior.log_density(proposal)
        accepted = proposed - density > thresholds[iteration]
        current[accepted], density[accepted] = proposal[accepted], proposed[accepted]
        draws[:, iteration] = current
    return draws


def paper_data(rng: np.random.Generator) -> tuple[Floats, Bools]:
    """Abilities and difficulties from N(0, 1), and skips drawn at the prior means."""
    predictors = rng.standard_normal((2, PAPER_ROWS))
    return predictors, rng.random(PAPER_ROWS) < expit(PAPER_MEAN @ predictors)


def sample_as_paper(seed: int = SEED, chains: int = CHAINS, iterations: int = ITERATIONS) -> Chains:
    rng = np.random.default_rng(seed)
    posterior = Posterior.of(*paper_data(rng), PAPER_MEAN, PAPER_VARIANCE)
    starts = rng.normal(PAPER_MEAN, _DISPERSION * np.sqrt(PAPER_VARIANCE), (chains, 2))
    step = np.sqrt(PAPER_PROPOSAL_VARIANCE) * np.eye(2)
    return Chains(("B1", "B2"), metropolis(posterior, starts, step, iterations, rng))


@cache
def sampled_coefficients() -> tuple[float, float]:
    """The posterior means of B1 and B2 under the paper's set-up, at the default seed."""
    by_ability, by_difficulty = sample_as_paper().kept.mean(axis=(0, 1))
    return float(by_ability), float(by_difficulty)


@dataclass(frozen=True, eq=False)
class Choices:
    """One entry for each time that a person could skip an item, with their estimates."""

    person: Ints
    item: Ints
    skipped: Bools
    ability: Floats
    difficulty: Floats

    def posterior(self) -> Posterior:
        predictors = _with_intercept(self.ability[self.person], self.difficulty[self.item])
        return Posterior.of(predictors, self.skipped, np.zeros(3), np.full(3, WEAK_PRIOR_SD**2))


def sample_choices(
    choices: Choices, seed: int = SEED, chains: int = CHAINS, iterations: int = ITERATIONS
) -> Chains:
    """Proposals have the posterior's shape, at the scale 2.38/√3 that suits a normal target."""
    rng = np.random.default_rng(seed)
    exact = choices.posterior()
    mode, root = exact.laplace()
    probes = mode + _PROBE_SDS * np.vstack([root.T, -root.T, np.zeros(3)])
    starts = mode + _DISPERSION * rng.standard_normal((chains, 3)) @ root.T
    posterior = condensed(exact, choices, probes)
    draws = metropolis(posterior, starts, 2.38 / np.sqrt(3) * root, iterations, rng)
    return Chains(("B0", "B1", "B2"), draws)


def condensed(exact: Posterior, choices: Choices, probes: Floats) -> Posterior:
    """The same posterior from a grid of weighted rows, whose size does not grow with the log.

    A row's term is smooth in ability and difficulty, so it equals its interpolant on Chebyshev
    nodes, which is linear in the terms at the nodes. The grid is the smallest that reproduces the
    log density at the probes.
    """
    target = np.array([exact.log_density(probe) for probe in probes])
    shape = len(choices.ability), len(choices.difficulty)
    met = csr_array((exact.weights, (choices.person, choices.item)), shape=shape)
    for size in (size for size in _NODES if size**2 < len(exact.weights)):
        abilities, of_persons = _interpolation(choices.ability, size)
        difficulties, of_items = _interpolation(choices.difficulty, size)
        grid = replace(
            exact,
            predictors=_with_intercept(abilities.repeat(size), np.tile(difficulties, size)),
            weights=np.ravel(np.asarray(met.T @ of_persons).T @ of_items),
        )
        if np.ptp(grid.log_density(probes) - target) < _LOG_DENSITY_TOLERANCE:
            return grid
    return exact


def _interpolation(values: Floats, size: int) -> tuple[Floats, Floats]:
    """Nodes that span the values, and `shares[value, node]` with f(values) ≈ shares @ f(nodes)."""
    centre, radius = (values.max() + values.min()) / 2, np.ptp(values) / 2 or 1.0
    nodes = chebyshev.chebpts1(size)
    to_series = np.linalg.inv(chebyshev.chebvander(nodes, size - 1))
    shares = chebyshev.chebvander((values - centre) / radius, size - 1) @ to_series
    return centre + radius * nodes, shares


def _with_intercept(ability: Floats, difficulty: Floats) -> Floats:
    return np.stack([np.ones(len(ability)), ability, difficulty])
