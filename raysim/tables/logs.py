"""From a log, or a table of attempt counts, to checked attempts as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress, pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysim.errors import RaysimError
from raysim.irt.arrays import Bools, Floats, Ints
from raysim.quoting import shell_word
from raysim.tables.attempt_counts import expand_counts
from raysim.tables.attempt_log import AttemptLog, past_maximum
from raysim.tables.attempt_order import TOO_LATE, TOO_SOON, number_attempts, previous_rows
from raysim.tables.column_types import whole_as_integers
from raysim.tables.labels import column_names, item_codes, person_codes, with_labels
from raysim.tables.log_layout import Duration, LogLayout
from raysim.tables.names import letters
from raysim.tables.outcomes import DROPPED, SKIPPED, outcomes, yes_or_no
from raysim.tables.response_values import cell_numbers, shown
from raysim.tables.rows import rows_at_fault
from raysim.tables.skills import skill_codes
from raysim.tables.times import Clock, date_formats, read_clock

__all__ = ["AttemptLog", "LogLayout", "read_log"]

MOST_ATTEMPTS = 100_000

Columns = Mapping[str, "pd.Series[Any]"]


def read_log(frame: pd.DataFrame, layout: LogLayout | None = None) -> AttemptLog:
    """The attempts in a log with a row for each, or in a wide table of attempt counts."""
    layout = layout or LogLayout()
    with rows_at_fault(frame, layout.drop_rows):
        return _read(frame, layout)


def _read(frame: pd.DataFrame, layout: LogLayout) -> AttemptLog:
    names = column_names(frame)
    roles = layout.roles(names)
    if "item" in roles:
        labels = [at for role, at in roles.items() if role in ("id", "item", "time", "visit")]
        frame = with_labels(frame.reset_index(drop=True), labels)
        log = _long(
            {role: frame.iloc[:, at].rename(names[at]) for role, at in roles.items()}, layout
        )
    else:
        log = expand_counts(frame, names, names[roles["id"]] if roles else None, layout)
    if not (log.correct != SKIPPED).any():
        lost = "".join(f"; {count:,} rows {reason}" for reason, count in log.dropped.items())
        raise RaysimError(f"The log holds no answers{lost}. Check --response and the other flags.")
    return log


@dataclass
class _Rows:
    """A log's columns as arrays. Visits and stated attempts are the log's own until renumbered."""

    person: Ints
    item: Ints
    outcome: Ints
    required: Bools
    visit: Ints
    stated: Ints | None
    times: Floats | None
    row: Ints

    def keep(self, rows: Ints | Bools) -> None:
        """In place, so that only one column is ever held twice."""
        for name, column in vars(self).items():
            if column is not None:
                setattr(self, name, column[rows])

    def sort(self, *keys: Ints | Floats | None) -> None:
        """By the first key, then the next, and last by the present order."""
        present = [key for key in keys if key is not None]
        ordered = np.ones(len(self.person) - 1, bool)
        for key in reversed(present):
            ordered = (key[:-1] < key[1:]) | (ordered & (key[:-1] == key[1:]))
        if ordered.all():
            return
        # Sorting a few thousand persons at a time stays in the cache, and so linear in time.
        order = np.argsort(present[0], kind="stable")
        if len(present) > 1:
            first = present[0][order]
            starts = np.unique(np.searchsorted(first, first[:: 2**14]))
            for start, end in pairwise([*starts.tolist(), len(order)]):
                block = order[start:end]
                block[:] = block[np.lexsort([key[block] for key in reversed(present)])]
        self.keep(order)


def _long(columns: Columns, layout: LogLayout) -> AttemptLog:
    person, ids = person_codes(columns["id"])
    item, items = item_codes(columns["item"])
    outcome = outcomes(columns["response"], layout)
    clock = _clock(columns, layout)
    gap, shortest, longest = _durations(clock, layout)
    times = clock.times if clock else None
    rows = _Rows(
        person=person,
        item=item,
        outcome=outcome,
        required=yes_or_no(columns["required"])
        if "required" in columns
        else np.zeros(len(item), bool),
        visit=_visit_order(columns["visit"], person, times, layout)
        if "visit" in columns
        else np.zeros(len(item), np.int32),
        stated=_stated_attempts(columns["attempt"], outcome) if "attempt" in columns else None,
        times=times,
        row=columns["id"].index.to_numpy(np.int32),
    )
    origin, has_dates = (clock.origin, clock.has_dates) if clock else (0.0, False)
    del person, item, outcome, clock, times
    rows.sort(rows.person, rows.visit, rows.times)
    if rows.times is not None and layout.gap is not None:
        rows.visit = (np.diff(rows.times, prepend=0) > gap).cumsum(dtype=np.int32)
    dropped = {"with an ignored outcome": int((rows.outcome == DROPPED).sum())}
    previous = previous_rows(rows.person, rows.item)
    if _falls(rows, previous).any():
        rows.sort(rows.person, rows.visit, rows.times, rows.stated)
        previous = previous_rows(rows.person, rows.item)
        if (falls := _falls(rows, previous)).any():
            raise RaysimError(
                f"{_place(rows, falls, ids, items)} has attempt numbers that fall as time passes. "
                "If they start again on each visit, pass --visit or --gap. To go by time alone, "
                f"leave out --attempt and pass --ignore {shell_word(str(columns['attempt'].name))}."
            )
    if layout.duplicates != "keep" and (repeats := _repeats(rows, previous)).any():
        if layout.duplicates is None:
            raise _duplicates_error(columns, rows, repeats, ids, items)
        kept = np.ones(len(repeats), bool)
        kept[repeats if layout.duplicates == "first" else previous[repeats]] = False
        dropped["that duplicate another"] = int(repeats.sum())
        rows.keep(kept)
        previous = previous_rows(rows.person, rows.item)

    attempt = number_attempts(
        rows.item, previous, rows.outcome, rows.stated, rows.times, shortest, longest
    )
    kept = rows.outcome != DROPPED
    for reason, lost in (
        ("too soon after the previous attempt", attempt == TOO_SOON),
        ("too late after the previous attempt", attempt == TOO_LATE),
        (past_maximum(layout.max_attempts), attempt > (layout.max_attempts or np.inf)),
    ):
        dropped[reason] = int((lost & kept).sum())
        kept &= ~lost
    rows.stated = attempt
    rows.keep(kept)
    used = np.bincount(rows.item, minlength=len(items)) > 0
    skill_set, skill_sets = (
        skill_codes(columns["skill"].loc[pd.Index(rows.row)]) if "skill" in columns else (None, ())
    )
    return AttemptLog(
        ids=ids,
        items=tuple(compress(items, used)),
        person=np.asarray(rows.person, np.int32),
        item=(used.cumsum(dtype=np.int32) - 1)[rows.item],
        visit=_from_one(rows.person, rows.visit),
        attempt=np.asarray(rows.stated, np.int32),
        correct=rows.outcome.astype(np.int32),
        required=rows.required,
        has_visits="visit" in columns or layout.gap is not None,
        dropped={reason: count for reason, count in dropped.items() if count},
        time=None if rows.times is None else rows.times + origin,
        skill_set=skill_set,
        skill_sets=skill_sets,
        visit_label=_checksums(columns["visit"].loc[pd.Index(rows.row)])
        if "visit" in columns
        else None,
        row=np.asarray(rows.row, np.int32),
        gap=None if layout.gap is None else gap,
        has_dates=has_dates,
    )


def _checksums(column: "pd.Series[Any]") -> NDArray[np.int32]:
    codes, labels = pd.factorize(column)
    texts = whole_as_integers(pd.Series(labels)).astype("str")
    return (pd.util.hash_array(texts.to_numpy(object)) >> 33).astype(np.int32)[codes]


def _clock(columns: Columns, layout: LogLayout) -> Clock | None:
    if "time" not in columns:
        return None
    clock = read_clock(columns["time"], layout.date_format)
    if not (layout.time or clock.has_dates) and letters(clock.name) == "time":
        raise RaysimError(
            f"Column {clock.name!r} holds numbers, which could be when an answer was given or "
            f"how long it took. Pass --time {clock.name} if they order the attempts, "
            f"and --ignore {clock.name} if not."
        )
    return clock


def _durations(clock: Clock | None, layout: LogLayout) -> tuple[float, float, float]:
    """The gap between visits, and the shortest and longest time between attempts."""

    def duration(value: Duration | None, flag: str, default: float) -> float:
        if value is None:
            return default
        if clock is None:
            raise RaysimError(f"{flag} needs a column of times. Name it with --time.")
        return clock.duration(value, flag)

    shortest = duration(layout.min_interval, "--min-interval", -np.inf)
    longest = duration(layout.max_interval, "--max-interval", np.inf)
    if shortest > longest:
        raise RaysimError("--min-interval is longer than --max-interval. Swap or mend them.")
    return duration(layout.gap, "--gap", np.inf), shortest, longest


def _visit_order(
    column: "pd.Series[Any]", person: Ints, times: Floats | None, layout: LogLayout
) -> Ints:
    """Numbers that rise from each of a person's visits to the next."""
    visit, labels = pd.factorize(column, sort=column.dtype.kind in "biufM")
    if times is None:
        if column.dtype.kind in "biufM":
            return visit.astype(np.int32)
        if layout.date_format or date_formats(str(labels[0])):
            dates = read_clock(pd.Series(labels, name=column.name), layout.date_format).times
            return np.unique(dates, return_inverse=True)[1].astype(np.int32)[visit]
    pair, pairs = pd.factorize(person.astype(np.int64) * len(labels) + visit)
    if times is None:
        return pair.astype(np.int32)
    starts = np.full(len(pairs), np.inf)
    np.minimum.at(starts, pair, times)
    return np.lexsort((pairs, starts)).argsort().astype(np.int32)[pair]


