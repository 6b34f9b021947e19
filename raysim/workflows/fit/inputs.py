"""From what a user passes, a frame, an array or a file, to what the engine takes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysim.errors import RaysimError
from raysim.irt.data.sample import Sample
from raysim.irt.model.item_types import item_type
from raysim.irt.model.structures import ItemSets
from raysim.tables.background import Background, Population
from raysim.tables.item_map import ItemMap, map_items, read_item_map, said_of_items
from raysim.tables.labels import column_names
from raysim.tables.layout import Layout
from raysim.tables.responses import Expected, Responses, code_responses
from raysim.tables.rows import without_rows
from raysim.tables.scales import Scale, declared_scale
from raysim.tables.values import LongCodes

Table: TypeAlias = pd.DataFrame | NDArray[Any] | str | PathLike[str]
Map: TypeAlias = pd.DataFrame | str | PathLike[str]


def as_frame(data: Table, layout: Layout) -> pd.DataFrame:
    return without_rows(_whole_frame(data, layout), layout.drop_rows, layout.text_columns)


def _whole_frame(data: Table, layout: Layout) -> pd.DataFrame:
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


def as_sample(coded: Responses) -> Sample:
    categories, codes = np.array([len(values) for values in coded.scales]), coded.codes
    if isinstance(codes, LongCodes):
        n_persons = len(coded.ids)
        return Sample.from_rows(codes.person, codes.item, codes.category, n_persons, categories)
    return Sample.from_matrix(codes, categories)


class Test(NamedTuple):
    """Checked responses, the same as the engine takes them, and what else is known of them."""

    responses: Responses
    sample: Sample
    item_map: ItemMap | None
    types: list[str]
    layout: Layout
    population: Population = Population()


Known = Callable[[Sequence[str]], Sequence[tuple[str, Scale] | None]]
"""For each of some items, its type and scale if they are settled."""


def with_background(
    data: Table, layout: Layout, background: Background
) -> tuple[pd.DataFrame, Layout, Background]:
    """The table, a layout in which the persons' columns are no items, and those columns' names."""
    if not background.names:
        return as_frame(data, layout), layout, background
    frame = as_frame(data, replace(layout, ignore=[*layout.ignore, *background.names]))
    background = background.within(column_names(frame))
    layout = replace(layout, ignore=[*layout.ignore, *background.names])
    return background.by_person(frame, layout), layout, background


def read_test(
    frame: pd.DataFrame,
    layout: Layout,
    background: Background,
    item_map: Map | None,
    itemtype: str,
    known: Known | None = None,
) -> Test:
    """Items have the type that is `known` or that the map gives them, or else `itemtype`."""
    listing, usual = _as_map(item_map, layout.encoding), Expected(item_type(itemtype).ordered)

    def described(items: Sequence[str]) -> list[tuple[str, Scale]]:
        found: list[tuple[str, Scale]] = [(itemtype, ())] * len(items)
        if listing is not None:
            columns = (said_of_items(listing, items, x) for x in ("itemtype", "lowest", "highest"))
            for j, (name, *ends) in enumerate(zip(*columns, strict=True)):
                scale = declared_scale(ends, f"In the item map, {items[j]!r}") if any(ends) else ()
                found[j] = name or itemtype, scale
        return (
            found if known is None else [a or b for a, b in zip(known(items), found, strict=True)]
        )

    def expected(items: Sequence[str]) -> list[Expected]:
        if listing is None and known is None:
            return [usual] * len(items)
        return [Expected(item_type(name).ordered, scale) for name, scale in described(items)]

    coded = code_responses(frame, layout, expected=expected)
    mapped = None if listing is None else map_items(listing, coded.items)
    types = [name for name, _ in described(coded.items)]
    test = Test(coded, as_sample(coded), mapped, types, layout)
    if not background.names:
        return test
    sample, population = background.read(frame, layout, coded.ids, test.sample)
    return test._replace(sample=sample, population=population)


def _as_map(item_map: Map | None, encoding: str | None) -> pd.DataFrame | None:
    if item_map is None or isinstance(item_map, pd.DataFrame):
        return item_map
    if not isinstance(item_map, str | PathLike):
        raise RaysimError(
            "Give the item map as a data frame or a file with the columns item and domain, "
            f"not as a {type(item_map).__name__}."
        )
    return read_item_map(Path(item_map), encoding=encoding)


def item_sets(mapped: ItemMap | None, items: Sequence[str]) -> tuple[ItemSets, ItemSets]:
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
