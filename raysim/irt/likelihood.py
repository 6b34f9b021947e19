"""The marginal likelihood of a data set, integrated in the cheapest way that is accurate."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from raysim.irt import posterior
from raysim.irt.arrays import Floats, Singles
from raysim.irt.grid import Grid
from raysim.irt.model import Model
from raysim.irt.parameters import Parameters
from raysim.irt.points import batch_size
from raysim.irt.quadrature import Quadrature
from raysim.irt.reduction import reduce
from raysim.irt.resolution import EXACT, Accuracy, Booklets, choose_grid
from raysim.irt.responses import Responses
from raysim.irt.sampling import Sampler
from raysim.irt.shards import Shard, shard

_DRAWS, _REPLICATES = 256, 4
_GOLDEN = (5**0.5 - 1) / 2


class Likelihood:
    """Integrates on a grid if one is affordable, and by importance sampling if not."""

    def __init__(
        self, model: Model, responses: Responses, accuracy: Accuracy = EXACT, seed: int = 0
    ) -> None:
        self.model, self.responses, self.accuracy, self.seed = model, responses, accuracy, seed
        self.reduction = reduce(model)
        self._quadrature: Quadrature | None = None

    @cached_property
    def shards(self) -> list[Shard]:
        return shard(self.responses, self.reduction)

    @cached_property
    def _booklets(self) -> Booklets:
        """The items of some scattered persons, and of the one with the most answers."""
        responses, longest = self.responses, max(part.longest for part in self.shards)
        if responses.density == 1:
            return Booklets(np.ones((1, responses.n_items)), longest)
        size = min(max(2**20 // responses.n_items, 16), 128, responses.n_persons)
        persons = (np.arange(size) * _GOLDEN % 1 * responses.n_persons).astype(int)
        sample = responses.take(np.append(persons, responses.lists.lengths.argmax()))
        return Booklets((sample.matrix() >= 0).astype(float), longest)

    def of(self, responses: Responses) -> "Likelihood":
        """The same model's likelihood of other responses."""
        if responses is self.responses:
            return self
        return Likelihood(self.model, responses, self.accuracy, self.seed)

    def grid(
        self, values: Floats, fineness: float = 1, *, blend: bool = False, budget: float = 1
    ) -> Grid | None:
        # Persons' errors add up, and fall as exp(−points²), so more persons need a few more points.
        share = 0.67 + 0.05 * math.log10(max(self.responses.n_persons, 1000))
        accuracy = Accuracy(self.accuracy.fineness * fineness * share, self.accuracy.blend or blend)
        return choose_grid(self.model, values, self.reduction, self._booklets, accuracy, budget)

    def on(self, grid: Grid) -> Quadrature:
        if self._quadrature is None or self._quadrature.grid != grid:
            self._quadrature = Quadrature(self.model, self.reduction, self.shards, grid)
        return self._quadrature

    def loglik(self, values: Floats) -> tuple[float, float]:
        """The log-likelihood, and its Monte Carlo standard error, which is 0 on a grid."""
        if grid := self.grid(values):
            return self.on(grid).evaluate(values).loglik, 0.0
        rng = np.random.default_rng(self.seed)
        loglik = variance = 0.0
        for sampler in self.samplers(values):
            logs = np.array([sampler.logliks(values, rng, _DRAWS) for _ in range(_REPLICATES)])
            variance += logs.var(axis=0, ddof=1).sum() / _REPLICATES
            loglik += (np.logaddexp.reduce(logs) - math.log(_REPLICATES)).sum()
        # The log of an unbiased estimate is too low by half its variance.
        return float(loglik + variance / 2), math.sqrt(variance)

    def moments(self, values: Floats, grid: Grid | None) -> tuple[Floats, Floats]:
        """Posterior means and SDs as [person, factor]."""
        if grid:
            return posterior.moments(self.on(grid), values)
        rng = np.random.default_rng(self.seed)
        parts = [sampler.moments(values, rng, 4 * _DRAWS) for sampler in self.samplers(values)]
        means, sds = zip(*parts, strict=True)
        return np.concatenate(means), np.concatenate(sds)

    def cross_product(
        self, parameters: Parameters, x: Floats, grid: Grid | None, persons: int, draws: int = 0
    ) -> Floats:
        """Σ g g′ over persons' gradients g, scaled up from a sample of that many `persons`.

        It estimates the information, and is singular exactly where the model is not identified.
        Without a grid it multiplies two independent estimates of g, so that their noise adds
        nothing, or squares one rough estimate from that many `draws`, which keeps it positive.
        """
        values, sample = parameters.values(x), self.responses.thinned(persons)
        product = np.zeros((parameters.size, parameters.size))
        rng = np.random.default_rng(self.seed)
        for part in sample.parts(max(256, 2**19 // len(values))):
            gradients: list[Singles]
            if grid:
                gradients = [posterior.person_gradients(self.of(part).on(grid), values)]
            else:
                sampler = Sampler(self.model, part, values)
                counts = [draws] if draws else [_DRAWS // 2] * 2
                gradients = [sampler.person_gradients(values, rng, count) for count in counts]
            free = [parameters.gather_rows(by_entry).astype(float) for by_entry in gradients]
            product += free[0].T @ free[-1]
        return (product + product.T) * (self.responses.n_persons / sample.n_persons / 2)

    def samplers(self, values: Floats) -> Iterator[Sampler]:
        for part in self.responses.parts(batch_size(self.model)):
            yield Sampler(self.model, part, values)

    @property
    def persons_per_branch(self) -> float:
        """How many have a response, on average over the branches."""
        return (
            sum(np.count_nonzero(s.units.lengths) for s in self.shards) / self.reduction.n_branches
        )

    @property
    def ample(self) -> int:
        """Enough persons to show the shape of the likelihood: 4,000 answers to each item, or a
        fiftieth of all, which is as cheap beside them and saves steps.
        """
        return max(int(4000 / self.responses.density), self.responses.n_persons // 50)
