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
        self._parameters, self._shape = parameters, (width, width, int(home.max()) // width + 1)

        # A tied parameter lies in the block of the first item that has it.
        n_blocks, (item, slot) = self._shape[2], np.divmod(home, width)
        self._places = slot * n_blocks + item
        self._diagonals = self._places + slot * width * n_blocks
        homes = np.full(len(model.ties), -1)
        homes[parameters.entries] = home[parameters.number]
        block, row = np.divmod(model.by_item(homes)[:, :, None], width)
        together = (block == block.swapaxes(1, 2)) & (block >= 0)
        targets = (row * width + row.swapaxes(1, 2)) * n_blocks + block
        self._targets = np.where(together, targets, width * width * n_blocks).ravel()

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
        shape, places = self._shape, self._places
        size = shape[0] * shape[1] * shape[2]
        flat = np.asarray(np.bincount(self._targets, information.ravel(), size + 1)[:size], float)
        flat[self._diagonals] += diagonal
        flat.reshape(-1, shape[2])[:: shape[0] + 1] += 0.01
        blocks = flat.reshape(shape)
        algebra.invert(blocks, np.empty(shape[1:]))
        directions = (values[self._sources] * self._multiples).reshape(-1, len(places))
        resistance = self._n_persons + directions**2 @ diagonal

        def precondition(gradient: Floats) -> Floats:
            spread = np.zeros(shape[1:])
            spread.ravel()[places] = gradient
            by_item = np.einsum("vwb,wb->vb", blocks, spread).ravel()[places]
            return np.asarray(by_item + (directions @ gradient / resistance) @ directions)

        return precondition
