"""The means, variances and covariances of item scores in a sample."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysim.irt.arrays import Floats
from raysim.irt.data.sample import Sample, weighted


@dataclass(frozen=True, eq=False)
class Margins:
    """Weighted sums over the persons who have both of [item, item]. Item 0 is the constant 1."""

    persons: Floats
    products: Floats
    sums: Floats
    squares: Floats

    @classmethod
    def of(cls, sample: Sample) -> "Margins":
        return cls.of_scores(sample.n_items, ((part, part.matrix()) for part in sample.parts(2048)))

    @classmethod
    def of_scores(cls, n_items: int, parts: Iterable[tuple[Sample, NDArray[Any]]]) -> "Margins":
        """From runs of persons with any `scores[person, item]`, which count where they answered."""
        totals = np.zeros((4, n_items + 1, n_items + 1))
        for part, scores in parts:
            has = np.ones((len(scores), n_items + 1), np.float32)
            if part.density < 1:
                has[:, 0], has[:, 1:] = part.lists.lengths > 0, part.matrix() >= 0
            y = has.copy()
            y[:, 1:] *= scores
            counted = weighted(y, part.weights)
            products = counted.T @ y
            if part.density == 1:
                totals += np.broadcast_arrays(
                    products[0, 0], products, products[:, :1], products.diagonal()[:, None]
                )
            else:
                persons = weighted(has, part.weights).T @ has
                totals += persons, products, counted.T @ has, (counted * y).T @ has
        return cls(*totals)

    @property
    def covariances(self) -> Floats:
        """Between items, each from the persons who have both."""
        with np.errstate(invalid="ignore"):
            return ((self.products - self.sums * self.sums.T / self.persons) / self.persons)[1:, 1:]

    @property
    def correlations(self) -> Floats:
        with np.errstate(invalid="ignore", divide="ignore"):
            variances = (self.squares / self.persons - (self.sums / self.persons) ** 2)[1:, 1:]
            return self.covariances / np.sqrt(variances * variances.T)
