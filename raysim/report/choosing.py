"""The rows of a figure or table that a user asks for, by the page's words or by name.

`Names` maps the names that other commands take, such as `n_items` and `bias_2`, to the words that
a page may have for them.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from raysim.errors import RaysimError, unknown
from raysim.report.blocks import Chosen, options

Names = Mapping[str, Sequence[str]]
Show = Mapping[str, Any]
"""For some selectors, an option or a list of them."""


def meant(kind: str, given: object, valid: Sequence[str], names: Names) -> list[str]:
    """Those of the valid words that a user's word, name or number stands for."""
    text = str(given)
    for found in (
        [word for word in valid if word == text],
        [word for word in valid if word in names.get(text, ())],
        [word for word in valid if word.casefold() == text.casefold()],
        [word for word in valid if _plain(word) == _plain(text)],
    ):
        if found:
            return found
    known = [name for name, words in names.items() if not set(words).isdisjoint(valid)]
    raise unknown(kind, text, [*known, *valid])


def _plain(text: str) -> str | float:
    """One spelling for `Held-out` and `held_out`, and for `0.10` and `.1`."""
    with suppress(ValueError):
        return float(text)
    return re.sub(r"[\s_-]+", " ", text.strip().casefold())


def each_meant(kind: str, given: object, valid: Sequence[str], names: Names) -> list[str]:
    """As `meant`, for a list, or for a text that lists several between commas."""
    if isinstance(given, list | tuple):
        return list(
            dict.fromkeys(w for part in given for w in each_meant(kind, part, valid, names))
        )
    try:
        return meant(kind, given, valid, names)
    except RaysimError:
        if "," not in str(given):
            raise
    return each_meant(kind, [part.strip() for part in str(given).split(",")], valid, names)


def narrowed(
    rows: pd.DataFrame, columns: Mapping[str, str], show: Show, names: Names
) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """The rows that `show` keeps, and what it leaves of each selector that it names.

    `columns` has each selector's label and its column.
    """
    labels = []
    for key, given in show.items():
        labels.append(label := meant("selector", key, list(columns), names)[0])
        column = rows[columns[label]]
        rows = rows[
            column.astype("str").isin(each_meant(label.lower(), given, options(column), names))
        ]
    return rows, {label: options(rows[columns[label]]) for label in labels}


def first_options(rows: pd.DataFrame, selectors: Mapping[str, str]) -> tuple[pd.DataFrame, Chosen]:
    """The rows with each selector at the first option that those before it leave."""
    chosen = {}
    for label, column in selectors.items():
        if found := options(rows[column]):
            chosen[label] = found[0]
            rows = rows[rows[column].astype("str") == chosen[label]]
    return rows, chosen


def described(chosen: Mapping[str, Sequence[str]]) -> str:
    """Such as `Method: growth. Skip rate: 0.1, 0.2.`"""
    parts = ((label, ", ".join(texts)) for label, texts in chosen.items())
    return " ".join(f"{label}: {text.rstrip('.')}." for label, text in parts if text)
