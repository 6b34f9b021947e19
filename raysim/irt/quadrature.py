"""The marginal likelihood on a grid.

One pipeline serves every model. Item curves are tabulated on the grid; the stages of a `Shard` sum
their rows; the prior turns the sums into posteriors; and the stages' transposes carry those back
as expected counts, from which the gradient follows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Floats, Singles
from raysim.irt.coupling import Coupling, blended, normal
from raysim.irt.grid import Grid, Layout, lay_out, normal_points
from raysim.irt.kernels import curves, sums
from raysim.irt.kernels.lanes import aligned
from raysim.irt.lists import Lists
from raysim.irt.model import FIXED, Model
from raysim.irt.reduction import Reduction
from raysim.irt.shards import Shard

# Persons go through in batches of about this many numbers, which stay in cache.
_BATCH = 2**17


class Evaluation(NamedTuple):
    """The log-likelihood, its gradient by every entry, and each item's complete information."""

    loglik: float
    gradient: Floats
    information: Floats


class Batch(NamedTuple):
    """Persons from `start` on in their shard, with a row for each person and branch.

    A row's likelihood is exp(peak) · mass. Coupled branches each hold the whole mass.
    """

    start: int
    units: Lists
    posteriors: Singles
    peaks: Singles
    masses: Singles


