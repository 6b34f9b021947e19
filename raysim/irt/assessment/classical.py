"""What items' responses show without a model."""

import numpy as np

from raysim.irt.arrays import Floats
from raysim.irt.data.sample import Sample
from raysim.irt.model.model import Model


def means(sample: Sample, by_row: Floats) -> Floats:
    """Each item's weighted mean of a value for each of its rows."""
    counts, first = sample.weighted_counts, sample.first_row[:-1]
    with np.errstate(invalid="ignore"):
        return np.add.reduceat(counts * by_row, first) / np.add.reduceat(counts, first)


def item_rest(model: Model, sample: Sample) -> Floats:
    """Each item's correlation with the keyed sum of the other items of its first factor.

    Where responses are missing, that sum is the mean of the centred scores that a person has.
    """
    items, lists, item = model.items, sample.lists, sample.item_of_row
    categories = items.category_of_row.astype(float)
    centred = np.nan_to_num(categories - means(sample, categories)[item])
    found = np.full(len(items), np.nan)
    for factor in np.unique(items.loads[:, 0]).tolist():
        signs = np.sign(model.slopes[:, factor])[item]
        is_own = items.loads[item[lists.listed], 0] == factor
        rows, persons = lists.listed[is_own], lists.owners[is_own]
        others = sample.sums(np.abs(signs))[persons] - 1
        rest = (sample.sums(signs * centred)[persons] - (signs * centred)[rows]) / others.clip(1)
        weights, own = sample.person_weights[persons] * (others > 0), centred[rows]
        n, x, y, xx, yy, xy = (
            np.bincount(item[rows], weights * term, len(items))
            for term in (1, own, rest, own**2, rest**2, own * rest)
        )
        with np.errstate(invalid="ignore", divide="ignore"):
            correlations = (n * xy - x * y) / np.sqrt((n * xx - x**2) * (n * yy - y**2))
        np.copyto(found, correlations, where=items.loads[:, 0] == factor)
    return found
