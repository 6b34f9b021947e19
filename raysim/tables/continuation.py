"""A new log of attempts, after what its students did in an earlier one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raysim.errors import RaysimError
from raysim.irt.arrays import Bools
from raysim.tables.attempt_log import AttemptLog
from raysim.tables.attempt_order import number_attempts, previous_rows
from raysim.tables.names import positions


class Continued(NamedTuple):
    """`log` has the new log's persons, and the earlier one's items and skills before any others."""

    log: AttemptLog
    is_new: Bools
    n_known: int
    """The persons whose ids are in both logs."""


def continued(earlier: AttemptLog, later: AttemptLog, carry_on: bool | None = None) -> Continued:
    """Unless `carry_on` decides, a person keeps the earlier rows that the new log doesn't repeat.

    That never depends on an outcome, so no answer can reach an earlier prediction through it.
    """
    later = _in_terms_of(earlier, later)
    person = _as_later_persons(earlier, later)[earlier.person]
    history = replace(earlier, person=person).take(person >= 0)
    n_known = len(np.unique(history.person))
    if carry_on is None:
        history = history.take(_precede(history, later))
    elif not carry_on:
        history = history.take(np.zeros(0, int))

    before = history.columns | {"row": np.full(len(history.person), -1, np.int32)}
    after = later.columns | {"visit": later.visit + _visits_before(history, later)[later.person]}
    order = np.argsort(np.concatenate((history.person, later.person)), kind="stable")
    joined: dict[str, Any] = {k: np.concatenate((before[k], x))[order] for k, x in after.items()}
    log = replace(later, **joined)
    previous = previous_rows(log.person, log.item)
    counted = number_attempts(log.item, previous, log.correct, None, None, -np.inf, np.inf)
    log = replace(log, attempt=np.maximum(log.attempt, counted, dtype=np.int32))
    return Continued(log, order >= len(history.person), n_known)


def _visits_before(history: AttemptLog, later: AttemptLog) -> NDArray[np.int32]:
    """How many visits each person ended before the new log, which may go on with the last one."""
    visits = np.zeros(len(later.ids), np.int32)
    last = np.flatnonzero(np.diff(history.person, append=-1))
    first = np.searchsorted(later.person, history.person[last]).clip(max=len(later.person) - 1)
    goes_on = np.full(len(last), not later.has_visits)
    if history.visit_label is not None and later.visit_label is not None:
        goes_on = history.visit_label[last] == later.visit_label[first]
    elif history.time is not None and later.time is not None and later.gap is not None:
        goes_on = later.time[first] - history.time[last] <= later.gap
    visits[history.person[last]] = history.visit[last] - goes_on
    return visits


def _in_terms_of(earlier: AttemptLog, later: AttemptLog) -> AttemptLog:
    for column, flag in (("time", "--time"), ("skill_set", "--skill")):
        if column in earlier.columns and column not in later.columns:
            raise RaysimError(
                f"The fit used a column of {flag[2:]}s, and this log has none. Name it with {flag}."
            )
    if earlier.time is not None and earlier.has_dates != later.has_dates:
        then, now = ("dates" if log.has_dates else "numbers" for log in (earlier, later))
        raise RaysimError(
            f"The fit's times were {then}, and this log's are {now}, which may have another unit. "
            f"Give them as {then}."
        )
    items, item_at = _merged(earlier.items, later.items)
    skills, skill_at = _merged(earlier.skills, later.skills)
    known = dict(zip(later.skills, (skills[at] for at in skill_at), strict=True))
    sets = (tuple(known[skill] for skill in skills) for skills in later.skill_sets)
    later = replace(
        later,
        items=items,
        item=item_at[later.item],
        has_visits=earlier.has_visits,
        visit=later.visit if earlier.has_visits else np.ones_like(later.visit),
        visit_label=None if earlier.visit_label is None else later.visit_label,
        time=None if earlier.time is None else later.time,
    )
    if earlier.skill_set is None or later.skill_set is None:
        return replace(later, skill_set=None, skill_sets=())
    skill_set = later.skill_set + len(earlier.skill_sets)
    return replace(later, skill_set=skill_set, skill_sets=(*earlier.skill_sets, *sets))


def _merged(
    known: Sequence[str], names: Sequence[str]
) -> tuple[tuple[str, ...], NDArray[np.int32]]:
    """The known names and then the others, and the place of each of `names` among them."""
    merged, places = list(known), []
    for name, at in zip(names, positions(names, known), strict=True):
        places.append(len(merged) if at is None else at)
        if at is None:
            merged.append(name)
    return tuple(merged), np.array(places, np.int32)


def _as_later_persons(earlier: AttemptLog, later: AttemptLog) -> NDArray[np.int32]:
    """Each earlier person's position in the later log, or −1. Row numbers are nobody's ids."""
    if "row" in (earlier.ids.name, later.ids.name):
        return np.full(len(earlier.ids), -1, np.int32)
    found = positions(map(str, earlier.ids.tolist()), list(map(str, later.ids.tolist())))
    return np.array([-1 if at is None else at for at in found], np.int32)


def _precede(history: AttemptLog, later: AttemptLog) -> Bools:
    """The rows that come before their person's first new row.

    Without times, that is all of them, unless the new rows repeat them: they begin with the same
    attempts at the same items on the same visits, for this person and for half of all.
    """
    first, end = (np.searchsorted(later.person, history.person, side) for side in ("left", "right"))
    at = first.clip(max=len(later.person) - 1)
    if history.time is not None and later.time is not None:
        at_once = history.time == later.time[at]
        repeats = np.isin(
            history.person, history.person[at_once & (history.item == later.item[at])]
        )
        return np.asarray((history.time < later.time[at]) | (at_once & ~repeats))
    rows = np.arange(len(first))
    starts = np.maximum.accumulate(rows * (np.diff(history.person, prepend=-1) != 0))
    twin = first + rows - starts
    shared = twin < end
    # Later attempt numbers depend on what was skipped, which is an outcome.
    differs = (history.attempt != later.attempt[at]) & (starts == rows)
    for name in {"item", "visit_label"} & later.columns.keys():
        differs[shared] |= history.columns[name][shared] != later.columns[name][twin[shared]]
    goes_on = np.isin(history.person, history.person[differs])
    # A few new rows may begin like the old ones by chance.
    return np.asarray(goes_on | (2 * goes_on[starts == rows].sum() > (starts == rows).sum()))
