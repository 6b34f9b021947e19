"""Plausible values, and what they say about groups by Rubin's (1987) rules."""

from typing import NamedTuple

import numpy as np

from raysim.irt import progress
from raysim.irt.arrays import Floats
from raysim.irt.data.replicates import Replicates
from raysim.irt.data.sample import Sample
from raysim.irt.integration.points import batch_size
from raysim.irt.integration.sampling import Chains
from raysim.irt.model.model import Model


def plausible_values(model: Model, sample: Sample, count: int, seed: int) -> Floats:
    """θ[draw, person, factor] from each person's posterior, given their group and covariates."""
    progress.report("Drawing plausible values")
    rng, size = np.random.default_rng(seed), batch_size(model)
    draws = np.empty((count, sample.n_persons, len(model.factors)))
    groups = zip(model.by_group, sample.by_group(len(model.groups)), strict=True)
    for own, (persons, part) in groups:
        # Persons are evaluated in tiles, which cost as many items as they have between them.
        order = part.booklets.argsort(kind="stable")
        for some in np.split(order, range(size, len(order), size)):
            draws[:, persons[some]] = Chains(own, part.take(some), rng).draws(own.values, count)
    return draws


class Distribution(NamedTuple):
    """[group, statistic]: the mean, its gap to the first group's, the SD, the levels' shares."""

    estimates: Floats
    errors: Floats


def distribution(
    draws: Floats, sample: Sample, n_groups: int, cuts: Floats, replicates: Replicates | None
) -> Distribution:
    """From one factor's `draws[draw, person]`. A level begins at its cut.

    A draw's sampling variance is that of the replicates, or else the linearised one.
    """
    estimates, variances, deviations = [], [], []
    for persons, part in sample.by_group(n_groups):
        weights = part.person_weights * (part.lists.lengths > 0)
        ratios = (
            np.empty((0, len(persons))) if replicates is None else replicates.ratios[:, persons]
        )
        shares = np.vstack((weights, weights * ratios))
        # A replicate that leaves out a whole group says nothing about it.
        shares[~shares.any(axis=1)] = weights
        shares /= shares.sum(axis=1, keepdims=True)
        found = [_statistics(theta, shares, cuts) for theta in draws[:, persons]]
        statistics = np.array([each for each, _ in found])
        estimates.append(statistics[:, 0])
        deviations.append(statistics[:, 1:] - statistics[:, :1])
        variances.append([variance for _, variance in found])
    estimate, deviation = (_with_gaps(np.array(x), -1) for x in (estimates, deviations))
    if replicates is None:
        variance = _with_gaps(np.array(variances), 1)
    else:
        variance = replicates.factors @ deviation**2
    between = estimate.var(axis=1, ddof=1) * (1 + 1 / len(draws))
    errors = np.sqrt(variance.mean(axis=1) + between)
    errors[0, 1] = np.nan
    return Distribution(estimate.mean(axis=1), errors)


def _statistics(theta: Floats, shares: Floats, cuts: Floats) -> tuple[Floats, Floats]:
    """Those under each row of `shares[weighting, person]`, and the variances of the first."""
    centred = theta - shares[0] @ theta
    levels = np.digitize(theta, cuts) == np.arange(len(cuts) + bool(len(cuts)))[:, None]
    values = np.vstack((theta, centred**2, levels))
    found = shares @ values.T
    n = max(int(np.count_nonzero(shares[0])), 2)
    variances = (values - found[0, :, None]) ** 2 @ shares[0] ** 2 * n / (n - 1)
    found[:, 1] = np.sqrt(found[:, 1] - (found[:, 0] - found[0, 0]) ** 2)
    variances[1] /= 4 * found[0, 1] ** 2
    return found, variances


def _with_gaps(by_group: Floats, sign: int) -> Floats:
    """After each mean, that mean plus `sign` times the first group's."""
    return np.insert(by_group, 1, by_group[..., 0] + sign * by_group[0, ..., 0], axis=-1)
