"""The rows of a log that a model uses, by student and item."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from raysim.irt import progress
from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.attempts.log import SKIPPED, Log
from raysim.irt.attempts.models import AttemptModel
from raysim.irt.attempts.roles import N_BANDS, Roles, band_of, begins
from raysim.irt.kernels.answers import SITE_SIZE, Rows, Sums, Values, propagate
from raysim.irt.kernels.pairs import scratch_for
from raysim.irt.kernels.threads import side_by_side

# A level of practice begins at each of these numbers of earlier answers, if enough reach it.
_REPEATS = np.array([0, 1, 2, 3, 4, 5, 7, 10, 15, 25, 50])
_FEWEST_AT_LEVEL = 30
# The share of repeats after a right answer that shows that not only wrong ones are retried.
_LEAST_SHARE = 0.05
# A thread takes a few milliseconds of work at a time, at least.
_PAIRS_IN_PART, _MOST_PARTS = 20_000, 64


class _Events(NamedTuple):
    source: Ints
    begins_pair: Bools
    curve: Ints
    level: Ints
    happened: Bools


@dataclass(frozen=True, eq=False)
class Answers:
    """The kernels' `rows`, each of which comes from the log's row `source`.

    Curve c is that of item `item[c]` at the attempt `step[c]`, counted from 0, or at every attempt
    if the item is tied. If the model has choices, a curve of skipping follows for each item.
    Level l of practice begins at `repeats[l]` earlier answers to the item on the same visit.
    A student's `band` is the tenth in which their share of skips on the first visit lies.
    """

    rows: Rows
    source: Ints
    item: Ints
    step: Ints
    repeats: Ints
    n_choices: int
    band: Ints

    @classmethod
    def of(cls, log: Log, kind: AttemptModel, repeats: Ints | None = None) -> "Answers":
        """Unless `repeats` gives them, the levels of practice are those that the log can show."""
        roles = Roles.of(log, kind)
        chosen, roles = roles.source[roles.is_choice], roles.take(roles.is_answer)
        curve, item, step = roles.curves(log)
        repeats = _levels(roles.earlier) if repeats is None else repeats
        starts, happened = begins(roles.pair) | begins(curve), log.correct[roles.source] == 1
        events = _Events(roles.source, starts, curve, roles.levels(repeats), happened)
        if kind.choices:
            events = _with_choices(events, log, chosen, len(item))
        n_choices, band = len(log.items) * kind.choices, _bands(log, chosen)
        return cls(_rows(events, log), events.source, item, step, repeats, n_choices, band)

    def thinned(self, every: int) -> "Answers":
        """Of one student in `every` so many, with the same curves."""
        rows, n_pairs = self.rows, np.diff(self.rows.students)
        has_pair = np.repeat(np.arange(len(n_pairs)) % every == 0, n_pairs)
        has_row = np.repeat(has_pair, self.lengths)
        students, pairs = (
            np.append(0, counts.cumsum()).astype(np.uint32)
            for counts in (n_pairs[::every].astype(int), self.lengths[has_pair].astype(int))
        )
        later = pairs[:-1] + (rows.later - rows.pairs[:-1])[has_pair]
        rows = Rows(
            students, pairs, later, rows.curve[has_pair], rows.level[has_row], rows.sign[has_row]
        )
        return replace(self, rows=rows, source=self.source[has_row], band=self.band[::every])

    def flat_sites(self) -> Floats:
        return np.zeros((len(self.rows.curve), SITE_SIZE))

    def propagate(self, values: Values, tolerance: float, sites: Floats) -> tuple[float, Sums]:
        """The log-likelihood and sums of one pass, which converges `sites` to the `tolerance`."""
        progress.report()
        sums = Sums.zeros(self.rows, values)

        def of_part(part: slice) -> tuple[float, Floats, Floats]:
            rows = self.rows._replace(students=self.rows.students[part.start : part.stop + 1])
            own = values._replace(later_mean=values.later_mean[part])
            by_curve = np.zeros_like(sums.gradient), np.zeros_like(sums.information)
            out = Sums(*by_curve, sums.scores[part], sums.moments[part], sums.residuals)
            scratch = scratch_for(self.most_repeats)
            return propagate(rows, own, tolerance, sites, scratch, out), *by_curve

        found = zip(*side_by_side(of_part, self._parts), strict=True)
        loglik, sums.gradient[:], sums.information[:] = map(sum, found)
        if not math.isfinite(loglik):
            sites.fill(0)
        return loglik, sums

    @cached_property
    def _parts(self) -> list[slice]:
        """Runs of students with about equally many pairs. They follow from the log alone, so that
        the number of threads changes no digit."""
        n_pairs = len(self.rows.curve)
        n_parts = min(max(n_pairs // max(_PAIRS_IN_PART, 4 * self.n_curves), 1), _MOST_PARTS)
        cuts = np.searchsorted(self.rows.students, np.arange(1, n_parts) * n_pairs // n_parts)
        return [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(self.band)])]

    @property
    def n_curves(self) -> int:
        """Of answers, without those of skipping."""
        return len(self.item)

    @cached_property
    def lengths(self) -> Ints:
        """How many rows each pair has."""
        return np.diff(self.rows.pairs)

    @cached_property
    def most_repeats(self) -> int:
        return int(self.lengths.max(initial=1))

    @cached_property
    def band_shares(self) -> Floats:
        return np.bincount(self.band, minlength=N_BANDS if self.n_choices else 1) / len(self.band)

    @cached_property
    def n_pairs(self) -> Floats:
        """For each curve."""
        return self.tally(None)

    @cached_property
    def logits(self) -> Floats:
        """Roughly each curve's intercept, from the first row of each pair."""
        happened = self.tally(self.rows.sign[self.rows.pairs[:-1]] > 0)
        # Averaging over abilities flattens a curve by about this much.
        return np.asarray(1.2 * np.log((happened + 1) / (self.n_pairs - happened + 1)))

    @property
    def is_answer(self) -> Bools:
        """For each row."""
        return np.repeat(self.rows.curve < self.n_curves, self.lengths)

    @cached_property
    def has_rows(self) -> Bools:
        """For each student."""
        return np.asarray(np.diff(self.rows.students) > 0)

    def tally(self, by_pair: Bools | None) -> Floats:
        """The sum for each curve, or its number of pairs."""
        return np.bincount(self.rows.curve, by_pair, self.n_curves + self.n_choices).astype(float)

    @property
    def links_occasions(self) -> bool:
        """Whether some item parameters were met on both occasions, which growth needs."""
        pairs, later = self.rows.pairs, self.rows.later
        both = np.minimum(self.tally(later > pairs[:-1]), self.tally(later < pairs[1:]))
        return bool(both[: self.n_curves].any())

    @property
    def n_repeats(self) -> int:
        """The answers to an item that their student has answered before."""
        return len(self.source) - len(self.rows.curve)

    @property
    def repeats_successes(self) -> bool:
        """Whether right answers are repeated too, which tells practice from the lasting effect."""
        right = self.rows.sign > 0
        repeated = np.count_nonzero(right) - np.count_nonzero(right[self.rows.pairs[1:] - 1])
        return bool(repeated >= max(_FEWEST_AT_LEVEL, _LEAST_SHARE * self.n_repeats))

    @property
    def lateness(self) -> Floats:
        """The share of each answered curve's students who first met it on a later visit."""
        late = self.tally(self.rows.later == self.rows.pairs[:-1])
        return np.asarray(late[: self.n_curves] / self.n_pairs[: self.n_curves])


