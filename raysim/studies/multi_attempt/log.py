"""What the multiple-attempt generator makes, and what its methods return."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from raysim.irt.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

SKIPPED = -1


@dataclass(frozen=True)
class Log:
    """One row for each item that a student saw, student by student and in order. Ids count from 0.

    `correct` is 1, 0 or `SKIPPED`. `required` marks a row that could not have been skipped.
    """

    person: Ints
    item: Ints
    visit: Ints
    attempt: Ints
    correct: Ints
    required: Bools
    n_persons: int
    n_items: int

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        correct = pd.arrays.IntegerArray(np.array(self.correct), self.correct == SKIPPED)
        ids = {name: getattr(self, name) for name in ("person", "item", "visit", "attempt")}
        return pd.DataFrame({**ids, "correct": correct, "required": self.required})


@dataclass(frozen=True)
class Truth:
    """`theta[person, visit]`, which is NaN for a visit that did not happen, and the item bank."""

    theta: Floats
    slope: Floats
    difficulty: Floats
    mnar_rate: float


@dataclass(frozen=True)
class Abilities:
    """Estimates [person, visit] and their standard errors."""

    theta: Floats
    se: Floats
