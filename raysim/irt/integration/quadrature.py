"""Integration on an exact grid."""

import numpy as np

from raysim.irt.arrays import Bools, Floats, Singles
from raysim.irt.data.sample import weighted
from raysim.irt.integration.grid import Grid
from raysim.irt.integration.grid_information import GridScores
from raysim.irt.integration.integrator import Counts, Evaluation, GroupIntegrator
from raysim.irt.integration.posteriors import Batch, Posteriors, Tables
from raysim.irt.integration.regression import add_regression
from raysim.irt.integration.resolution import Resolution
from raysim.irt.integration.shards import Shard
from raysim.irt.kernels import sums
from raysim.irt.kernels.lanes import aligned
from raysim.irt.model.free import FreeParameters
from raysim.irt.model.reduction import Reduction

_POWERS = np.array([[1], [2]])


class Quadrature(GroupIntegrator):
    """The angles are in the weights of a coupled grid, and few on any. So their second
    derivatives, and each person's first ones, are central differences."""

    name = "quadrature"

    def __init__(
        self, resolution: Resolution, reduction: Reduction, shards: list[Shard], grid: Grid
    ) -> None:
        self.model, self.grid = resolution.model, grid
        self._resolution, self._shards = resolution, shards
        self._posteriors = Posteriors(self.model, reduction, grid)
        self._edge = 1.0 * (np.abs(self._posteriors.z).max(axis=0) > 0.9999 * grid.reach)
        self._n_persons = sum(shard.sample.n_persons for shard in shards)
        entries = self.model.entries
        self._moves_population = bool(self.model.table.is_free[entries.item < 0].any())

    def evaluate(self, values: Floats) -> Evaluation:
        posteriors, entries = self._posteriors, self.model.entries
        posteriors.tabulate(values)
        loglik, self._counts = 0.0, np.zeros(posteriors.curves.log_p.shape)
        counts, of_tilt = self._counts, np.zeros(len(values))
        for shard in self._shards:
            tables = posteriors.forward(shard)
            weights = posteriors.zero_weights(tables)
            for batch in posteriors.batches(shard, tables):
                loglik += float(weighted(batch.logliks, batch.weights).sum())
                batch.scatter(weights)
                if batch.centres is not None:
                    self._add_tilt(of_tilt, batch)
            counts += posteriors.counts(shard, tables, weights)

        found, gradient = posteriors.curves.contract(counts), np.zeros(len(values))
        gradient[entries.by_item] = found.gradient
        if self._moves_population:
            entries.means(gradient)[:] = found.by_theta.sum(axis=1)
            entries.sds(gradient)[:] = np.vecdot(found.by_theta, posteriors.standard)
            if posteriors.coupling is not None:
                entries.angles(gradient)[:] = posteriors.coupling.gradient()
            elif len(self.model.correlated):
                by_angles = entries.population(values).by_angles(posteriors.z, found.by_theta)
                entries.angles(gradient)[:] = by_angles
        if self.model.covariates:
            add_regression(gradient, entries, values, entries.regression(of_tilt))
            entries.angles(gradient)[:] += entries.angles(of_tilt)
        return Evaluation(
            loglik + found.rounding,
            gradient,
            found.information,
            lambda: self._n_persons / 2 * np.eye(len(entries.angles(values))),
            float((counts @ self._edge).max()),
        )

    def logliks(self, values: Floats) -> Floats:
        posteriors = self._posteriors
        posteriors.tabulate(values)
        by_unit = [
            batch.logliks
            for shard in self._shards
            for batch in posteriors.batches(shard, posteriors.forward(shard))
        ]
        return np.asarray(np.concatenate(by_unit).reshape(-1, posteriors.n_branches).sum(axis=1))

    def moments(self, values: Floats) -> tuple[Floats, Floats]:
        posteriors, population = self._posteriors, self.model.entries.population(values)
        reduction, n_branches = posteriors.reduction, posteriors.n_branches
        posteriors.tabulate(values)
        standard = posteriors.standard[:, : posteriors.width]
        powers = np.stack((standard, standard**2), axis=-1).astype(np.float32)
        found = np.zeros((len(standard), self._n_persons, 2))
        found[reduction.specific, :, 1] = 1
        offset = 0
        for shard in self._shards:
            tables = posteriors.forward(shard)
            given_primary = self._specific_moments(shard, tables)
            for batch in posteriors.batches(shard, tables):
                start = offset + batch.start
                for k, factor in enumerate(reduction.primary):
                    own = batch.posteriors[k % n_branches :: n_branches]
                    found[factor, start : start + len(own)] = own @ powers[factor]
                if shard.blocks is not None:
                    in_testlet = shard.blocks[batch.units.listed] < len(reduction.specific)
                    units, patterns = batch.units.owners[in_testlet], batch.units.listed[in_testlet]
                    factors = reduction.specific[shard.blocks[patterns]]
                    z = np.vecdot(given_primary[:, patterns], batch.posteriors[units])
                    found[factors, start + units // n_branches] = z.T
            offset += shard.sample.n_persons
        first, second = found.T
        sds = np.sqrt(np.maximum(second - first**2, 0))
        return population.mean + population.sd * first, np.abs(population.sd) * sds

    def counts(self, values: Floats) -> list[Counts]:
        self.evaluate(values)
        posteriors = self._posteriors
        return [Counts(self._counts, posteriors.curves.traced.copy(), posteriors.reduction.block)]

    def gradients(self, free: FreeParameters, values: Floats) -> Singles:
        scores = GridScores(self._posteriors, self._resolution, free, values)
        gradients = np.hstack([part for shard in self._shards for part in scores.means(shard)])
        for angle in np.flatnonzero(free.is_angle).tolist():
            gradients[angle] = free.difference(self.logliks, values, angle)
        return gradients

    def by_shifts(self, values: Floats) -> Floats:
        posteriors = self._posteriors
        posteriors.tabulate(values)
        return np.concatenate(
            [
                posteriors.tilt.by_shifts(batch.centres, batch.posteriors)
                for shard in self._shards
                for batch in posteriors.batches(shard, posteriors.forward(shard))
                if batch.centres is not None
            ]
        )

    def information(self, free: FreeParameters, values: Floats) -> Floats:
        scores = GridScores(self._posteriors, self._resolution, free, values)
        return scores.information(self._shards)

    def inexact(self, free: FreeParameters) -> Bools:
        return free.is_angle

    def _add_tilt(self, column: Floats, batch: Batch) -> None:
        assert batch.covariates is not None
        assert batch.centres is not None
        tilt, entries = self._posteriors.tilt, self.model.entries
        by_shifts = weighted(tilt.by_shifts(batch.centres, batch.posteriors), batch.weights)
        entries.regression(column)[:] += batch.covariates.T @ by_shifts
        if len(self.model.correlated):
            entries.angles(column)[:] += tilt.by_angles(
                batch.centres, batch.posteriors, batch.weights
            )

    def _specific_moments(self, shard: Shard, tables: Tables) -> Singles:
        """E[z] and E[z²] of each pattern's specific factor, given each primary point.

        Each is a ratio of two integrals. Those are logarithms, so the powers are shifted above 0.
        """
        if shard.testlets is None:
            return np.empty(0, np.float32)
        z, weights = self._posteriors.specific_points
        shifts, found = (1 - z.min(), 0.1), aligned(2, *tables.outer.shape)
        terms = aligned(tables.inner.shape[1])
        for power, shift, out in zip(z**_POWERS, shifts, found, strict=True):
            tilted = (weights * (power + shift)).astype(np.float32)
            sums.integrate_specific(*shard.testlets, tables.inner, tilted, terms, out)
            out[:] = np.exp(out - tables.outer) - np.float32(shift)
        return found
