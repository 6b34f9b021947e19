"""A cheap approximation to the inverse information, for the optimiser to start each step from."""

from collections.abc import Callable

import numpy as np

from raysim.irt.arrays import Floats, Ints
from raysim.irt.kernels import algebra
from raysim.irt.kernels.curves import GPCM, GUESSING
from raysim.irt.parameters import Parameters

Preconditioner = Callable[[Floats], Floats]

_MOST_EXPANDED = 8


class ExpandedEm:
    """A step with this is that of parameter-expanded EM (Liu, Rubin & Wu, 1998), to first order.

    EM's step is the inverse of the complete information, which is a small block for each item. It
    crawls along two directions for each factor, which shift and stretch its scale: all items move
    together there, and only the prior on θ resists. Those get a step of their own.
    """

    def __init__(self, parameters: Parameters, primary: Ints, n_persons: float) -> None:
        model, home = parameters.model, parameters.home
        width, depth = model.width, model.loads.shape[1]
        self._shape = (width, width, int(home.max()) // width + 1)

        # A tied parameter lies in the block of the first item that has it.
        item, slot = np.divmod(home, width)
        self._places = np.array((slot, item)).T.copy()
        homes = np.full(len(model.ties), -1)
        homes[parameters.entries] = home[parameters.number]
        block, row = np.divmod(model.by_item(homes)[:, :, None], width)
        self._targets = np.empty((len(block), width, width, 3), np.int64)
        self._targets[..., 0], self._targets[..., 1] = row, row.swapaxes(1, 2)
        self._targets[..., 2] = np.where(block == block.swapaxes(1, 2), block, -1)

        # Along both directions, a parameter moves by a multiple of its item's slope on the factor.
        item = np.where(parameters.is_latent, 0, item)
        on = model.loads[item] == primary[:_MOST_EXPANDED, None, None]
        column, loads = on.argmax(axis=2), on.any(axis=2) & ~parameters.is_latent
        steps = np.maximum(slot - depth + 1, 0)
        shifts = (
            steps if model.family == GPCM else steps == 1 if model.family == GUESSING else steps > 0
        )
        self._sources = item * width + column
        self._multiples = np.stack((loads * shifts, loads * (slot == column) * 0.5**0.5))
        self._n_persons = n_persons * len(on) / max(loads.any(axis=1).sum(), 1)

    def __call__(self, values: Floats, information: Floats, diagonal: Floats) -> Preconditioner:
        """From the items' complete `information`, and a `diagonal` to add to it."""
        directions = (values[self._sources] * self._multiples).reshape(-1, len(diagonal))

        def precondition(gradient: Floats) -> Floats:
            step = gradient.copy()
            algebra.expanded_em_step(
                self._targets.reshape(-1, 3), information.ravel(), self._places, diagonal,
                directions, self._n_persons, np.zeros(self._shape), np.empty(self._shape[1:]), step,
            )  # fmt: skip
            return step

        return precondition
