"""E[yₐ y_b · y_c y_d] for each two pairs of items, as matrix products.

Item 0 is the constant 1, which makes a mean a pair too. The pairs are in the order of
`numpy.tril_indices`, and only the lower triangle of a matrix [pair, pair] counts.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import blas

from raysim.irt import progress
from raysim.irt.arrays import Floats, Ints

_BATCH = 2**22


def add_fourth_moments(
    means: Floats, variances: Floats, blocks: Ints, outer: Floats, inner: Floats, out: Floats
) -> None:
    """From the items' moments [item, (s, g)] at points with the weights `inner[s]` · `outer[g]`.

    Given g, the blocks are independent. So a moment is the product of its two pairs' means, plus a
    covariance for each block in which both pairs have an item. Only those need the sum over s.
    """
    if len(inner) == 1:
        _add_independent(means, variances, outer, out)
        return
    shape, place = (len(means), len(inner), len(outer)), _places(len(means))
    given = _with_constant(inner @ means.reshape(shape))
    members = [np.flatnonzero(blocks == block) + 1 for block in np.unique(blocks)]
    high, low = np.tril_indices(len(given), -1)
    pairs, spreads = given[high] * given[low], []
    for own in members:
        # These are [g, item, s], so that a matrix product sums over s.
        at, noise = (
            x[own - 1].reshape(-1, *shape[1:]).transpose(2, 0, 1) for x in (means, variances)
        )
        centred = (at - given[own].T[:, :, None]) * inner
        spread = centred @ at.mT + (noise @ inner)[:, :, None] * np.eye(len(own))
        spreads.append(spread.transpose(1, 2, 0).copy())
        c, d = np.tril_indices(len(own), -1)
        inside, others = place[own[c], own[d]], np.setdiff1d(np.arange(len(given)), own)
        pairs[inside] += spread[:, c, d].T
        # Both pairs inside the block.
        whole, local = np.zeros((len(c) + len(own),) * 2), _places(len(own))[c + 1, d + 1]
        _add_independent(means[own - 1], variances[own - 1], np.outer(inner, outer).ravel(), whole)
        whole = whole[np.ix_(local, local)]
        out[np.ix_(inside, inside)] += whole - pairs[inside] * outer @ pairs[inside].T
        # One pair inside, and one with only its item a there.
        for a, item in enumerate(own):
            progress.report()
            third = (at * centred[:, a, None]) @ at.mT
            shared = np.vecdot(at, (noise[:, a] * inner)[:, None])
            third[:, a] += shared
            third[:, :, a] += shared
            term = given[others] * outer @ third[:, c, d]
            out[np.ix_(place[item, others], inside)] += term
            out[np.ix_(inside, place[item, others])] += term.T
    _add_products(pairs, outer, out)
    _add_straddling(given, members, spreads, outer, out)


def add_pair_products(means: Floats, weights: Floats, out: Floats) -> None:
    """The moments of scores [item, point] that have no variance at a point."""
    high, low = np.tril_indices(len(means) + 1, -1)
    size = max(_BATCH // len(high), 512)
    for start in range(0, len(weights), size):
        some = _with_constant(means[:, start : start + size])
        _add_products(some[high] * some[low], weights[start : start + size], out)


def _add_independent(means: Floats, variances: Floats, weights: Floats, out: Floats) -> None:
    """At each point, every item is a block of its own."""
    add_pair_products(means, weights, out)
    members = list(np.arange(1, len(means) + 1)[:, None])
    _add_straddling(_with_constant(means), members, list(variances[:, None, None]), weights, out)


def _add_straddling(
    means: Floats, members: Sequence[Ints], spreads: Sequence[Floats], weights: Floats, out: Floats
) -> None:
    """For a and c inside a block and b and d outside it: Cov(a, c) · E[b] · E[d], and half of
    Cov(a, c) · Cov(b, d), whose other half comes with the block of b and d.

    `spreads[block][a, c, point]` are the covariances of a block's `members`.
    """
    place = _places(len(means) - 1)
    flat = np.concatenate([spread.reshape(-1, len(weights)) for spread in spreads])
    b, d = np.hstack([np.reshape(np.meshgrid(own, own), (2, -1)) for own in members])
    for own, spread in zip(members, spreads, strict=True):
        others = np.setdiff1d(np.arange(len(means)), own)
        for item, row in zip(own, spread * weights, strict=True):
            progress.report()
            term = (means * row[:, None]) @ means.T
            term[:, b, d] += row @ flat.T / 2
            term = term[:, others[:, None], others].swapaxes(0, 1).reshape(len(others), -1)
            out[np.ix_(place[item, others], place[np.ix_(own, others)].ravel())] += term


def _add_products(pairs: Floats, weights: Floats, out: Floats) -> None:
    blas.dsyrk(1.0, (pairs * np.sqrt(weights)).T, beta=1.0, c=out.T, trans=True, overwrite_c=True)


def _with_constant(means: Floats) -> Floats:
    return np.vstack((np.ones(means.shape[1]), means))


def _places(n_items: int) -> Ints:
    """[item, item]: each pair's number."""
    place = np.zeros((n_items + 1,) * 2, int)
    high, low = np.tril_indices(n_items + 1, -1)
    place[high, low] = place[low, high] = np.arange(len(high))
    return place
