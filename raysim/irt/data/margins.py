"""The means, variances and covariances of item scores in a sample."""

from dataclasses import dataclass

import numpy as np

from raysim.irt.arrays import Floats
from raysim.irt.data.sample import Sample


@dataclass(frozen=True, eq=False)
class Margins:
    """Sums over the persons who have both of [item, item], where item 0 is the constant 1."""

    persons: Floats
    products: Floats
    sums: Floats
    squares: Floats

    @classmethod
    def of(cls, sample: Sample) -> "Margins":
        totals = np.zeros((4, sample.n_items + 1, sample.n_items + 1))
        for part in sample.parts(2048):
            codes = part.matrix()
            y = np.ones((len(codes), codes.shape[1] + 1), np.float32)
            y[:, 1:] = np.maximum(codes, 0)
            products = y.T @ y
            if part.density == 1:
                totals += np.broadcast_arrays(
                    len(y), products, products[:, :1], products.diagonal()[:, None]
                )
            else:
                has = np.column_stack(((codes >= 0).any(axis=1), codes >= 0)).astype(np.float32)
                y[:, 0] = has[:, 0]
                totals += has.T @ has, y.T @ y, y.T @ has, (y * y).T @ has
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
