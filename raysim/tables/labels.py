"""The ids of persons and the names of items, in a wide or a long table."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysim.errors import RaysimError, listed
from raysim.tables.column_types import ERRORS, whole_as_integers
from raysim.tables.layout import PERSON_NAMES, Layout
from raysim.tables.names import as_argument, column_position, folded, letters
from raysim.tables.response_values import not_an_item, shown
from raysim.tables.rows import FaultOfRow

# Such a row can hold valid responses, so only its name gives it away.
_SUMMARY = re.compile(
    r"(?i:(?:overall |grand |class |group )?(?:totals?|sum|mean|average)"
    r"|points possible|max(?:imum)? (?:points|score)|answer key)|KEY"
)
# These are often coded 0 and 1, so only their names give them away.
_GROUPS = {"gender", "sex", "female", "male", "group", "booklet"}
_WEIGHTS = r"(?:sampling|sample|case)?weights?|\w*wgt"
_NOT_ITEM_NAMES = re.compile(rf"\0({'|'.join(sorted(PERSON_NAMES | _GROUPS))}|{_WEIGHTS})(?=\0)")


def column_names(frame: pd.DataFrame) -> list[str]:
    if frame.empty:
        raise RaysimError("The table of responses is empty.")
    columns = [str(name).strip() for name in frame.columns.tolist()]
    refuse_repeats(columns, "Several columns have the name")
    return columns


def with_ids(
    frame: pd.DataFrame, columns: list[str], layout: Layout
) -> tuple[pd.DataFrame, "pd.Index[Any]", list[str]]:
    """A wide table's item columns, its persons' ids and its items' names."""
    ids = frame.index
    if layout.id:
        position = column_position(layout.id, columns)
        frame = with_labels(frame, [position])
        ids = pd.Index(whole_as_integers(frame.iloc[:, position]), name=columns[position])
        if not ids.is_unique:
            raise RaysimError(
                f"Column {ids.name!r} has duplicate ids: {listed(ids[ids.duplicated()].unique())}. "
                "Give each person one row and an id of their own. "
                "For a file with a row for each response, pass --item and --response too."
            )
    if ids.dtype.kind == "O":
        ends = dict.fromkeys(map(str, [*ids[:2], *ids[-3:]]))
        if others := [name for name in ends if _SUMMARY.fullmatch(name)]:
            raise RaysimError(
                f"A row at the table's edge, {listed(map(repr, others))}, is not a person. "
                f"Pass --drop-rows {as_argument(others)}, or rename it if it is one."
            )
    kept = layout.kept(columns)
    if not kept:
        raise RaysimError("No column is left for the items, after --id and --ignore.")
    if len(kept) < len(columns):
        frame = frame.take(kept, axis=1)
    return frame, ids, [columns[position] for position in kept]


def refuse_person_columns(frame: pd.DataFrame, items: list[str]) -> None:
    if match := _NOT_ITEM_NAMES.search(letters("\0".join(["", *items, ""]))):
        position = [letters(name) for name in items].index(match[1])
        looks = "a group" if match[1] in _GROUPS else "an id or a weight"
        error = not_an_item([items[position]], frame.iat[0, position], looks)
        raise RaysimError(f"{error} If it is an item, rename it.")


def person_codes(column: "pd.Series[Any]") -> tuple[NDArray[np.int32], "pd.Index[Any]"]:
    """Each row's person as a position among the ids, in the order in which they first appear."""
    person, ids = pd.factorize(whole_as_integers(column))
    if ids.dtype.kind == "O":
        _refuse_errors(ids, column.name)
        alike = pd.Index([folded(str(id)) for id in ids.tolist()])
        if not alike.is_unique:
            spellings = ids[alike == alike[alike.duplicated()][0]]
            raise RaysimError(
                f"Column {column.name!r} has ids that differ only in letter case, spacing or "
                f"Unicode form: {listed(map(shown, spellings))}. Spell them alike if they are "
                "one person, and rename one if not."
            )
    return person.astype(np.int32), pd.Index(ids, name=str(column.name).strip())


def item_codes(column: "pd.Series[Any]") -> tuple[NDArray[np.int32], list[str]]:
    """Each row's item as a position among the names, in the order in which they first appear."""
    item, labels = pd.factorize(whole_as_integers(column))
    _refuse_errors(labels, column.name)
    items = [str(label).strip() for label in labels.tolist()]
    refuse_repeats(
        [folded(name) for name in items], "Letter case or spacing varies in the item names"
    )
    return item.astype(np.int32), items


def with_labels(frame: pd.DataFrame, labels: list[int]) -> pd.DataFrame:
    """`frame` without its empty rows. Every other row must fill the columns at `labels`."""
    if not any(frame.iloc[:, position].hasnans for position in labels):
        return frame
    filled = frame.notna().to_numpy()
    used = np.asarray(filled.any(axis=1))
    if not used.any():
        raise RaysimError("The table of responses is empty.")
    if (lacking := used[:, None] & ~filled[:, labels]).any():
        row, label = np.argwhere(lacking)[0]
        raise FaultOfRow(frame, row, f"Column {frame.columns[labels[label]]!r} is empty")
    return frame[used]


def _refuse_errors(labels: "pd.Index[Any]", column: object) -> None:
    """Every row with a broken formula would be taken for one person or item."""
    if labels.dtype.kind == "O" and len(broken := labels[labels.isin(ERRORS)]):
        raise RaysimError(
            f"Column {column!r} holds {broken[0]!r}, which is a spreadsheet's error. Mend it."
        )


def refuse_repeats(names: Sequence[str], problem: str) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise RaysimError(f"{problem} {listed(repeated)}. Give each item one name of its own.")
