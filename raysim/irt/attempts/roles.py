"""What each row of a log is to a model with two occasions."""

from typing import NamedTuple, Self

import numpy as np

from raysim.irt.arrays import Bools, Ints
from raysim.irt.attempts.log import SKIPPED, Log
from raysim.irt.attempts.models import AttemptModel

N_BANDS = 10


class Roles(NamedTuple):
    """The log's rows `source`, by student and item. None of these depends on a later row.

    The model uses a row's outcome if it `is_answer`, and whether it was skipped if it `is_choice`.
    `step` is the attempt whose parameters it has, from 0. `earlier` counts the answers to the item
    that were practice for it.
    """

    source: Ints
    pair: Ints
    is_answer: Bools
    is_choice: Bools
    step: Ints
    earlier: Ints

    @classmethod
    def of(cls, log: Log, kind: AttemptModel) -> Self:
        pair = log.person.astype(np.int64) * len(log.items) + log.item
        source = np.argsort(pair, kind="stable").astype(np.int32)
        starts = begins(pair[source])
        correct, visit, attempt = log.correct[source], log.visit[source], log.attempt[source]
        is_answer = correct != SKIPPED
        if kind.until_solved:
            is_answer &= sum_before(correct == 1, starts) == 0
        is_choice = np.zeros(len(source), bool)
        step: Ints = np.zeros(len(source), np.int32)
        if kind.choices:
            is_first = starts | begins(np.minimum(visit, 2))
            is_choice = is_first & (attempt == 1) & ~log.required[source]
        if kind.by_attempt:
            step = (attempt - 1) * ~np.isin(log.item[source], kind.anchors)
        anew = starts if kind.ability == "constant" else starts | begins(visit)
        pair = starts.cumsum(dtype=np.int32)
        return cls(source, pair, is_answer, is_choice, step, sum_before(is_answer, anew))

    def take(self, rows: Ints | Bools) -> "Roles":
        return Roles._make(column[rows] for column in self)

    def curves(self, log: Log) -> tuple[Ints, Ints, Ints]:
        """Each row's curve, and each curve's item and step."""
        keys = log.item[self.source] + len(log.items) * self.step.astype(np.int64)
        is_met = np.bincount(keys) > 0
        step, item = np.divmod(np.flatnonzero(is_met), len(log.items))
        return (is_met.cumsum(dtype=np.int32) - 1)[keys], item, step

    def levels(self, repeats: Ints) -> Ints:
        """Of practice, where level l begins at `repeats[l]` earlier answers."""
        return np.searchsorted(repeats, self.earlier, side="right") - 1


def band_of(skips: Ints, choices: Ints) -> Ints:
    """The tenth in which the share of skips lies."""
    return np.minimum(N_BANDS * skips // np.maximum(choices, 1), N_BANDS - 1).astype(np.uint8)


def begins(keys: Ints) -> Bools:
    """Where a run of equal keys begins."""
    return np.asarray(np.diff(keys, prepend=keys[:1] - 1) != 0)


def sum_before(counts: Bools, starts: Bools) -> Ints:
    """The sum of the earlier counts in each one's run."""
    before = counts.cumsum(dtype=np.int32) - counts
    return np.asarray(before - np.maximum.accumulate(before * starts))
