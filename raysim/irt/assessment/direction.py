"""Which way each item points, by what it has in common with the others."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.data.sample import Sample

# A correlation of so many standard errors plainly has its sign.
_PLAIN = 3.0
# With fewer answers outside its commonest category, an item's correlation is far from normal.
_LEAST_RARE = 10
_ANSWERS_FOR_KEYS = 200_000


class ItemRest(NamedTuple):
    """Each item's polyserial correlation with the keyed sum of the others, and its error."""

    correlation: Floats
    se: Floats


class Keying(NamedTuple):
    """±1 for each item: `within` its domain, and `overall`, where whole domains may turn."""

    within: Ints
    overall: Ints


class StandardScores:
    """Standard scores [person, item] of about so many `answers` to each item. Missing is 0.

    Each has the root of its person's weight, and the weights sum to their effective number.
    """

    def __init__(self, sample: Sample, answers: int = 3000) -> None:
        sample = sample.thinned(int(answers / sample.density))
        item, counts = sample.item_of_row, sample.weighted_counts / sample.design_effect
        self.answers = np.maximum(np.add.reduceat(counts, sample.first_row[:-1]), 1)
        codes = np.arange(len(item)) - sample.first_row[item]
        centred = codes - (np.bincount(item, counts * codes) / self.answers)[item]
        spread = np.sqrt(np.bincount(item, counts * centred**2) / self.answers)
        scores = centred / np.maximum(spread, 1e-9)[item]
        self._attenuation = _densities(sample) / np.maximum(spread, 1e-9)
        is_common = self.answers - np.maximum.reduceat(counts, sample.first_row[:-1]) >= _LEAST_RARE
        self._se = np.where(is_common, self.answers**-0.5 / self._attenuation, np.inf)
        rows, starts = sample.lists.listed, sample.lists.starts - sample.lists.starts[0]
        pattern, shape = (item[rows].astype(np.int64), starts), (sample.n_persons, sample.n_items)
        roots = np.sqrt(sample.person_weights / sample.design_effect).repeat(sample.lists.lengths)
        self.matrix = sparse.csr_array((scores[rows] * roots, *pattern), shape)
        self._answered = sparse.csr_array((np.ones(len(rows)), *pattern), shape)

    def item_rest(self, signs: Floats | Ints) -> ItemRest:
        """The sum has the items whose sign is not 0. An item's own sign does not turn it."""
        scores, own = self.matrix, signs * self.answers
        total = scores @ signs.astype(float)
        with_total = total @ scores
        squares = total**2 @ self._answered - 2 * signs * with_total + signs * own
        correlation = (with_total - own) / np.sqrt(np.maximum(squares, 1e-9) * self.answers)
        return ItemRest(correlation / self._attenuation, self._se)

    def directions(self, expected: Floats | Ints) -> Ints:
        """The signs of the loadings on one common factor, of the items for which some sign is
        `expected`. Most of them agree with that, and if just half do, the first."""
        signs, members = np.sign(expected).astype(int), np.flatnonzero(expected)
        correlation, se = self.item_rest(signs)
        if len(members) < 2 or (signs * correlation > _PLAIN * se)[members].all():
            return signs
        scores = self.matrix[:, members] * (signs / np.sqrt(self.answers))[members]
        scores, size = sparse.csr_array(scores), len(members)
        products = LinearOperator(
            (size, size), lambda x: (scores @ x.ravel()) @ scores, dtype=float
        )
        start = np.random.default_rng(0).normal(size=size)
        signs[members] *= _by_majority(eigsh(products, 1, v0=start, tol=1e-8)[1][:, 0])
        return signs


def keying(sample: Sample, members: Bools) -> Keying:
    """For the domains `members[item, domain]`. An item goes by the first that has it."""
    scores = StandardScores(sample, _ANSWERS_FOR_KEYS)
    by_domain = np.column_stack([scores.directions(1 * column) for column in members.T])
    sums = scores.matrix @ by_domain.astype(float)
    sums /= np.maximum(np.linalg.norm(sums, axis=0), 1e-9)
    turns = _by_majority(np.linalg.eigh(sums.T @ sums)[1][:, -1])
    first = members.argmax(axis=1)
    within = by_domain[np.arange(len(members)), first]
    return Keying(within, within * turns[first])


def keyed(sample: Sample, signs: Ints) -> Sample:
    """With the categories of each item whose sign is −1 in reverse order."""
    if (signs > 0).all():
        return sample
    item, rows = sample.item_of_row, np.arange(len(sample.item_of_row))
    mirrored = sample.first_row[item] + sample.first_row[item + 1] - 1 - rows
    return sample.renumbered(np.where(signs[item] < 0, mirrored, rows), np.diff(sample.first_row))


def _densities(sample: Sample) -> Floats:
    """The sum of the normal densities at each item's thresholds, which is the covariance of its
    score with the trait behind it."""
    item, normal = sample.item_of_row, NormalDist()
    answers = np.bincount(item, sample.weighted_counts)
    below = sample.weighted_counts.cumsum() - (answers.cumsum() - answers)[item]
    shares = np.clip(below / np.maximum(answers, 1e-9)[item], 1e-9, 1 - 1e-9)
    return np.bincount(
        item, [normal.pdf(normal.inv_cdf(share)) for share in shares.tolist()]
    ).astype(float)


def _by_majority(loadings: Floats) -> Ints:
    """An item that nothing links with the others has a loading of 0, and is not turned."""
    signs = np.sign(np.where(np.abs(loadings) > 1e-6, loadings, 0)).astype(int)
    signs *= np.sign(signs.sum()) or signs[np.flatnonzero(signs)[0]]
    return np.where(signs, signs, 1)
