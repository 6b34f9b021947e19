"""Approximations to the inverse information, for the optimiser to start each step from."""

from collections.abc import Callable

import numpy as np

from raysim.irt.arrays import Bools, Floats
from raysim.irt.integration.integrator import Evaluation
from raysim.irt.integration.likelihood import Likelihood
from raysim.irt.kernels import algebra
from raysim.irt.model.free import FreeParameters

Preconditioner = Callable[[Floats], Floats]

_MOST_EXPANDED = 32
_IMMOVABLE = 1e15


class ExpandedEm:
    """A step with this is that of parameter-expanded EM (Liu, Rubin & Wu, 1998), to first order.

    EM's step is the inverse of the complete information, which is a small block for each item. It
    crawls along two directions for each factor, which shift and stretch its scale: all items move
    together there, and only the prior on θ resists. Those get a step of their own.
    """

    def __init__(self, free: FreeParameters, likelihood: Likelihood) -> None:
        items, entries = free.model.items, free.model.entries
        self._free, n_slots = free, entries.by_item.shape[1]
        n_persons = likelihood.sample.n_persons
        self._diagonal = free.prior_precision + free.of_population * (n_persons / 2)

        # A tied parameter lies in the block of the first item that has it, and one of the
        # population in a block of its own.
        block = np.where(
            free.of_population, free.item.max() + np.cumsum(free.of_population), free.item
        )
        slot = entries.slot[free.first_entry]
        self._shape = n_slots, n_slots, int(block.max()) + 1
        self._places = np.array((slot, block)).T.copy()
        numbers = free.number[entries.by_item][:, :, None]
        owner = np.where(numbers >= 0, block[numbers], -1)
        self._targets = np.empty((len(items), n_slots, n_slots, 3), np.int64)
        self._targets[..., 0], self._targets[..., 1] = slot[numbers], slot[numbers].mT
        self._targets[..., 2] = np.where(owner == owner.mT, owner, -1)

        # Along both directions, a parameter moves by a multiple of its item's slope on the factor.
        on = items.loads[free.item] == likelihood.reduction.primary[:_MOST_EXPANDED, None, None]
        column, loads = on.argmax(axis=2), on.any(axis=2) & ~free.of_population
        self._slopes = entries.by_item[free.item, column]
        shifts = entries.column(0, items.shifts, 0, 0, 0)[free.first_entry]
        stretches = 0.5**0.5 * (self._slopes == free.first_entry)
        self._multiples = np.array((loads * shifts, loads * stretches))
        self._resistance = likelihood.persons_per_branch * len(on) / max(loads.any(axis=1).sum(), 1)
        self._angles = np.flatnonzero(free.is_angle)

    def __call__(self, values: Floats, evaluation: Evaluation, pinned: Bools) -> Preconditioner:
        diagonal, angles = self._diagonal + _IMMOVABLE * pinned, self._angles
        directions = (values[self._slopes] * self._multiples).reshape(-1, len(diagonal))

        def precondition(gradient: Floats) -> Floats:
            step = gradient.copy()
            algebra.expanded_em_step(
                self._targets.reshape(-1, 3), evaluation.item_information.ravel(), self._places,
                diagonal, directions, self._resistance, np.zeros(self._shape),
                np.empty(self._shape[1:]), step,
            )  # fmt: skip
            if len(angles) > 1:
                numbers = self._free.model.entries.angles(self._free.number)
                owns = numbers[:, None] == angles
                matrix = owns.T @ evaluation.angle_information() @ owns
                step[angles] = np.linalg.solve(matrix, gradient[angles]) * ~pinned[angles]
            return step

        return precondition


class CrossProduct:
    """The inverse of the cross-product information, with the priors', made safe to step with.

    The product is nearly singular along a ridge. It also vanishes for an SD or angle at its
    boundary, where the true curvature is of the order √n.
    """

    def __init__(self, free: FreeParameters, product: Floats, n_persons: int) -> None:
        ridge = 1e-4 * product.diagonal() + 0.01 + free.of_population * n_persons**0.5 / 4
        self._matrix = product + np.diag(free.prior_precision + ridge)
        self._pinned = np.zeros(free.size, bool)
        self.inverse = np.linalg.inv(self._matrix)

    def __call__(self, values: Floats, evaluation: Evaluation, pinned: Bools) -> Preconditioner:
        if (pinned != self._pinned).any():
            self._pinned = pinned
            self.inverse = np.linalg.inv(self._matrix + np.diag(_IMMOVABLE * pinned))
        return self.inverse.dot
