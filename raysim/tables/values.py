"""A test's responses as the numbers that stand in its table, wide or long."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysim.errors import RaysimError, unknown
from raysim.tables.key import Choices, scored
from raysim.tables.labels import (
    column_names,
    item_codes,
    person_codes,
    refuse_person_columns,
    with_ids,
    with_labels,
)
from raysim.tables.layout import Layout
from raysim.tables.names import matching, positions
from raysim.tables.non_responses import why_no_responses
from raysim.tables.response_values import MISSING, Values, response_values, shown

Seen = NDArray[np.bool_]
"""Whether anyone gave [item, value], where the values count from the table's `lowest`."""
Codes = NDArray[np.int8]

_EXCERPT = 5000


@dataclass(frozen=True)
class LongCodes:
    """One entry for each response that was given, sorted by person."""

    person: NDArray[np.int32]
    item: NDArray[np.int32]
    category: Codes


@dataclass(frozen=True)
class Given(ABC):
    ids: "pd.Index[Any]"
    items: list[str]
    lowest: int
    choices: Choices | None

    @property
    @abstractmethod
    def seen(self) -> Seen: ...

    @abstractmethod
    def excerpt(self, items: NDArray[np.intp]) -> Codes:
        """[person, item] for some thousands of persons, counted from `lowest`."""

    @abstractmethod
    def coded(self, target: NDArray[np.intp], n_items: int, codes: Codes) -> Codes | LongCodes:
        """Item j becomes `target[j]`, or is dropped for -1. Its value v becomes `codes[j, v]`."""


