"""Which combinations of levels a design has: all, a table of some, or all but some."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

Level = bool | int | float | str
"""A level as the store shows it: the value itself, or the name of a named level."""

Cell = tuple[Level, ...]
"""One level of each factor, in the study's order of factors."""

Row = dict[str, Level]
"""A row of a table of cells. It is crossed with the factors that it does not name."""

Exclusion = dict[str, Level | list[Level]]
"""Leaves out the cells that have, of every factor named, the level or one of the levels."""


def expand(
    levels: Mapping[str, Sequence[Level]], table: Sequence[Row], exclusions: Sequence[Exclusion]
) -> Iterator[Cell]:
    # A row may say 1 where the factor has 1.0.
    own = {name: {level: level for level in levels[name]} for name in levels}
    cells = itertools.chain.from_iterable(
        itertools.product(*([own[k][row[k]]] if k in row else levels[k] for k in levels))
        for row in table or [{}]
    )
    places = {name: place for place, name in enumerate(levels)}
    rules = [[(places[k], set(as_list(v))) for k, v in rule.items()] for rule in exclusions]
    if not rules:
        return cells
    return (c for c in cells if not any(all(c[i] in out for i, out in rule) for rule in rules))


def as_list(levels: Level | list[Level]) -> list[Level]:
    return levels if isinstance(levels, list) else [levels]
