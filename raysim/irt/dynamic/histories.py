"""A log of answers, as the dynamic model takes it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from raysim.irt.arrays import Bools, Floats, Ints

BETWEEN_VISITS = 1000.0
"""The length of a break whose time is unknown, in typical pauses: 8 hours, at 30 s an answer."""


@dataclass(frozen=True, eq=False)
class Histories:
    """One row for each item that a student met, student by student and in order of time.

    `correct` is 1, 0, or −1 for a skip. `skills[skill_set[row]]` lists a row's skills, padded with
    −1. `time` is in typical pauses between a student's answers, or None if unknown.
    """

    person: Ints
    item: Ints
    correct: Ints
    skill_set: Ints
    skills: Ints
    time: Floats | None
    n_items: int
    n_skills: int

    def __len__(self) -> int:
        return len(self.person)

    @cached_property
    def first_row(self) -> Ints:
        """Where each student who has rows begins, and lastly the number of rows."""
        return np.append(np.flatnonzero(np.diff(self.person, prepend=-1)), len(self))

    @property
    def answered(self) -> Bools:
        return self.correct >= 0

    def take(self, rows: Ints | Bools) -> Self:
        return replace(
            self,
            person=self.person[rows],
            item=self.item[rows],
            correct=self.correct[rows],
            skill_set=self.skill_set[rows],
            time=None if self.time is None else self.time[rows],
        )

    def rows_of(self, students: Ints, most_rows: int = 2**31) -> tuple[Ints, Ints]:
        """These students' first rows, and whose each is, by their place in `students`."""
        lengths = np.diff(self.first_row)[students].clip(max=most_rows)
        shifts = self.first_row[students] - (lengths.cumsum() - lengths)
        person = np.arange(len(students)).repeat(lengths)
        return np.arange(lengths.sum()) + shifts[person], person

    @property
    def attempt(self) -> Ints:
        """The number of the student's earlier answers to the item, plus 1."""
        pair = self.person.astype(np.int64) * self.n_items + self.item
        order = np.argsort(pair, kind="stable")
        pair, answered = pair[order], self.answered[order]
        earlier = answered.cumsum() - answered
        attempt = np.empty(len(self), np.int32)
        attempt[order] = 1 + earlier - earlier[np.searchsorted(pair, pair)]
        return attempt

    def last_share(self, share: float) -> Bools:
        """The rows of the last items that each student met: that share of them, rounded.

        Attempts in a row at one item stay together. A cut between them would keep wrong answers
        and hold out the right ones that follow.
        """
        starts, lengths = self.first_row[:-1], np.diff(self.first_row)
        arrives = np.diff(self.item, prepend=-1) != 0
        arrives[starts] = True
        met, totals = arrives.cumsum(), np.add.reduceat(arrives, starts, dtype=np.int64)
        last_kept = met[starts] - 1 + np.maximum(totals - np.round(share * totals), 1)
        return np.asarray(met > last_kept.repeat(lengths))


def typical_pause(person: Ints, time: Floats) -> float:
    """The median time between a student's answers, in the unit of `time`.

    Where most answers share their time, as under dates alone, a step of it is a break.
    """
    pauses = np.diff(time)[np.diff(person) == 0]
    steps = pauses[pauses > 0]
    if not len(steps):
        return 1.0
    return float(np.median(steps)) / (1 if 2 * len(steps) > len(pauses) else BETWEEN_VISITS)
