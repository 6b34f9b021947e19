"""Maximising a likelihood on grids that keep up with the parameters."""

import numpy as np

from raysim.irt.arrays import Floats
from raysim.irt.grid import Grid
from raysim.irt.likelihood import Likelihood
from raysim.irt.optimiser import Ascent, Point
from raysim.irt.parameters import MOST_DENSE, Parameters
from raysim.irt.preconditioning import ExpandedEm, Preconditioner

# The cross-product information of a sample costs about this many evaluations of that sample.
_DENSE_COST = 12
_STEPS_BETWEEN_GRIDS = 8
# A grid mostly outgrows its budget when a slope runs off, and MH-RM does worse with that.
_BUDGET_UNDER_WAY = 10
_IMMOVABLE, _PILOT_TOLERANCE = 1e15, 0.05


class Unaffordable(Exception):
    """The parameters need a grid that is too large."""


class Climb:
    """One run of the optimiser.

    It starts with the cheap item-by-item preconditioner, and takes up the dense cross-product
    information whenever the steps since the last one have cost twice what that does. For a large
    sample that is soon; a well-conditioned small one is done before. Two correlated factors start
    on a blended grid, which is cheap at any correlation, and only the last steps are on an exact
    one, unless the run is a `pilot`.
    """

    def __init__(
        self, likelihood: Likelihood, parameters: Parameters, x: Floats, pilot: bool = False
    ) -> None:
        self.likelihood, self.parameters = likelihood, parameters
        self.ascent = Ascent(
            parameters.size, _PILOT_TOLERANCE if pilot else likelihood.accuracy.tolerance
        )
        self._pilot, self._finishing = pilot, False
        self.iterations = 0
        latent = parameters.is_latent * likelihood.responses.n_persons / 2
        self._diagonal = parameters.prior_precision + latent
        self._cheap = ExpandedEm(
            parameters, likelihood.reduction.primary, likelihood.persons_per_branch
        )
        self._dense: Floats | None = None
        self._inverse: tuple[bytes, Floats] | None = None
        self.point: Point
        self._move_to(self._grid_for(x, budget=1), x)

    def run(self, most: int) -> "Climb":
        """Step until the optimum, or until there have been `most` iterations."""
        sampled = min(self.likelihood.ample / self.likelihood.responses.n_persons, 1)
        interval = max(round(2 * _DENSE_COST * sampled), 6)
        while self.iterations < most:
            better = self.ascent.step(self._objective, self.point, self._preconditioner())
            if better is not None:
                self.point, self.iterations = better, self.iterations + 1
                if self.iterations % interval == 0:
                    self.sharpen()
            elif self._pilot:
                break
            self._finishing |= better is None
            if better is None or self.iterations % _STEPS_BETWEEN_GRIDS == 2:
                needed = self._grid_for(self.point.x, _BUDGET_UNDER_WAY)
                if not self.grid.covers(needed):
                    self._move_to(self.grid.joined(needed), self.point.x)
                elif better is None:
                    break
        return self

    def sharpen(self) -> None:
        """Precondition with the cross-product information from here on, if it is small enough."""
        likelihood, x = self.likelihood, self.point.x
        if self.parameters.size <= min(MOST_DENSE, likelihood.responses.n_persons / 3):
            product = likelihood.cross_product(self.parameters, x, self.grid, likelihood.ample)
            self._dense = self.parameters.steadied(product, likelihood.responses.n_persons)
            self._inverse = None

    def promise(self) -> float:
        """The objective that one Newton step should reach."""
        gradient = self.point.gradient
        return self.point.value + float(gradient @ self._preconditioner()(gradient)) / 2

    def _preconditioner(self) -> Preconditioner:
        pinned = self.point.pinned
        if self._dense is None:
            diagonal = self._diagonal + _IMMOVABLE * pinned
            return self._cheap(
                self.parameters.values(self.point.x), self.point.information, diagonal
            )
        if self._inverse is None or self._inverse[0] != pinned.tobytes():
            inverse = np.linalg.inv(self._dense + np.diag(_IMMOVABLE * pinned))
            self._inverse = pinned.tobytes(), inverse
        return self._inverse[1].dot

    def _grid_for(self, x: Floats, budget: float) -> Grid:
        grid = self.likelihood.grid(
            self.parameters.values(x), blend=not self._finishing, budget=budget
        )
        if grid is None:
            raise Unaffordable
        return grid

    def _move_to(self, grid: Grid, x: Floats) -> None:
        self.grid = grid
        point = self._objective(x)
        assert point is not None
        self.point = point

    def _objective(self, x: Floats) -> Point | None:
        x = self.parameters.within_limits(x)
        values = self.parameters.values(x)
        if not self.parameters.model.allows(values):
            return None
        try:
            loglik, gradient, information = self.likelihood.on(self.grid).evaluate(values)
        except np.linalg.LinAlgError:  # A correlation of exactly ±1 has no coupled grid.
            return None
        penalty, slope = self.parameters.penalty(x)
        gradient = self.parameters.gather(gradient) - slope
        pinned = x * np.sign(gradient) >= self.parameters.limit - 1e-6
        gradient[pinned] = 0
        return Point(x, loglik - penalty, gradient, loglik, information, pinned)
