"""The Mantel-Haenszel test of DIF, for any number of ordered categories and of groups."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.assessment.classical import means
from raysim.irt.data.sample import Sample
from raysim.irt.model.model import Model


class Mantel(NamedTuple):
    """For each item. A binary one's `odds_ratios[item, group]` are from its first group's."""

    statistic: Floats
    df: Ints
    odds_ratios: Floats

    @property
    def p(self) -> Floats:
        return np.asarray(chdtrc(self.df, self.statistic), float)


@np.errstate(invalid="ignore", divide="ignore")
def mantel(model: Model, sample: Sample, anchors: Bools) -> Mantel:
    """Mantel's (1963) test that groups have the same mean score at each matching score.

    It has no continuity correction. Weights count as their effective number of persons.
    """
    assert sample.groups is not None
    lists, n_groups = sample.lists, len(model.groups)
    item, person = sample.item_of_row[lists.listed].astype(np.intp), lists.owners
    level = _matching_scores(model, sample, anchors, item, person)
    shape = sample.n_items, level.max() + 1, n_groups
    cell = (item * shape[1] + level) * n_groups + sample.groups[person]
    scores = model.items.category_of_row[lists.listed]
    weights = (sample.person_weights / sample.design_effect)[person]
    n, sums, squares = (
        np.bincount(cell, terms, np.prod(shape)).reshape(shape)
        for terms in (weights, weights * scores, weights * scores**2)
    )
    persons = np.maximum(n.sum(axis=2, keepdims=True), 1e-300)
    mean = sums.sum(axis=2, keepdims=True) / persons
    spread = squares.sum(axis=2, keepdims=True) - persons * mean**2
    scaled = n * np.where(persons > 1.5, spread / (persons - 1), 0)
    covariance = scaled.sum(axis=1)[:, None] * np.eye(n_groups) - scaled.mT @ (n / persons)
    excess = ((sums - n * mean) * (persons > 1.5)).sum(axis=1)
    sizes, directions = np.linalg.eigh(covariance)
    counts = sizes > 1e-9 * np.maximum(sizes[:, -1:], 1)
    statistic = ((excess[:, None] @ directions)[:, 0] ** 2 / sizes).sum(axis=1, where=counts)

    first = n.any(axis=1, keepdims=True).argmax(axis=2, keepdims=True)
    right, wrong = (np.take_along_axis(x, first, axis=2) for x in (sums, n - sums))
    both = np.maximum(n + right + wrong, 1e-300)
    odds = (right * (n - sums) / both).sum(axis=1) / (wrong * sums / both).sum(axis=1)
    odds[model.items.categories > 2] = np.nan
    df = counts.sum(axis=1)
    return Mantel(np.where(df > 0, statistic, np.nan), df, odds)


def _matching_scores(
    model: Model, sample: Sample, anchors: Bools, item: Ints, person: Ints
) -> Ints:
    """For each response, the keyed sum of the item itself and of its first factor's anchors.

    An item that a person lacks counts with its mean.
    """
    items, of_row, rows = model.items, sample.item_of_row, sample.lists.listed
    scores = items.category_of_row * model.directions[of_row].astype(float)
    usual = np.nan_to_num(means(sample, scores))
    factor, matching = items.loads[:, 0], (scores * ~anchors[of_row])[rows]
    for own in np.unique(factor).tolist():
        counted = anchors & (factor == own)
        totals = sample.sums((scores - usual[of_row]) * counted[of_row]) + usual @ counted
        matching += totals[person] * (factor == own)[item]
    return np.asarray(np.rint(matching - matching.min().round()), np.intp)
