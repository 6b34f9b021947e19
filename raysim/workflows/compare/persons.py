"""The persons of a comparison: their responses, groups and folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from raysim.errors import RaysimError, listed
from raysim.irt.arrays import Ints
from raysim.irt.assessment.cross_validation import by_pattern, deal
from raysim.irt.assessment.direction import Keying, keyed, keying
from raysim.tables.layout import Layout
from raysim.tables.names import column_position, folded
from raysim.tables.responses import Responses
from raysim.workflows.fit.inputs import Map, Table, Test, as_frame, read_test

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
    itemtype: str,
    folds: int,
    seed: int,
) -> Persons:
    if not 2 <= folds <= MOST_FOLDS:
        raise RaysimError(f"--folds must be from 2 to {MOST_FOLDS}, not {folds}.")
    if seed < 0:
        raise RaysimError(f"The seed must be 0 or more, not {seed}.")
    layout = replace(layout, ignore=[*layout.ignore, *groups])
    frame = as_frame(data, layout)
    test = read_test(frame, layout, items, itemtype)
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
    columns = [str(name).strip() for name in frame.columns]
    positions = dict.fromkeys(column_position(name, columns) for name in names)
    groups = pd.DataFrame(
        {columns[at]: _labels(frame.iloc[:, at]).array for at in positions}, range(len(frame))
    )
    if long_columns := layout.long_columns(columns):
        person = long_columns[0]
    elif layout.id:
        person = column_position(layout.id, columns)
    else:
        return groups.fillna(NO_GROUP).set_axis(coded.ids)
    by_person = groups.groupby(frame.iloc[:, person].to_numpy(), sort=False)
    for name, counts in by_person.nunique().items():
        if (counts > 1).any():
            raise RaysimError(
                f"Column {name!r} differs among the rows of {listed(counts.index[counts > 1])}. "
                "Give each person one group."
            )
    return by_person.first().fillna(NO_GROUP).set_axis(coded.ids)


def _labels(column: "pd.Series[str]") -> "pd.Series[str]":
    """As text, where labels that differ only in case or spacing take the first spelling."""
    texts = column.astype("str").str.strip()
    if column.dtype.kind == "f":  # Beside a blank, the group 1 is held as 1.0.
        texts = texts.str.removesuffix(".0")
    spelling: dict[str, str] = {}
    labels = {t: spelling.setdefault(folded(t), t) for t in texts.dropna().unique() if t}
    if len(spelling) > MOST_GROUPS:
        raise RaysimError(
            f"Column {column.name!r} has {len(spelling):,} different values, and --groups takes up "
            f"to {MOST_GROUPS}. Merge them into fewer groups, or pass the column to --ignore."
        )
    return texts.map(labels).astype("str")
