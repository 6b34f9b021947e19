"""The persons of a comparison: their responses, groups and folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from raysim.errors import RaysimError
from raysim.irt.arrays import Ints
from raysim.irt.assessment.cross_validation import by_pattern, deal
from raysim.irt.assessment.direction import Keying, keyed, keying
from raysim.tables.background import Background
from raysim.tables.labels import column_names
from raysim.tables.layout import Layout
from raysim.tables.names import column_position
from raysim.tables.person_columns import PersonColumns
from raysim.tables.responses import Responses
from raysim.workflows.fit.inputs import Map, Table, Test, read_test, with_background

MOST_CELLS = 500_000_000
MOST_FOLDS, LEAST_IN_FOLD = 50, 10
MOST_GROUPS = 200
NO_GROUP = "(not given)"


@dataclass(frozen=True, eq=False)
class Persons:
    """`groups` has a column for each way to group."""

    test: Test
    groups: pd.DataFrame
    fold: Ints
    keys: Keying


def read_persons(
    data: Table,
    layout: Layout,
    items: Map,
    groups: Sequence[str],
    *,
    background: Background,
    itemtype: str,
    folds: int,
    seed: int,
) -> Persons:
    if not 2 <= folds <= MOST_FOLDS:
        raise RaysimError(f"--folds must be from 2 to {MOST_FOLDS}, not {folds}.")
    if seed < 0:
        raise RaysimError(f"The seed must be 0 or more, not {seed}.")
    layout = replace(layout, ignore=[*layout.ignore, *groups])
    frame, layout, background = with_background(data, layout, background)
    test = read_test(frame, layout, background, items, itemtype)
    coded, n_respondents = test.responses, test.sample.n_respondents
    if len(coded.ids) * len(coded.items) > MOST_CELLS:
        raise RaysimError(
            f"A comparison takes up to {MOST_CELLS:,} persons × items, and this has "
            f"{len(coded.ids):,} × {len(coded.items):,}. Compare the models on a sample."
        )
    if n_respondents < LEAST_IN_FOLD * folds:
        raise RaysimError(
            f"{folds} folds need {LEAST_IN_FOLD * folds} persons with responses or more, and there "
            f"are {n_respondents}. Give more data, or fewer --folds."
        )
    if not (test.item_map and test.item_map.domains):
        raise RaysimError("A comparison needs an item map with domains. Add the column domain.")
    keys = keying(test.sample, test.item_map.in_domain)
    order = by_pattern(keyed(test.sample, keys.overall), coded.items)
    fold = deal(test.sample.take(order), folds, np.random.default_rng(seed))[np.argsort(order)]
    return Persons(test, _groups(frame, layout, groups, coded), fold, keys)


def _groups(
    frame: pd.DataFrame, layout: Layout, names: Sequence[str], coded: Responses
) -> pd.DataFrame:
    known = column_names(frame)
    names = [known[column_position(name, known)] for name in names]
    columns = PersonColumns(frame, layout, coded.ids, names, np.ones(len(coded.ids), bool))
    groups = {}
    for name in names:
        labels, codes = columns.labels(name)
        if len(labels) > MOST_GROUPS:
            raise RaysimError(
                f"Column {name!r} has {len(labels):,} different values, and --groups takes up "
                f"to {MOST_GROUPS}. Merge them into fewer groups, or pass the column to --ignore."
            )
        groups[name] = pd.array([*labels, NO_GROUP], "str").take(codes)
    return pd.DataFrame(groups, coded.ids)
