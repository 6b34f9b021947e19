"""The distribution of sum scores that a model implies, and the abilities that they point to."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from raysim.irt import progress
from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.integration.prior import prior_points
from raysim.irt.kernels.curves import LOG_P
from raysim.irt.model.curves import trace
from raysim.irt.model.model import Model

_SCATTERED_POINTS, _STEP_SIZE = 2**11, 2**18
# Below this, the transform's rounding would show in a probability.
_LEAST = 1e-13

Complex = NDArray[np.complex128]


class SumScores:
    """Sums are keyed: an item whose slope is negative counts the other way round.

    A sum's characteristic function is the product of its items'. So an item is taken out by one
    division, where Lord and Wingersky's recursion would start again.
    """

    def __init__(self, model: Model, longest: int) -> None:
        """For sums of up to so many items."""
        items = model.items
        self._items, self._points = items, prior_points(model, longest, _SCATTERED_POINTS)
        self._chances = np.exp(trace(model, self._points.theta)[:, LOG_P])
        item, category = items.item_of_row, items.category_of_row
        falls = model.directions[item] < 0
        self.score_of_row: Ints = np.where(falls, items.categories[item] - 1 - category, category)

    def with_rows(self, chosen: Bools) -> Floats:
        """P(a row's response, and a sum of the `chosen` items), as [row of those items, sum]."""
        rows, parts = chosen[self._items.item_of_row], []
        item = (chosen.cumsum() - 1)[self._items.item_of_row[rows]]
        weighted = self._chances[rows] * self._points.weights
        for phases, each, whole in self._transforms(chosen):
            parts.append((weighted[:, None] @ (whole / each)[item])[:, 0] * phases)
        return self._inverted(np.hstack(parts), chosen)

    def abilities(self, chosen: Bools, factor: int) -> tuple[Floats, Floats]:
        """A primary factor's posterior mean and SD, given each sum of the `chosen` items."""
        powers = self._points.weights * self._points.theta[factor] ** np.arange(3)[:, None]
        parts = [powers @ whole[0] for _, _, whole in self._transforms(chosen)]
        mass, first, second = self._inverted(np.hstack(parts), chosen)
        mass = np.where(mass > 10 * _LEAST, mass, np.nan)
        return first / mass, np.sqrt(second / mass - (first / mass) ** 2)

    def _transforms(self, chosen: Bools) -> Iterator[tuple[Complex, Complex, Complex]]:
        """At successive frequencies: each row's phase, each item's function [item, point,
        frequency], and the sum's, given the primary factors and that item's specific one."""
        rows, length = chosen[self._items.item_of_row], self._length(chosen)
        chances, scores = self._chances[rows], self.score_of_row[rows]
        item = (chosen.cumsum() - 1)[self._items.item_of_row[rows]]
        by_score = np.zeros((item[-1] + 1, chances.shape[1], scores.max() + 1), complex)
        by_score[item, :, scores] = chances
        inner, step = self._points.inner, _STEP_SIZE // chances.size + 1
        labels, block = np.unique(self._points.blocks[chosen], return_inverse=True)
        for start in range(0, length // 2 + 1, step):
            progress.report()
            frequencies = np.arange(start, min(start + step, length // 2 + 1))
            phases = np.exp(-2j * np.pi / length * np.outer(range(by_score.shape[2]), frequencies))
            each = (by_score.reshape(-1, len(phases)) @ phases).reshape(*by_score.shape[:2], -1)
            if len(inner) == 1:
                yield phases[scores], each, each.prod(axis=0, keepdims=True)
                continue
            own = np.array([each[block == b].prod(axis=0) for b in range(len(labels))])
            own = own.reshape(len(labels), len(inner), -1)
            blocks = inner @ own
            whole = own * (blocks.prod(axis=0) / blocks)[:, None]
            yield phases[scores], each, whole[block].reshape(each.shape)

    def _inverted(self, transformed: Complex, chosen: Bools) -> Floats:
        return np.fft.irfft(transformed, self._length(chosen))[:, : self._highest(chosen) + 1]

    def _highest(self, chosen: Bools) -> int:
        return int((self._items.categories[chosen] - 1).sum())

    def _length(self, chosen: Bools) -> int:
        """An odd one lacks the frequency at which an even chance has the function 0."""
        return (self._highest(chosen) + 1) | 1
