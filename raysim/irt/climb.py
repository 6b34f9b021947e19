"""Maximising a likelihood on grids that keep up with the parameters."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from raysim.irt.arrays import Floats
from raysim.irt.grid import Grid
from raysim.irt.likelihood import Likelihood
from raysim.irt.optimiser import Ascent, Point
from raysim.irt.parameters import MOST_DENSE, Parameters
from raysim.irt.preconditioning import ExpandedEm, Preconditioner

# The cross-product information of a sample with no missing responses costs about this many
# evaluations of that sample, on a small grid and on a large one.
_DENSE_COST = 40, 12
_STEPS_BETWEEN_GRIDS = 8
# A grid mostly outgrows its budget when a slope runs off, and MH-RM does worse with that.
_BUDGET_UNDER_WAY = 10
# A grid with more points is searched at this fineness, to this tolerance.
_LARGE_GRID, _COARSE, _SEARCH_TOLERANCE = 200, 0.5, 0.05
# With fewer persons × points, an evaluation takes no longer than choosing a grid does.
_SMALL_WORK = 100_000
# A parameter stays at a limit that it reaches, unless in the end it is pulled back this hard.
_IMMOVABLE, _PULL = 1e15, 0.1


class Unaffordable(Exception):
    """The parameters need a grid that is too large."""


class Climb:
    """One run of the optimiser: a search on cheap grids, then the last steps on an exact one.

    The search blends two correlated factors, which is cheap at any correlation, and thins out a
    large grid. The preconditioner is at first the cheap one. The dense cross-product information is
    taken whenever the steps since the last one have cost twice what that does. For a large sample
    that is soon; a well-conditioned small one is done before.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        parameters: Parameters,
        x: Floats,
        rivals: Sequence[Floats] = (),
    ) -> None:
        """The first grid suits the `rivals` too, so that climbs from them can be compared."""
        self.likelihood, self.parameters = likelihood, parameters
        self.ascent, self.iterations = Ascent(parameters.limit), 0
        latent = parameters.is_latent * (likelihood.responses.n_persons / 2)
        self._diagonal = parameters.prior_precision + latent
        primary = likelihood.reduction.primary
        self._cheap = ExpandedEm(parameters, primary, likelihood.persons_per_branch)
        self._dense: Floats | None = None
        self._inverse: tuple[bytes, Floats] | None = None
        # In the plainest models the cheap preconditioner is so near the truth that the decrement
        # can be trusted further.
        plain = likelihood.model.width == 2 and not parameters.is_latent.any()
        self._tolerance = likelihood.accuracy.tolerance * (10 if plain else 1)
        self._blend, self._fineness = True, 1.0
        grid = self._grid_for(x, budget=1)
        self._is_large = grid.n_points > _LARGE_GRID
        if self._is_large:
            self._fineness = _COARSE
            grid = self._grid_for(x)
        self.point: Point
        self._move_to(reduce(Grid.joined, map(self._grid_for, rivals), grid), x)

    @property
    def converged(self) -> bool:
        return self.ascent.decrement < self._tolerance

    def search(self, most: int) -> "Climb":
        """Step until the optimum is near, or until there have been `most` iterations."""
        self._steps(_SEARCH_TOLERANCE, most)
        return self

    def finish(self, most: int) -> "Climb":
        self.search(most)
        self._blend, self._fineness = False, 1.0
        self._keep_up(self._grid_for(self.point.x))
        while True:
            start = self.point.x
            self._steps(self._tolerance, most)
            if self.point.inward.any() and self.iterations < most:
                self.iterations += 1
                self._move_to(self.grid, self.point.x * np.where(self.point.inward, 0.99, 1))
                continue
            hardly_moved = np.abs(self.point.x - start).max() < 0.05
            if hardly_moved or not self._keep_up(self._grid_for(self.point.x)):
                return self

    def result(self) -> tuple[Floats, float]:
        """x and its log-likelihood, after a last step that is too short to need checking."""
        parameters, point = self.parameters, self.point
        x = parameters.within_limits(point.x + self.ascent.direction)
        if not (self.converged and parameters.model.allows(parameters.values(x))):
            return point.x, point.loglik
        return x, point.value + self.ascent.decrement / 2 + parameters.penalty(x)[0]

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

    def _steps(self, tolerance: float, most: int) -> None:
        n_persons = self.likelihood.responses.n_persons
        cost = _DENSE_COST[self._is_large] / self.likelihood.responses.density
        interval = max(round(2 * cost * min(self.likelihood.ample / n_persons, 1)), 10)
        first_look = 2 if n_persons * self.grid.n_points > _SMALL_WORK else 0
        while self.iterations < most:
            better = self.ascent.step(
                self._objective, self.point, self._preconditioner(), tolerance
            )
            if better is None:
                return
            self.point, self.iterations = better, self.iterations + 1
            if self.iterations % interval == 0:
                self.sharpen()
            if self.iterations % _STEPS_BETWEEN_GRIDS == first_look:
                self._keep_up(self._grid_for(better.x))

    def _preconditioner(self) -> Preconditioner:
        point = self.point
        if self._dense is None:
            diagonal = self._diagonal + _IMMOVABLE * point.pinned
            return self._cheap(point.values, point.information, diagonal)
        if self._inverse is None or self._inverse[0] != point.pinned.tobytes():
            inverse = np.linalg.inv(self._dense + np.diag(_IMMOVABLE * point.pinned))
            self._inverse = point.pinned.tobytes(), inverse
        return self._inverse[1].dot

    def _grid_for(self, x: Floats, budget: float = _BUDGET_UNDER_WAY) -> Grid:
        values = self.parameters.values(x)
        grid = self.likelihood.grid(values, self._fineness, blend=self._blend, budget=budget)
        if grid is None:
            raise Unaffordable
        return grid

    def _keep_up(self, needed: Grid) -> bool:
        """Move to a grid that is as fine as needed, and say whether that was another one."""
        grid = self.grid.joined(needed)
        if moves := grid != self.grid:
            self._move_to(grid, self.point.x)
        return moves

    def _move_to(self, grid: Grid, x: Floats) -> None:
        self.grid = grid
        point = self._objective(x)
        assert point is not None
        self.point = point

    def _objective(self, x: Floats) -> Point | None:
        parameters = self.parameters
        x = parameters.within_limits(x)
        values = parameters.values(x)
        if not parameters.model.allows(values):
            return None
        try:
            loglik, gradient, information = self.likelihood.on(self.grid).evaluate(values)
        except np.linalg.LinAlgError:  # A correlation of exactly ±1 has no coupled grid.
            return None
        penalty, slope = parameters.penalty(x)
        gradient = parameters.gather(gradient) - slope
        pinned = np.abs(x) >= parameters.limit - 1e-6
        inward = pinned & (x * gradient < -_PULL)
        gradient[pinned] = 0
        return Point(x, values, loglik - penalty, gradient, loglik, information, pinned, inward)