def _stated_attempts(column: "pd.Series[Any]", outcome: Ints) -> Ints:
    """The column's numbers, counted from 1. A row that is no answer may lack one, and gets 0."""
    (numbers,) = cell_numbers(column.to_frame(), ())
    blank = np.isnan(numbers) & (outcome < 0)
    valid = blank | ((numbers >= 0) & (numbers <= MOST_ATTEMPTS) & (numbers == numbers.round()))
    if not valid.all():
        raise RaysimError(
            f"Column {column.name!r} holds {shown(column.iloc[int(valid.argmin())])}, but "
            f"attempts are numbered by whole numbers up to {MOST_ATTEMPTS:,}. Mend it, or pass "
            "the column to --time if it only orders the attempts, or else to --ignore."
        )
    from_zero = (numbers[outcome >= 0] == 0).any()
    return np.where(blank, 0, numbers + from_zero).astype(np.int32)


def _again(rows: _Rows, previous: Ints) -> Bools:
    """The rows whose person met their item earlier in the same visit."""
    again: Bools = (previous >= 0) & (rows.visit[previous] == rows.visit)
    return again


def _falls(rows: _Rows, previous: Ints) -> Bools:
    if rows.stated is None:
        return np.zeros(0, bool)
    return _again(rows, previous) & (rows.stated < rows.stated[previous]) & (rows.outcome >= 0)


