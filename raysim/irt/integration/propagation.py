"""Integration by expectation propagation, whose cost grows gently with the number of factors."""

from functools import partial

import numpy as np

from raysim.irt.arrays import Bools, Floats, Singles
from raysim.irt.data.sample import weighted
from raysim.irt.integration import importance
from raysim.irt.integration.approximation import Approximation, Approximations
from raysim.irt.integration.grid import Grid
from raysim.irt.integration.integrator import (
    Correction,
    Counts,
    Evaluation,
    GroupIntegrator,
    Slopes,
)
from raysim.irt.integration.linear_response import SiteScores
from raysim.irt.integration.regression import add_regression
from raysim.irt.integration.shards import Shard
from raysim.irt.model.curves import Contraction
from raysim.irt.model.free import FreeParameters
from raysim.irt.model.model import Model
from raysim.irt.model.population import Population

_LEAST_CHANGE = 0.02


class Propagation(GroupIntegrator):
    """The tilted distributions are the expected counts. Whatever turns the sites' directions, as
    a correlation does, has the gradient that it would have if the sites' stand-ins were data."""

    name = "ep"

    def __init__(self, model: Model, shards: list[Shard], grid: Grid, seed: int) -> None:
        self.model, self.grid, self._seed = model, grid, seed
        self._approximations = Approximations(self.model, shards, grid)

    def evaluate(self, values: Floats) -> Evaluation:
        approximations = self._approximations
        sites, curves = approximations.tabulate(values), approximations.curves
        approximations.n_evaluations += 1
        n_factors = len(self.model.factors)
        loglik, counts = 0.0, np.zeros(curves.log_p.shape)
        by_direction = np.zeros(sites.directions.shape)
        by_shifts = np.zeros(sites.model.population.regression.shape)
        squares, precision = np.zeros((2, n_factors, n_factors))
        for batch in approximations.batches(counts):
            loglik += float(batch.weighted(batch.logliks).sum(dtype=float))
            approximations.count(batch, batch.tilted)
            by_factors = batch.directions.T @ batch.by_sites
            squares += batch.weighted(by_factors) @ by_factors.T
            if batch.covariates is not None:
                by_shifts += (batch.weighted(by_factors) @ batch.covariates).T
            precision += _precision_of_data(batch)
            if sites.is_crossed.any():
                by_direction += batch.weighted(batch.by_sites) @ batch.mean.T
                by_direction -= np.vecdot(batch.with_factors, batch.weighted(batch.tau)[:, None])

        found, self._counts = curves.contract(counts), counts
        gradient = self._gradient(found, by_direction, (squares - precision) / 2, by_shifts)
        n_persons = approximations.n_persons
        return Evaluation(
            loglik + found.rounding,
            gradient,
            sites.item_information(found.information),
            partial(_angle_information, sites.model.population, precision / n_persons, n_persons),
            float((counts[:, 0] + counts[:, -1]).max()),
        )

    def correction(self, values: Floats) -> Correction:
        approximations = self._approximations
        sites, rng = approximations.tabulate(values), np.random.default_rng(self._seed)
        population, counts = sites.model.population, np.zeros(approximations.curves.log_p.shape)
        loglik, variance, by_weights = 0.0, 0.0, np.zeros(sites.directions.shape)
        by_covariates = np.zeros((len(sites), len(self.model.covariates)))
        for batch in approximations.batches(counts):
            found = self._corrections(batch, rng)
            approximations.count(batch, found.tilted)
            loglik += weighted(found.logliks, batch.weights).sum()
            variance += found.variance
            by_weights += found.by_weights
            if batch.covariates is not None:
                by_covariates += weighted(found.by_sites, batch.weights, -1) @ batch.covariates
        contraction = approximations.curves.contract(counts, with_information=False)
        by_direction = by_weights @ population.root.T + population.shifts(by_covariates)
        by_shifts = by_covariates.T @ sites.directions
        gradient = self._gradient(contraction, by_direction, 0 * population.root, by_shifts)
        by_angles = self.model.entries.angles(gradient)
        by_root = (sites.directions.T @ by_weights)[population.pairs[1]]
        by_angles += np.vecdot(population.root_changes, by_root)
        # Near a singular matrix, some angles hardly move the correlations and show only noise.
        changes = population.correlation_changes
        regularised = changes @ changes.T + _LEAST_CHANGE**2 * np.eye(len(changes))
        by_angles[:] = np.linalg.solve(regularised, changes @ by_angles)
        return Correction(values, float(loglik), variance**0.5, [Slopes(sites.model, gradient)])

    def logliks(self, values: Floats) -> Floats:
        self._approximations.tabulate(values)
        rng, batches = np.random.default_rng(self._seed), self._approximations.batches()
        return np.concatenate([b.logliks + self._corrections(b, rng).logliks for b in batches])

    def moments(self, values: Floats) -> tuple[Floats, Floats]:
        population = self._approximations.tabulate(values).model.population
        parts = [
            np.array((b.mean.T, b.covariance.diagonal())) for b in self._approximations.batches()
        ]
        means, variances = np.concatenate(parts, axis=1)
        return population.mean + population.sd * means, np.abs(population.sd) * np.sqrt(variances)

    def counts(self, values: Floats) -> list[Counts]:
        self.evaluate(values)
        traced, sites = self._approximations.curves.traced, self._approximations.sites
        return [Counts(self._counts, traced.copy(), sites.of_item)]

    def gradients(self, free: FreeParameters, values: Floats) -> Singles:
        return SiteScores(self._approximations, free, values).gradients()

    def by_shifts(self, values: Floats) -> Floats:
        directions = self._approximations.tabulate(values).directions
        return np.concatenate([b.by_sites.T @ directions for b in self._approximations.batches()])

    def information(self, free: FreeParameters, values: Floats) -> Floats:
        return SiteScores(self._approximations, free, values).information()

    def inexact(self, free: FreeParameters) -> Bools:
        """A crossed item's slopes turn its site, and with it the persons' shifts."""
        entries, is_crossed = self.model.entries, (self.model.items.loads >= 0).sum(axis=1) > 1
        turning = entries.column(is_crossed[:, None], False, False, False, False)
        return np.asarray(free.gather(1.0 * turning) * len(self.model.covariates) > 0)

    def _gradient(
        self, found: Contraction, by_direction: Floats, by_correlation: Floats, by_shifts: Floats
    ) -> Floats:
        sites, entries = self._approximations.sites, self.model.entries
        by_mean, by_scale = found.by_theta.sum(axis=1), found.by_theta @ self._approximations.points
        gradient = sites.gradient(by_mean, by_scale, by_direction, by_correlation)
        entries.slopes(gradient)[:, 0] += found.gradient[:, 0] * ~sites.item_is_crossed
        entries.own(gradient)[:] = found.gradient[:, 1:]
        add_regression(gradient, entries, sites.model.values, by_shifts)
        return gradient

    def _corrections(
        self, batch: Approximation, rng: np.random.Generator
    ) -> importance.Corrections:
        approximations = self._approximations
        root = approximations.sites.model.population.root
        return importance.corrections(
            batch, root, approximations.points, approximations.n_persons, rng
        )


