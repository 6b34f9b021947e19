"""A log of attempts as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysim.irt.arrays import Bools, Floats, Ints

COLUMNS = (
    "person", "item", "visit", "attempt", "correct", "required", "time", "skill_set", "visit_label",
    "row",
)  # fmt: skip


@dataclass(frozen=True)
class AttemptLog:
    """One entry for each time that a person met an item, by person and then in order of time.

    `person` and `item` are positions in `ids` and `items`. `visit` counts from 1 for each person.
    `attempt` counts the person's answers to the item from 1, and a skip has the number that the
    answer would have had. `correct` is 1, 0, or -1 for a skip. `required` marks a row that could
    not have been skipped. `dropped` counts the rows that were left out, by reason.

    If the table has them, `time` is in seconds if it `has_dates` and else in its own numbers,
    `skill_set` is a position in `skill_sets`, `visit_label` is a checksum of what the table calls
    the visit, and `row` is the entry's position in a table that has a row for each. A pause above
    any `gap` began a visit.
    """

    ids: "pd.Index[Any]"
    items: tuple[str, ...]
    person: NDArray[np.int32]
    item: NDArray[np.int32]
    visit: NDArray[np.int32]
    attempt: NDArray[np.int32]
    correct: NDArray[np.int32]
    required: NDArray[np.bool_]
    has_visits: bool
    dropped: Mapping[str, int]
    time: Floats | None = None
    skill_set: NDArray[np.int32] | None = None
    skill_sets: tuple[tuple[str, ...], ...] = ()
    visit_label: NDArray[np.int32] | None = None
    row: NDArray[np.int32] | None = None
    gap: float | None = None
    has_dates: bool = False

    @property
    def skills(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(skill for skills in self.skill_sets for skill in skills))

    @property
    def columns(self) -> dict[str, Any]:
        """The arrays that it has, by name."""
        return {name: x for name in COLUMNS if (x := getattr(self, name)) is not None}

    def take(self, entries: Ints | Bools) -> Self:
        """Some of the entries, with all persons, items and skills."""
        return replace(self, **{name: column[entries] for name, column in self.columns.items()})


def past_maximum(max_attempts: int | None) -> str:
    """The reason in `dropped` for the rows that --max-attempts leaves out."""
    return f"past attempt {max_attempts}"
