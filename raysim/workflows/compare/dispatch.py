"""Handing a comparison's fits to the pool of actors."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import chain

from raysim.runner.dispatch import Dispatcher
from raysim.workflows.compare.worker import ALL, Job, Outcome, Task, Worker

MOST_LOSSES = 3


def tasks(job: Job) -> list[Task]:
    """The costly ones first, so that no core idles at the end. All the data cost about double."""
    folds = range(int(job.fold.max()) + 1)
    every = [Task(k, fold) for k in range(len(job.candidates)) for fold in folds]
    return sorted(every, key=lambda t: -job.candidates[t.candidate].cost * (1 + (t.fold == ALL)))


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
