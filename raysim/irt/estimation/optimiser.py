"""Preconditioned L-BFGS ascent."""

import math
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from raysim.irt.arrays import Bools, Floats
from raysim.irt.estimation.preconditioning import Preconditioner
from raysim.irt.kernels import algebra

_MEMORY, _LONGEST_STEP, _MOST_HALVINGS = 24, 1.5, 20

Evaluated = TypeVar("Evaluated")


class Point(NamedTuple, Generic[Evaluated]):
    """An objective at x. A `pinned` parameter is at a limit, and its gradient counts as zero.

    `inward` marks those that it would have moved back.
    """

    x: Floats
    values: Floats
    value: float
    gradient: Floats
    evaluation: Evaluated
    pinned: Bools
    inward: Bools


Objective = Callable[[Floats], Point[Evaluated] | None]


class Lbfgs:
    """L-BFGS that starts each step from a preconditioner instead of the identity.

    SciPy's takes none, and needs several times the evaluations without. The remembered steps stay
    useful when the caller changes the grid or the preconditioner between calls to `step`.
    """

    def __init__(self, limit: Floats) -> None:
        size = len(limit)
        self._limit = limit
        self._steps, self._changes = np.empty((2, _MEMORY, size))
        self._shares = np.empty(_MEMORY)
        self._count = 0
        self.direction = np.zeros(size)
        self.decrement = math.inf

    def forget(self) -> None:
        self._count = 0

    def step(
        self,
        objective: Objective[Evaluated],
        point: Point[Evaluated],
        precondition: Preconditioner,
        tolerance: float,
    ) -> Point[Evaluated] | None:
        """A higher point. None if no step helps, or the `decrement` g′H⁻¹g is within tolerance."""
        direction = point.gradient.copy()
        algebra.deflate(self._steps, self._changes, self._count, direction, self._shares)
        direction = precondition(direction)
        algebra.inflate(self._steps, self._changes, self._count, direction, self._shares)
        self.direction = direction
        self.decrement = float(direction @ point.gradient)
        if self.decrement < tolerance:
            return None
        better = _search(objective, point, direction, self.decrement, self._reach(point))
        if better is None:
            if not self._count:
                return None
            self.forget()
            return self.step(objective, point, precondition, tolerance)
        step, change = better.x - point.x, point.gradient - better.gradient
        if (better.pinned != point.pinned).any():
            self.forget()
        elif (curvature := float(step @ change)) > 0:
            row, scale = self._count % _MEMORY, curvature**-0.5
            self._steps[row], self._changes[row] = step * scale, change * scale
            self._count += 1
        return better

    def _reach(self, point: Point[Evaluated]) -> float:
        """How much of the direction to try: not far, and no further than the first limit."""
        size, distance = np.abs(self.direction), np.abs(point.x)
        if (size < np.minimum(self._limit - distance, _LONGEST_STEP)).all():
            return 1.0
        length = min(1.0, _LONGEST_STEP / float((size / (1 + distance / 4)).max()))
        if (beyond := (distance + length * size > self._limit) & ~point.pinned).any():
            room = self._limit - point.x * np.sign(self.direction)
            length = min(length, float((room[beyond] / size[beyond]).min()))
        return length


def _search(
    objective: Objective[Evaluated],
    point: Point[Evaluated],
    direction: Floats,
    slope: float,
    length: float,
) -> Point[Evaluated] | None:
    """Backtrack until the objective rises."""
    noise = 2e-5 * math.sqrt(abs(point.value) + 1)
    for _ in range(_MOST_HALVINGS):
        trial = objective(point.x + length * direction)
        if trial is None or not math.isfinite(trial.value):
            length /= 2
            continue
        gain = trial.value - point.value
        if abs(gain) < noise:  # Lost in float32 rounding, while the slopes are still exact.
            gain = length * (slope + float(direction @ trial.gradient)) / 2
        if gain > 1e-4 * length * slope:
            return trial
        length *= max(0.1, length * slope / (2 * (length * slope - gain)))
    return None
