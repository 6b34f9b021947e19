"""Persons' gradients and the observed information on an exact grid, in one pass.

Given the primary factors, testlets are independent. So the covariance of the complete score is
that of its mean given them, plus each testlet's own covariance given them. Both are worked out
once for each of a testlet's response patterns.
"""

from collections.abc import Iterator

import numpy as np

from raysim.irt import progress
from raysim.irt.arrays import Floats, Ints, Singles
from raysim.irt.data.lists import Lists
from raysim.irt.integration import louis
from raysim.irt.integration.louis import CompleteScores, Functions
from raysim.irt.integration.posteriors import Batch, Posteriors, Tables
from raysim.irt.integration.shards import Shard, shard
from raysim.irt.integration.sufficient import SufficientCovariance
from raysim.irt.kernels import projection
from raysim.irt.kernels.lanes import aligned
from raysim.irt.model.free import FreeParameters

# The numbers that one step should hold, and that the functions of a shard's patterns may.
_STEP_SIZE, _MOST_NUMBERS = 2**18, 2**25
# The polynomials in two, and in more, primary factors stop at these degrees.
_JOINT_DEGREES = {2: 5, 3: 4}


class GridScores:
    """The complete scores of a model at some values. Those of the angles are left at zero."""

    def __init__(self, posteriors: Posteriors, free: FreeParameters, values: Floats) -> None:
        self._posteriors, self._free = posteriors, free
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
        first_place = self._scores.first_place
        self._bounds = np.append(first_place[:-1:n_blocks], first_place[-1])
        self._places = np.zeros((reduction.block.max() + 1, 2), int)
        self._places[reduction.block] = first_place[np.column_stack((blocks, blocks + 1))]

    def means(self, whole: Shard) -> Iterator[Singles]:
        """The gradients [parameter, person] of successive batches."""
        posteriors, scores = self._posteriors, self._scores
        for part in self._small_enough(whole):
            tables = posteriors.forward(part)
            units, functions = self._listed(part, tables, None, 0)
            for batch in posteriors.batches(part, tables):
                terms = louis.project(
                    _of(units, batch, posteriors), functions, batch.posteriors[:, None]
                )
                by_place = louis.dense(terms, posteriors.n_branches, scores.n_places)[0].T
                yield self._free.gather_rows(by_place, scores.parameter_of_place)

    def information(self, shards: list[Shard], degree: int) -> Floats:
        posteriors, scores = self._posteriors, self._scores
        counts = np.zeros(posteriors.curves.log_p.shape)
        half = np.zeros((scores.n_places, scores.n_places))
        for part in (part for whole in shards for part in self._small_enough(whole)):
            tables = posteriors.forward(part)
            weights = posteriors.zero_weights(tables)
            shortcut = SufficientCovariance.of(posteriors, scores, part.sample)
            for batch in posteriors.batches(part, tables):
                batch.scatter(weights)
                if shortcut:
                    shortcut.add(batch)
            counts += posteriors.counts(part, tables, weights)
            if shortcut:
                half += shortcut.total() / 2
            else:
                self._add_covariances(half, part, tables, weights, degree)
        return scores.complete_information(counts) - scores.by_parameter(half + half.T)

    def _add_covariances(
        self, half: Floats, part: Shard, tables: Tables, weights: Singles, degree: int
    ) -> None:
        posteriors = self._posteriors
        units, functions = self._listed(part, tables, (half, weights), degree)
        axes = posteriors.reduction.primary[: len(posteriors.grid.primary)]
        coordinates = posteriors.z[axes, : posteriors.width]
        if len(axes) > 1:
            degree = min(degree, _JOINT_DEGREES.get(len(axes), 3))
        for batch in posteriors.batches(part, tables):
            basis = louis.orthonormal(batch.posteriors, coordinates, degree)
            scaled = louis.by_roots(basis, batch.weights)
            terms = louis.project(_of(units, batch, posteriors), functions, scaled)
            louis.add_covariances(half, terms, self._bounds, self._between(batch, tables, basis))

    def _between(self, batch: Batch, tables: Tables, basis: Singles) -> Singles | None:
        """The covariances of coupled branches' polynomials, as `louis.add_dense` takes them.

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

    def _listed(
        self, part: Shard, tables: Tables, within: tuple[Floats, Singles] | None, degree: int
    ) -> tuple[Lists, Functions]:
        """What each unit lists, and the functions of the primary factors that those rows have.

        With testlets the rows are their patterns. `within` has the matrix to which their own
        covariances are then added, and the persons at each pattern and primary point.
        """
        posteriors = self._posteriors
        if part.testlets is None or part.blocks is None:
            branch = posteriors.reduction.branch[part.sample.item_of_row]
            return part.sample.lists.split(branch, posteriors.n_branches), self._scores.functions
        start, stop = self._places[part.blocks].T
        first = np.append(0, np.cumsum(stop - start))
        values = aligned(first[-1], posteriors.width)
        for block in np.unique(part.blocks):
            low, high = self._places[block]
            patterns = np.flatnonzero(part.blocks == block)
            numbers = max(4 * (high - low) * posteriors.width, tables.inner.shape[1])
            size = _STEP_SIZE // numbers | 1
            for chosen in np.split(patterns, range(size, len(patterns), size)):
                found = self._given_primary(part, tables, chosen, (low, high), degree)
                values[first[chosen] + np.arange(high - low)[:, None]] = found[0]
                if within and block < len(posteriors.reduction.specific):
                    half, weights = within
                    spread = found[1 : degree + 1].reshape(degree, high - low, -1)
                    spread *= np.sqrt(weights[chosen]).ravel()
                    half[low:high, low:high] += sum(each @ each.T for each in spread) / 2
        places = np.arange(first[-1]) + (start - first[:-1]).repeat(stop - start)
        return posteriors.by_branch(part.units), Functions(first, places, values)

    def _given_primary(
        self, part: Shard, tables: Tables, patterns: Ints, places: tuple[int, int], degree: int
    ) -> Singles:
        """[k, place, pattern, primary point]: the score's mean, and then its coefficients."""
        progress.report()
        posteriors, n_points = self._posteriors, tables.inner.shape[1]
        assert part.testlets is not None
        lists, functions = part.testlets.take(patterns), self._scores.functions
        bases = aligned(len(patterns), degree + 1, n_points)
        polynomials = aligned(degree + 1, n_points)
        polynomials[0] = 1
        z = posteriors.specific_points[0][0].astype(np.float32)
        projection.conditional_bases(
            *lists, tables.inner, posteriors.log_specific_weights, z, tables.outer[patterns],
            polynomials, bases,
        )  # fmt: skip
        out = aligned(degree // 4 * 4 + 4, places[1] - places[0], len(patterns), posteriors.width)
        starts, rows = part.item_rows(lists)
        projection.project_specific(starts, rows, *functions, places[0], bases, out)
        return out

    def _small_enough(self, whole: Shard) -> Iterator[Shard]:
        """The shard, or parts of it if its patterns' functions would take too much memory."""
        n_functions = 0 if whole.blocks is None else np.diff(self._places[whole.blocks]).sum()
        if (excess := n_functions * self._posteriors.width / _MOST_NUMBERS) <= 1:
            yield whole
            return
        for part in whole.sample.parts(max(int(whole.sample.n_persons / excess), 1)):
            yield from shard(part, self._posteriors.reduction)


def _of(units: Lists, batch: Batch, posteriors: Posteriors) -> Lists:
    start = batch.start * posteriors.n_branches
    return units.part(start, start + len(batch.posteriors))
