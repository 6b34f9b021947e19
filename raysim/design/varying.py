"""A study in which one numeric factor takes whatever levels a search asks for."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from raysim.design.cells import Cell
from raysim.design.program import Program, cell_defaults
from raysim.design.study import Study
from raysim.design.study_file import validated
from raysim.errors import RaysimError, unknown


@dataclass(frozen=True)
class Varying:
    """`others` are the cells of the other factors. A cell here is one of those and then a level."""

    study: Study
    factor: str
    others: list[Cell]
    is_whole: bool
    """Whether the study itself gives the factor only whole numbers."""

    @property
    def other_factors(self) -> list[str]:
        return [name for name in self.study.factors if name != self.factor]

    def with_cells(self, cells: Iterable[Cell]) -> Study:
        """Each level has random numbers of its own, so that the levels' errors are independent."""
        names, document = [*self.other_factors, self.factor], self.study.model_dump()
        rows = [dict(zip(names, cell, strict=True)) for cell in dict.fromkeys(cells)]
        document["settings"].pop(self.factor, None)
        document["factors"].pop(self.factor, None)
        document["factors"][self.factor] = sorted({row[self.factor] for row in rows})
        common = [name for name in self.study.common if name != self.factor]
        changes = {"cells": rows, "exclude": [], "common": common, "reps": 1}
        return validated(document | changes, self.study.name)


def varying(program: Program, name: str) -> Varying:
    """`name` is a factor, or a setting of the generator."""
    study = program.study
    values: dict[str, Any] = cell_defaults(program.generate) | study.settings
    values |= {key: factor.levels[0] for key, factor in study.factors.items()}
    numeric = [key for key, value in values.items() if type(value) in (int, float)]
    if name in values and name not in numeric:
        raise RaysimError(
            f"{name} has values such as {values[name]!r}, and only a number can be solved for. "
            f"Choose from: {', '.join(numeric) or 'none'}."
        )
    if name not in numeric:
        raise unknown("numeric factor or setting of the generator", name, numeric)
    kept = [place for place, key in enumerate(study.factors) if key != name]
    others = dict.fromkeys(tuple(cell[place] for place in kept) for cell in study.cells())
    return Varying(study, name, list(others), type(values[name]) is int)


def ends(between: Any) -> tuple[float, float]:
    """The two ends of a range in order, from a pair or from a text such as `10,500`."""
    try:
        given = between.split(",") if isinstance(between, str) else list(between)
        low, high = sorted(map(float, given))
    except (TypeError, ValueError):
        low = high = math.nan
    if not -1e15 < low < high < 1e15:
        raise RaysimError(
            f"--between takes two different numbers, such as 10,500, and got {between!r}."
        )
    return low, high