def _with_choices(answers: _Events, log: Log, chosen: Ints, first_curve: int) -> _Events:
    """Whether each `chosen` row was skipped is an event of its own."""
    alone, skipped = np.ones(len(chosen), bool), log.correct[chosen] == SKIPPED
    choices = _Events(chosen, alone, first_curve + log.item[chosen], 0 * chosen, skipped)
    by_student = np.argsort(log.person[np.append(answers.source, chosen)], kind="stable")
    return _Events(*(np.append(*both)[by_student] for both in zip(answers, choices, strict=True)))


def _rows(events: _Events, log: Log) -> Rows:
    starts = np.flatnonzero(events.begins_pair)
    bounds = np.append(starts, len(events.source))
    n_later = np.diff(np.append(0, (log.visit[events.source] > 1).cumsum())[bounds])
    students = np.searchsorted(log.person[events.source[starts]], np.arange(log.n_persons + 1))
    return Rows(
        students=students.astype(np.uint32),
        pairs=bounds.astype(np.uint32),
        later=(bounds[1:] - n_later).astype(np.uint32),
        curve=events.curve[starts].astype(np.uint32),
        level=events.level.astype(np.uint8),
        sign=np.where(events.happened, np.int8(1), np.int8(-1)),
    )


def _bands(log: Log, chosen: Ints) -> Ints:
    first = chosen[log.visit[chosen] == 1]
    met = np.bincount(log.person[first], minlength=log.n_persons)
    skipped = first[log.correct[first] == SKIPPED]
    return band_of(np.bincount(log.person[skipped], minlength=log.n_persons), met)


def _levels(earlier: Ints) -> Ints:
    reached = np.bincount(earlier, minlength=_REPEATS[-1] + 1)[::-1].cumsum()[::-1]
    return np.asarray(_REPEATS[(reached[_REPEATS] >= _FEWEST_AT_LEVEL) | (_REPEATS == 0)])
