"""The errors of what is reported, from the covariance of the free parameters."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Floats, Ints
from raysim.irt.model.coefficients import Coefficients, are_logits, covariate_units, reported
from raysim.irt.model.free import FreeParameters
from raysim.irt.model.model import Model


class Derivatives(NamedTuple):
    """Quantity i changes with each entry `entries[i, k]` at the rate `rates[i, k]`."""

    entries: Ints
    rates: Floats


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The `covariance` of the estimates x, with NaN for a parameter that has none.

    Errors are given on a scale on which `unit` of the model's θ make 1.
    """

    free: FreeParameters
    x: Floats
    covariance: Floats
    unit: float = 1.0

    @cached_property
    def by_group(self) -> list["Uncertainty"]:
        if not self.free.model.groups:
            return [self]
        return [
            Uncertainty(own, self.x[numbers], self.covariance[np.ix_(numbers, numbers)], self.unit)
            for own, numbers in self.free.by_group
        ]

    def errors(self) -> Coefficients:
        """Standard errors in the first group. NaN where fixed, or where one is lacking."""
        model = self._model
        column = self._errors(self._of_own_entries)
        if len(model.correlated):
            model.entries.angles(column)[:] = self._errors(self._of_covariances)
        return Coefficients.laid_out(model, column * self._rescaling, absent=np.nan)

    def difficulty_errors(self) -> Floats:
        """Those of `difficulties`."""
        values, derivatives = _difficulties(self._model)
        errors = self._errors(derivatives).reshape(values.shape) / self.unit
        return np.where(np.isnan(values), np.nan, errors)

    def reported_covariance(self) -> tuple[Ints, Floats]:
        """The entries whose reported values are estimated, and the covariance of those values."""
        free, entries = self.free, self._model.entries
        rows, found, parts = (entries.numbers, entries.angles(entries.numbers)), [], []
        for group, own in enumerate(self.by_group):
            first = group * len(entries)
            number = free.number[first : first + len(entries)]
            jacobian = np.zeros((len(entries), free.size + 1))
            for row, each in zip(rows, (own._of_own_entries, own._of_covariances), strict=True):
                np.add.at(jacobian, (row[:, None], number[each.entries]), each.rates)
            is_estimated = jacobian[:, :-1].any(axis=1) | (number >= 0)
            # An item's parameter that an earlier group has too stands once.
            is_shared = (entries.item >= 0) | entries.are("regression")
            is_estimated &= ~(is_shared & (free.first_entry[number] < first))
            found.append(first + np.flatnonzero(is_estimated))
            parts.append((jacobian * self._rescaling[:, None])[is_estimated, :-1])
        estimated, jacobian = np.concatenate(found), np.concatenate(parts)
        covariance = jacobian @ np.nan_to_num(self.covariance) @ jacobian.T
        unknown = jacobian[:, np.isnan(self.covariance.diagonal())].any(axis=1)
        covariance[unknown] = covariance[:, unknown] = np.nan
        return estimated, covariance

    @cached_property
    def _model(self) -> Model:
        return self.free.at(self.x).by_group[0]

    @property
    def _rescaling(self) -> Floats:
        unit = self.unit
        return self._model.entries.column(unit, 1.0, 1 / unit, unit**-2, unit**-2, 1 / unit)

    @property
    def _of_own_entries(self) -> Derivatives:
        """Everything but a covariance depends on its own entry alone."""
        model, column = self._model, reported(self._model)
        rates = np.where(are_logits(model), column * (1 - column), 1)
        model.entries.sds(rates)[:] = 2 * model.population.sd
        model.entries.angles(rates)[:] = 0
        model.entries.regression(rates)[:] = 1 / covariate_units(model)
        return Derivatives(model.entries.numbers[:, None], rates[:, None])

    @property
    def _of_covariances(self) -> Derivatives:
        """A covariance depends on two SDs, and on the angles of its two factors' rows."""
        entries, population = self._model.entries, self._model.population
        pairs, sd = np.array(population.pairs), population.sd
        by_sds = (sd[pairs[::-1]] * population.correlation[population.pairs]).T
        by_angles = sd[pairs].prod(axis=0)[:, None] * population.correlation_changes
        moving = np.argsort(by_angles == 0, axis=1)[:, : 2 * len(population.correlated)]
        return Derivatives(
            np.hstack(
                (entries.sds(entries.numbers)[pairs.T], entries.angles(entries.numbers)[moving])
            ),
            np.hstack((by_sds, np.take_along_axis(by_angles, moving, axis=1))),
        )

    def _errors(self, derivatives: Derivatives) -> Floats:
        numbers, rates = self.free.number[derivatives.entries], derivatives.rates
        moves = (numbers >= 0) & (np.abs(rates) > 1e-12)
        if not moves.any():
            return np.full(len(moves), np.nan)
        terms = self.covariance[numbers[:, :, None], numbers[:, None]]
        terms *= rates[:, :, None] * rates[:, None]
        variances = terms.sum(axis=(1, 2), where=moves[:, :, None] & moves[:, None])
        return np.sqrt(np.where(moves.any(axis=1), np.abs(variances), np.nan))


def difficulties(model: Model) -> Floats:
    """[item, step]: the θ at which each step is as likely taken as not.

    With several slopes it is the distance in their direction (Reckase, 1985).
    """
    return _difficulties(model.by_group[0])[0]


@np.errstate(divide="ignore", invalid="ignore")
def _difficulties(model: Model) -> tuple[Floats, Derivatives]:
    items, entries = model.items, model.entries
    shape = len(items), int(items.categories.max()) - 1
    places, weights = np.zeros((*shape, 2), int), np.zeros((*shape, 2))
    for kind, members in items.by_type():
        for step, location in enumerate(kind.locations()):
            for k, (place, weight) in enumerate(location.items()):
                places[members, step, k], weights[members, step, k] = place, weight
    own = entries.own(entries.numbers)[np.arange(len(items))[:, None, None], places]
    slopes = entries.slopes(model.values)
    single = (items.loads >= 0).sum(axis=1) == 1
    length = np.where(single, slopes[:, 0], np.linalg.norm(slopes, axis=1))[:, None, None]
    values = (weights * model.values[own] / length).sum(axis=2)
    by_slopes = -values[:, :, None] * slopes[:, None] / length**2
    involved = np.broadcast_to(entries.slopes(entries.numbers)[:, None], by_slopes.shape)
    parts = (own, involved), (weights / length, by_slopes)
    flat = (np.concatenate(part, axis=2).reshape(values.size, -1) for part in parts)
    return np.where(weights.any(axis=2), values, np.nan), Derivatives(*flat)
