"""A log of attempts as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


@dataclass(frozen=True)
class AttemptLog:
    """One entry for each time that a person met an item, by person and then in order of time.

    `person` and `item` are positions in `ids` and `items`. `visit` counts from 1 for each person.
    `attempt` counts the person's answers to the item from 1, and a skip has the number that the
    answer would have had. `correct` is 1, 0, or -1 for a skip. `required` marks a row that could
    not have been skipped. `dropped` counts the rows that were left out, by reason.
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


def past_maximum(max_attempts: int | None) -> str:
    """The reason in `dropped` for the rows that --max-attempts leaves out."""
    return f"past attempt {max_attempts}"
