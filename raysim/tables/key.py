"""An answer key, and the scores that it gives to the options that persons chose."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysim.errors import RaysimError, listed
from raysim.tables.column_types import BLANKS
from raysim.tables.listing import label, listed_columns, read_listing
from raysim.tables.names import as_argument, folded, positions
from raysim.tables.response_values import number

Key: TypeAlias = dict[str, list[str]]
"""Each item's right answers. An item that has none is scored already."""
KeySource: TypeAlias = str | PathLike[str] | pd.DataFrame | Mapping[str, Any]

COLUMNS = ("item", "key")
_MOST_CODES = 8


def read_key(source: KeySource, encoding: str | None = None) -> Key:
    """Several right answers stand on a row each, or in one cell as `A|C`."""
    if isinstance(source, str | PathLike):
        source = read_listing(Path(source), COLUMNS, encoding)
    if isinstance(source, pd.DataFrame) and len(source) == 1 and source.shape[1] > len(COLUMNS):
        source = source.iloc[0]  # A row of answers, below the items' names.
    rows: Iterable[tuple[Any, Any]]
    if isinstance(source, pd.DataFrame):
        rows = zip(*listed_columns(source, COLUMNS, "A key"), strict=True)
    elif isinstance(source, Mapping | pd.Series):
        rows = source.items()
    else:
        raise RaysimError(
            "Give the key as a file or data frame with the columns item and key, or as a "
            f"dictionary by item, not as a {type(source).__name__}."
        )
    key: Key = {}
    for item, cell in rows:
        answers = cell if isinstance(cell, list | tuple | set) else label(cell).split("|")
        key.setdefault(label(item), []).extend(filter(None, map(_option, answers)))
    return key


class Choices(NamedTuple):
    """Each cell's `person`, and its `option` as a row of the table of `options`."""

    person: NDArray[np.integer[Any]]
    option: NDArray[np.integer[Any]]
    options: pd.DataFrame


def scored(
    cells: "pd.Series[Any]",
    person: NDArray[np.integer[Any]],
    item: NDArray[np.integer[Any]],
    items: Sequence[str],
    key: Key,
    missing: Collection[str | float],
    wrong: Collection[str | float],
) -> tuple["pd.Series[Any]", Choices]:
    """Each cell, which answers `items[item]`, as 1, 0 or NaN. It is kept if its item has no key."""
    index, distinct = pd.factorize(cells)
    options = np.array([*map(_option, distinct), ""], object)
    options[np.isin(options, [_option(code) for code in missing])] = ""
    pair, pairs = pd.factorize(item.astype(np.int64) * len(options) + index % len(options))
    item_of, option_of = np.divmod(pairs, len(options))
    chosen: list[set[str]] = [set() for _ in items]
    for j, option in zip(item_of.tolist(), options[option_of], strict=True):
        chosen[j] |= {option} - {""}
    right = _right_answers(key, items, chosen)
    _check_options(right, chosen, items, {_option(code) for code in wrong})
    scores = [
        np.nan if not option else float(option in right[j]) if right[j] else _as_given(option)
        for j, option in zip(item_of.tolist(), options[option_of], strict=True)
    ]
    # Spellings of one option become one, and an item without a key has none.
    named = [
        (items[j], option * bool(right[j]), option in right[j])
        for j, option in zip(item_of.tolist(), options[option_of], strict=True)
    ]
    rows = {row: number for number, row in enumerate(dict.fromkeys(named))}
    table = pd.DataFrame(list(rows), columns=["item", "option", "is_key"])
    choices = Choices(person, np.array([rows[row] for row in named], np.int32)[pair], table)
    return pd.Series(pd.Series(scores).to_numpy()[pair], name=cells.name), choices


def _option(cell: object) -> str:
    """One spelling for b and B, and for 2 and 2.0. Empty for no answer."""
    word = folded(str(cell))
    if word in ("true", "false") or not np.isfinite(value := number(word)):
        return "" if word in BLANKS else word.upper()
    return f"{value:.15g}"


def _as_given(option: str) -> float | str:
    return value if np.isfinite(value := number(option.lower())) else option


def _right_answers(key: Key, items: Sequence[str], chosen: list[set[str]]) -> list[set[str]]:
    """An item that the key lacks must plainly be scored already, from 0 up."""
    right: list[set[str] | None] = [None] * len(items)
    for at, answers in zip(positions(key, items), key.values(), strict=True):
        if at is not None:
            right[at] = (right[at] or set()).union(answers)
    if not any(key.values()):
        raise RaysimError("The key has no answers. Fill in its column key.")
    if not any(right):
        raise RaysimError(
            f"The key has answers for none of the items {listed(items)}. It names {listed(key)}. "
            "Name the items alike."
        )
    lacking = [
        name
        for name, answers, options in zip(items, right, chosen, strict=True)
        if answers is None and options and not ("0" in options and all(map(str.isdecimal, options)))
    ]
    if lacking:
        raise RaysimError(
            f"The key lacks {listed(lacking)}. Add a row for each item, with an empty key if it is "
            f"scored already. For a column that is no item, pass --ignore {as_argument(lacking)}."
        )
    return [answers or set() for answers in right]


def _check_options(
    right: list[set[str]], chosen: list[set[str]], items: Sequence[str], wrong: set[str]
) -> None:
    """Among options such as A to D or 1 to 4, a cell that adjoins none may mean no answer."""
    keyed = [j for j, answers in enumerate(right) if answers and chosen[j]]
    answers = set().union(*(right[j] for j in keyed))
    seen = set().union(*(chosen[j] for j in keyed))
    unused = [j for j in keyed if not right[j] & chosen[j]]
    if len(seen) > 1 and not seen & answers and len(unused) > 2:
        raise RaysimError(
            f"Nobody gave any of the key's answers ({listed(sorted(answers))}). The responses are "
            f"{listed(sorted(seen))}. Write the key as those are written, or leave out --key if "
            "they are scored already."
        )
    if any(len(answer) > 1 for answer in answers):
        return
    options = set(answers)
    while (
        near := {chr(ord(option) + step) for option in options for step in (-1, 1)} & seen - options
    ):
        options |= near
    strays = sorted(seen - options - wrong)
    if 0 < len(strays) <= _MOST_CODES or any(not cell.isdecimal() for cell in strays):
        name = next(items[j] for j in keyed if strays[0] in chosen[j])
        codes = as_argument(strays[:50])
        raise RaysimError(
            f"Item {name!r} holds {listed(strays)}, beside the options {listed(sorted(options))}. "
            f"For no response, pass --missing {codes}. For a wrong answer, pass --wrong {codes}."
        )
