import heapq
import itertools
import random
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from raysim.runner.scheduler import MOST_ROWS, Scheduler, Timing
from raysim.store.records import Span


def play(costs, reps, workers, compile_seconds=0.0, rows=1):
    """The chunks, and the share of time that workers are busy, with two chunks queued on each."""
    scheduler = Scheduler(Span((cell,), ("m",), 1, reps + 1) for cell in range(len(costs)))
    free, events, chunks, order = [0.0] * workers, [], [], itertools.count()

    def hand_out(worker, now):
        if spans := scheduler.take(workers):
            timings = [
                Timing(*span[:2], n, n * costs[span.cell[0]], n * rows)
                for span in spans
                for n in [len(span.reps)]
            ]
            seconds = sum(timing.seconds for timing in timings)
            if not free[worker]:
                seconds, timings[0] = seconds + compile_seconds, timings[0]._replace(reps=0)
            free[worker] = max(free[worker], now) + seconds
            heapq.heappush(events, (free[worker], next(order), worker, timings))
            chunks.append(spans)

    for worker in [*range(workers)] * 2:
        hand_out(worker, 0.0)
    while events:
        now, _, worker, timings = heapq.heappop(events)
        scheduler.record(timings)
        hand_out(worker, now)
    assert scheduler.unassigned == 0
    return chunks, (sum(costs) * reps / workers + compile_seconds) / max(free)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.floats(1e-6, 100), min_size=1, max_size=12), st.integers(1, 200), st.integers(1, 9)
)
def test_every_replication_is_handed_out_once(costs, reps, workers):
    chunks, _ = play(costs, reps, workers)
    seen = Counter((*span.cell, rep) for chunk in chunks for span in chunk for rep in span.reps)
    assert seen == Counter(itertools.product(range(len(costs)), range(1, reps + 1)))


def test_uneven_cells_keep_every_core_busy_to_the_end():
    costs = [random.Random(cell).choice([0.003, 0.01, 0.06]) for cell in range(180)]
    for workers in (2, 16):
        _, busy = play(costs, 100, workers, compile_seconds=20)
        assert busy > 0.97


def test_costly_cells_go_first():
    chunks, _ = play([0.001, 0.1, 0.01], 1000, 2)
    last_seen = {span.cell: place for place, chunk in enumerate(chunks) for span in chunk}
    assert last_seen[1,] < min(last_seen[2,], last_seen[0,])


def test_cheap_cells_share_files():
    chunks, _ = play([2e-5] * 10_000, 1000, 2)
    assert len(chunks) < 200


def test_a_chunk_fits_in_memory_however_cheap_its_rows_are():
    chunks, _ = play([1e-6], 100_000, 2, rows=500)
    assert max(sum(len(span.reps) for span in chunk) for chunk in chunks) * 500 <= MOST_ROWS


def test_a_slow_first_timing_is_forgotten():
    scheduler = Scheduler([Span((), ("m",), 1, 1001)])
    for seconds in (30.0, 0.01):
        [span] = scheduler.take(1)
        scheduler.record([Timing((), ("m",), len(span.reps), seconds, 1)])
    assert round(scheduler.seconds_left, 6) == 9.98
