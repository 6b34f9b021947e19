"""A wide table of attempt counts: m is right on attempt m, and -m gave up after m."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from raysim.errors import RaysimError
from raysim.irt.arrays import Floats
from raysim.tables.attempt_log import AttemptLog, past_maximum
from raysim.tables.labels import refuse_person_columns, with_ids
from raysim.tables.layout import Layout
from raysim.tables.log_layout import Codes, LogLayout
from raysim.tables.names import folded
from raysim.tables.response_values import (
    cell_numbers,
    how_to_ignore,
    not_an_item,
    number,
    stray,
)

MOST_ROWS = 200_000_000
_FEWEST_IDS = 20
_IF_LONG = "For a log with a row for each attempt, pass --id, --item and --response."


def expand_counts(
    frame: pd.DataFrame, columns: list[str], id: str | None, layout: LogLayout
) -> AttemptLog:
    wide = Layout(id=id, ignore=layout.ignore)
    frame, ids, items = with_ids(frame, columns, wide)
    if ids.name is None:
        ids = pd.RangeIndex(1, len(ids) + 1, name="row")
    refuse_person_columns(frame, items)
    table = _counts(frame, items, layout.missing).T
    person, item = np.nonzero(~np.isnan(table))
    counts = table[person, item]
    made = np.abs(counts)
    used = np.minimum(made, layout.max_attempts or np.inf)
    if used.sum() > MOST_ROWS:
        raise RaysimError(
            f"The counts add up to {used.sum():,.0f} attempts, and a log holds up to "
            f"{MOST_ROWS:,}. Pass --max-attempts, or --ignore columns that are not items."
        )
    repeats = used.astype(np.int32)
    ends = repeats.cumsum(dtype=np.int32)
    size = int(repeats.sum())
    correct = np.zeros(size, np.int32)
    correct[ends - 1] = counts == used
    past = int((made - used).sum())
    return AttemptLog(
        ids=ids,
        items=tuple(items),
        person=person.astype(np.int32).repeat(repeats),
        item=item.astype(np.int32).repeat(repeats),
        visit=np.ones(size, np.int32),
        attempt=np.arange(1, size + 1, dtype=np.int32) - (ends - repeats).repeat(repeats),
        correct=correct,
        required=np.zeros(size, bool),
        has_visits=False,
        dropped={past_maximum(layout.max_attempts): past} if past else {},
    )


def _counts(frame: pd.DataFrame, items: Sequence[str], missing: Codes) -> Floats:
    """Items × persons, with NaN for an item that was not seen."""
    counts = np.array(cell_numbers(frame, missing), float)
    codes = np.array([number(folded(str(code))) for code in missing])
    counts[np.isin(counts, codes[np.isfinite(codes)])] = np.nan
    for position, (name, column) in enumerate(zip(items, counts, strict=True)):
        seen = ~np.isnan(column)
        bad = seen & (np.isinf(column) | (column != column.round()) | (column == 0))
        if bad.any():
            problem = "but a count is m for right on attempt m, or -m for giving up after m"
            value = frame.iat[int(bad.argmax()), position]
            raise stray(f"Column {name!r}", value, problem, how_to_ignore(name), _IF_LONG)
        if len(np.unique(column[seen])) > max(_FEWEST_IDS, 0.9 * len(column)):
            error = not_an_item([name], frame.iat[int(seen.argmax()), position], "an id")
            raise RaysimError(f"{error} {_IF_LONG}")
    return counts
