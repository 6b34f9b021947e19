"""Finding the structure in a loading pattern that makes its integral cheap."""

from dataclasses import dataclass

import numpy as np

from raysim.irt.arrays import Bools, Ints
from raysim.irt.model.model import Model


@dataclass(frozen=True, eq=False)
class Reduction:
    """How a model's factors and items fall apart.

    A *specific* factor correlates with nothing, and no item has two. Given the other, *primary*
    factors, each is a one-dimensional integral over its testlet (Gibbons & Hedeker 1992; Cai 2010).
    If each testlet or item then touches only one primary factor, the likelihood is a product of one
    *branch* for each. Otherwise there is a single branch that needs them all.

    Items of the same `block` are integrated together: a testlet, or the rest of a branch. Block b
    is the testlet of `specific[b]` while there is one.
    """

    primary: Ints
    specific: Ints
    block: Ints
    branch: Ints
    n_branches: int

    @classmethod
    def of_branches(cls, branch: Ints, n_branches: int) -> "Reduction":
        """Each item has just one variable, that of its branch."""
        return cls(np.arange(n_branches), np.arange(0), branch, branch, n_branches)

    @property
    def factorises(self) -> bool:
        return self.n_branches == len(self.primary)


def reduce(model: Model) -> Reduction:
    if model.items.depth == 1:
        return Reduction.of_branches(model.items.loads.ravel(), len(model.factors))

    is_specific = _specific_factors(model)
    primary, specific = np.flatnonzero(~is_specific), np.flatnonzero(is_specific)
    on_primary, testlets = model.items.pattern[:, primary], model.items.pattern[:, specific]
    # An item needs every primary factor that any item of its testlet needs.
    needs = on_primary | (testlets @ (testlets.T @ on_primary))
    factorises = needs.sum(axis=1).max() == 1
    branch = (needs.argmax(axis=1) * factorises).astype(np.int32)
    block = np.where(
        testlets.any(axis=1), testlets @ np.arange(len(specific)), len(specific) + branch
    )
    return Reduction(
        primary, specific, block.astype(np.int32), branch, len(primary) if factorises else 1
    )


def _specific_factors(model: Model) -> Bools:
    """Take the smallest factors first, so that a general factor stays primary."""
    is_specific = np.zeros(len(model.factors), bool)
    taken = np.zeros(len(model.items), bool)
    crossed = model.items.loads[:, 1] >= 0
    for factor in np.argsort(model.items.pattern.sum(axis=0), kind="stable"):
        members = model.items.pattern[:, factor]
        if factor not in model.correlated and crossed[members].any() and not taken[members].any():
            is_specific[factor] = True
            taken |= members
    return is_specific
