"""What a study file says. Nothing here imports the study's code."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_serializer, model_validator

from raysim.design.cells import Cell as Cell
from raysim.design.cells import Exclusion, Row, expand
from raysim.design.cells import Level as Level
from raysim.errors import unknown

_STRICT = ConfigDict(
    extra="forbid", frozen=True, strict=True, ser_json_inf_nan="constants", serialize_by_alias=True
)

Reference = Annotated[str, Field(pattern=r"^([\w.]+:\w+|.+\.[Rr]:[\w.]+)$")]

MOST_CELLS = 1_000_000
MOST_REPS = 10**9
REPLICATION_COLUMNS = ("rep", "method", "status", "seconds", "message")
ESTIMATE_COLUMNS = ("parameter", "truth", "estimate", "se", "lower", "upper", "p")


class Factor(BaseModel):
    """A factor's levels in order. A study file gives a list, or a table of named levels."""

    model_config = _STRICT

    levels: list[Level]
    named: dict[str, JsonValue] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_file(cls, given: Any) -> dict[str, Any]:
        if not isinstance(given, dict | list) or not given:
            raise ValueError("expected a list of levels, or a table of named levels")
        if isinstance(given, dict):
            return {"levels": list(given), "named": given}
        kinds = {type(level) for level in given}
        if any(type(level) is int and not -(2**63) <= level < 2**63 for level in given):
            raise ValueError("a whole number can have 18 digits. Write a larger one as 1e20")
        if kinds == {int, float}:
            given = [float(level) for level in given]
        elif len(kinds) > 1 or not kinds <= {bool, int, float, str}:
            raise ValueError(
                "expected levels that are all numbers, all text or all true/false. "
                "Give any others names: { small = [0, 1], large = [0, 2] }"
            )
        if any(level != level for level in given):
            raise ValueError("nan can't be a level")
        if len(set(given)) < len(given):
            raise ValueError("a level is listed twice")
        return {"levels": given}

    @model_serializer
    def as_written(self) -> Any:
        return self.named or self.levels

    @property
    def kind(self) -> type[Level]:
        """The type of the factor's column."""
        return type(self.levels[0])

    def value(self, level: Level) -> JsonValue:
        """What the generator gets for a level."""
        return self.named[str(level)] if self.named else level


class Method(BaseModel):
    """A method's function. Every other key of its table is one of its settings."""

    model_config = _STRICT | ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, JsonValue]

    function: Reference
    oracle: bool | dict[str, JsonValue] = False
    optional: bool = False
    """Whether it runs only when it is asked for by name."""

    @property
    def settings(self) -> dict[str, JsonValue]:
        return self.__pydantic_extra__


class Anova(BaseModel):
    """What `raysim anova` does when it is given no flags."""

    model_config = _STRICT

    outcomes: list[str] = []
    formula: str | None = None
    type: Literal[1, 2, 3] | None = None


