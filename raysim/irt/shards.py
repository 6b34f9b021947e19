"""Responses rearranged so that an evaluation of the likelihood repeats no work."""

from dataclasses import dataclass

import numpy as np

from raysim.irt.arrays import Ints
from raysim.irt.lists import Lists
from raysim.irt.reduction import Reduction
from raysim.irt.responses import Responses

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
    items then costs a person six rows. `testlets` are the distinct patterns on whole testlets, so
    that each is integrated once, and `groups` says whose they are. `units` has one list for each
    person and branch.
    """

    responses: Responses
    bundles: Lists | None
    testlets: Lists | None
    groups: Ints | None
    units: Lists
    longest: int


def shard(responses: Responses, reduction: Reduction) -> list[Shard]:
    per_person = min(len(reduction.specific), responses.density * responses.n_items)
    most = min(_MOST_PERSONS, int(_MOST_TESTLET_PATTERNS / max(per_person, 1)))
    outcomes = np.diff(responses.first_row) + (responses.answers < responses.n_persons)
    return [_shard(part, reduction, outcomes) for part in responses.parts(most)]


def _shard(responses: Responses, reduction: Reduction, outcomes: Ints) -> Shard:
    item = responses.item_of_row
    units = responses.lists.split(reduction.branch[item], reduction.n_branches)
    longest = int(units.lengths.max(initial=0))
    bundles = testlets = groups = None
    n_lists = responses.n_persons
    if len(reduction.specific):
        group = reduction.group[item]
        testlets, units = units.patterns(group, n_lists * (int(group.max()) + 1))
        groups = group[testlets.rows[testlets.starts[:-1]]]
        n_lists = testlets.n_lists // len(reduction.specific)

    room = min(n_lists // _LISTS_PER_PATTERN, _MOST_BUNDLE_PATTERNS)
    if responses.density >= _LEAST_DENSITY and room >= outcomes.min() ** 2:
        bundle, most = _bundle(reduction.group, outcomes, room)
        if testlets is None or groups is None:
            bundles, units = units.patterns(bundle[item], most)
        else:
            bundles, testlets = testlets.patterns(bundle[item], most)
            # Neighbours that share their testlet and first bundle find their rows in the cache.
            order = np.lexsort((testlets.rows[testlets.starts[:-1]], groups))
            testlets, groups = testlets.take(order), groups[order]
            units = Lists(units.starts, order.argsort().astype(np.uint32)[units.rows])
    return Shard(responses, bundles, testlets, groups, units, longest)


def _bundle(group: Ints, outcomes: Ints, room: int) -> tuple[Ints, int]:
    """Each item's bundle, within its group, and the most patterns that all bundles can have."""
    bundle = [0] * len(group)
    sizes: list[int] = []
    filling: dict[int, int] = {}
    for item, (g, count) in enumerate(zip(group.tolist(), outcomes.tolist(), strict=True)):
        if g not in filling or sizes[filling[g]] * count > room:
            filling[g] = len(sizes)
            sizes.append(1)
        bundle[item] = filling[g]
        sizes[filling[g]] *= count
    return np.array(bundle, np.int32), sum(sizes)