class Quadrature:
    """A model's likelihood of some shards on one grid. It owns the buffers, so use it serially."""

    def __init__(self, model: Model, reduction: Reduction, shards: list[Shard], grid: Grid) -> None:
        self.model, self.reduction, self.shards, self.grid = model, reduction, shards, grid
        joint = grid.layout == Layout.JOINT
        self.n_branches = 1 if joint else reduction.n_branches
        self.first_row = shards[0].responses.first_row

        self.z, outer, inner = lay_out(reduction, normal_points(grid.primary), grid.specific)
        self.theta, self.width = self.z, len(outer)
        self.prior, self.log_weights = (
            outer[None].astype(np.float32),
            np.log(inner, dtype=np.float32),
        )
        self._weights = inner.astype(np.float32)
        self.coupling: Coupling | None = None

        rows, points = int(self.first_row[-1]), self.z.shape[1]
        self.curves = aligned(rows, model.n_slots, points, dtype=np.float64)
        self.curves.fill(0)
        self.table = aligned(rows, points)
        self._scores = aligned(model.width + 1, int(model.categories.max()) * points, dtype=float)
        self._terms = aligned(points)
        self._buffers: dict[str, Singles] = {}
        self._latent_is_free = bool((model.ties[model.n_item_entries :] != FIXED).any())
        self._latent_values = b""

    def evaluate(self, values: Floats) -> Evaluation:
        model = self.model
        self.tabulate(values)
        loglik, counts = 0.0, np.zeros(self.table.shape)
        for shard in self.shards:
            inner, outer = self.forward(shard)
            weights = self._zeros("weights", *outer.shape)
            for batch in self.batches(shard, outer):
                loglik += float(self.logliks(batch).sum())
                sums.scatter(*batch.units, batch.posteriors, weights)
            counts += self._backward(shard, inner, outer, weights)

        gradient, pull = np.zeros(len(values)), np.zeros(self.z.shape)
        information = np.empty((len(model.items), model.width, model.width))
        loglik += curves.contract(
            self.first_row, model.loads, model.by_item(values), self.theta, self.curves,
            self.table, counts, self._scores, model.by_item(gradient), information, pull,
        )  # fmt: skip
        if self.coupling is not None:
            by_latent = pull.sum(axis=1), (pull * self.z).sum(axis=1), self.coupling.gradient()
            gradient[model.n_item_entries :] = np.concatenate(by_latent)
        elif self._latent_is_free:
            by_point = model.latent(values).gradient(self.z, pull)
            gradient[model.n_item_entries :] = by_point.sum(axis=1)
        return Evaluation(loglik, gradient, information)

    def tabulate(self, values: Floats) -> None:
        """Set the parameters that `forward` and `batches` work with."""
        model, latent_values = self.model, values[self.model.n_item_entries :].tobytes()
        if self.grid.layout in (Layout.COUPLED, Layout.BLENDED):
            latent, count = model.latent(values), self.grid.primary[0]
            self.theta = latent.place(self.z)
            self.coupling = Coupling(
                normal(latent, self.reduction.primary, count)
                if self.grid.layout == Layout.COUPLED
                else blended(float(latent.angles[0]), count)
            )
        elif latent_values != self._latent_values:
            self.theta, self._latent_values = model.latent(values).theta(self.z), latent_values
        curves.tabulate(
            model.family, self.first_row, model.loads, model.by_item(values), self.theta,
            self.curves, self.table,
        )  # fmt: skip

    def forward(self, shard: Shard) -> tuple[Singles, Singles]:
        """The tables that a shard's testlets list, and that its units list."""
        inner = self.table
        if shard.bundles is not None:
            inner = self._buffer("bundles", shard.bundles.n_lists, self.table.shape[1])
            sums.gather(*shard.bundles, self.table, inner)
        if shard.testlets is None:
            return inner, inner
        outer = self._buffer("testlets", shard.testlets.n_lists, self.width)
        sums.integrate_specific(*shard.testlets, inner, self._weights, self._terms, outer)
        return inner, outer

    def batches(self, shard: Shard, table: Singles) -> Iterator[Batch]:
        """Posteriors of the primary factors. A batch is overwritten by the next."""
        n_branches, units = self.n_branches, shard.units
        if n_branches < self.reduction.n_branches:
            units = Lists(units.starts[:: self.reduction.n_branches].copy(), units.rows)
        numbers = n_branches * self.width
        if self.coupling is not None:
            numbers = max(numbers, self.grid.primary[0] ** (n_branches - 1) // 16)
        size = max(_BATCH // numbers, 16)
        for start in range(0, shard.responses.n_persons, size):
            part = units.part(start * n_branches, (start + size) * n_branches)
            posteriors = self._buffer("posteriors", part.n_lists, self.width)
            peaks, masses = np.empty((2, part.n_lists), np.float32)
            sums.gather(*part, table, posteriors)
            sums.exponentiate(posteriors, peaks)
            batch = Batch(start, part, posteriors, peaks, masses)
            if self.coupling is None:
                sums.weigh(posteriors, self.prior, masses)
            else:
                self._couple(self.coupling, batch, table)
            yield batch

    def _couple(self, coupling: Coupling, batch: Batch, table: Singles) -> None:
        shape = (-1, self.n_branches, self.width)
        priors = self._buffer("priors", *batch.posteriors.shape)
        discordant = coupling.priors(batch.posteriors.reshape(shape), priors.reshape(shape))
        sums.weigh(batch.posteriors, priors, batch.masses)
        if not len(discordant):
            return
        units = (discordant[:, None] * self.n_branches + np.arange(self.n_branches)).ravel()
        logs = aligned(len(units), self.width)
        sums.gather(*batch.units.take(units), table, logs)
        below_peak = np.subtract(logs, batch.peaks[units, None], dtype=float)
        likelihoods, exact = (
            np.exp(np.maximum(below_peak, -600 / self.n_branches)),
            np.empty(logs.shape),
        )
        coupling.priors(likelihoods.reshape(shape), exact.reshape(shape))
        joint = likelihoods * exact
        masses = joint.sum(axis=1)
        batch.posteriors[units] = np.maximum(joint / masses[:, None], 1e-18)
        batch.peaks[units] += np.log(masses) / self.n_branches
        batch.masses[units] = 1

    def logliks(self, batch: Batch) -> Floats:
        """Each unit's share of its person's log-likelihood."""
        logs = np.log(batch.masses, dtype=np.float64)
        return batch.peaks + (logs if self.coupling is None else logs / self.n_branches)

    def _backward(self, shard: Shard, inner: Singles, outer: Singles, weights: Singles) -> Singles:
        if shard.testlets is not None:
            counts = self._zeros("inner counts", *inner.shape)
            sums.spread_specific(
                *shard.testlets, inner, self.log_weights, self._terms, outer, weights, counts
            )
            weights = counts
        if shard.bundles is not None:
            counts = self._zeros("item counts", *self.table.shape)
            sums.scatter(*shard.bundles, weights, counts)
            weights = counts
        return weights

    def _buffer(self, name: str, rows: int, width: int) -> Singles:
        if name not in self._buffers or len(self._buffers[name]) < rows:
            self._buffers[name] = aligned(rows, width)
        return self._buffers[name][:rows]

    def _zeros(self, name: str, rows: int, width: int) -> Singles:
        buffer = self._buffer(name, rows, width)
        buffer.fill(0)
        return buffer
