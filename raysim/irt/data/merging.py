"""Merging the categories that some group never chose."""

import numpy as np

from raysim.irt.arrays import Bools, Ints
from raysim.irt.data.sample import Sample


def with_common_categories(sample: Sample, n_groups: int) -> tuple[Sample, Bools]:
    """Every group that answered an item then has each of its categories, if that leaves it two.

    Also returns the items in which categories that somebody chose were merged.
    """
    counts = np.array([part.counts for _, part in sample.by_group(n_groups)])
    is_merged = np.zeros(sample.n_items, bool)
    if counts.all():
        return sample, is_merged
    codes: list[Ints] = []
    categories: list[int] = []
    for j, own in enumerate(np.split(counts, sample.first_row[1:-1], axis=1)):
        own = own[own.any(axis=1)]
        code, pooled = np.zeros(own.shape[1], int), np.zeros(len(own), int)
        for k, column in enumerate(own.T):
            pooled += column
            if is_whole := pooled.all():
                code[k + 1 :], pooled[:] = code[k] + 1, 0
        code = np.minimum(code, code[-1] - (not is_whole))
        if code[-1] < 1:
            code = 1 * (np.arange(len(code)) > own.any(axis=0).argmax())
        codes.append(sum(categories) + code)
        categories.append(code[-1] + 1)
        is_merged[j] = categories[-1] < own.any(axis=0).sum()
    return sample.renumbered(np.concatenate(codes), np.array(categories)), is_merged
