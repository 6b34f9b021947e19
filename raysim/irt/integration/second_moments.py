"""The posterior second moments of the complete score within each block of items, exactly."""

from itertools import pairwise

import numpy as np

from raysim.irt import progress
from raysim.irt.arrays import Floats, Ints, Singles
from raysim.irt.data.lists import Lists
from raysim.irt.integration.louis import Functions
from raysim.irt.integration.shards import Shard
from raysim.irt.kernels import second_moments as kernels
from raysim.irt.kernels.lanes import Buffers, aligned


def add_second_moments(
    half: Floats, shard: Shard, lists: Lists, weights: Singles, blocks: Ints, functions: Functions
) -> None:
    """Add Σ `weights[list, point]` · score · score′ as `half` + `half`′.

    `lists` hold the shard's bundles, if it has any, and each stays within one of the items'
    `blocks`. Rows are renumbered so that a bundle's lie together, and so do a block's bundles.
    """
    item, n_points = shard.sample.item_of_row, weights.shape[1]
    rows = np.lexsort((shard.bundle[item], blocks[item]))
    block, bundle = blocks[item[rows]], shard.bundle[item[rows]]
    firsts = np.flatnonzero(np.diff(bundle, prepend=-1, append=-1))

    patterns = shard.item_rows(Lists.singles(shard.n_rows))
    patterns = Lists(patterns.starts, rows.argsort().astype(np.uint32)[patterns.listed])
    leading = patterns.rows[patterns.starts[:-1]]
    order = leading.argsort()
    patterns, holders = patterns.take(order), lists.transposed(shard.n_rows).take(order)
    in_order = holders.transposed(lists.n_lists).through(patterns)

    buffers, cursors = Buffers(), in_order.starts.copy()
    summed, products = aligned(len(rows), n_points), aligned(len(half), n_points, dtype=float)
    summed[:] = products[:] = 0
    ends = np.searchsorted(block, block, side="right")
    runs = pairwise(np.searchsorted(leading[order], firsts).tolist())
    for (first, stop), run in zip(pairwise(firsts.tolist()), runs, strict=True):
        progress.report()
        partners = rows[first : ends[first]]
        pairs = buffers.zeros("pairs", stop - first, len(partners), n_points)
        own, holding = tuple(patterns.part(*run)), tuple(holders.part(*run))
        kernels.count_pairs(own, holding, tuple(in_order), cursors, weights, first, summed, pairs)
        kernels.contract_pairs(pairs, partners, *functions, products, half)
