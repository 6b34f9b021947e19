"""The sites of expectation propagation: the single numbers through which items see a person."""

from functools import cached_property

import numpy as np

from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.model.curves import Predictors
from raysim.irt.model.items import Items
from raysim.irt.model.model import Model
from raysim.irt.model.reduction import Reduction

_LEAST_SCALE = 1e-6


def site_reduction(items: Items) -> Reduction:
    """A site for each factor that has items of its own, and then one for each other item."""
    crossed = (items.loads >= 0).sum(axis=1) > 1
    keys = np.where(crossed, items.n_factors + np.arange(len(items)), items.loads[:, 0])
    distinct, site = np.unique(keys, return_inverse=True)
    return Reduction.of_branches(site.astype(np.int32), len(distinct))


class Sites:
    """A model at its values, as items that each depend on one standard normal variable.

    With y for the standardised factors, site s has the variable x = `directions[s]` · y. The
    variable of a factor's own items is that factor. A *crossed* item, which has several slopes, is
    a site of its own, whose variable is its standardised η.
    """

    def __init__(self, model: Model) -> None:
        items, population = model.items, model.population
        self.model, self.of_item = model, site_reduction(items).branch
        self.first_item = np.unique(self.of_item, return_index=True)[1]
        self.loads: Ints = items.loads[self.first_item]
        self.is_crossed: Bools = (self.loads >= 0).sum(axis=1) > 1
        self.item_is_crossed: Bools = self.is_crossed[self.of_item]

        # A site has the level mean + scale · x, which is θ, or for a crossed item η.
        factor, slopes = self.loads[:, 0], model.slopes[self.first_item]
        weights = slopes * population.sd
        variances = np.vecdot(weights @ population.correlation, weights)
        spread = np.sqrt(np.maximum(variances, _LEAST_SCALE**2))
        self.means = np.where(self.is_crossed, slopes @ population.mean, population.mean[factor])
        self.scales = np.where(self.is_crossed, spread, population.sd[factor])
        own = np.eye(items.n_factors)[factor]
        self.directions: Floats = np.where(self.is_crossed[:, None], weights / spread[:, None], own)

    def __len__(self) -> int:
        return len(self.loads)

    @cached_property
    def level_slopes(self) -> Floats:
        """Each item's slope on its site's level."""
        return np.where(
            self.item_is_crossed, 1.0, self.model.entries.slopes(self.model.values)[:, 0]
        )

    @property
    def slopes(self) -> Floats:
        """Each item's slope on its site's variable."""
        return np.asarray(self.level_slopes * self.scales[self.of_item])

    def predictors(self, points: Floats) -> Predictors:
        levels = self.means[:, None] + self.scales[:, None] * points
        return Predictors(self.of_item[:, None], self.level_slopes[:, None], levels)

    def gradient(
        self, by_mean: Floats, by_scale: Floats, by_direction: Floats, by_correlation: Floats
    ) -> Floats:
        """A column of derivatives by the population and the crossed items' slopes.

        The arguments are derivatives by this object's parts and, with the directions held, by each
        element of the correlation matrix.
        """
        model, crossed = self.model, self.is_crossed
        population, entries, items = model.population, model.entries, self.first_item[crossed]
        slopes, directions = model.slopes[items], self.directions[crossed]
        scales, by_direction = self.scales[crossed, None], by_direction[crossed]
        # A direction keeps the length 1, so whatever lies along it goes to the scale instead.
        along = by_scale[crossed, None] - np.vecdot(directions, by_direction)[:, None] / scales
        by_weights = by_direction / scales + along * (directions @ population.correlation)
        by_correlation = by_correlation + directions.T @ (along * scales * directions) / 2

        by_slopes = np.zeros(model.slopes.shape)
        by_slopes[items] = by_weights * population.sd + by_mean[crossed, None] * population.mean
        own = self.directions[~crossed]
        return entries.column(
            model.items.by_slope(by_slopes),
            0.0,
            by_mean[crossed] @ slopes + by_mean[~crossed] @ own,
            (by_weights * slopes).sum(axis=0) + by_scale[~crossed] @ own,
            2 * by_correlation[population.pairs] @ population.correlation_changes,
        )

    def item_information(self, of_level: Floats) -> Floats:
        """Roughly [item, slot, slot], from the same with one slope on the site's level."""
        model, items = self.model, self.model.items
        if items.depth == 1:
            return of_level
        # A crossed item's factors follow its η by regression, and vary besides.
        used, population = items.loads >= 0, model.population
        among = population.covariance[items.loads[:, :, None], items.loads[:, None]]
        among *= used[:, :, None] & used[:, None]
        with_eta = (among @ model.entries.slopes(model.values)[:, :, None])[:, :, 0]
        variances = np.maximum(self.scales[self.of_item, None] ** 2, 0.01)
        crossed, rates = self.item_is_crossed[:, None], with_eta / variances
        spread = np.zeros((len(items), items.depth + items.n_own, 1 + items.n_own))
        spread[:, : items.depth, 0] = np.where(crossed, rates, used)
        spread[:, items.depth :, 1:] = np.eye(items.n_own)
        information = spread @ of_level @ spread.mT
        weight = crossed * of_level[:, 0, :1] * (1 / variances + 0.3)
        besides = among - rates[:, :, None] * with_eta[:, None]
        information[:, : items.depth, : items.depth] += weight[:, :, None] * besides
        return np.asarray(information)
