"""Persons' posteriors on an exact grid, and the expected counts that they add up to.

One pipeline serves every model. Item curves are tabulated on the grid; the stages of a `Shard` sum
their rows; the prior turns the sums into posteriors; and the stages' transposes carry those back
as expected counts.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from raysim.irt import progress
from raysim.irt.arrays import Floats, Singles
from raysim.irt.data.lists import Lists
from raysim.irt.data.sample import weighted
from raysim.irt.integration.coupling import Coupling, blended, normal
from raysim.irt.integration.grid import Arrangement, Axis, Grid, lay_out, normal_points
from raysim.irt.integration.shards import Shard
from raysim.irt.integration.tilting import Tilt
from raysim.irt.kernels import sums
from raysim.irt.kernels.lanes import Buffers, aligned
from raysim.irt.model.curves import Curves, Predictors
from raysim.irt.model.model import Model
from raysim.irt.model.population import Population
from raysim.irt.model.reduction import Reduction

# Persons go through in batches of about this many numbers, which stay in cache.
_BATCH = 2**17


class Batch(NamedTuple):
    """Persons from `start` on in their shard, with a row for each person and branch."""

    start: int
    units: Lists
    posteriors: Singles
    logliks: Floats
    """Each row's share of its person's log-likelihood."""
    weights: Floats | None
    covariates: Floats | None
    centres: Floats | None
    """See `Tilt.centres`."""

    def scatter(self, counts: Singles) -> None:
        """Add each posterior, by its person's weight, to the rows that its unit lists."""
        sums.scatter(*self.units, weighted(self.posteriors, self.weights), counts)


class Tables(NamedTuple):
    """The log-likelihoods that a shard's testlets list, and those that its units list."""

    inner: Singles
    outer: Singles


