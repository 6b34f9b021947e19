"""Parameters as people read them: slopes, intercepts, guessing, means and a covariance matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from raysim.irt.arrays import Bools, Floats
from raysim.irt.model.item_types import OWN_PARAMETERS
from raysim.irt.model.items import Items
from raysim.irt.model.model import Model
from raysim.irt.model.population import angles_of


@dataclass(frozen=True, eq=False)
class Coefficients:
    """`slopes[item, factor]` and `own[kind][item, step]`, with NaN where the model has none."""

    slopes: Floats
    own: Mapping[str, Floats]
    means: Floats
    covariance: Floats
    regression: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """[covariate, factor], for each covariate in its own units."""

    @property
    def intercepts(self) -> Floats:
        return self.own["intercept"]

    @classmethod
    def of(cls, model: Model) -> "Coefficients":
        """Of the reference group, if there are several."""
        model = model.by_group[0]
        return cls.laid_out(model, reported(model), absent=0)

    @classmethod
    def laid_out(cls, model: Model, column: Floats, absent: float) -> "Coefficients":
        """From a column like `reported`. Uncorrelated factors get the covariance `absent`."""
        items, entries, own = model.items, model.entries, {}
        for name in OWN_PARAMETERS:
            if (has := entries.own(entries.are(name))).any():
                counts = has.sum(axis=1, keepdims=True)
                own[name] = np.full((len(items), counts.max()), np.nan)
                own[name][np.arange(counts.max()) < counts] = entries.own(column)[has]
        covariance = np.full((len(model.factors),) * 2, float(absent))
        np.fill_diagonal(covariance, entries.sds(column))
        pairs = model.population.pairs
        covariance[pairs] = covariance.T[pairs] = entries.angles(column)
        slopes = np.where(items.pattern, items.by_factor(entries.slopes(column)), np.nan)
        return cls(slopes, own, entries.means(column), covariance, entries.regression(column))

    def model(
        self, names: Sequence[str], types: str | Sequence[str], factors: Sequence[str]
    ) -> Model:
        """A model of these items, with every parameter fixed at these values."""
        categories = 1 + (~np.isnan(self.intercepts)).sum(axis=1)
        items = Items.of(names, types, categories, ~np.isnan(self.slopes))
        linked = np.flatnonzero((self.covariance != 0).sum(axis=1) > 1)
        model, sd = Model.of(items, factors, linked.tolist()), np.sqrt(self.covariance.diagonal())
        correlation = self.covariance[np.ix_(linked, linked)] / np.outer(sd[linked], sd[linked])
        slopes = items.by_slope(self.slopes)
        values = model.entries.column(slopes, 0.0, self.means, sd, angles_of(correlation))
        for name, steps in self.own.items():
            given = steps[~np.isnan(steps)]
            is_probability = OWN_PARAMETERS[name].is_probability
            values[model.select(name)] = np.log(given / (1 - given)) if is_probability else given
        return model.having(model.table.fixed(model.entries.numbers, values))


def reported(model: Model) -> Floats:
    """The values with probabilities for logits, variances for SDs and covariances for angles."""
    column, population = model.values.copy(), model.population
    logits = are_logits(model)
    column[logits] = 1 / (1 + np.exp(-column[logits]))
    model.entries.sds(column)[:] **= 2
    model.entries.angles(column)[:] = population.covariance[population.pairs]
    model.entries.regression(column)[:] /= covariate_units(model)
    return column


def covariate_units(model: Model) -> Floats:
    return np.array(list(model.covariates.values()), float).reshape(-1, 1)


def are_logits(model: Model) -> Bools:
    """The entries that are reported as probabilities."""
    items = model.items
    own = items.each_own([[own.is_probability for own in kind.own] for kind in items.types], False)
    return model.entries.column(False, own, False, False, False)
