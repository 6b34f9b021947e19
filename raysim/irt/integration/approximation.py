"""Persons' normal approximations by expectation propagation, batch by batch."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from raysim.irt import progress
from raysim.irt.arrays import Floats, Singles
from raysim.irt.data.lists import Lists
from raysim.irt.data.sample import weighted
from raysim.irt.integration.grid import Grid
from raysim.irt.integration.shards import Shard
from raysim.irt.integration.sites import Sites
from raysim.irt.kernels import propagation, sums
from raysim.irt.kernels.lanes import LANES, Buffers, aligned, padded
from raysim.irt.model.curves import Curves
from raysim.irt.model.model import Model

# Persons go through in batches of about this many numbers.
_BATCH = 2**19
# What is left after the last sweep moves the estimates by a small part of this many SEs.
_TOLERANCE = 0.1
# An easy fit takes no more evaluations than this. A longer one has flat directions, along which
# what is left would keep it from coming to rest, so each further evaluation leaves less.
_EASY, _TIGHTENING, _LEAST_SHARE = 16, 0.7, 0.02
# Sweeps in float32 get no closer than this.
_ROUNDING = 1e-5


@dataclass(frozen=True, eq=False)
class Approximation:
    """Some persons of a shard. See `kernels.propagation`.

    `logs` and `tilted` have a row for each person and site. The rest have persons on the last axis.
    """

    shard: Shard
    units: Lists
    logs: Singles
    tilted: Singles
    directions: Singles
    tau: Singles
    nu: Singles
    constants: Singles
    mean: Singles
    covariance: Singles
    logliks: Singles
    weights: Floats | None
    covariates: Floats | None

    def weighted(self, by_person: Singles) -> Singles:
        return weighted(by_person, self.weights, -1)

    @cached_property
    def site_means(self) -> Singles:
        return self.directions @ self.mean

    @cached_property
    def by_sites(self) -> Singles:
        """The derivative of the log-likelihood by a shift of each site's variable."""
        return self.nu - self.tau * self.site_means

    @cached_property
    def with_factors(self) -> Singles:
        """The covariance of each site's variable with each factor, as [site, factor, person]."""
        return np.tensordot(self.directions, self.covariance, 1)


class Approximations:
    """A model on the even points of one grid. `tabulate` sets the values for `batches`.

    Each person's sites are kept, so that the next values start from them.
    """

    def __init__(self, model: Model, shards: list[Shard], grid: Grid) -> None:
        self.model, self._shards = model, shards
        self.points = np.linspace(-grid.reach, grid.reach, grid.primary[0])
        self.curves = Curves(model.items, len(self.points))
        self._buffers, self.n_evaluations = Buffers(), 0
        self.n_persons = sum(shard.sample.n_persons for shard in shards)
        self._kept: dict[tuple[Shard, int], Singles] = {}

    def tabulate(self, values: Floats) -> Sites:
        self.sites = Sites(self.model.at(values))
        self.curves.tabulate(self.sites.predictors(self.points), self.model.entries.own(values))
        return self.sites

    def batches(self, counts: Floats | None = None) -> Iterator[Approximation]:
        """A batch is overwritten by the next. In the end `counts` has what `count` was given."""
        for shard in self._shards:
            self._weights = self._buffers.zeros("weights", shard.n_rows, len(self.points))
            yield from self._batches(shard)
            if counts is not None:
                counts += shard.unbundled(self._weights, self._buffers)

    def count(self, batch: Approximation, weights: Singles) -> None:
        """Add weights like `batch.tilted` to the rows that each person has on each site."""
        sums.scatter(*batch.units, weighted(weights, batch.weights), self._weights)

    def _batches(self, shard: Shard) -> Iterator[Approximation]:
        sites, buffers, n_points = self.sites, self._buffers, len(self.points)
        n_sites, n_factors = sites.directions.shape
        table = shard.bundled(self.curves.log_p, buffers)
        directions = sites.directions.astype(np.float32)
        loads = np.maximum(sites.loads, 0)
        weights = np.take_along_axis(directions, loads, axis=1) * (sites.loads >= 0)
        prior = self.points.astype(np.float32), loads, weights
        correlation = sites.model.population.correlation.astype(np.float32)
        scratch = aligned(n_factors + 2, n_factors, LANES), aligned(propagation.N_WORK, LANES)
        share = max(_TIGHTENING ** max(self.n_evaluations - _EASY, 0), _LEAST_SHARE)
        tolerance = max(share * _TOLERANCE / self.n_persons**0.5, _ROUNDING)
        size = padded(_BATCH // (n_sites * max(n_points, n_factors)) + 1)
        for start in range(0, shard.sample.n_persons, size):
            progress.report()
            units = shard.units.part(start * n_sites, (start + size) * n_sites)
            n = units.n_lists // n_sites
            if (shard, start) not in self._kept:
                self._kept[shard, start] = np.zeros((3, n_sites, padded(n)), np.float32)
            kept = self._kept[shard, start]
            logs, tilted = buffers.empty("tables", 2, padded(n) * n_sites, n_points)
            logs[units.n_lists :] = 0
            sums.gather(*units, table, logs)
            moments = buffers.empty("moments", n_factors + 1, n_factors, padded(n))
            logliks = np.empty(padded(n), np.float32)
            of_persons = _, covariates = shard.sample.of_persons(slice(start, start + size))
            moments[-1] = 0
            if covariates is not None:
                moments[-1, :, :n] = sites.model.population.shifts(covariates).T
            propagation.propagate(
                logs, *prior, correlation, tolerance, kept, *scratch,
                tilted, moments, logliks,
            )  # fmt: skip
            sums.weigh(tilted, np.ones((1, n_points), np.float32), np.empty(len(logs), np.float32))
            tau, nu, constants = kept[:, :, :n]
            yield Approximation(
                shard, units, logs[: units.n_lists], tilted[: units.n_lists], directions,
                tau, nu, constants, moments[-1, :, :n], moments[:-1, :, :n], logliks[:n],
                *of_persons,
            )  # fmt: skip
