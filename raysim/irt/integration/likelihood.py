"""A model's likelihood of a sample, and the choice of the cheapest integrator that is accurate."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from raysim.errors import RaysimError
from raysim.irt.arrays import Floats
from raysim.irt.data.sample import Sample, weighted
from raysim.irt.integration import regression
from raysim.irt.integration.grid import USUAL_REACH, Arrangement, Grid, span
from raysim.irt.integration.integrator import Evaluation, GroupIntegrator, Integrator
from raysim.irt.integration.propagation import Propagation
from raysim.irt.integration.quadrature import Quadrature
from raysim.irt.integration.resolution import Resolution
from raysim.irt.integration.shards import Shard, shard
from raysim.irt.integration.sites import Sites, site_reduction
from raysim.irt.model.free import FreeParameters
from raysim.irt.model.model import Model
from raysim.irt.model.reduction import Reduction, reduce
from raysim.irt.vocabulary import Integration

MOST_PROPAGATED_FACTORS = 100
# Multiplications for each person in an evaluation: the most that an exact grid is given when it is
# asked for, and the most at which it counts as cheap, alone or for the whole sample.
_MOST_WORK, _CHEAP_WORK, _CHEAP_TOTAL = 4e7, 1.5e5, 2e8
_TRIVIAL_TOTAL = 4e6
# Tabulating a curve costs about this many at each point, which counts where persons are few.
_PER_CURVE_POINT = 25
_MOST_AXES, _MOST_BYTES, MOST_REACH = 8, 2**30, 30.0
_SHIFTED_REACH, _TAIL, _LEAST_SD_PER_SPACING = 8.0, 4.0, 0.35
# Likelihoods are floored at e⁻⁶⁰⁰ over the branches, which a tilt must stay clear of.
_MOST_TILT = 500
# A search thins out a grid of more points than this.
LARGE_GRID, _COARSE = 200, 0.5
# For differences of the gradient: on an exact grid, and above the noise of expectation propagation.
_STEPS = 0.01, 0.03
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Likelihood:
    """`seed` fixes any random draws, and `fineness` multiplies the points on each axis."""

    model: Model
    sample: Sample
    method: Integration = "auto"
    seed: int = 0
    fineness: float = 1.0

    def of(self, sample: Sample) -> "Likelihood":
        """The same model's likelihood of other persons."""
        return self if sample is self.sample else replace(self, sample=sample)

    @property
    def by_group(self) -> list["Likelihood"]:
        return [self]

    def at(self, values: Floats) -> Integrator:
        """An integrator that is accurate at these values, for every person."""
        integrator = self.integrator(values)
        while True:
            wider = self.updated(integrator, values, integrator.evaluate(values))
            if wider is integrator:
                return integrator
            integrator = wider

    def evaluated(self, values: Floats) -> tuple[Integrator, float, float]:
        """That integrator, the log-likelihood, and its Monte Carlo error."""
        integrator = self.at(values)
        loglik, correction = integrator.evaluate(values).loglik, integrator.correction(values)
        if correction is None:
            return integrator, loglik, 0.0
        return integrator, loglik + correction.loglik, correction.mcse

    def integrator(self, *values: Floats, rough: bool = False) -> Integrator:
        """One that suits each of these values, or if `rough` a search near them."""
        grid = self._grid(values[0], rough, None)
        for others in values[1:]:
            grid = grid.joined(self._grid(others, rough, grid))
        return self._on(grid)

    def like(self, integrator: Integrator) -> Integrator:
        """One on the same points as that of a similar likelihood."""
        return self._on(integrator.grid)

    def updated(
        self, integrator: Integrator, values: Floats, last: Evaluation, *, rough: bool = False
    ) -> Integrator:
        """The same integrator if it suits these values and its `last` evaluation, or a better."""
        grid = integrator.grid
        if self.cuts_off(last) and grid.reach < MOST_REACH:
            grid = replace(grid, reach=1.5 * grid.reach)
        grid = grid.joined(self._grid(values, rough, grid))
        return integrator if grid == integrator.grid else self._on(grid)

    def cost(self, integrator: Integrator) -> float:
        """Roughly the multiplications of one evaluation."""
        return self.sample.n_persons * self._work(integrator.grid)

    def is_trivial(self, integrator: Integrator) -> bool:
        """Whether it has no rougher form, and an evaluation costs no more than choosing it did."""
        grid = integrator.grid
        is_plain = grid.arrangement == Arrangement.SEPARATE and grid.specific == 1
        return is_plain and self.cost(integrator) < _TRIVIAL_TOTAL

    def covers(self, integrator: Integrator, values: Floats) -> bool:
        """Whether every person's prior still lies on its grid, and has the mass 1 there.

        A shifted prior that slipped between the points could have any, and so any likelihood.
        """
        if self.sample.covariates is None:
            return True
        model, grid = self.model.at(values), integrator.grid
        if grid.arrangement == Arrangement.COUPLED:
            narrowest = np.linalg.svdvals(model.population.root).min()
            spacing = span(grid.reach) / (grid.primary[0] - 1)
            if narrowest < _LEAST_SD_PER_SPACING * spacing or self._tilt(model, grid) > _MOST_TILT:
                return False
        return self._furthest(model) < grid.reach - 1

    def cuts_off(self, evaluation: Evaluation) -> bool:
        """A normal population puts one person in 10⁸ at the usual edge."""
        return evaluation.at_edge > 1e-4 + 1e-7 * self.sample.n_persons

    def information(self, integrator: Integrator, free: FreeParameters, x: Floats) -> Floats:
        """The observed information: minus the second derivatives of the log-likelihood."""
        assert isinstance(integrator, GroupIntegrator)
        values, inexact = free.values(x), integrator.inexact(free)
        information = integrator.information(free, values)
        if self.model.covariates:
            # The SDs divide the persons' shifts.
            inexact = inexact | self.model.entries.are("sd")[free.first_entry]
            terms = np.flatnonzero(self.model.entries.are("regression")[free.first_entry])
            parts = self._parts(integrator, free, self.sample)
            rows = sum(regression.information(*part, free, values) for part in parts)
            information[terms] = np.asarray(rows)[terms]
            information[:, terms] = information[terms].T
        step = _STEPS[integrator.grid.arrangement == Arrangement.SITES]
        for number in np.flatnonzero(inexact).tolist():
            rises = free.difference(
                lambda at: integrator.evaluate(at).gradient, values, number, step
            )
            information[number] = information[:, number] = -free.gather(rises)
        return information

    def cross_product(
        self,
        integrator: Integrator,
        free: FreeParameters,
        x: Floats,
        n_persons: int,
        power: int = 1,
    ) -> Floats:
        """Σ w g g′ over persons' gradients g, scaled up from that many of them.

        It estimates the information, and is singular exactly where the model is not identified.
        With the weights w to the `power` 2, it is the middle of a sandwich.
        """
        chosen, product = self.sample.thinned(n_persons), np.zeros((free.size, free.size))
        for of_part, part in self._parts(integrator, free, chosen):
            gradients = regression.gradients(of_part, part, free, free.values(x)).astype(float)
            if part.weights is not None:
                gradients = weighted(gradients, part.weights ** (power / 2), -1)
            product += gradients @ gradients.T
        return product * (self.sample.n_persons / chosen.n_persons)

    def _parts(
        self, integrator: Integrator, free: FreeParameters, sample: Sample
    ) -> Iterator[tuple[GroupIntegrator, Sample]]:
        """Runs of persons whose gradients fit in memory, each with an integrator."""
        assert isinstance(integrator, GroupIntegrator)
        for part in sample.parts(max(256, 2**22 // free.size)):
            yield integrator if part is self.sample else self.of(part)._on(integrator.grid), part

    @cached_property
    def reduction(self) -> Reduction:
        return reduce(self.model)

    @property
    def persons_per_branch(self) -> float:
        """How many have a response, on average over the branches."""
        n_branches = self.reduction.n_branches
        if self.sample.density == 1:
            return self.sample.n_persons
        return sum(np.count_nonzero(part.units.lengths) for part in self._shards) / n_branches

    @property
    def pilot_size(self) -> int:
        """Enough persons to show the shape of the likelihood.

        That is 4,000 answers to each item or, since it is as cheap beside all of them and saves
        steps, a fiftieth of the persons.
        """
        return max(int(4000 / self.sample.density), self.sample.n_persons // 50)

    def _grid(self, values: Floats, rough: bool, current: Grid | None) -> Grid:
        # Persons' errors add up, and fall as exp(−points²), so more persons need a few more points.
        share = 0.67 + 0.05 * math.log10(max(self.sample.n_persons, 1000))
        model = self.model.at(values)
        reach = max(current.reach if current else USUAL_REACH, self._reach(model))
        resolution = Resolution(model, self._booklets, self.fineness * share, reach)
        if self.method != "ep" and not (current and current.arrangement == Arrangement.SITES):
            if grid := self._exact_grid(resolution, rough, is_under_way=current is not None):
                return grid
            if self.method == "quadrature":
                raise RaysimError(
                    "An exact grid for this model would not fit in time and memory. "
                    "Use --method auto, or fewer correlated factors."
                )
        if len(self.model.factors) > MOST_PROPAGATED_FACTORS:
            raise RaysimError(
                f"A model with no exact grid takes up to {MOST_PROPAGATED_FACTORS} factors, and "
                f"this has {len(self.model.factors):,}. Fit fewer at once."
            )
        return resolution.site_grid(Sites(resolution.model))

    def _reach(self, model: Model) -> float:
        """Far enough for the prior of the person whom the covariates shift the most."""
        if self.sample.covariates is None:
            return USUAL_REACH
        return min(max(math.ceil(self._furthest(model) + _TAIL), _SHIFTED_REACH), MOST_REACH)

    def _furthest(self, model: Model) -> float:
        assert self.sample.covariates is not None
        shifts = model.population.shifts(self.sample.covariates)
        if not self.reduction.factorises:
            shifts = np.hstack((shifts, shifts @ np.linalg.pinv(model.population.root, 0.1).T))
        return float(np.abs(shifts).max(initial=0))

    def _tilt(self, model: Model, grid: Grid) -> float:
        """The most that the log of a person's `Tilt` is below its peak, times the branches."""
        if self.sample.covariates is None or grid.arrangement != Arrangement.COUPLED:
            return 0.0
        shifts = model.population.shifts(self.sample.covariates)
        rates = np.linalg.solve(model.population.correlation, shifts.T).T
        depth = (np.abs(rates) * (grid.reach + np.abs(shifts))).max(initial=0)
        return float(self.reduction.n_branches * depth)

    def _exact_grid(
        self, resolution: Resolution, rough: bool, *, is_under_way: bool
    ) -> Grid | None:
        """The cheapest, or None if that is too costly."""
        reduction, items = self.reduction, self.model.items
        if len(reduction.primary) > _MOST_AXES and (
            len(self.model.correlated) or not reduction.factorises
        ):
            return None
        if not (grids := resolution.exact_grids(reduction, blend=rough)):
            return None
        grid = min(grids, key=self._work)
        if self._tilt(resolution.model, grid) > _MOST_TILT / 2:
            return None
        most = _MOST_WORK
        # Expectation propagation saves little on two primary factors, and nothing on separate ones.
        if self.method == "auto" and len(reduction.primary) > 2 and len(self.model.correlated):
            cheap = max(_CHEAP_WORK, _CHEAP_TOTAL / self.sample.n_persons)
            most = min(most, cheap * (4 if is_under_way else 1))
        table_bytes = 8.0 * (items.n_curves + 2) * len(items.item_of_row) * grid.n_points
        if self._work(grid) > most or (table_bytes > _MOST_BYTES and len(self.model.factors) > 1):
            return None
        if rough and grid.n_points > LARGE_GRID:
            coarse = replace(resolution, fineness=_COARSE * resolution.fineness)
            return min(coarse.exact_grids(reduction, blend=rough), key=self._work)
        return grid

    def _work(self, grid: Grid) -> float:
        """Roughly the multiplications for one person in one evaluation."""
        of_curves = _PER_CURVE_POINT * int(self.sample.first_row[-1]) * grid.n_points
        return self._own_work(grid) + of_curves / max(self.sample.n_persons, 1)

    def _own_work(self, grid: Grid) -> float:
        answers, n_branches = self.sample.density * self.sample.n_items, self.reduction.n_branches
        if grid.arrangement == Arrangement.SITES:
            n_sites = site_reduction(self.model.items).n_branches
            return grid.n_points * (100 * n_sites + answers)
        if grid.arrangement == Arrangement.JOINT:
            return grid.n_points * (20 + min(answers, 100))
        work = grid.n_points * min(20 * n_branches + answers, 200)
        if grid.arrangement != Arrangement.SEPARATE:
            work += 3 * float(grid.primary[0]) ** n_branches
        return work

    def _on(self, grid: Grid) -> GroupIntegrator:
        if grid.arrangement == Arrangement.SITES:
            return Propagation(self.model, self._site_shards, grid, self.seed)
        resolution = Resolution(self.model, self._booklets)
        return Quadrature(resolution, self.reduction, self._shards, grid)

    @cached_property
    def _shards(self) -> list[Shard]:
        return shard(self.sample, self.reduction)

    @cached_property
    def _site_shards(self) -> list[Shard]:
        return shard(self.sample, site_reduction(self.model.items))

    @cached_property
    def _booklets(self) -> Floats:
        """The items of some scattered persons, and of the one with the most answers."""
        sample = self.sample
        if sample.density == 1:
            return np.ones((1, sample.n_items))
        size = min(max(2**20 // sample.n_items, 16), 128, sample.n_persons)
        persons = (np.arange(size) * _GOLDEN % 1 * sample.n_persons).astype(int)
        chosen = sample.take(np.append(persons, sample.lists.lengths.argmax()))
        return (chosen.matrix() >= 0).astype(float)