def _precision_of_data(batch: Approximation) -> Floats:
    """Σ (Q − Q V Q) over persons, for the stand-ins' precision Q of y and its posterior's V.

    That is the inverse covariance of the stand-ins, taken as measurements of y.
    """
    directions, tau, counted = batch.directions, batch.tau, batch.weighted(batch.tau)
    if directions.shape == (len(directions),) * 2 and np.count_nonzero(directions) == len(tau):
        by_factor = np.vecdot(batch.covariance * tau, counted[:, None])
        return np.asarray(np.diag(counted.sum(axis=1)) - by_factor)
    scaled = np.tensordot(directions.T, batch.with_factors * tau[:, None], 1)
    by_site = np.einsum("fgs,sg->fs", scaled @ counted.T, directions)
    return np.asarray((directions.T * counted.sum(axis=1) - by_site) @ directions)


def _angle_information(population: Population, precision: Floats, n_persons: int) -> Floats:
    """That of normal measurements with the persons' mean `precision`, kept clear of singular."""
    one, other = population.pairs
    pairs = precision[one[:, None], one] * precision[other[:, None], other]
    pairs += precision[one[:, None], other] * precision[other[:, None], one]
    changes = population.correlation_changes
    return np.asarray(
        n_persons * changes.T @ pairs @ changes + n_persons**0.5 / 4 * np.eye(len(one))
    )
