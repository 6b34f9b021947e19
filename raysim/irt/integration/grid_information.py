"""Persons' gradients and the observed information on an exact grid, in one pass.

Within a block of items, the covariance of the complete score is its exact second moment less the
square of its mean. Given the primary factors, blocks are independent. So between blocks it is the
covariance of their means given those factors, which a few polynomials carry.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from raysim.irt import progress
from raysim.irt.arrays import Floats, Ints, Singles
from raysim.irt.data.lists import Lists
from raysim.irt.data.sample import weighted
from raysim.irt.integration import louis
from raysim.irt.integration.louis import CompleteScores, Functions
from raysim.irt.integration.posteriors import Batch, Posteriors, Tables
from raysim.irt.integration.resolution import Resolution
from raysim.irt.integration.second_moments import add_second_moments
from raysim.irt.integration.shards import Shard, shard
from raysim.irt.integration.sufficient import SufficientCovariance
from raysim.irt.kernels import projection
from raysim.irt.kernels.lanes import Buffers
from raysim.irt.model.free import FreeParameters

# The numbers that a shard's posteriors and its patterns' functions may take.
_MOST_NUMBERS = 2**25
# The polynomials in two, and in more, primary factors stop at these degrees.
_JOINT_DEGREES = {2: 5, 3: 4}


class GridScores:
    """The complete scores of a model at some values. Those of the angles are left at zero."""

    def __init__(
        self, posteriors: Posteriors, resolution: Resolution, free: FreeParameters, values: Floats
    ) -> None:
        self._posteriors, self._free = posteriors, free
        self._resolution, self._values = resolution, values
        posteriors.tabulate(values)
        reduction, items = posteriors.reduction, free.model.items
        # Blocks are numbered anew, so that a branch's places lie together.
        branch = reduction.branch % posteriors.n_branches
        n_blocks = len(reduction.specific) + reduction.n_branches
        standard = posteriors.standard[items.loads]
        blocks: Ints = branch * n_blocks + reduction.block
        if not len(reduction.specific):
            blocks, n_blocks = branch, 1
        self._scores = CompleteScores(free, values, standard, np.zeros(standard.shape[::2]), blocks)
        self._blocks, self._buffers = blocks, Buffers()
        first_place = self._scores.first_place
        self._bounds = np.append(first_place[:-1:n_blocks], first_place[-1])
        self._places = np.zeros((reduction.block.max() + 1, 2), int)
        self._places[reduction.block] = first_place[np.column_stack((blocks, blocks + 1))]

    def means(self, whole: Shard) -> Iterator[Singles]:
        """The gradients [parameter, person] of successive batches."""
        posteriors, scores, n_branches = self._posteriors, self._scores, len(self._bounds) - 1
        for part in self._small_enough(whole):
            tables = posteriors.forward(part)
            units, functions, _ = self._listed(part, tables)
            for batch in posteriors.batches(part, tables):
                own, basis = _of(units, batch, posteriors), batch.posteriors[:, None]
                by_place = louis.dense(own, functions, basis, n_branches, scores.n_places)[0].T
                yield self._free.gather_rows(by_place, scores.parameter_of_place)

    def information(self, shards: list[Shard]) -> Floats:
        posteriors, scores = self._posteriors, self._scores
        counts = np.zeros(posteriors.curves.log_p.shape)
        halves = np.zeros((3, scores.n_places, scores.n_places))
        for part in (part for whole in shards for part in self._small_enough(whole)):
            tables = posteriors.forward(part)
            weights = posteriors.zero_weights(tables)
            if shortcut := SufficientCovariance.of(posteriors, scores, part.sample):
                for batch in posteriors.batches(part, tables):
                    batch.scatter(weights)
                    shortcut.add(batch)
                halves[0] += shortcut.total() / 2
            else:
                self._add(halves, part, tables, weights)
            counts += posteriors.counts(part, tables, weights)
        second_moments, squared_means, half = halves
        for block in map(slice, scores.first_place[:-1], scores.first_place[1:]):
            half[block, block] = second_moments[block, block] - squared_means[block, block]
        return scores.complete_information(counts) - scores.by_parameter(half + half.T)

    def _add(
        self,
        halves: Floats,
        part: Shard,
        tables: Tables,
        weights: Singles,
    ) -> None:
        """Add to the three halves that `information` names, and scatter to the `weights`."""
        posteriors = self._posteriors
        units, functions, of_specific = self._listed(part, tables)
        axes = posteriors.reduction.primary[: len(posteriors.grid.primary)]
        coordinates = posteriors.z[axes, : posteriors.width]
        of_units = []
        for batch in posteriors.batches(part, tables):
            batch.scatter(weights)
            basis = louis.orthonormal(batch.posteriors, coordinates, self._degree)
            own, scaled = _of(units, batch, posteriors), louis.by_roots(basis, batch.weights)
            coupled = self._between(batch, tables, basis[:, 1:])
            louis.add_squares(halves[1:], own, functions, scaled, self._bounds, coupled)
            if of_specific is None:
                of_units.append(weighted(batch.posteriors, batch.weights).copy())
        if of_specific is None or part.testlets is None:
            lists, by_point = posteriors.by_branch(part.units), np.concatenate(of_units)
        else:
            lists, by_point = part.testlets, of_specific
            by_point.reshape(len(weights), -1, posteriors.width)[:] *= weights[:, None]
        add_second_moments(halves[0], part, lists, by_point, self._blocks, self._scores.functions)

    @cached_property
    def _degree(self) -> int:
        """Of the polynomials that carry the covariance between blocks."""
        posteriors, n_axes = self._posteriors, len(self._posteriors.grid.primary)
        if posteriors.coupling is None and len(np.unique(self._blocks)) == posteriors.n_branches:
            return 0
        degree = self._resolution.at(self._values).degree(posteriors.reduction)
        return degree if n_axes == 1 else min(degree, _JOINT_DEGREES.get(n_axes, 3))

    def _between(self, batch: Batch, tables: Tables, basis: Singles) -> Singles | None:
        """The covariances of coupled branches' polynomials, as `louis.add_mixed` takes them.

        A likelihood times a polynomial, in that likelihood's place, gives the others its mean.
        """
        if (coupling := self._posteriors.coupling) is None:
            return None
        likelihoods = self._posteriors.likelihoods(batch.units, tables, batch.centres)
        (n_persons, n_branches, _), degree = likelihoods.shape, basis.shape[1]
        polynomials = basis / batch.posteriors[:, None]
        weighted = polynomials.reshape(n_persons, n_branches, degree, -1) * likelihoods[:, :, None]
        priors = np.empty(likelihoods.shape)
        coupling.given_others(likelihoods, priors)
        masses = np.vecdot(likelihoods[:, 0], priors[:, 0])
        between = np.zeros((n_persons, n_branches, degree, n_branches, degree), np.float32)
        for f in range(n_branches - 1):
            tilted = likelihoods.copy()
            for k in range(degree):
                tilted[:, f] = weighted[:, f, k]
                coupling.given_others(tilted, priors)
                products = np.vecdot(weighted[:, f + 1 :], priors[:, f + 1 :, None])
                between[:, f, k, f + 1 :] = products / masses[:, None, None]
        return between

    def _listed(self, part: Shard, tables: Tables) -> tuple[Lists, Functions, Singles | None]:
        """What each unit lists, and the functions of the primary factors that those rows have.

        With testlets the rows are their patterns, whose `Posteriors.of_specific` come third.
        """
        posteriors, functions = self._posteriors, self._scores.functions
        if part.testlets is None or part.blocks is None:
            branch = posteriors.reduction.branch[part.sample.item_of_row]
            return part.sample.lists.split(branch, posteriors.n_branches), functions, None
        progress.report()
        start, stop = self._places[part.blocks].T
        first = np.append(0, np.cumsum(stop - start))
        offsets, values = first[:-1] - start, self._buffers.empty("", first[-1], posteriors.width)
        of_specific = posteriors.of_specific(part.testlets, tables)
        starts, rows = part.item_rows(part.testlets)
        projection.project_specific(starts, rows, functions[:], of_specific, first, offsets, values)
        places = np.arange(first[-1]) - offsets.repeat(stop - start)
        return posteriors.by_branch(part.units), Functions(first, places, values), of_specific

    def _small_enough(self, whole: Shard) -> Iterator[Shard]:
        """The shard, or parts of it if it would take too much memory."""
        posteriors, n_rows = self._posteriors, whole.sample.n_persons * self._posteriors.n_branches
        if whole.blocks is not None:
            n_rows = (np.diff(self._places[whole.blocks]) + posteriors.grid.specific).sum()
        if (n_parts := math.ceil(n_rows * posteriors.width / _MOST_NUMBERS)) <= 1:
            yield whole
            return
        for part in whole.sample.parts(math.ceil(whole.sample.n_persons / n_parts)):
            yield from shard(part, posteriors.reduction)


def _of(units: Lists, batch: Batch, posteriors: Posteriors) -> Lists:
    start = batch.start * posteriors.n_branches
    return units.part(start, start + len(batch.posteriors))