class Study(BaseModel):
    """A design, and the names of the functions that generate, estimate and score."""

    model_config = _STRICT

    name: Annotated[str, Field(min_length=1)]
    description: str = ""
    seed: Annotated[int, Field(ge=0)]
    fixed_seed: Annotated[int, Field(ge=0)] | None = None
    reps: Annotated[int, Field(ge=1, le=MOST_REPS)]
    generator: Reference
    score: Reference | None = None
    inputs: list[Annotated[str, Field(min_length=1)]] = []
    """The files that the study's code reads, from the study's folder."""
    keep: bool | list[str] = False
    """Whether what the methods return is stored, or the methods for which it is."""
    factors: dict[str, Factor] = {}
    table: Annotated[list[Row], Field(alias="cells")] = []
    exclude: list[Annotated[Exclusion, Field(min_length=1)]] = []
    common: list[str] = []
    """The factors whose levels all get the same random numbers."""
    settings: dict[str, JsonValue] = {}
    methods: Annotated[dict[str, Method], Field(min_length=1)]
    anova: Anova = Anova()
    simulate: dict[str, JsonValue] = {}
    """The levels and settings that `raysim simulate` takes unless it is given others."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if name := _repeated([*REPLICATION_COLUMNS, *ESTIMATE_COLUMNS, *self.factors]):
            raise ValueError(f"the factor {name!r} has the name of another column. Rename it")
        if name := _repeated([*self.factors, *self.settings]):
            raise ValueError(f"{name!r} is both a factor and a setting. Remove one")
        if name := _repeated(self.methods):
            raise ValueError(f"two methods are called {name!r}, letter case apart. Rename one")
        if not all([*self.factors, *self.methods]):
            raise ValueError("a factor or method has an empty name")
        for key, names in [("common", self.common), *(("exclude", r) for r in self.exclude)]:
            for name in names:
                if name not in self.factors:
                    raise ValueError(f"{key}: {unknown('factor', name, self.factors)}")
        self._check_table()
        if self._n_combinations > MOST_CELLS:
            raise ValueError(
                f"the design has {self._n_combinations:,} cells, and the limit is {MOST_CELLS:,}. "
                "Use fewer levels, list the `cells`, or split the study"
            )
        if next(self.cells(), None) is None:
            raise ValueError("`exclude` leaves out every one of these cells")
        return self

    def _check_table(self) -> None:
        levels = {name: set(factor.levels) for name, factor in self.factors.items()}
        seen = set()
        for number, row in enumerate(self.table, 1):
            if not row or row.keys() != self.table[0].keys():
                raise ValueError(f"cells: row {number} must name the same factors as every other")
            for name, level in row.items():
                if level not in levels.get(name, ()):
                    mistake = unknown(f"level of {name}:", str(level), map(str, levels[name]))
                    raise ValueError(f"cells, row {number}: {mistake}")
            if (cell := frozenset(row.items())) in seen:
                raise ValueError(f"cells: row {number} repeats an earlier one. Remove it")
            seen.add(cell)

    @property
    def _n_combinations(self) -> int:
        """The number of cells before any is excluded."""
        rows = self.table or [{}]
        crossed = (factor for name, factor in self.factors.items() if name not in rows[0])
        return len(rows) * math.prod(len(factor.levels) for factor in crossed)

    @property
    def n_cells(self) -> int:
        return sum(1 for _ in self.cells()) if self.exclude else self._n_combinations

    @property
    def seed_of_fixed(self) -> int:
        """The seed of the generator's `fixed_rng`."""
        return self.seed if self.fixed_seed is None else self.fixed_seed

    @property
    def references(self) -> list[str]:
        """The name of every function."""
        methods = [method.function for method in self.methods.values()]
        return [self.generator, *([self.score] if self.score else []), *methods]

    def keeps(self, method: str) -> bool:
        return self.keep if isinstance(self.keep, bool) else method in self.keep

    def only(self, methods: Iterable[str]) -> Self:
        """The study with just these methods, in this order."""
        return self.model_copy(update={"methods": {name: self.methods[name] for name in methods}})

    def cells(self) -> Iterator[Cell]:
        levels = {name: factor.levels for name, factor in self.factors.items()}
        return expand(levels, self.table, self.exclude)

    def values(self, cell: Cell) -> dict[str, JsonValue]:
        """Each factor's value in a cell."""
        pairs = zip(self.factors.items(), cell, strict=True)
        return {name: factor.value(level) for (name, factor), level in pairs}

    def describe(self, cell: Cell) -> str:
        pairs = zip(self.factors, cell, strict=True)
        return ", ".join(f"{name}={level}" for name, level in pairs) or "the only cell"


def element_column(factors: Iterable[str]) -> str:
    """The column of `estimates` that labels the elements of arrays. A factor may have its name."""
    taken, name = {factor.casefold() for factor in factors}, "element"
    while name in taken:
        name += "_"
    return name


def canonical(value: object) -> str:
    """One spelling for equal values: keys are sorted, and 1.0 is 1."""
    return json.dumps(_whole(value), sort_keys=True, separators=(",", ":"), default=repr)


def spelled(level: object) -> str:
    """A level as `--set` takes it."""
    return str(level).lower() if isinstance(level, bool) else str(level)


def _whole(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: _whole(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_whole(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _repeated(names: Iterable[str]) -> str | None:
    """The first name that repeats another. SQL and some file systems ignore letter case."""
    seen = set()
    for name in names:
        if name.casefold() in seen:
            return name
        seen.add(name.casefold())
    return None
