"""How many points integrate a model exactly, to the digits that are printed."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from raysim.irt.arrays import Floats, Ints
from raysim.irt.integration.grid import USUAL_REACH, Arrangement, Grid, span
from raysim.irt.integration.sites import Sites
from raysim.irt.kernels.lanes import padded
from raysim.irt.model.free import LIMIT
from raysim.irt.model.model import Model
from raysim.irt.model.reduction import Reduction

# The largest spacing: in SDs of the narrowest posterior, and in logits of the steepest item.
_PER_SD, _PER_LOGIT = 1.25, 1.7
_MOST_POINTS = 2048
# Above this correlation, a blended grid is exact.
_PERFECT = 1 - 2e-6
# Each degree of polynomial serves items that change by up to so many logits over a posterior SD.
_DEGREES = {2: 0.5, 3: 0.95, 4: 1.2, 6: 1.7, 9: math.inf}


@dataclass(frozen=True, eq=False)
class Resolution:
    """The grids for a model at its values.

    `booklets[booklet, item]` is 1 for the items that someone answered together. `fineness`
    multiplies the points on each axis.
    """

    model: Model
    booklets: Floats
    fineness: float = 1.0
    reach: float = USUAL_REACH

    def at(self, values: Floats) -> "Resolution":
        return replace(self, model=self.model.at(values))

    def exact_grids(self, reduction: Reduction, *, blend: bool) -> list[Grid]:
        """Those that suit the model. With `blend`, see `coupling.blended`."""
        population, primary = self.model.population, reduction.primary
        prior = np.ones(len(self.model.factors))
        if reduction.factorises and not len(population.angles):
            return [self._on_one_axis(Arrangement.SEPARATE, reduction, prior)]
        if self.model.covariates:
            return self._tilted_grids(reduction)
        if reduction.factorises and len(primary) == 2:  # noqa: SIM102
            if blend or math.sin(population.angles[0]) > _PERFECT:
                return [self._on_one_axis(Arrangement.BLENDED, reduction, prior)]
        grids = [self.joint_grid(reduction)]
        if reduction.factorises and np.abs(population.root.diagonal()).min() > 0.01:
            grids.append(self._coupled_grid(reduction))
        return grids

    def joint_grid(self, reduction: Reduction) -> Grid:
        information = self._information(self.model.slopes @ self.model.population.scale)
        counts = self._counts(information, (self.booklets @ information).max(axis=0) + 1)
        specific = int(counts[reduction.specific].max(initial=1))
        primary = tuple(counts[reduction.primary].tolist())
        return Grid(Arrangement.JOINT, primary, specific, self.reach)

    def site_grid(self, sites: Sites) -> Grid:
        """A site's posterior is narrowed by the other sites' items too."""
        information = self._information(sites.slopes[:, None])[:, 0]
        directions, correlation = sites.directions, self.model.population.correlation
        by_site = (self.booklets * information) @ np.eye(len(directions))[sites.of_item]
        precision = np.eye(len(correlation)) + correlation @ (
            directions.T * by_site[:, None] @ directions
        )
        variances = np.vecdot(directions @ np.linalg.solve(precision, correlation), directions)
        narrowest = 1 / np.maximum(variances.min(), 1e-6)
        density = _density(information.max(), narrowest)
        count = min(int(self.fineness * 2 * self.reach * density + 3), _MOST_POINTS)
        return Grid(Arrangement.SITES, (padded(count),), reach=self.reach)

    def degree(self, reduction: Reduction) -> int:
        """Of the polynomials that follow the items' curves across a primary factor's posterior."""
        information = self._information(self._standard_slopes)[:, reduction.primary]
        precision = 1 + 0.6 * self.booklets.mean(axis=0) @ information
        # Specific factors leave the primary ones less well known.
        precision **= 0.7 if len(reduction.specific) else 1
        logits = math.sqrt(4 * (information / precision).sum(axis=1).max())
        return next(degree for degree, most in _DEGREES.items() if logits <= most)

    def _tilted_grids(self, reduction: Reduction) -> list[Grid]:
        """Persons' shifts leave a narrow prior's ridge, so the grid must be one that has room."""
        narrowest = np.abs(self.model.population.root.diagonal()).min()
        if reduction.factorises:
            return [self._coupled_grid(reduction)] if narrowest > 0.05 else []
        return [self.joint_grid(reduction)] if narrowest > 0.3 else []

    def _coupled_grid(self, reduction: Reduction) -> Grid:
        prior = (np.linalg.inv(self.model.population.root) ** 2).sum(axis=0)
        return self._on_one_axis(Arrangement.COUPLED, reduction, prior)

    def _on_one_axis(self, arrangement: Arrangement, reduction: Reduction, prior: Floats) -> Grid:
        information = self._information(self._standard_slopes)
        shares = self.booklets * self._nearness_to_peak()
        counts = self._counts(information, (shares @ information).max(axis=0) + prior)
        # Filling the last vector is free, unless the points are crossed many times over.
        count = int(counts[reduction.primary].max())
        crossed = arrangement == Arrangement.COUPLED and len(reduction.primary) > 2
        specific = int(counts[reduction.specific].max(initial=1))
        return Grid(arrangement, (count if crossed else padded(count),), specific, self.reach)

    def _counts(self, information: Floats, precision: Floats) -> Ints:
        """Points for each axis, from the `precision` of the narrowest posterior along it."""
        density = _density(information.max(axis=0), precision)
        counts = np.minimum(self.fineness * span(self.reach) * density + 3, _MOST_POINTS)
        return np.asarray(counts, int)

    def _information(self, slopes: Floats) -> Floats:
        """Each item's at its peak. One far steeper than a binary one at the limit has run off."""
        items = self.model.items
        peak = items.each([kind.peak_information for kind in items.types])
        return np.asarray(np.minimum(peak[:, None] * slopes**2, LIMIT**2 / 2))

    @cached_property
    def _standard_slopes(self) -> Floats:
        return self.model.slopes * self.model.population.sd

    def _nearness_to_peak(self) -> Floats | float:
        """How near its peak each item is, where the test is most precise. 1 is always safe.

        It matters for steep binary items, which are each precise in a narrow range of their own.
        """
        model, items = self.model, self.model.items
        slope = model.entries.slopes(model.values)[:, 0]
        if items.depth > 1 or items.n_own > 1 or np.abs(slope).max() < 4:
            return 1.0
        factor = items.loads[:, 0]
        theta = model.population.place(np.linspace(-3, 3, 25)[None])[factor]
        odds = np.exp(-np.abs(slope[:, None] * theta + model.entries.own(model.values)))
        shares = 4 * odds / (1 + odds) ** 2
        by_factor = (items.pattern.T * slope**2) @ shares
        return np.asarray(shares[np.arange(len(slope)), by_factor.argmax(axis=1)[factor]])


def _density(steepest: Floats, precision: Floats) -> Floats:
    """Points for each SD. One steep item needs more than its information suggests."""
    for_item = 4 * steepest / _PER_LOGIT**2
    return np.sqrt(np.maximum(precision / _PER_SD**2 + for_item / 2, for_item))
