"""The item map: the domains, the testlet, the type and the scale of each item."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysim.errors import RaysimError, listed
from raysim.tables.column_types import BLANKS
from raysim.tables.listing import listed_columns, read_listing
from raysim.tables.names import folded, positions
from raysim.tables.response_values import shown

COLUMNS = ("item", "domain", "testlet", "itemtype", "lowest", "highest")
NO_TESTLET = (*BLANKS, "none", "-")


@dataclass(frozen=True)
class ItemMap:
    """Domains and testlets in the map's order, for items in the responses' order.

    `in_domain` is items × domains. `testlet` is an index into `testlets`, or -1 for none.
    """

    domains: tuple[str, ...]
    in_domain: NDArray[np.bool_]
    testlets: tuple[str, ...]
    testlet: NDArray[np.int32]


def read_item_map(path: str | Path, *, encoding: str | None = None) -> pd.DataFrame:
    return read_listing(path, COLUMNS, encoding)


def map_items(frame: pd.DataFrame, items: Sequence[str]) -> ItemMap:
    """The map for `items`. Its rows for other items are passed over, as for another booklet."""
    names, domains, testlets, *_ = _columns(frame)
    found = positions(names, items)
    rows = [
        (item, domain, testlet)
        for item, domain, testlet in zip(found, domains, testlets, strict=True)
        if item is not None
    ]
    if absent := sorted(set(range(len(items))) - {item for item, _, _ in rows}):
        spare = [name for name, at in zip(names, found, strict=True) if name and at is None]
        instead = f" It has {listed(map(shown, spare))}, which the responses lack." if spare else ""
        raise RaysimError(
            f"These items are missing from the item map: {listed(items[j] for j in absent)}."
            f"{instead} Add them to the map, or leave them out with --ignore."
        )
    domain_names, domain_of = _levels([domain for _, domain, _ in rows], [""])
    testlet_names, testlet_of = _levels([testlet for _, _, testlet in rows], NO_TESTLET)
    in_domain = np.zeros((len(items), len(domain_names)), bool)
    in_testlet = np.full(len(items), -1, np.int32)
    for (item, _, _), domain, testlet in zip(rows, domain_of, testlet_of, strict=True):
        if domain >= 0:
            in_domain[item, domain] = True
        elif domain_names:
            raise RaysimError(f"The item map gives {items[item]!r} no domain. Fill it in.")
        if testlet < 0:
            continue
        if in_testlet[item] not in (-1, testlet):
            raise RaysimError(
                f"The item map puts {items[item]!r} in the testlets "
                f"{testlet_names[in_testlet[item]]!r} and {testlet_names[testlet]!r}. Keep one."
            )
        in_testlet[item] = testlet
    return ItemMap(domain_names, in_domain, testlet_names, in_testlet)


def said_of_items(frame: pd.DataFrame, items: Sequence[str], column: str) -> list[str]:
    """What one of COLUMNS says of each of `items`, in lower case. Empty where it says nothing."""
    columns = dict(zip(COLUMNS, _columns(frame), strict=True))
    said = [""] * len(items)
    labels = map(folded, columns[column])
    for item, label in zip(positions(columns["item"], items), labels, strict=True):
        if item is not None and label not in BLANKS:
            if said[item] not in ("", label):
                raise RaysimError(
                    f"The item map gives {items[item]!r} both {said[item]!r} and {label!r} as its "
                    f"{column}. Keep one."
                )
            said[item] = label
    return said


def _columns(frame: pd.DataFrame) -> list[list[str]]:
    return listed_columns(frame, COLUMNS, "An item map")


def _levels(labels: Sequence[str], blanks: Sequence[str]) -> tuple[tuple[str, ...], list[int]]:
    """The distinct labels as first spelled, and each label's index among them, or -1 if blank."""
    keys = [folded(label) for label in labels]
    spelling: dict[str, str] = {}
    for key, label in zip(keys, labels, strict=True):
        if key not in blanks:
            spelling.setdefault(key, label)
    index = {key: position for position, key in enumerate(spelling)}
    return tuple(spelling.values()), [index.get(key, -1) for key in keys]
