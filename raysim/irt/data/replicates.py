"""Replicate weights, whose estimates' spread is the sampling variance."""

from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Floats, Ints, Singles

_PERSONS_FOR_FACTORS = 20_000


class Replicates(NamedTuple):
    """`ratios[replicate, person]` multiply the full weights. An estimate's variance is the sum of
    its replicates' squared deviations from it, each times its factor."""

    ratios: Singles
    factors: Floats

    @classmethod
    def of(cls, ratios: Singles, factor: float | None = None) -> "Replicates":
        """Without a factor, that of the scheme which the ratios show.

        In every scheme, a person's Σ factor · (ratio − 1)² is 1. That gives (R − 1) / R for a
        jackknife of R units, and 1 / (R (1 − ρ)²) for Fay's method. Adjustments for nonresponse
        blur it, so a replicate takes the median of the persons whom it moves.
        """
        if factor is not None:
            return cls(ratios, np.full(len(ratios), factor))
        step = -(-ratios.shape[1] // _PERSONS_FOR_FACTORS)
        squares = (ratios[:, ::step].astype(float) - 1) ** 2
        totals = squares.sum(axis=0)
        order = totals.argsort()
        running = squares[:, order].cumsum(axis=1)
        medians = totals[order][(running < running[:, -1:] / 2).sum(axis=1)]
        return cls(ratios, np.divide(1, medians, np.zeros(len(ratios)), where=running[:, -1] > 0))

    @classmethod
    def paired(cls, zone: Ints, half: Ints) -> "Replicates":
        """The jackknife of TIMSS and PIRLS: each half of a zone in turn counts double."""
        ratios = np.ones((zone.max() + 1, 2, len(zone)), np.float32)
        ratios[zone, :, np.arange(len(zone))] = 2 * (half[:, None] == np.arange(2))
        return cls.of(ratios.reshape(-1, len(zone)), 0.5)

    def covariance(self, deviations: Floats) -> Floats:
        """From `deviations[replicate, quantity]`."""
        return np.asarray((deviations.T * self.factors) @ deviations)
