"""The joint prior of correlated branches."""

from functools import reduce

import numpy as np

from raysim.irt.arrays import Floats, Ints, Singles
from raysim.irt.grid import axis
from raysim.irt.latent import Latent


class Coupling:
    """W(q₁, q₂, …), which joins branches' likelihoods: L = Σ W · L₁(q₁) · L₂(q₂) ⋯.

    The sum is a few matrix products for a whole batch of persons, however long the test is.
    """

    def __init__(self, latent: Latent, primary: Ints, count: int) -> None:
        self._latent, self._count = latent, count
        self._linked = np.searchsorted(primary, latent.correlated)
        points, widths = axis(count)
        self._z = np.ix_(*[points] * len(primary))
        self._inverse_root = np.linalg.inv(latent.root)
        precision = np.eye(len(primary))
        precision[np.ix_(self._linked, self._linked)] = self._inverse_root.T @ self._inverse_root
        rows = zip(precision, self._z, np.ix_(*[widths] * len(primary)), strict=True)
        logs = sum(width - z * sum(map(np.multiply, row, self._z)) / 2 for row, z, width in rows)
        weights = np.exp(logs - np.max(logs))
        # The floor keeps float32 products normal numbers.
        self._weights = np.maximum(weights / weights.sum(), 1e-18)
        self._matrix = self._weights.astype(np.float32).reshape(count, -1)
        self._counts = np.zeros(self._matrix.shape)

    def priors(self, likelihoods: Singles, out: Singles) -> None:
        """Each branch's prior given the other branches' responses, as [person, branch, point]."""
        n, n_branches, count = len(likelihoods), likelihoods.shape[1], self._count
        first, *others = likelihoods[:, :, :count].swapaxes(0, 1)
        rest = reduce(lambda a, b: (a[:, :, None] * b[:, None, :]).reshape(n, -1), others)
        out[:, :, count:] = 0
        np.matmul(rest, self._matrix.T, out=out[:, 0, :count])
        given_first = (first @ self._matrix).reshape(n, *[count] * len(others))
        for branch in range(1, n_branches):
            tensor = np.moveaxis(given_first, branch, 1)
            for other in reversed(others[: branch - 1] + others[branch:]):
                tensor = tensor.reshape(n, -1, count) @ other[:, :, None]
            out[:, branch, :count] = tensor.reshape(n, count)
        masses = np.einsum("nq,nq->n", first, out[:, 0, :count])
        self._counts += (first / masses[:, None]).T @ rest

    def gradient(self) -> Floats:
        """The derivative by the angles, for all persons seen so far."""
        counts = self._counts.reshape(self._weights.shape) * self._weights
        excess = counts - counts.sum() * self._weights
        z = [self._z[k] for k in self._linked]
        moments = np.array([[(excess * a * b).sum() for a in z] for b in z])
        by_root = self._inverse_root.T @ self._inverse_root @ moments @ self._inverse_root.T
        return (self._latent.root_changes * by_root).sum(axis=(1, 2))  # type: ignore[no-any-return]
