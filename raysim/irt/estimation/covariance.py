"""The covariance of the estimates, and the parameters that have none."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from raysim.errors import RaysimError
from raysim.irt import progress
from raysim.irt.arrays import Bools, Floats, Singles
from raysim.irt.data.replicates import Replicates
from raysim.irt.estimation.refitting import Neighbourhood
from raysim.irt.integration.likelihood import Likelihood
from raysim.irt.model.delta_method import Uncertainty
from raysim.irt.model.free import MOST_DENSE

VANISHED = 0.03
"""An SD, or that of a combination of standardised factors, below which it counts as zero."""

# Shares of a matrix's diagonal. A direction with more observed information than the first is
# plainly no ridge. One with no more than the others has only the noise of that kind of matrix.
_PLAIN, _NOISE_OF_OBSERVED, _NOISE_OF_PRODUCT = 4e-3, 1e-4, 1e-5
# A direction is weak if it has a standard error above 5, on the scale of logits.
_WEAK = 5.0**-2
# A parameter with this share of the largest squared weight in some directions lies along them.
_SHARE = 0.02
# A sample is large if it holds this many pilots. A pilot must exceed the floors by this factor.
_PILOTS_IN_LARGE, _PILOT_MARGIN = 10, 2
# Below so many multiplications in an evaluation, the full pass takes a few hundredths of a second.
_COSTLY = 3e8
# A replicate lies about a tenth of a standard error away, and needs a share of that.
_REPLICATE_TOLERANCE = 1e-4


class Covariance:
    """From one matrix, the observed information of the log posterior.

    Parameters at a boundary are taken as known. Just off the optimum, a flat ridge has some
    curvature, while the cross-product of persons' gradients has none. So that has the last word on
    any direction with little information, if there are enough persons for it to have full rank.

    With weights, the covariance is a sandwich or that of the `replicates`' estimates.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        near: Neighbourhood,
        x: Floats,
        replicates: Replicates | None,
        observed: Floats | None,
        held: Bools | bool = False,
    ) -> None:
        """`observed` is the information, if known already. `held` parameters count as known."""
        self._observed, self._held = observed, held
        self._likelihood, self._near, self._x, self._replicates = likelihood, near, x, replicates
        self._free, self._integrator = near.free, near.integrator
        self._products: dict[int, Floats] = {}

    @cached_property
    def runaway(self) -> Bools:
        """The parameters that ran off, with the rest of their item."""
        free = self._free
        at_limit = (np.abs(self._x) > free.limit - 0.1) & ~free.is_angle
        return self._with_their_items(at_limit)

    @cached_property
    def vanished(self) -> Bools:
        """The SDs at 0 and, since some then mean nothing, all angles of a singular matrix."""
        free, x = self._free, self._x
        is_sd = free.model.entries.are("sd")[free.first_entry]
        group = free.model.entries.group[free.first_entry]
        singular: Bools | bool = False
        if free.is_angle.any():
            correlations = [each.population.correlation for each in free.at(x).by_group]
            singular = (np.linalg.eigvalsh(correlations)[:, 0] < VANISHED**2)[group]
        return np.asarray((is_sd & (np.abs(x) < VANISHED)) | (free.is_angle & singular))

    @cached_property
    def heywood(self) -> Bools:
        """Those of undetermined steep items, on factors with the three items that identify a slope.

        The likelihood levels off as such an item nears a step function, so it stops anywhere.
        """
        free, pattern = self._free, self._free.model.items.pattern
        if not self._undetermined.any():
            return self._undetermined
        is_case = free.at(self._x).is_steep & ~pattern[:, pattern.sum(axis=0) < 3].any(axis=1)
        return self._with_their_items(self._undetermined & is_case[free.item] & ~free.of_population)

    @property
    def undetermined(self) -> Bools:
        """The other parameters that neither the data nor a prior determine."""
        return self._given_heywood._undetermined

    @property
    def inverse(self) -> Floats:
        """Of the information, with NaN for the parameters at a boundary or on a ridge."""
        return self._given_heywood._inverse

    @property
    def _given_heywood(self) -> "Covariance":
        """Keeping itself would make a cycle, which holds a fit's buffers until it is collected."""
        return self._with_heywood_held if self.heywood.any() else self

    @cached_property
    def _with_heywood_held(self) -> "Covariance":
        known = self._likelihood, self._near, self._x, self._replicates, self._observed
        return Covariance(*known, held=self.heywood)

    def _with_their_items(self, chosen: Bools) -> Bools:
        item = self._free.item
        return chosen | np.isin(item, item[chosen & (item >= 0)]) if chosen.any() else chosen

    @cached_property
    def _undetermined(self) -> Bools:
        free = self._free
        if free.size > MOST_DENSE or self._pilot_determines_all() or self._is_plain:
            return np.zeros(free.size, bool)
        # Near a singular matrix, an angle can be far from known while every correlation is.
        weak = self._along(self._information, _WEAK) & ~free.is_angle
        return np.asarray((self._flat | weak) & (free.prior_precision == 0))

    @cached_property
    def uncertainty(self) -> Uncertainty:
        """With the same NaN as the `inverse`."""
        covariance = self.inverse
        if self._likelihood.sample.weights is not None:
            robust = self._of_design(np.nan_to_num(covariance))
            covariance = np.where(np.isnan(covariance), np.nan, robust)
        return Uncertainty(self._free, self._x, covariance)

    @cached_property
    def _inverse(self) -> Floats:
        free, matrix = self._free, self._information
        covariance = np.full((free.size, free.size), np.nan)
        if self._is_plain or not self._flat.any():
            covariance[self._inner] = _inverted(matrix)
        else:
            scale = self._sizes(matrix) ** -0.5
            sizes, directions = np.linalg.eigh(matrix * np.outer(scale, scale))
            kept = sizes > _NOISE_OF_OBSERVED
            directions = directions[:, kept] * scale[:, None]
            covariance[self._inner] = directions / sizes[kept] @ directions.T
            covariance[self._flat] = covariance[:, self._flat] = np.nan
        return covariance

    @property
    def design_effects(self) -> float:
        """The sum of the parameters' variances under the design, each in units of that without."""
        known = ~np.isnan(self.inverse.diagonal())
        inverse, actual = (
            x[np.ix_(known, known)] for x in (self.inverse, self.uncertainty.covariance)
        )
        return float(np.linalg.lstsq(inverse, actual)[0].trace())

    def _of_design(self, inverse: Floats) -> Floats:
        likelihood, free, sample = self._likelihood, self._free, self._likelihood.sample
        if self._replicates is None:
            middle = likelihood.cross_product(self._integrator, free, self._x, sample.n_persons, 2)
            return inverse @ (middle + np.diag(free.prior_precision)) @ inverse

        def refitted(ratios: Singles | float) -> Floats:
            near = self._near.reweighted(likelihood, ratios)
            return near.maximise(near.start(self._x), inverse.dot, _REPLICATE_TOLERANCE).x

        estimates = np.array([refitted(ratios) for ratios in self._replicates.ratios])
        return self._replicates.covariance(estimates - refitted(1.0))

    @cached_property
    def _estimated(self) -> Bools:
        return ~(self.runaway | self.vanished | self._held)

    @cached_property
    def _inner(self) -> tuple[Bools | slice, ...]:
        return (slice(None),) if self._estimated.all() else np.ix_(self._estimated, self._estimated)

    @cached_property
    def _information(self) -> Floats:
        free = self._free
        if free.size > MOST_DENSE:
            raise RaysimError(
                f"Standard errors take up to {MOST_DENSE:,} parameters, and this model has "
                f"{free.size:,}. Leave them out, or fit fewer items at once."
            )
        if not self._estimated.any():
            return np.zeros((0, 0))
        if self._observed is None:
            progress.report("Computing the information in the estimates")
            self._observed = self._likelihood.information(self._integrator, free, self._x)
        return self._with_priors(self._observed)

    @cached_property
    def _is_plain(self) -> bool:
        matrix = self._information
        return _exceeds(matrix, np.maximum(_PLAIN * matrix.diagonal(), _WEAK))

    @cached_property
    def _flat(self) -> Bools:
        """A pilot settles it unless it finds something, as it may by lacking a rare response."""
        likelihood, free, matrix = self._likelihood, self._free, self._information
        flat = self._along(matrix, _NOISE_OF_OBSERVED * self._sizes(matrix))
        everyone, least = likelihood.sample.n_persons, 4 * free.size
        if everyone < least:
            return flat
        for n_persons in sorted({min(max(likelihood.pilot_size, least), everyone), everyone}):
            product = self._cross_product(n_persons)
            singular = self._along(product, _NOISE_OF_PRODUCT * self._sizes(product))
            if not singular.any():
                break
        return flat | singular

    def _pilot_determines_all(self) -> bool:
        """What a part of a large sample determines, the whole does, and needs no pass to show."""
        likelihood, free = self._likelihood, self._free
        n_persons = max(likelihood.pilot_size, 4 * free.size)
        is_large = likelihood.sample.n_persons >= _PILOTS_IN_LARGE * n_persons
        if not is_large or likelihood.cost(self._integrator) < _COSTLY:
            return False
        product = self._cross_product(n_persons)
        floor = np.maximum(_NOISE_OF_OBSERVED * product.diagonal(), _WEAK)
        return _exceeds(product, _PILOT_MARGIN * floor)

    def _cross_product(self, n_persons: int) -> Floats:
        if n_persons not in self._products:
            found = self._likelihood.cross_product(self._integrator, self._free, self._x, n_persons)
            self._products[n_persons] = self._with_priors(found)
        return self._products[n_persons]

    def _with_priors(self, information: Floats) -> Floats:
        return (information + np.diag(self._free.prior_precision))[self._inner]

    def _sizes(self, matrix: Floats) -> Floats:
        """The information in each parameter, beside which a direction's is small or not.

        The gaps of many narrow categories are known far better than where they lie. So an intercept
        counts for no more than all of its item's together.
        """
        free, entries, sizes = self._free, self._free.model.entries, matrix.diagonal().copy()
        first = free.first_entry[self._estimated]
        owners = entries.item[first] + len(free.model.items) * entries.group[first]
        is_intercept = entries.are("intercept")[first]
        for owner in np.flatnonzero(np.bincount(owners[is_intercept]) > 1):
            own = np.flatnonzero(is_intercept & (owners == owner))
            sizes[own] = np.minimum(sizes[own], matrix[np.ix_(own, own)].sum())
        return np.maximum(sizes, _WEAK)

    def _along(self, matrix: Floats, floor: Floats | float) -> Bools:
        """The parameters along the directions in which a matrix is below a diagonal one."""
        weights = np.zeros(self._free.size)
        if not _exceeds(matrix, floor):
            scale = self._sizes(matrix) ** -0.5
            excess = (matrix - floor * np.eye(len(matrix))) * np.outer(scale, scale)
            sizes, directions = np.linalg.eigh(excess)
            weights[self._estimated] = (directions[:, sizes <= 0] ** 2).sum(axis=1)
        return np.asarray(weights > _SHARE * weights.max(initial=0))


def _exceeds(matrix: Floats, floor: Floats | float) -> bool:
    """Whether every direction is above a diagonal matrix, at a tenth of the eigenvalues' cost."""
    excess = matrix.copy()
    excess.flat[:: len(matrix) + 1] -= floor
    return not len(matrix) or lapack.dpotrf(excess.T, clean=False, overwrite_a=True)[1] == 0


def _inverted(matrix: Floats) -> Floats:
    """Of a positive definite matrix."""
    if not len(matrix):
        return matrix
    upper = lapack.dpotri(lapack.dpotrf(matrix.T)[0], overwrite_c=True)[0]
    inverse = upper + upper.T
    inverse.flat[:: len(matrix) + 1] /= 2
    return np.asarray(inverse, float)