class Posteriors:
    """A model on one grid. `tabulate` sets the values that the other methods work with.

    `standard[factor, point]` is θ before its mean and SD, and `width` the primary points.
    """

    def __init__(self, model: Model, reduction: Reduction, grid: Grid) -> None:
        self.model, self.reduction, self.grid = model, reduction, grid
        self.n_branches = 1 if grid.arrangement == Arrangement.JOINT else reduction.n_branches
        self.specific_points = normal_points((grid.specific,), grid.reach)
        outer = normal_points(grid.primary, grid.reach)
        self.z, weights = lay_out(reduction, outer, self.specific_points)
        self.standard, self.theta, self.width = self.z, self.z, len(weights)
        self.curves = Curves(model.items, self.z.shape[1])
        self.coupling: Coupling | None = None
        self.specific_weights = self.specific_points[1].astype(np.float32)
        self.log_specific_weights = np.log(self.specific_points[1]).astype(np.float32)
        self._inside = (weights > 0).astype(np.float32)[None]
        self._log_prior = np.zeros(self.width, np.float32)
        self._rounding = 0.0
        if grid.arrangement in (Arrangement.SEPARATE, Arrangement.JOINT):
            self._log_prior[:] = np.log(np.maximum(weights, 1e-300))
            self._rounding = np.log(np.exp(self._log_prior, dtype=float).sum())
        self._buffers, self._population = Buffers(), b""

    def tabulate(self, values: Floats) -> None:
        entries = self.model.entries
        if (key := entries.of_population(values).tobytes()) != self._population:
            self._place(entries.population(values))
            self._population = key
        if self.coupling is not None:
            self.coupling.clear()
        predictors = Predictors(self.model.items.loads, entries.slopes(values), self.theta)
        self.curves.tabulate(predictors, entries.own(values))

    def _place(self, population: Population) -> None:
        grid = self.grid
        if grid.arrangement == Arrangement.COUPLED:
            axis = Axis(grid.primary[0], grid.reach)
            self.coupling = Coupling(normal(population, self.reduction.primary, axis))
        elif grid.arrangement == Arrangement.BLENDED:
            axis = Axis(grid.primary[0], grid.reach)
            self.coupling = Coupling(blended(float(population.angles[0]), axis))
        else:
            self.standard = population.correlate(self.z)
        self.theta = population.place(self.standard)
        if self.model.covariates:
            primary = self.reduction.primary
            axes = self.z[primary[: len(grid.primary)], : self.width].astype(np.float32)
            self.tilt = Tilt(population, primary, axes, is_coupled=self.coupling is not None)

    def forward(self, shard: Shard) -> Tables:
        inner = shard.bundled(self.curves.log_p, self._buffers)
        if shard.testlets is None:
            return Tables(inner, inner)
        outer = self._buffers.empty("testlets", shard.testlets.n_lists, self.width)
        terms = self._buffers.empty("terms", inner.shape[1])
        sums.integrate_specific(*shard.testlets, inner, self.specific_weights, terms, outer)
        return Tables(inner, outer)

    def batches(self, shard: Shard, tables: Tables) -> Iterator[Batch]:
        """Posteriors of the primary factors. A batch is overwritten by the next."""
        n_branches, units = self.n_branches, self.by_branch(shard.units)
        numbers = n_branches * self.width
        if self.coupling is not None:
            numbers = max(numbers, self.grid.primary[0] ** (n_branches - 1) // 16)
        size = max(_BATCH // numbers, 16)
        for start in range(0, shard.sample.n_persons, size):
            progress.report()
            part = units.part(start * n_branches, (start + size) * n_branches)
            weights, covariates = shard.sample.of_persons(slice(start, start + size))
            centres = None if covariates is None else self.tilt.centres(covariates)
            posteriors = self._buffers.empty("posteriors", part.n_lists, self.width)
            peaks, masses = np.empty((2, part.n_lists), np.float32)
            self._gather(part, tables, centres, posteriors)
            sums.exponentiate(posteriors, self._log_prior, peaks)
            if self.coupling is None:
                sums.weigh(posteriors, self._inside, masses)
                logliks = np.log(masses, dtype=float) - self._rounding
            else:
                logliks = self._couple(self.coupling, part, posteriors, tables, weights, centres)
            if centres is not None:
                logliks[::n_branches] -= (centres**2).dot(np.full(centres.shape[1], 0.5))
            yield Batch(start, part, posteriors, logliks + peaks, weights, covariates, centres)

    def by_branch(self, units: Lists) -> Lists:
        """Lists for each person and branch of the reduction, as those for this grid's branches."""
        if self.n_branches == self.reduction.n_branches:
            return units
        return Lists(units.starts[:: self.reduction.n_branches].copy(), units.rows)

    def likelihoods(self, units: Lists, tables: Tables, centres: Floats | None) -> Floats:
        """In float64, relative to each one's peak, as [person, branch, point]."""
        logs = aligned(units.n_lists, self.width)
        self._gather(units, tables, centres, logs)
        logs -= logs.max(axis=1, keepdims=True)
        bounded = np.maximum(logs, -600 / self.n_branches)
        return np.asarray(np.exp(bounded, dtype=float)).reshape(-1, self.n_branches, self.width)

    def of_specific(self, testlets: Lists, tables: Tables) -> Singles:
        """Each pattern's posterior of its specific factor s given g, as [pattern, (s, g)]."""
        out = self._buffers.empty("specific", testlets.n_lists, tables.inner.shape[1])
        sums.specific_posteriors(
            *testlets, tables.inner, self.log_specific_weights, tables.outer, self._inside[0], out
        )
        return out

    def zero_weights(self, tables: Tables) -> Singles:
        """For `Batch.scatter` to add the posteriors to, by the rows that the units list."""
        return self._buffers.zeros("weights", *tables.outer.shape)

    def counts(self, shard: Shard, tables: Tables, weights: Singles) -> Singles:
        """The expected counts [row, point] of a shard, from its scattered posteriors."""
        if shard.testlets is not None:
            counts = self._buffers.zeros("inner counts", *tables.inner.shape)
            terms = self._buffers.empty("terms", counts.shape[1])
            sums.spread_specific(
                *shard.testlets, tables.inner, self.log_specific_weights, terms, tables.outer,
                weights, counts,
            )  # fmt: skip
            weights = counts
        return shard.unbundled(weights, self._buffers)

    def _gather(self, units: Lists, tables: Tables, centres: Floats | None, out: Singles) -> None:
        sums.gather(*units, tables.outer, out)
        if centres is not None:
            out += self.tilt.logs(centres)

    def _couple(
        self,
        coupling: Coupling,
        units: Lists,
        out: Singles,
        tables: Tables,
        weights: Floats | None,
        centres: Floats | None,
    ) -> Floats:
        """Turn likelihoods into posteriors, and return each branch's share of the log mass."""
        shape = (-1, self.n_branches, self.width)
        priors, masses = self._buffers.empty("priors", *out.shape), np.empty(len(out), np.float32)
        discordant = coupling.priors(out.reshape(shape), priors.reshape(shape), weights)
        sums.weigh(out, priors, masses)
        with np.errstate(divide="ignore"):
            logs = np.log(masses, dtype=float)
        if len(discordant):
            rows = (discordant[:, None] * self.n_branches + np.arange(self.n_branches)).ravel()
            weights, centres = (x if x is None else x[discordant] for x in (weights, centres))
            likelihoods = self.likelihoods(units.take(rows), tables, centres)
            joint = np.empty(likelihoods.shape)
            coupling.priors(likelihoods, joint, weights)
            by_row = (joint * likelihoods).reshape(len(rows), -1)
            exact = by_row.sum(axis=1)
            out[rows], logs[rows] = np.maximum(by_row / exact[:, None], 1e-18), np.log(exact)
        return logs / self.n_branches
