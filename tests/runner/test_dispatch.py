"""The loop over the pool, on a simulated machine whose memory holds 4 units."""

from itertools import chain
from typing import NamedTuple

import pytest

from raysim.runner.dispatch import Dispatcher
from raysim.runner.pool import Done, Lost
from tests.conftest import InlinePool

MEMORY, CORES = 4, 8


class Task(NamedTuple):
    number: int
    memory: int


class Machine(InlinePool):
    """Past its memory it ends the newest task, which need not be the largest."""

    def __init__(self, build, most):
        super().__init__(build, most)
        self.most = most

    @property
    def size(self):
        return max(self.most or CORES, self.busy)

    def openings(self, waiting):
        return max(0, min(waiting, (self.most or CORES) - self.busy))

    def wait(self, seconds):
        if sum(task.memory for task in self.tasks) > MEMORY:
            yield Lost(self.tasks.pop(), was_running=True, lacked_memory=True)
        else:
            yield Done(self.tasks.pop(0), self.busy + 1)


@pytest.fixture
def dispatched(monkeypatch):
    monkeypatch.setattr("raysim.runner.pool.Pool", Machine)

    def events(sizes):
        with Dispatcher(lambda: None, None) as workers:
            workers.queue += [Task(*pair) for pair in enumerate(sizes)]
            return list(chain.from_iterable(workers.rounds()))

    return events


def test_tasks_that_are_too_large_together_run_fewer_at_a_time(dispatched):
    events = dispatched([2] * 20)
    assert sorted(event.task.number for event in events) == list(range(20))
    assert max(event.result for event in events) == 2


def test_only_a_task_that_is_too_large_alone_is_reported_lost(dispatched):
    events = dispatched([1, 3, 5, 1, 4, 1, 1, 1, 1, 1])
    assert [event.task for event in events if isinstance(event, Lost)] == [(2, 5)]
    assert len(events) == 10


def test_more_actors_run_again_once_memory_has_been_enough(dispatched, monkeypatch):
    clock = iter(range(0, 10**9, 10))
    monkeypatch.setattr("raysim.runner.dispatch.monotonic", lambda: next(clock))
    events = dispatched([4, 4, 4] + [0] * 300)
    assert events[-20].result == CORES
