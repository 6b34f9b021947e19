"""Each person's likelihood at a point of their own, and the modes that Newton's method finds."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from raysim.irt import progress
from raysim.irt.arrays import Floats
from raysim.irt.data.sample import Sample
from raysim.irt.kernels import algebra
from raysim.irt.kernels import points as kernels
from raysim.irt.kernels.lanes import LANES, aligned, padded
from raysim.irt.model.model import Model

_TOLERANCE, _MOST_STEPS = 1e-4, 200


class Local(NamedTuple):
    """A function of each person's point: its value, gradient and negative Hessian.

    Persons lie on the last axis of every array in this module.
    """

    value: Floats
    gradient: Floats
    curvature: Floats


class Points:
    """The responses of a batch of persons, as the tiles of `kernels.points`."""

    def __init__(self, model: Model, sample: Sample) -> None:
        self.model, self.sample = model, sample
        self.n_tiles = padded(sample.n_persons) // LANES
        most = min(self.n_tiles * sample.n_items, len(sample.lists.listed))
        self.starts, items = np.empty(self.n_tiles + 1, np.int64), np.empty(most, np.int32)
        self._codes = aligned(most, LANES)
        kernels.tile(
            *sample.lists, sample.item_of_row, sample.first_row,
            np.full(sample.n_items, -1), self.starts, items, self._codes,
        )  # fmt: skip
        self.items = items[: self.starts[-1]]
        self._curves = aligned(
            int(model.items.categories.max()), model.items.n_curves, LANES, dtype=float
        )

    def observe(self, values: Floats, theta: Floats, scores: Floats | None = None) -> Local:
        """The log-likelihood. `scores[item, slot, lane]` gains the items' derivatives."""
        (value, gradient, curvature), n = self._blank(), theta.shape[1]
        scores = np.empty((0, 0, 0)) if scores is None else scores
        kernels.observe(*self._arguments(values, theta), value, gradient, curvature, scores)  # type: ignore[call-arg]
        return Local(value[:n], gradient[:, :n], curvature[..., :n])

    def logliks(self, values: Floats, theta: Floats) -> Floats:
        """That alone, without its derivatives."""
        value, none = np.zeros(self.n_tiles * LANES), np.empty((0, 0, 0))
        kernels.observe(*self._arguments(values, theta), value, np.empty((0, 0)), none, none)  # type: ignore[call-arg]
        return value[: theta.shape[1]]

    def jeffreys(self, values: Floats, theta: Floats, ridge: float) -> Local:
        """½ log det I and its gradient, with the Fisher information I as the curvature."""
        arguments, n = self._arguments(values, theta), theta.shape[1]
        (_, unused, information), (_, gradient, again) = self._blank(), self._blank()
        kernels.expect(*arguments, again, unused, information)  # type: ignore[call-arg]
        information += ridge * np.eye(len(theta))[:, :, None]
        inverse, pivots = invert(information)
        kernels.expect(*arguments, inverse, gradient, again)  # type: ignore[call-arg]
        return Local(np.log(pivots).sum(axis=0)[:n] / 2, gradient[:, :n], information[..., :n])

    def _blank(self) -> Local:
        size, n = len(self.model.factors), self.n_tiles * LANES
        return Local(np.zeros(n), np.zeros((size, n)), np.zeros((size, size, n)))

    def _arguments(self, values: Floats, theta: Floats) -> Any:
        model, whole = self.model, np.zeros((len(theta), self.n_tiles * LANES))
        whole[:, : theta.shape[1]] = theta
        entries = model.entries
        items = *model.items.rows, model.items.loads, entries.slopes(values), entries.own(values)
        self._curves.fill(0)
        return *items, self.starts, self.items, self._codes, whole, self._curves


Target = Callable[[Points, Floats], Local]


def log_posterior(model: Model, values: Floats) -> Target:
    """The log posterior of the standard normal z, which exists even where θ's is singular."""
    population = model.entries.population(values)
    scale, identity = population.scale, np.eye(len(model.factors))[:, :, None]

    def target(points: Points, z: Floats) -> Local:
        loglik, gradient, information = points.observe(
            values, population.theta(z, points.sample.covariates)
        )
        prior = np.einsum("fn,fn->n", z, z) / 2
        curvature = transformed(scale.T, information) + identity
        return Local(loglik - prior, scale.T.dot(gradient) - z, curvature)

    return target


def find_modes(
    target: Target,
    points: Points,
    start: Floats,
    steps: int = _MOST_STEPS,
    tolerance: float = _TOLERANCE,
) -> tuple[Floats, Floats]:
    """Each person's maximum, and the inverse of the curvature there."""
    x, here = start.copy(), target(points, start)
    length = np.ones(x.shape[1])
    while True:
        progress.report()
        inverse, pivots = invert(here.curvature)
        newton = np.einsum("fgn,gn->fn", inverse, here.gradient)
        # Guessing can make a likelihood convex in places. Go uphill there.
        step = np.where((pivots > 0).all(axis=0), newton, here.gradient)
        size = np.abs(step).max(axis=0)
        unfinished = np.flatnonzero(size * length > tolerance)
        if not steps or not len(unfinished):
            return x + step * (size < tolerance), inverse
        if 4 * len(unfinished) < len(size):
            few = Points(points.model, points.sample.take(unfinished))
            x += step * (size < tolerance)
            x[:, unfinished], inverse[..., unfinished] = find_modes(
                target, few, x[:, unfinished], steps, tolerance
            )
            return x, inverse
        trial = x + step * (length / np.maximum(size, 1))
        there = target(points, trial)
        rose = there.value >= here.value - 1e-12
        for old, new in zip((x, *here), (trial, *there), strict=True):
            np.copyto(old, new, where=rose)
        length, steps = np.where(rose, 1, length / 2), steps - 1


def invert(matrices: Floats) -> tuple[Floats, Floats]:
    """The inverses of symmetric matrices [row, column, person], and their pivots."""
    inverses, pivots = matrices.copy(), np.empty(matrices.shape[1:])
    algebra.invert(inverses, pivots)
    return inverses, pivots


def transformed(scale: Floats, matrices: Floats) -> Floats:
    """S M S′ for each symmetric matrix M of [row, column, person]."""
    size = len(scale)
    half = scale.dot(matrices.reshape(size, -1)).reshape(matrices.shape)
    return scale.dot(half.swapaxes(0, 1).reshape(size, -1)).reshape(matrices.shape)  # type: ignore[no-any-return]


def batch_size(model: Model) -> int:
    """Persons for one `Points`, so that their matrices take a few megabytes."""
    return max(LANES, min(4096, 2**19 // len(model.factors) ** 2))
