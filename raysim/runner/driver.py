"""The loop that plans chunks, hands them to actors, and hands out again what is lost."""

import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from raysim.errors import RaysimError
from raysim.runner.scheduler import Scheduler, pause_seconds
from raysim.runner.worker import Job, Report, Task, Worker
from raysim.store.planning import Planner

HOPELESS_ERRORS = 20
"""So many errors, with nothing else before them, stop a run."""
MOST_LOSSES = 25
WORTH_A_NODE_SECONDS = 60.0
"""With less than this to go, a new node would come too late to help."""


@dataclass
class Progress:
    """How far this command has come, counting one replication for each method."""

    total: int
    statuses: Counter[str] = field(default_factory=Counter)
    workers: int = 0
    seconds_left: float | None = None
    core_seconds: float = 0.0
    """The time that actors have spent inside replications."""
    first_error: str | None = None

    @property
    def done(self) -> int:
        return self.statuses.total()

    @property
    def failed(self) -> int:
        return self.done - self.statuses["ok"]


def drive(
    job: Job, planner: Planner, most_workers: int | None, show: Callable[[Progress], None]
) -> Progress:
    """Compute the planner's backlog on the Ray that this process is connected to."""
    from raysim.runner.pool import Done, Pool

    backlog = planner.backlog
    scheduler = Scheduler(backlog.spans)
    again = deque(map(Task, backlog.chunks))
    progress = Progress(sum(map(backlog.rows, job.study.methods)))
    has_worked = any(backlog.statuses[method] - {"error"} for method in job.study.methods)

    def only_errors() -> bool:
        return not has_worked and progress.statuses.keys() == {"error"}

    with Pool[Task, Report](partial(Worker, job), most_workers) as pool:
        while (waiting := len(again) + scheduler.unassigned) or pool.busy:
            if only_errors() and progress.done >= HOPELESS_ERRORS:
                # The chunks under way may yet hold a success.
                if not pool.busy:
                    break
            else:
                pool.resize(waiting, grow=(progress.seconds_left or 0) > WORTH_A_NODE_SECONDS)
                openings = pool.openings(waiting)
                tasks = [again.popleft() for _ in range(min(openings, len(again)))]
                shares = [scheduler.take(pool.size) for _ in range(openings - len(tasks))]
                for task in [*tasks, *map(Task, planner.plan([s for s in shares if s]))]:
                    pool.submit(task)
            time.sleep(pause_seconds(pool.size))
            for event in pool.wait(0.25):
                if isinstance(event, Done):
                    scheduler.record(event.result.timings)
                    _count(progress, event.result)
                else:
                    again.append(_after_loss(event.task) if event.was_running else event.task)
            progress.workers = pool.size
            if pool.size and (core_seconds := scheduler.seconds_left) is not None:
                progress.seconds_left = core_seconds / pool.size
            show(progress)
    if only_errors():
        raise RaysimError(
            f"The first {progress.done:,} replications all failed, so the run has stopped. "
            f"Mend the cause and repeat the command.\n{progress.first_error}"
        )
    return progress


def _count(progress: Progress, report: Report) -> None:
    progress.statuses += report.statuses
    progress.core_seconds += report.seconds
    progress.first_error = progress.first_error or report.first_error


def _after_loss(task: Task) -> Task:
    if task.losses >= MOST_LOSSES:
        raise RaysimError(
            f"{MOST_LOSSES} workers have died on the chunk {task.chunk.name}, perhaps for want of "
            "memory. Repeat the command with fewer --workers; finished work is kept."
        )
    return task._replace(losses=task.losses + 1)
