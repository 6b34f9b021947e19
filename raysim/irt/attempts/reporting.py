"""A fit of a log in the engine's terms, from which its tables and their errors are made."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from raysim.irt.arrays import Floats, Ints
from raysim.irt.attempts.expansion import population_model
from raysim.irt.attempts.objective import GAIN_MEAN, GAIN_VARIANCE, LASTING
from raysim.irt.attempts.results import AttemptFit, GridFit
from raysim.irt.model.delta_method import Uncertainty
from raysim.irt.model.free import FreeParameters
from raysim.irt.model.items import Items
from raysim.irt.model.model import Model

# The angle of a correlation has no derivative at 1, so it is taken at this variance of the gains.
_LEAST_VARIANCE, _STEP = 1e-5, 1e-7


@dataclass(frozen=True, eq=False)
class Reported:
    """The estimates as a `Model`, with their `Uncertainty`.

    The model has an item for each curve that the log met: those of answers, and then those of
    skipping, which have the `step` −1. All are listed under the first ability.
    """

    fit: AttemptFit

    @property
    def n_parameters(self) -> int:
        """The model's, the lasting effect, the levels of practice, and all bands but one."""
        objective = self.fit.maximum.objective
        further = int(objective.is_free[objective.place(LASTING) :].sum())
        return self._free.size + further - bool(self.fit.kind.gain_by_skipping)

    @cached_property
    def model(self) -> Model:
        return self._free.model.at(self._values(self.fit.maximum.at.x))

    @cached_property
    def step(self) -> Ints:
        answers = self.fit.answers
        return np.append(answers.step, np.full(answers.n_choices, -1))[self._met]

    @cached_property
    def uncertainty(self) -> Uncertainty:
        """The grid's own if the fit has one, and else by the delta method."""
        fit, first = self.fit, self._free.first_entry
        if isinstance(fit, GridFit):
            slopes, intercepts = fit.entries_of(fit.answers).T
            population = np.flatnonzero(fit.optimum.model.entries.item < 0)
            same = fit.optimum.free.number[np.concatenate((slopes, intercepts, population))[first]]
            exact = fit.optimum.covariance.uncertainty
            return Uncertainty(self._free, exact.x[same], exact.covariance[np.ix_(same, same)])
        covariance = fit.covariance.matrix
        x, place = self.fit.maximum.at.x.copy(), self.fit.maximum.objective.place(GAIN_VARIANCE)
        x[place] = max(x[place], _LEAST_VARIANCE)
        values = self._values(x)[first]
        rates = np.array(
            [self._values(near)[first] - values for near in x + _STEP * np.eye(len(x))]
        )
        return Uncertainty(self._free, values, rates.T @ covariance @ rates / _STEP**2)

    @cached_property
    def _met(self) -> Ints:
        return np.flatnonzero(self.fit.answers.n_pairs)

    @cached_property
    def _free(self) -> FreeParameters:
        answers, kind, size = self.fit.answers, self.fit.kind, len(self._met)
        items = np.append(answers.item, np.arange(answers.n_choices))[self._met]
        names = [self.fit.log.items[item] for item in items.tolist()]
        pattern = np.tile(np.arange(kind.n_abilities) == 0, (size, 1))
        model = population_model(kind, Items.of(names, "2pl", np.full(size, 2), pattern))
        of_answers, of_skips = np.split(model.select("slope"), [answers.n_curves])
        table = model.table.tied(of_skips, 0)
        return FreeParameters(model.having(table.fixed(of_answers, 1.0) if kind.rasch else table))

    def _values(self, x: Floats) -> Floats:
        objective, n = self.fit.maximum.objective, self.fit.kind.n_abilities
        scale, covariance = objective.scale(x), self.fit.ability_covariance(x)
        slopes, intercepts = objective.curves(x)[self._met].T[:, :, None]
        means = np.array([0, scale * x[objective.place(GAIN_MEAN)]])
        sds = np.sqrt(covariance.diagonal())
        angle = np.arcsin(np.clip(covariance[0, 1] / sds[1], -1, 1))
        entries = self._free.model.entries
        return entries.column(slopes / scale, intercepts, means[:n], scale * sds[:n], angle)
