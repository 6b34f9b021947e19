"""A sample rearranged so that an evaluation of the likelihood repeats no work."""

from dataclasses import dataclass

import numpy as np

from raysim.irt.arrays import Ints, Singles
from raysim.irt.data.lists import Lists
from raysim.irt.data.sample import Sample
from raysim.irt.kernels import sums
from raysim.irt.kernels.lanes import Buffers
from raysim.irt.model.reduction import Reduction

# A shard bounds the memory of its tables, and the rounding of float32 counts.
_MOST_PERSONS = 2**15
_MOST_TESTLET_PATTERNS = 2**18
# A bundle's table should stay in cache, and each of its rows should serve many lists.
_MOST_BUNDLE_PATTERNS, _LISTS_PER_PATTERN = 256, 16
_LEAST_DENSITY = 0.3


@dataclass(frozen=True, eq=False)
class Shard:
    """Some persons, as up to three stages of lists. Each stage lists rows of the one before.

    `bundles` are the distinct response patterns on a few items, as lists of item rows: a test of 44
    items then costs a person six rows. `bundle` is the one that each item is in, if only by itself.
    `testlets` are the distinct patterns on whole testlets, so that each is integrated once, and
    `blocks` says whose they are. `units` has one list for each person and branch.
    """

    sample: Sample
    bundle: Ints
    bundles: Lists | None
    testlets: Lists | None
    blocks: Ints | None
    units: Lists

    @property
    def n_rows(self) -> int:
        """The rows of a table that is `bundled`."""
        return int(self.sample.first_row[-1]) if self.bundles is None else self.bundles.n_lists

    def bundled(self, table: Singles, buffers: Buffers) -> Singles:
        """From a table of the items' rows to one of the rows that the next stage lists."""
        if self.bundles is None:
            return table
        summed = buffers.empty("bundles", self.bundles.n_lists, table.shape[1])
        sums.gather(*self.bundles, table, summed)
        return summed

    def unbundled(self, counts: Singles, buffers: Buffers) -> Singles:
        """The transpose of `bundled`."""
        if self.bundles is None:
            return counts
        by_row = buffers.zeros("item counts", self.sample.first_row[-1], counts.shape[1])
        sums.scatter(*self.bundles, counts, by_row)
        return by_row

    def item_rows(self, lists: Lists) -> Lists:
        """Lists of bundles, if there are any, as lists of the items' rows."""
        return lists if self.bundles is None else lists.through(self.bundles)


def shard(sample: Sample, reduction: Reduction) -> list[Shard]:
    per_person = min(len(reduction.specific), sample.density * sample.n_items)
    most = min(_MOST_PERSONS, int(_MOST_TESTLET_PATTERNS / max(per_person, 1)))
    outcomes = np.diff(sample.first_row) + (sample.answers < sample.n_persons)
    return [_shard(part, reduction, outcomes) for part in sample.parts(most)]


def _shard(sample: Sample, reduction: Reduction, outcomes: Ints) -> Shard:
    item = sample.item_of_row
    units = sample.lists.split(reduction.branch[item], reduction.n_branches)
    bundle: Ints = np.arange(sample.n_items)
    bundles = testlets = blocks = None
    n_lists = sample.n_persons
    if len(reduction.specific):
        block = reduction.block[item]
        testlets, units = units.patterns(block, n_lists * (int(block.max()) + 1))
        blocks = block[testlets.rows[testlets.starts[:-1]]]
        n_lists = testlets.n_lists // len(reduction.specific)

    room = min(n_lists // _LISTS_PER_PATTERN, _MOST_BUNDLE_PATTERNS)
    if sample.density >= _LEAST_DENSITY and room >= outcomes.min() ** 2:
        bundle, most = _bundle(reduction.block, outcomes, room)
        if testlets is None or blocks is None:
            bundles, units = units.patterns(bundle[item], most)
        else:
            bundles, testlets = testlets.patterns(bundle[item], most)
            # Neighbours that share their testlet and first bundle find their rows in the cache.
            order = np.lexsort((testlets.rows[testlets.starts[:-1]], blocks))
            testlets, blocks = testlets.take(order), blocks[order]
            units = Lists(units.starts, order.argsort().astype(np.uint32)[units.rows])
    return Shard(sample, bundle, bundles, testlets, blocks, units)


def _bundle(block: Ints, outcomes: Ints, room: int) -> tuple[Ints, int]:
    """Each item's bundle, within its block, and the most patterns that all bundles can have."""
    bundle = [0] * len(block)
    sizes: list[int] = []
    filling: dict[int, int] = {}
    for item, (g, count) in enumerate(zip(block.tolist(), outcomes.tolist(), strict=True)):
        if g not in filling or sizes[filling[g]] * count > room:
            filling[g] = len(sizes)
            sizes.append(1)
        bundle[item] = filling[g]
        sizes[filling[g]] *= count
    return np.array(bundle, np.int32), sum(sizes)
