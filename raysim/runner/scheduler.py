"""Which replications go into the next chunk. This knows nothing of Ray, files or the clock.

One replication of every cell is timed first. After that the costliest cells go first, in chunks of
a few seconds that shrink as the work runs out, so that all cores finish together.
"""

import heapq
import itertools
import random
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from raysim.design.study import Cell
from raysim.store.records import Span

SHORTEST_SECONDS = 0.05
USUAL_SECONDS = 2.0
LONGEST_SECONDS = 30.0
SECONDS_PER_WORKER = 0.001
"""The driver's time for one call, with room to spare. Shorter chunks would queue up at it."""
MOST_ROWS = 200_000
"""An actor holds a chunk in memory, at a few hundred bytes a row."""
TRUST = 32
"""How many replications may be handed out together for each one that has been timed."""


class Timing(NamedTuple):
    """What some replications of one cell cost. `reps` is 0 if compiling spoilt the measurement."""

    cell: Cell
    methods: tuple[str, ...]
    reps: int
    seconds: float
    rows: int


@dataclass(slots=True)
class _Work:
    cell: Cell
    methods: tuple[str, ...]
    ranges: list[range]
    left: int = 0
    timed: int = 0
    timings: int = 0
    cost: float = 0.0
    rows: float = 1.0


def pause_seconds(workers: int) -> float:
    """How long the driver may let reports gather, so that one plan serves many chunks.

    It is a small part of the shortest chunk, and each worker has another one queued.
    """
    return SECONDS_PER_WORKER * workers / 10


class Scheduler:
    def __init__(self, spans: Iterable[Span]) -> None:
        self._work: dict[tuple[Cell, tuple[str, ...]], _Work] = {}
        for span in spans:
            work = self._work.setdefault(span[:2], _Work(span.cell, span.methods, []))
            work.ranges.append(span.reps)
            work.left += len(span.reps)
        self.unassigned = sum(work.left for work in self._work.values())
        # In a random order, the cells timed so far say what the others will cost.
        self._untimed = deque(random.Random(0).sample([*self._work.values()], len(self._work)))
        self._on_trial: deque[_Work] = deque()
        self._by_cost: list[tuple[float, int, _Work]] = []
        self._order = itertools.count()
        self._untimed_reps = self.unassigned
        self._timed_seconds = 0.0
        self._spent_seconds = 0.0
        self._n_timed = 0
        self._sum_of_costs = 0.0
        self._most_rows = 1.0

    @property
    def seconds_left(self) -> float | None:
        """The core time that the unassigned replications need, once anything has been timed."""
        if not self._n_timed:
            return None
        return max(self._timed_seconds, 0) + self._untimed_reps * self._sum_of_costs / self._n_timed

    def take(self, workers: int) -> tuple[Span, ...]:
        """The next chunk, which is empty only when everything has been handed out."""
        seconds = self._chunk_seconds(max(workers, 1))
        return tuple(self._trials(seconds) or self._costliest(seconds) or self._blind())

    def record(self, timings: Iterable[Timing]) -> None:
        for timing in timings:
            work = self._work.get(timing[:2])
            if work is None:
                continue
            if timing.reps:
                self._measure(work, timing)
            elif not work.timed:
                self._untimed.append(work)

    def _chunk_seconds(self, workers: int) -> float:
        left = self.seconds_left or 0.0
        whole = left + self._spent_seconds
        usual = min(max(whole / workers / 50, USUAL_SECONDS), LONGEST_SECONDS)
        # Each worker has a second chunk queued, so the last ones are well under an even share.
        shrunk = min(usual, left / workers / 3)
        return max(shrunk, SHORTEST_SECONDS, SECONDS_PER_WORKER * workers)

    def _trials(self, seconds: float) -> list[Span]:
        """One replication each of cells that have not been timed."""
        affordable = seconds * self._n_timed / self._sum_of_costs if self._n_timed else 1
        most = max(1, min(affordable, 4 * self._n_timed, MOST_ROWS / 10 / self._most_rows))
        spans: list[Span] = []
        while self._untimed and len(spans) + 1 <= most:
            work = self._untimed.popleft()
            if work.left and not work.timed:
                spans.append(self._cut(work, 1))
                self._on_trial.append(work)
        return spans

    def _costliest(self, seconds: float) -> list[Span]:
        spans: list[Span] = []
        touched, room = [], 1.0
        while self._by_cost:
            work = self._by_cost[0][2]
            share = max(work.cost / seconds, work.rows / MOST_ROWS)
            if share > room and spans:
                break
            heapq.heappop(self._by_cost)
            spans.append(self._cut(work, max(1, min(int(room / share), TRUST * work.timed))))
            room -= share * len(spans[-1].reps)
            touched.append(work)
            if work.left and share > room:
                break
        for work in touched:
            self._rank(work)
        return spans

    def _blind(self) -> list[Span]:
        """Something for an idle worker while every remaining cell awaits its first timing."""
        while self._on_trial:
            work = self._on_trial.popleft()
            if work.left and not work.timed:
                self._on_trial.append(work)
                return [self._cut(work, 1)]
        return []

    def _cut(self, work: _Work, most: int) -> Span:
        reps, rest = work.ranges[0][:most], work.ranges[0][most:]
        work.ranges[:1] = [rest] if rest else []
        work.left -= len(reps)
        self.unassigned -= len(reps)
        self._timed_seconds -= work.cost * len(reps)
        self._untimed_reps -= 0 if work.timed else len(reps)
        return Span(work.cell, work.methods, reps.start, reps.stop)

    def _measure(self, work: _Work, timing: Timing) -> None:
        # A cell's first timing may include compiling or loading, so the second replaces it.
        kept = work.timed if work.timings > 1 else 0
        cost = max((work.cost * kept + timing.seconds) / (kept + timing.reps), 1e-7)
        self._timed_seconds += (cost - work.cost) * work.left
        self._sum_of_costs += cost - work.cost
        self._spent_seconds += timing.seconds
        work.cost, work.timed, work.timings = cost, kept + timing.reps, work.timings + 1
        work.rows = max(work.rows, timing.rows / timing.reps)
        self._most_rows = max(self._most_rows, work.rows)
        if work.timings == 1:
            self._n_timed += 1
            self._untimed_reps -= work.left
            self._rank(work)

    def _rank(self, work: _Work) -> None:
        if work.left:
            heapq.heappush(self._by_cost, (-work.cost, next(self._order), work))