def _repeats(rows: _Rows, previous: Ints) -> Bools:
    """The rows that stand for the same attempt as their previous one."""
    key = rows.times if rows.stated is None else rows.stated
    if key is None:
        return np.zeros(0, bool)
    repeats: Bools = _again(rows, previous) & (key == key[previous]) & (rows.outcome != DROPPED)
    repeats &= rows.outcome[previous] != DROPPED
    if rows.stated is not None:
        # A skip uses up no number, so the next row may have it too.
        same = rows.outcome == rows.outcome[previous]
        if rows.times is not None:
            same &= rows.times == rows.times[previous]
        repeats &= same | (rows.outcome[previous] != SKIPPED)
    return repeats


def _duplicates_error(
    columns: Columns, rows: _Rows, repeats: Bools, ids: "pd.Index[Any]", items: list[str]
) -> RaysimError:
    key = columns.get("attempt", columns.get("time"))
    assert key is not None
    return RaysimError(
        f"{_place(rows, repeats, ids, items)} has duplicate rows with the same {key.name!r} "
        f"({repeats.sum():,} in the whole log). Pass --duplicates first or --duplicates last to "
        "use one of each, or --duplicates keep if they are separate attempts."
    )


def _place(rows: _Rows, faulty: Bools, ids: "pd.Index[Any]", items: list[str]) -> str:
    row = faulty.argmax()
    return f"Person {shown(ids[rows.person[row]])}, item {items[rows.item[row]]!r},"


def _from_one(person: Ints, visit: Ints) -> NDArray[np.int32]:
    """Each person's visits as 1, 2, 3, …"""
    arrives = np.diff(person, prepend=np.int32(-1)) != 0
    count: NDArray[np.int32] = (arrives | (np.diff(visit, prepend=np.int32(0)) != 0)).cumsum(
        dtype=np.int32
    )
    count -= np.maximum.accumulate(count * arrives) - 1
    return count
