"""The passes over a log's rows that follow each person's history with each item."""

import numpy as np

from raysim.irt.arrays import Floats, Ints
from raysim.irt.kernels.compiling import kernel
from raysim.tables.outcomes import DROPPED, SKIPPED

TOO_SOON, TOO_LATE = -1, -2


def previous_rows(person: Ints, item: Ints) -> Ints:
    """For rows grouped by person, the last earlier one with the same person and item, or -1."""
    previous = np.empty(len(person), np.int32)
    _link(person, item, np.full(int(item.max()) + 1, -1, np.int32), previous)
    return previous


@kernel
def _link(person: Ints, item: Ints, latest: Ints, previous: Ints) -> None:
    for row in range(len(person)):
        earlier = latest[item[row]]
        previous[row] = earlier if earlier >= 0 and person[earlier] == person[row] else -1
        latest[item[row]] = row


def number_attempts(
    item: Ints,
    previous: Ints,
    outcome: Ints,
    stated: Ints | None,
    times: Floats | None,
    shortest: float,
    longest: float,
) -> Ints:
    """Each row's attempt, or TOO_SOON or TOO_LATE after the last answer that counted.

    `stated` are the log's own numbers, from 1. Where they run ahead of its rows, the attempts
    that it lacks are counted too.
    """
    attempt = np.empty(len(item), np.int32)
    met, answers = np.empty((2, int(item.max()) + 1), np.int32)
    stated = np.empty(0, np.int32) if stated is None else stated
    times = np.empty(0) if times is None else times
    answered_at = np.empty(len(met))
    _number(
        item,
        previous,
        outcome,
        stated,
        times,
        shortest,
        longest,
        met,
        answers,
        answered_at,
        attempt,
    )
    return attempt


@kernel
def _number(
    item: Ints,
    previous: Ints,
    outcome: Ints,
    stated: Ints,
    times: Floats,
    shortest: float,
    longest: float,
    met: Ints,
    answers: Ints,
    answered_at: Floats,
    attempt: Ints,
) -> None:
    """`met`, `answers` and `answered_at` hold the current person's history with each item."""
    for row in range(len(item)):
        j = item[row]
        if previous[row] < 0:
            met[j], answers[j], answered_at[j] = 0, 0, np.nan
        lacking = max(stated[row] - 1 - met[j], 0) if len(stated) else 0
        met[j] += lacking + 1
        answers[j] += lacking
        now = times[row] if len(times) else np.nan
        if now - answered_at[j] < shortest:
            attempt[row] = TOO_SOON
        elif now - answered_at[j] > longest:
            attempt[row] = TOO_LATE
        else:
            attempt[row] = answers[j] + 1
            if outcome[row] != SKIPPED and outcome[row] != DROPPED:
                answers[j], answered_at[j] = attempt[row], now
