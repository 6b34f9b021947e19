"""Which column of a response file is which."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from raysim.errors import listed, unknown
from raysim.tables.key import KeySource, read_key
from raysim.tables.names import column_position, letters, positions, usual_column
from raysim.tables.reading import read_table

_PEOPLE = ("person", "student", "pupil", "user", "subject", "respondent", "participant", "examinee")
PERSON_NAMES = {"id", *_PEOPLE, *(f"{name}id" for name in _PEOPLE)}
ITEM_NAMES = {"item", "itemid", "itemname", "question", "questionid", "problem", "problemid"}
RESPONSE_NAMES = {"response", "resp", "correct", "iscorrect", "score", "answer", "outcome", "value"}


@dataclass(frozen=True)
class Layout:
    """What the user says about a response file. Each field is the flag of the same name."""

    id: str | None = None
    item: str | None = None
    response: str | None = None
    ignore: Sequence[str] = ()
    missing: Sequence[str | float] = ()
    encoding: str | None = None
    sheet: str | None = None
    no_header: bool = False
    drop_rows: Sequence[str | int] = ()
    only: Sequence[str] = ()
    key: KeySource | None = None
    wrong: Sequence[str | float] = ()
    reverse: Sequence[str] = ()
    scale: Sequence[str | int] = ()

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.default == () and not isinstance(value := getattr(self, field.name), tuple):
                object.__setattr__(self, field.name, as_tuple(value))
        if self.key is not None:
            object.__setattr__(self, "key", read_key(self.key, self.encoding))

    @classmethod
    def keywords(cls) -> set[str]:
        return {field.name for field in fields(cls)}

    @classmethod
    def of(cls, keywords: Mapping[str, Any], besides: Collection[str] = ()) -> Self:
        """From a function's spare keywords. `besides` are its own, which a typo may have meant."""
        if strangers := [name for name in keywords if name not in cls.keywords()]:
            raise unknown("keyword", strangers[0], sorted({*cls.keywords(), *besides}))
        return cls(**keywords)

    def overlaid(self, keywords: Mapping[str, Any], besides: Collection[str] = ()) -> Self:
        """With the keywords in place of its own, and ignoring the columns of both."""
        given = self.of(keywords, besides)
        return replace(replace(self, **keywords), ignore=(*self.ignore, *given.ignore))

    def for_other_files(self) -> Self:
        """Without what belongs to one file, or is settled by a fit."""
        return replace(
            self, encoding=None, sheet=None, no_header=False, drop_rows=(), reverse=(), scale=()
        )

    def within(self, columns: Sequence[str]) -> Self:
        """Without the names of columns that a table lacks."""
        roles = {role: getattr(self, role) for role in ("id", "item", "response")}
        names = [str(name) for name in (*roles.values(), *self.ignore) if name is not None]
        found = zip(names, positions(names, columns), strict=True)
        present = {name for name, at in found if at is not None}
        roles = {role: name if name in present else None for role, name in roles.items()}
        return replace(self, **roles, ignore=[name for name in self.ignore if name in present])

    @property
    def label_columns(self) -> tuple[str | None, ...]:
        """The columns whose cells stay text, though they may look like numbers."""
        return self.id, self.item

    @property
    def text_columns(self) -> list[str]:
        return [str(name) for name in (*self.label_columns, *ITEM_NAMES) if name]

    def read(self, path: str | Path) -> pd.DataFrame:
        """Where every column is an item, a row of empty cells is a person without responses."""
        return read_table(
            path,
            encoding=self.encoding,
            sheet=self.sheet,
            no_header=self.no_header,
            text=self.text_columns,
            named=[name for name in (*vars(self).values(), *self.ignore) if isinstance(name, str)],
            keep_empty_rows=not (self.id or self.item or self.ignore or self.only),
        )

    def kept(self, columns: Sequence[str]) -> list[int]:
        """The positions of the columns that are neither ignored nor the id."""
        named = [*self.ignore, self.id] if self.id else self.ignore
        dropped = {column_position(name, columns) for name in named}
        return [position for position in range(len(columns)) if position not in dropped]

    def long_columns(self, columns: Sequence[str]) -> list[int] | None:
        """The positions of person, item and response, if the table has a row for each response."""
        named = [str(name) for name in (*self.ignore, self.id) if name is not None]
        taken = set(positions(named, columns)) if named else set()
        free = ["" if position in taken else name for position, name in enumerate(columns)]
        usual = set(letters("\0".join(free)).split("\0"))
        if not (self.item or self.response or (usual & ITEM_NAMES and usual & RESPONSE_NAMES)):
            return None
        roles = [
            (self.id, PERSON_NAMES, "--id"),
            (self.item, ITEM_NAMES, "--item"),
            (self.response, RESPONSE_NAMES, "--response"),
        ]
        return [
            column_position(name, columns) if name else usual_column(names, free, flag)
            for name, names, flag in roles
        ]


def as_tuple(values: object) -> tuple[Any, ...]:
    """For a keyword that takes one value, several, or None."""
    if isinstance(values, Iterable) and not isinstance(values, str):
        return tuple(values)
    return () if values is None else (values,)


def as_flags(keywords: Iterable[str]) -> str:
    return listed(f"--{name.replace('_', '-')}" for name in sorted(keywords))
