"""From what a user passes, a frame, an array or a file, to what the engine takes."""

from collections.abc import Sequence
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysim.errors import RaysimError
from raysim.irt.presets import Groups
from raysim.irt.responses import Responses
from raysim.tables import responses as tables
from raysim.tables.item_map import ItemMap, map_items, read_item_map
from raysim.tables.layout import Layout

Table: TypeAlias = pd.DataFrame | NDArray[Any] | str | PathLike[str]
Map: TypeAlias = pd.DataFrame | str | PathLike[str]


def as_frame(data: Table, layout: Layout) -> pd.DataFrame:
    """`layout.id` may name a frame's index. A series is one person's responses."""
    if isinstance(data, pd.DataFrame):
        if layout.id and layout.id in data.index.names and layout.id not in data:
            return data.reset_index()
        return data
    if isinstance(data, str | PathLike):
        return layout.read(Path(data))
    try:
        frame = pd.DataFrame([data] if isinstance(data, pd.Series) else data)
    except (TypeError, ValueError) as error:
        raise RaysimError(
            f"Give the responses as a data frame, a persons × items array or a file: {error}"
        ) from error
    if isinstance(frame.columns, pd.RangeIndex):
        frame.columns = pd.Index([f"item_{column + 1}" for column in frame.columns])
    return frame


def engine_responses(coded: tables.Responses) -> Responses:
    categories, codes = np.array([len(values) for values in coded.categories]), coded.codes
    if isinstance(codes, tables.LongCodes):
        n_persons = len(coded.ids)
        return Responses.from_rows(codes.person, codes.item, codes.category, n_persons, categories)
    return Responses.from_matrix(codes, categories)


def mapped_items(item_map: Map, items: Sequence[str], encoding: str | None = None) -> ItemMap:
    if isinstance(item_map, pd.DataFrame):
        return map_items(item_map, items)
    if not isinstance(item_map, str | PathLike):
        raise RaysimError(
            "Give the item map as a data frame or a file with the columns item and domain, "
            f"not as a {type(item_map).__name__}."
        )
    return map_items(read_item_map(Path(item_map), encoding=encoding), items)


def item_groups(mapped: ItemMap | None, items: Sequence[str]) -> tuple[Groups, Groups]:
    """The items of each domain and of each testlet."""
    if mapped is None:
        return {}, {}
    domains = zip(mapped.domains, mapped.in_domain.T, strict=True)
    return (
        {name: list(compress(items, members)) for name, members in domains},
        {
            name: list(compress(items, mapped.testlet == k))
            for k, name in enumerate(mapped.testlets)
        },
    )
