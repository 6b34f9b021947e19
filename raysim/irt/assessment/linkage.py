"""Whether the responses put all of a factor's items on one scale."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from raysim.irt.arrays import Ints
from raysim.irt.data.sample import Sample
from raysim.irt.model.model import Model
from raysim.irt.model.table import FIXED
from raysim.irt.model.unused import NEVER

_PILOT = 2000


def unlinked_sets(model: Model, sample: Sample) -> list[Ints]:
    """The sets of items that share a factor though nothing links them, the largest first.

    Two items are linked by a person who answered both, or by intercepts that are tied or fixed.
    """
    if sample.lists.lengths.max() == sample.n_items:
        return []
    for part in (sample.thinned(_PILOT), sample):
        label = _linked(model, part)
        by_factor = [np.unique(label[members]) for members in model.items.pattern.T]
        apart = {int(each) for labels in by_factor if len(labels) > 1 for each in labels}
        if not apart:
            return []
    return sorted((np.flatnonzero(label == each) for each in sorted(apart)), key=len, reverse=True)


def unlinked_groups(model: Model, sample: Sample) -> list[Ints]:
    """The sets of groups whose means are free though no common item links them with the first."""
    entries, n_groups = model.entries, len(model.groups)
    ties = entries.own(entries.by_group(model.table.ties))[..., 0]
    if sample.density == 1 and (ties == ties[0]).all(axis=0).any():
        return []
    answers = [part.answers for _, part in sample.by_group(n_groups)]
    intercepts = model.select("intercept")
    group = entries.group[intercepts]
    used = (np.array(answers)[group, entries.item[intercepts]] > 0) & (
        model.values[intercepts] != NEVER
    )
    # Fixed intercepts and fixed means all hold the scale, as one node.
    held = np.flatnonzero(~entries.means(entries.by_group(model.table.is_free)).any(axis=1))
    groups = np.append(group[used], held)
    links = n_groups + 1 + np.append(model.table.ties[intercepts[used]], [FIXED] * len(held))
    label = _components(groups, links.astype(int))[:n_groups]
    return [np.flatnonzero(label == each) for each in np.unique(label[label != label[0]])]


def _components(nodes: Ints, links: Ints) -> Ints:
    size = int(links.max()) + 1
    graph = sparse.coo_array((np.ones(len(nodes), bool), (nodes, links)), (size, size))
    return np.asarray(connected_components(graph, directed=False)[1])


def _linked(model: Model, sample: Sample) -> Ints:
    """A label for each item, from a graph of items, persons and free intercepts."""
    intercepts = model.select("intercept")
    intercepts = intercepts[model.values[intercepts] != NEVER]
    _, shared = np.unique(model.table.ties[intercepts], return_inverse=True)
    persons = np.arange(sample.n_persons).repeat(sample.lists.lengths)
    items = np.concatenate(
        (sample.item_of_row[sample.lists.listed], model.entries.item[intercepts])
    )
    links = sample.n_items + np.concatenate((persons, sample.n_persons + shared))
    return _components(items, links)[: sample.n_items]
