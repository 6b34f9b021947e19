"""A model's free parameters, as the vector x that an optimiser moves."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.model.model import Model
from raysim.irt.model.population import angles_of

# A slope or SD of 10 is a step function for any practical purpose. Where the likelihood keeps
# rising beyond it, the estimate stays there, and the fit is reported as at a boundary.
LIMIT = 10.0

MOST_DENSE = 2500
"""The most free parameters for which a dense information matrix is formed."""


class FreeParameters:
    """Maps between a model's entries and its free parameters, and holds their priors and limits.

    `number` is the column of each entry's free parameter, with −1 for a fixed one. `first_entry`
    and `n_entries` describe the entries that a parameter stands for.
    """

    def __init__(self, model: Model) -> None:
        table, entries = model.table, model.entries
        self.model, self._where = model, np.flatnonzero(table.is_free)
        _, first, self._numbers, self.n_entries = np.unique(
            table.ties[self._where], return_index=True, return_inverse=True, return_counts=True
        )
        self.size, self.first_entry = len(first), self._where[first]
        self.number: Ints = np.full(len(entries), -1)
        self.number[self._where] = self._numbers
        self.prior_mean, self.prior_precision = np.zeros((2, self.size))
        bound = self._where[table.prior_precision[self._where] > 0]
        self.prior_mean[self.number[bound]] = table.prior_mean[bound]
        self.prior_precision[self.number[bound]] = table.prior_precision[bound]
        self.item = entries.item[self.first_entry]
        self.of_population = self.item < 0
        self.is_angle = entries.are("correlation")[self.first_entry]
        # An own parameter may offset a slope at its limit, for a person 10 SDs out.
        own = LIMIT**2 * np.maximum(model.items.shifts, 1)
        limits = entries.column(LIMIT, own, LIMIT, LIMIT, LIMIT, LIMIT)
        self.limit = limits[self.first_entry]

    @cached_property
    def by_group(self) -> list[tuple["FreeParameters", Ints]]:
        """Each group's own free parameters, and their numbers among these."""
        own = map(FreeParameters, self.model.by_group) if self.model.groups else [self]
        numbers = self.model.entries.by_group(self.number)
        return [(each, of[each.first_entry]) for each, of in zip(own, numbers, strict=True)]

    @cached_property
    def is_alone(self) -> Bools:
        """Whether each stands for one parameter of one item or factor, in one group or several."""
        entries, where = self.model.entries, self._where
        others = (where - self.first_entry[self._numbers]) % len(entries.of_group)
        return np.asarray(np.bincount(self._numbers, others, self.size) == 0)

    def values(self, x: Floats) -> Floats:
        values = self.model.values.copy()
        values[self._where] = x[self._numbers]
        return values

    def at(self, x: Floats) -> Model:
        return self.model.at(self.values(x))

    def allows(self, x: Floats) -> bool:
        return self.model.allows(self.values(x))

    def difference(
        self, function: Callable[[Floats], Floats], values: Floats, number: int, step: float = 0.01
    ) -> Floats:
        """The central difference of a function of the values, by one free parameter."""
        move = step * (self.number == number)
        return (function(values + move) - function(values - move)) / (2 * step)

    def gather(self, by_entry: Floats) -> Floats:
        """Sum derivatives by entries into derivatives by free parameters."""
        return np.asarray(np.bincount(self._numbers, by_entry[self._where], self.size), float)

    def gather_rows(self, rows: NDArray[Any], numbers: Ints) -> NDArray[Any]:
        """Sum rows that belong to the free parameters `numbers`, or to none for −1.

        Any further rows are spare.
        """
        order = np.argsort(numbers, kind="stable")[np.count_nonzero(numbers < 0) :]
        present, starts = np.unique(numbers[order], return_index=True)
        gathered = np.zeros((self.size, *rows.shape[1:]), rows.dtype)
        repeated = len(present) < len(order)
        gathered[present] = np.add.reduceat(rows[order], starts) if repeated else rows[order]
        return gathered

    def oriented(self, x: Floats) -> Floats:
        """Reflect each factor whose slopes sum below zero, where that is the same model."""
        entries, values = self.model.entries, self.values(x)
        if entries.slopes(values).min() >= 0:
            return x
        model = self.model.at(values)
        signs = np.where(model.slopes.sum(axis=0) < 0, -1, 1)
        for factor in np.flatnonzero(signs < 0).tolist():
            signs[factor] = -1 if self.can_reflect(factor) else 1
        if (signs > 0).all():
            return x
        values *= entries.column(signs[model.items.loads], 1, signs, 1, 1, signs)
        for own in entries.by_group(values) if (signs[model.correlated] < 0).any() else ():
            correlation = entries.population(own).correlation * np.outer(signs, signs)
            entries.angles(own)[:] = angles_of(correlation[np.ix_(*[model.correlated] * 2)])
        return values[self.first_entry]

    def can_reflect(self, factor: int) -> bool:
        """Whether no fixed value, tie or prior tells a factor from its mirror image."""
        table, entries = self.model.table, self.model.entries
        signed = (entries.factors == factor).any(axis=0) & ~entries.are("sd")
        free = np.flatnonzero(signed & table.is_free)
        return bool(
            not table.values[signed & ~table.is_free].any()
            and not table.prior_mean[signed].any()
            and len(table.linked(free)) == len(free)
        )

    def within_limits(self, x: Floats) -> Floats:
        return np.minimum(np.maximum(x, -self.limit), self.limit)

    def penalty(self, x: Floats) -> tuple[float, Floats]:
        """What the priors take off the log-likelihood, and the gradient of that."""
        distance = x - self.prior_mean
        gradient = self.prior_precision * distance
        return float(gradient @ distance) / 2, gradient
