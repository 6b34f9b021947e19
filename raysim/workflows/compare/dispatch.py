"""Handing a comparison's fits to the pool of actors, or doing a small one's in this process."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import chain

from threadpoolctl import threadpool_limits

from raysim.runner.dispatch import Dispatcher
from raysim.workflows.compare.worker import ALL, Job, Outcome, Task, Worker

MOST_LOSSES = 3
MOST_WORK_HERE = 200_000_000
"""Five to ten seconds of one core, which Ray would spend on starting and on loading the engine."""
_OVERHEAD_PERSONS = 5000
"""What a fit costs whatever its sample, for its grid, M2* and tables, as a number of persons."""


def tasks(job: Job) -> list[Task]:
    """The costly ones first, so that no core idles at the end."""
    folds = range(int(job.fold.max()) + 1)
    every = [Task(k, fold) for k in range(len(job.candidates)) for fold in folds]
    return sorted(every, key=lambda task: -_cost(job, task))


def _cost(job: Job, task: Task) -> int:
    """All the data cost about double."""
    return job.candidates[task.candidate].cost * (1 + (task.fold == ALL))


def is_small(job: Job) -> bool:
    """Whether the tasks would be done about as soon as Ray's actors could have done them."""
    steps = sum(len(scale) - 1 for scale in job.scales) / len(job.scales)
    cost = sum(_cost(job, task) for task in tasks(job))
    return cost * steps * (len(job.codes) + _OVERHEAD_PERSONS) <= MOST_WORK_HERE


def compute_here(job: Job, advance: Callable[[], None]) -> dict[Task, Outcome]:
    """Compute every task on one thread, as an actor does, so that the digits are the same."""
    worker, outcomes = Worker(job), {}
    with threadpool_limits(1):
        for task in tasks(job):
            outcomes[task] = worker(task)
            advance()
    return outcomes


def dispatch(
    job: Job, most_workers: int | None, advance: Callable[[], None]
) -> dict[Task, Outcome]:
    """Compute every task on the Ray that this process is connected to."""
    from raysim.runner.pool import Done

    losses, outcomes = Counter[Task](), {}
    with Dispatcher[Task, Outcome](partial(Worker, job), most_workers) as workers:
        workers.queue += tasks(job)
        for event in chain.from_iterable(workers.rounds()):
            if isinstance(event, Done):
                outcomes[event.task] = event.result
            else:
                losses[event.task] += 1
                if losses[event.task] < MOST_LOSSES:
                    workers.retry(event.task)
                    continue
                reason = f"{MOST_LOSSES} workers died on it, perhaps for want of memory."
                outcomes[event.task] = Outcome.failure(event.task, reason)
            advance()
    return outcomes
