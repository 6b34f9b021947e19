"""A log of attempts, as the engine takes it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from raysim.irt.arrays import Bools, Ints

SKIPPED = -1


@dataclass(frozen=True, eq=False)
class Log:
    """One row for each item that a student met, student by student and in order of time.

    Persons and items count from 0, and visits and a person's attempts at an item from 1. `correct`
    is 1, 0 or `SKIPPED`. `required` marks a row that could not have been skipped.
    """

    person: Ints
    item: Ints
    visit: Ints
    attempt: Ints
    correct: Ints
    required: Bools
    n_persons: int
    items: tuple[str, ...]

    @cached_property
    def returned(self) -> Bools:
        """Who has a row after the first visit."""
        returned = np.zeros(self.n_persons, bool)
        returned[self.person[self.visit > 1]] = True
        return returned
