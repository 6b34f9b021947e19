"""From a table, wide or long, to checked responses as arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysim.errors import RaysimError, listed
from raysim.tables.categories import Seen, check_categories, stray_in_item
from raysim.tables.labels import (
    column_names,
    item_codes,
    person_codes,
    refuse_person_columns,
    refuse_repeats,
    with_ids,
    with_labels,
)
from raysim.tables.layout import Layout
from raysim.tables.names import positions
from raysim.tables.response_values import MISSING, response_values, shown


@dataclass(frozen=True)
class LongCodes:
    """One entry for each response that was given, sorted by person."""

    person: NDArray[np.int32]
    item: NDArray[np.int32]
    category: NDArray[np.int8]


@dataclass(frozen=True)
class Responses:
    """Responses coded from 0: code k of item j stands for the value `categories[j][k]`.

    `codes` is persons × items with -1 for no response if the table was wide. `ids` carries the
    id column's name; without an id column it is the table's index. `left_out` names the items
    that nobody answered or everybody answered alike.
    """

    ids: "pd.Index[Any]"
    items: tuple[str, ...]
    categories: tuple[tuple[int, ...], ...]
    codes: NDArray[np.int8] | LongCodes
    left_out: tuple[str, ...] = ()

    @property
    def items_with_gaps(self) -> tuple[str, ...]:
        """The items in which nobody chose some middle value, so that it is not a category."""
        gaps = (values[-1] - values[0] >= len(values) for values in self.categories)
        return tuple(compress(self.items, gaps))


def code_responses(
    frame: pd.DataFrame,
    layout: Layout | None = None,
    *,
    ordered: bool | Callable[[Sequence[str]], Sequence[bool]] = False,
) -> Responses:
    """Responses to fit, whose categories are the values seen.

    Items are binary unless `ordered`, which may be a function that says so for each of some items.
    """
    table = _parse(frame, layout or Layout())
    seen = table.seen()
    each = np.broadcast_to(ordered(table.items) if callable(ordered) else ordered, len(seen))
    for kind in set(each.tolist()):
        names = list(compress(table.items, each == kind))
        check_categories(seen[each == kind], names, ordered=kind, long=isinstance(table, _Long))
    varies = seen.sum(axis=1) > 1
    if not varies.any():
        raise RaysimError("There is nothing to fit: no item has two different responses.")
    target = np.where(varies, varies.cumsum() - 1, -1)
    values = range(seen.shape[1])
    return Responses(
        ids=table.ids,
        items=tuple(compress(table.items, varies)),
        categories=tuple(tuple(compress(values, row)) for row in seen[varies].tolist()),
        codes=table.coded(target, seen[varies]),
        left_out=tuple(compress(table.items, ~varies)),
    )


def code_as_fitted(
    frame: pd.DataFrame,
    layout: Layout | None = None,
    *,
    items: Sequence[str],
    categories: Sequence[Sequence[int]],
    left_out: Sequence[str] = (),
) -> Responses:
    """Responses to score with a fit that has these items. The table may lack some of them."""
    table = _parse(frame, layout or Layout())
    long = isinstance(table, _Long)
    found = positions(table.items, [*items, *left_out])
    if strangers := [name for name, at in zip(table.items, found, strict=True) if at is None]:
        remedy = "Remove their rows" if long else "Leave them out with --ignore or --id"
        raise RaysimError(
            f"The fit has no items named {listed(strangers)}. {remedy}, "
            f"or name them as the fit does: {listed(items)}."
        )
    target = np.array(found)
    target[target >= len(items)] = -1
    refuse_repeats([items[j] for j in target if j >= 0], "Several columns stand for the items")
    seen = table.seen()
    allowed = np.zeros((len(items), max(seen.shape[1], max(map(max, categories)) + 1)), bool)
    for row, values in zip(allowed, categories, strict=True):
        row[list(values)] = True
    unknown = seen & ~allowed[target, : seen.shape[1]] & (target >= 0)[:, None]
    if unknown.any():
        source, value = np.argwhere(unknown)[0]
        problem = f"but it was fitted with the values {listed(categories[target[source]], 12)}"
        remedy = "If it is a category, fit again on data that have it."
        raise stray_in_item(table.items[source], value, problem, remedy, long)
    codes = table.coded(target, allowed)
    return Responses(table.ids, tuple(items), tuple(map(tuple, categories)), codes, tuple(left_out))


@dataclass(frozen=True)
class _Wide:
    ids: "pd.Index[Any]"
    items: list[str]
    values: NDArray[np.int8]
    """Items × persons."""

    def seen(self) -> Seen:
        seen = np.empty((len(self.items), int(self.values.max()) + 1), bool)
        for value in range(seen.shape[1]):
            seen[:, value] = (self.values == value).any(axis=1)
        return seen

    def coded(self, target: NDArray[np.intp], categories: Seen) -> NDArray[np.int8]:
        """Item j becomes item `target[j]`, or is dropped for -1. A value becomes its rank."""
        values = self.values
        if not np.array_equal(target, np.arange(len(categories))):
            values = np.full((len(categories), len(self.ids)), MISSING, np.int8)
            values[target[target >= 0]] = self.values[target >= 0]
        # Each value moves down by one for every unused value below it.
        unused = ~categories[:, :-1]
        for value in np.flatnonzero(unused.any(axis=0))[::-1].tolist():
            values = values - ((values > value) & unused[:, value, None])
        return np.ascontiguousarray(values.T)


@dataclass(frozen=True)
class _Long:
    ids: "pd.Index[Any]"
    items: list[str]
    values: LongCodes

    def seen(self) -> Seen:
        seen = np.zeros((len(self.items), int(self.values.category.max(initial=0)) + 1), bool)
        seen[self.values.item, self.values.category] = True
        return seen

    def coded(self, target: NDArray[np.intp], categories: Seen) -> LongCodes:
        item = target.astype(np.int32)[self.values.item]
        kept = item >= 0
        rank = (categories.cumsum(axis=1) - 1).astype(np.int8)
        item = item[kept]
        return LongCodes(self.values.person[kept], item, rank[item, self.values.category[kept]])


def _parse(frame: pd.DataFrame, layout: Layout) -> _Wide | _Long:
    columns = column_names(frame)
    if long_columns := layout.long_columns(columns):
        if len(set(long_columns)) < len(long_columns):
            raise RaysimError("--id, --item and --response must name three different columns.")
        return _parse_long(frame.iloc[:, long_columns], layout)
    return _parse_wide(frame, columns, layout)


def _parse_wide(frame: pd.DataFrame, columns: list[str], layout: Layout) -> _Wide:
    frame, ids, items = with_ids(frame, columns, layout)
    values = response_values(frame, layout.missing)
    refuse_person_columns(frame, items)
    return _Wide(ids, items, values)


def _parse_long(frame: pd.DataFrame, layout: Layout) -> _Long:
    """`frame` has the columns of person, item and response, in that order."""
    frame = with_labels(frame, [0, 1])
    person, ids = person_codes(frame.iloc[:, 0])
    item, items = item_codes(frame.iloc[:, 1])
    (values,) = response_values(frame.iloc[:, [2]], layout.missing, long=True)
    # One sort of one number for each row both groups the persons and reveals duplicates.
    rows = ((person.astype(np.int64) * len(items) + item) << 8 | values)[values != MISSING]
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
    return _Long(ids, items, LongCodes(person, item, category))
