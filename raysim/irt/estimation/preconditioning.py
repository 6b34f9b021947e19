"""Approximations to the inverse information, for the optimiser to start each step from."""

from collections.abc import Callable, Sequence

import numpy as np

from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.data.sample import Sample
from raysim.irt.integration.integrator import Evaluation
from raysim.irt.integration.likelihood import Likelihood
from raysim.irt.kernels import algebra
from raysim.irt.model.free import FreeParameters

Preconditioner = Callable[[Floats], Floats]

_MOST_EXPANDED = 32
_IMMOVABLE = 1e15
# About what a person tells of their group's mean, SD and angles, on a test of usual reliability.
_RELIABILITY = 0.8
_SHARES_IN_OTHERS = _RELIABILITY, 2 * _RELIABILITY**2, 0.5


class ExpandedEm:
    """A step with this is that of parameter-expanded EM (Liu, Rubin & Wu, 1998), to first order.

    EM's step is the inverse of the complete information, which is a small block for each item. It
    crawls along two directions for each factor, which shift and stretch its scale: all items move
    together there, the other groups follow, and only the reference group's prior on θ resists.
    Those get a step of their own.
    """

    def __init__(self, free: FreeParameters, likelihood: Likelihood) -> None:
        items, entries, first = free.model.items, free.model.entries, free.first_entry
        self._free, n_slots, group = free, entries.by_item.shape[1], entries.group[first]
        samples = [part.sample for part in likelihood.by_group]
        sizes = np.array([sample.total_weight for sample in samples])
        shares = np.where(group > 0, entries.column(0, 0, *_SHARES_IN_OTHERS)[first], 0.5)
        self._diagonal = free.prior_precision + free.of_population * shares * sizes[group]

        # A tied parameter lies in the block of the first item that has it, and one of the
        # population in a block of its own.
        item = np.where(free.of_population, -1, free.item + len(items) * group)
        block = np.where(free.of_population, item.max() + np.cumsum(free.of_population), item)
        slot = entries.slot[first]
        self._shape = n_slots, n_slots, int(block.max()) + 1
        self._places = np.array((slot, block)).T.copy()
        numbers = free.number[entries.by_item][:, :, None]
        owner = np.where(numbers >= 0, block[numbers], -1)
        self._targets = np.empty((len(numbers), n_slots, n_slots, 3), np.int64)
        self._targets[..., 0], self._targets[..., 1] = slot[numbers], slot[numbers].mT
        self._targets[..., 2] = np.where(owner == owner.mT, owner, -1)

        # Along both directions, a parameter moves by a multiple of its item's slope on the factor.
        primary = likelihood.reduction.primary[:_MOST_EXPANDED, None]
        on = items.loads[free.item] == primary[:, None]
        column, loads = on.argmax(axis=2), on.any(axis=2) & ~free.of_population
        self._sources = entries.by_item[item, column]
        shifts = entries.column(0, items.shifts, 0, 0, 0)[first]
        stretches = 0.5**0.5 * (self._sources == first)
        self._multiples = np.array((loads * shifts, loads * stretches))
        self._constants = np.zeros(self._multiples.shape)
        share = len(on) / max(loads.any(axis=1).sum(), 1) * sizes[0] / max(samples[0].n_persons, 1)
        self._resistance = max(likelihood.persons_per_branch * share, 1)
        self._angles, self._regression = np.flatnonzero(free.is_angle), None
        is_term = entries.are("regression")[first]
        follows = free.of_population & ~free.is_angle & ((group > 0) | is_term)
        self._resisting = np.where(follows, 0, self._diagonal)
        if follows.any():
            follows = follows & (entries.factors[0, first] == primary)
            self._sources = np.where(follows, first, self._sources)
            self._constants[0] -= follows & entries.are("mean")[first]
            self._multiples[1] -= 0.5**0.5 * follows * self._multiples[1].any(axis=1)[:, None]
        if is_term.any():
            self._diagonal[is_term] = _IMMOVABLE
            self._regression = _RegressionStep(free, samples, primary[:, 0])

    def __call__(self, values: Floats, evaluation: Evaluation, pinned: Bools) -> Preconditioner:
        held, angles = _IMMOVABLE * pinned, self._angles
        both = values[self._sources] * self._multiples + self._constants
        diagonal, directions = self._diagonal + held, both.reshape(-1, len(held))
        resistances = self._resistance + directions**2 @ (self._resisting + held)

        def precondition(gradient: Floats) -> Floats:
            step = gradient.copy()
            algebra.expanded_em_step(
                self._targets.reshape(-1, 3), evaluation.item_information.ravel(), self._places,
                diagonal, directions, resistances, np.zeros(self._shape),
                np.empty(self._shape[1:]), step,
            )  # fmt: skip
            if len(angles) > 1:
                numbers = self._free.number[self._free.model.entries.are("correlation")]
                owns = numbers[:, None] == angles
                matrix = owns.T @ evaluation.angle_information() @ owns
                step[angles] = np.linalg.solve(matrix, gradient[angles]) * ~pinned[angles]
            if self._regression:
                step += self._regression(gradient, both[0]) * ~pinned
            return step

        return precondition


class _RegressionStep:
    """A least-squares step in the covariates, as if they were centred within groups.

    Each group's mean takes back what that moves it by. If it is fixed, the scale's origin does.
    """

    def __init__(self, free: FreeParameters, samples: Sequence[Sample], primary: Ints) -> None:
        entries = free.model.entries
        numbers = entries.by_group(free.number)
        terms = np.flatnonzero(entries.are("regression")[free.first_entry])
        self._moves = 1.0 * (terms[:, None] == np.arange(free.size))
        self._shifts, squares = np.zeros((len(terms), len(primary))), np.eye(len(terms))
        for sample, own in zip(samples, numbers, strict=True):
            assert sample.covariates is not None
            weights = sample.person_weights
            centre = weights @ sample.covariates / max(weights.sum(), 1e-9)
            centred = sample.covariates - centre
            products = _RELIABILITY * (centred.T * weights) @ centred
            for factor in np.flatnonzero(entries.regression(own)[0] >= 0).tolist():
                rows = np.searchsorted(terms, entries.regression(own)[:, factor])
                squares[np.ix_(rows, rows)] += products
                if (mean := entries.means(own)[factor]) >= 0:
                    self._moves[rows, mean] = -centre
                elif sample is samples[0]:
                    self._shifts[rows] = -np.outer(centre, primary == factor)
        self._inverse = np.linalg.inv(squares)

    def __call__(self, gradient: Floats, shifts: Floats) -> Floats:
        """`shifts[factor, parameter]` are the directions that move each primary factor's origin."""
        step = self._inverse @ (self._moves @ gradient + self._shifts @ (shifts @ gradient))
        return np.asarray(step @ self._moves + step @ self._shifts @ shifts)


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
