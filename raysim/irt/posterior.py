"""What persons' posteriors on the grid give: EAP scores and derivatives of their likelihood."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Floats, Ints, Singles
from raysim.irt.grid import normal_points
from raysim.irt.kernels import curves, sums
from raysim.irt.kernels.lanes import aligned
from raysim.irt.model import FIXED
from raysim.irt.quadrature import Batch, Quadrature
from raysim.irt.responses import first_rows
from raysim.irt.shards import Shard

_STEP = 0.01
_POWERS = np.array([[1], [2]])


class _Block(NamedTuple):
    """Some persons' posteriors over all points, for one group of items."""

    group: int
    persons: Ints
    posteriors: Singles


def moments(quadrature: Quadrature, values: Floats) -> tuple[Floats, Floats]:
    """Posterior means and SDs as [person, factor]."""
    reduction, latent = quadrature.reduction, quadrature.model.latent(values)
    quadrature.tabulate(values)
    centred = quadrature.theta[:, : quadrature.width] - latent.mean[:, None]
    powers = np.stack((centred, centred**2), axis=-1).astype(np.float32)
    n_persons = sum(shard.responses.n_persons for shard in quadrature.shards)
    found = np.zeros((len(centred), n_persons, 2))
    found[reduction.specific, :, 1] = latent.sd[reduction.specific, None] ** 2
    offset, n_branches = 0, quadrature.n_branches
    for shard in quadrature.shards:
        inner, outer = quadrature.forward(shard)
        given_primary = _specific_moments(quadrature, shard, inner, outer)
        for batch in quadrature.batches(shard, outer):
            start = offset + batch.start
            for k, factor in enumerate(reduction.primary):
                own = batch.posteriors[k % n_branches :: n_branches]
                found[factor, start : start + len(own)] = own @ powers[factor]
            if shard.groups is not None:
                in_testlet = shard.groups[batch.units.listed] < len(reduction.specific)
                units, patterns = batch.units.owners[in_testlet], batch.units.listed[in_testlet]
                factors = reduction.specific[shard.groups[patterns]]
                z = np.vecdot(given_primary[:, patterns], batch.posteriors[units])
                found[factors, start + units // n_branches] = (z * latent.sd[factors] ** _POWERS).T
        offset += shard.responses.n_persons
    first, second = found.T
    return latent.mean + first, np.sqrt(np.maximum(second - first**2, 0))


def _specific_moments(
    quadrature: Quadrature, shard: Shard, inner: Singles, outer: Singles
) -> Singles:
    """E[z] and E[z²] of each pattern's specific factor, given each primary point.

    Each is a ratio of two integrals. Those are logarithms, so the powers are shifted above zero.
    """
    if shard.testlets is None:
        return np.empty(0, np.float32)
    z, weights = normal_points((quadrature.grid.specific,))
    shifts, found = (1 - z.min(), 0.1), aligned(2, *outer.shape)
    for power, shift, out in zip(z**_POWERS, shifts, found, strict=True):
        tilted = (weights * (power + shift)).astype(np.float32)
        sums.integrate_specific(*shard.testlets, inner, tilted, aligned(inner.shape[1]), out)
        out[:] = np.exp(out - outer) - np.float32(shift)
    return found


def person_logliks(quadrature: Quadrature, values: Floats) -> Floats:
    quadrature.tabulate(values)
    units = [
        quadrature.logliks(batch)
        for shard in quadrature.shards
        for batch in quadrature.batches(shard, quadrature.forward(shard)[1])
    ]
    return np.asarray(np.concatenate(units).reshape(-1, quadrature.n_branches).sum(axis=1))


def person_gradients(quadrature: Quadrature, values: Floats) -> Singles:
    """The derivatives of each person's log-likelihood, as [person, entry]."""
    model = quadrature.model
    quadrature.tabulate(values)
    by_item = np.concatenate([_item_gradients(quadrature, shard) for shard in quadrature.shards])
    by_latent = np.zeros((len(by_item), len(values) - model.n_item_entries), np.float32)
    for k in np.flatnonzero(model.ties[model.n_item_entries :] != FIXED):
        step = _STEP * (np.arange(len(values)) == model.n_item_entries + k)
        rise = person_logliks(quadrature, values + step) - person_logliks(quadrature, values - step)
        by_latent[:, k] = rise / (2 * _STEP)
    return np.concatenate((by_item.reshape(len(by_item), -1), by_latent), axis=1)


def _item_gradients(quadrature: Quadrature, shard: Shard) -> Singles:
    """[person, item, parameter]: the posterior mean of the derivative of log P(response)."""
    model, responses = quadrature.model, shard.responses
    item_of_row, group_of = responses.item_of_row, quadrature.reduction.group
    by_slope = quadrature.curves[:, [curves.FIRST]] * quadrature.theta[model.loads[item_of_row]]
    by_own = quadrature.curves[:, curves.OWN :]
    derivatives = np.concatenate((by_slope, by_own), axis=1, dtype=np.float32)
    codes = responses.matrix()
    by_item = np.zeros((*codes.shape, model.width), np.float32)
    inner, outer = quadrature.forward(shard)
    for batch in quadrature.batches(shard, outer):
        for group, persons, posteriors in _blocks(quadrature, shard, inner, outer, batch):
            items, rows = np.flatnonzero(group_of == group), group_of[item_of_row] == group
            means = posteriors @ derivatives[rows].reshape(-1, posteriors.shape[1]).T
            who, what = np.nonzero((own := codes[np.ix_(persons, items)]) >= 0)
            chosen = who * rows.sum() + first_rows(model.categories[items])[what] + own[who, what]
            by_item[persons[who], items[what]] = means.reshape(-1, model.width).take(chosen, axis=0)
    return by_item


def _blocks(
    quadrature: Quadrature, shard: Shard, inner: Singles, outer: Singles, batch: Batch
) -> Iterator[_Block]:
    n_branches = quadrature.n_branches
    if shard.testlets is None or shard.groups is None:
        persons = batch.start + np.arange(len(batch.posteriors) // n_branches)
        for group in range(quadrature.reduction.n_branches):
            yield _Block(group, persons, batch.posteriors[group % n_branches :: n_branches])
        return
    owners, patterns = batch.units.owners, batch.units.listed
    groups = shard.groups[patterns]
    for group in np.unique(groups):
        units, own = owners[groups == group], patterns[groups == group]
        joint = aligned(len(own), quadrature.grid.specific, quadrature.width)
        flat = joint.reshape(len(own), -1)
        sums.gather(*shard.testlets.take(own), inner, flat)
        joint += quadrature.log_weights[:, None]
        joint += (np.log(batch.posteriors[units]) - outer[own])[:, None, :]
        np.exp(np.maximum(flat, -40, out=flat), out=flat)
        yield _Block(group, batch.start + units // n_branches, flat)