@dataclass(frozen=True)
class Wide(Given):
    above: Codes
    """Items × persons."""

    @cached_property
    def seen(self) -> Seen:
        seen = np.empty((len(self.items), int(self.above.max()) + 1), bool)
        for value in range(seen.shape[1]):
            seen[:, value] = (self.above == value).any(axis=1)
        return seen

    def excerpt(self, items: NDArray[np.intp]) -> Codes:
        return self.above[items, :: -(-len(self.ids) // _EXCERPT)].T

    def coded(self, target: NDArray[np.intp], n_items: int, codes: Codes) -> Codes:
        changes, values = np.arange(codes.shape[1]) - codes, self.above
        usual = np.where(self.seen, changes, 0).max(axis=1, keepdims=True)
        # Most scales only start above 0, and a subtraction is far quicker than looking values up.
        if usual.any():
            values = np.maximum(values - usual.astype(np.int8), MISSING)
        if (irregular := (self.seen & (changes != usual)).any(axis=1)).any():
            values = values.copy()
            for j in np.flatnonzero(irregular).tolist():
                values[j] = np.append(codes[j], np.int8(MISSING))[self.above[j]]
        if not np.array_equal(target, np.arange(n_items)):
            placed = np.full((n_items, len(self.ids)), MISSING, np.int8)
            placed[target[target >= 0]] = values[target >= 0]
            values = placed
        return np.ascontiguousarray(values.T)


@dataclass(frozen=True)
class Long(Given):
    rows: LongCodes

    @cached_property
    def seen(self) -> Seen:
        seen = np.zeros((len(self.items), int(self.rows.category.max(initial=0)) + 1), bool)
        seen[self.rows.item, self.rows.category] = True
        return seen

    def excerpt(self, items: NDArray[np.intp]) -> Codes:
        place = np.full(len(self.items), -1)
        place[items] = np.arange(len(items))
        rows, step = self.rows, -(-len(self.ids) // _EXCERPT)
        kept = (rows.person % step == 0) & (place[rows.item] >= 0)
        codes = np.full((-(-len(self.ids) // step), len(items)), MISSING, np.int8)
        codes[rows.person[kept] // step, place[rows.item[kept]]] = rows.category[kept]
        return codes

    def coded(self, target: NDArray[np.intp], n_items: int, codes: Codes) -> LongCodes:
        rows, item = self.rows, target.astype(np.int32)[self.rows.item]
        kept = item >= 0
        return LongCodes(rows.person[kept], item[kept], codes[rows.item, rows.category][kept])


def read_values(frame: pd.DataFrame, layout: Layout, *, lenient: bool = False) -> Given:
    """If `lenient`, a pattern of `layout.only` may match nothing."""
    if layout.wrong and layout.key is None:
        raise RaysimError("In a test, --wrong names answers that a key counts as wrong. Add --key.")
    columns = column_names(frame)
    if long_columns := layout.long_columns(columns):
        if len(set(long_columns)) < len(long_columns):
            raise RaysimError("--id, --item and --response must name three different columns.")
        frame = with_labels(frame, long_columns[:2])
        return _long(frame.iloc[:, long_columns], columns, layout, lenient)
    frame, ids, items = with_ids(frame, columns, layout)
    if layout.only:
        chosen = matching(layout.only, items, "--only", lenient=lenient)
        frame, items = frame.loc[:, chosen], list(compress(items, chosen))
    refusable, choices = frame, None
    if layout.key is not None:
        cells = pd.concat([column for _, column in frame.items()], ignore_index=True)
        item, person = np.indices((len(items), len(ids)), np.int32).reshape(2, -1)
        scores, choices = _scored(cells, person, item, items, layout)
        frame = pd.DataFrame(scores.to_numpy().reshape(len(items), -1).T, columns=items)
    above, lowest = _values(frame, layout, long=False)
    refuse_person_columns(refusable, items)
    return Wide(ids, items, lowest, choices, above)


def _long(frame: pd.DataFrame, columns: list[str], layout: Layout, lenient: bool) -> Long:
    """`frame` has the columns of person, item and response, in that order."""
    person, ids = person_codes(frame.iloc[:, 0])
    item, items = item_codes(frame.iloc[:, 1])
    cells, choices = frame.iloc[:, 2], None
    if not (chosen := _chosen_items(items, columns, layout, lenient)).all():
        kept, items = chosen[item], list(compress(items, chosen))
        person, item, cells = person[kept], (chosen.cumsum() - 1)[item[kept]], cells[kept]
    if layout.key is not None:
        cells, choices = _scored(cells, person, item, items, layout)
    (above,), lowest = _values(cells.to_frame(), layout, long=True)
    # One sort of one number for each row both groups the persons and reveals duplicates.
    rows = ((person.astype(np.int64) * len(items) + item) << 8 | above)[above != MISSING]
    rows.sort()
    category = rows.astype(np.int8)
    rows >>= 8
    if (repeated := rows[1:][rows[1:] == rows[:-1]]).size:
        who, what = divmod(repeated[0], len(items))
        raise RaysimError(
            f"Person {shown(ids[who])} has duplicate rows for item {items[what]!r} "
            f"({repeated.size:,} in the whole table). Keep one row for each person and item, "
            "or fit repeated attempts with --model sequential."
        )
    person, item = (part.astype(np.int32) for part in np.divmod(rows, len(items)))
    return Long(ids, items, lowest, choices, LongCodes(person, item, category))


def _chosen_items(items: list[str], columns: Sequence[str], layout: Layout, lenient: bool) -> Seen:
    """In a long table, what --ignore names is a column or an item."""
    chosen = np.ones(len(items), bool)
    if layout.only:
        chosen[:] = matching(layout.only, items, "--only", lenient=lenient)
    for name in map(str, layout.ignore):
        if positions([name], columns) == [None]:
            (at,) = positions([name], items)
            if at is None:
                raise unknown("column or item", name, [*columns, *items])
            chosen[at] = False
    if not chosen.any():
        raise RaysimError("No item is left after --ignore and --only.")
    return chosen


def _scored(
    cells: "pd.Series[Any]",
    person: NDArray[Any],
    item: NDArray[Any],
    items: list[str],
    layout: Layout,
) -> tuple["pd.Series[Any]", Choices]:
    assert isinstance(layout.key, dict)
    return scored(cells, person, item, items, layout.key, layout.missing, layout.wrong)


def _values(frame: pd.DataFrame, layout: Layout, *, long: bool) -> Values:
    missing = layout.missing if layout.key is None else ()
    if (values := response_values(frame, missing)) is None:
        raise why_no_responses(frame, missing, long=long)
    return values
