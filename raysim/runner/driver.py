"""A run's work: checking what is stored, planning chunks, and counting what comes back."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from raysim.errors import RaysimError
from raysim.runner.dispatch import Dispatcher
from raysim.runner.recheck import Check, checks, describe_loss
from raysim.runner.scheduler import Scheduler
from raysim.runner.worker import Job, Report, Task, Worker
from raysim.store.mending import Stage
from raysim.store.planning import Planner
from raysim.store.prints import PrintLog

if TYPE_CHECKING:
    from raysim.runner.pool import Lost

HOPELESS_ERRORS = 20
"""So many errors, with nothing else before them, stop a run."""
MOST_LOSSES = 25
WORTH_A_NODE_SECONDS = 60.0
"""With less than this to go, a new node would come too late to help."""

Workers = Dispatcher[Task | Check, Any]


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
    is_checking: bool = False
    """Whether stored replications are being computed again, before anything is added."""
    is_short_of_memory: bool = False
    has_printed: bool = False

    @property
    def done(self) -> int:
        return self.statuses.total()

    @property
    def failed(self) -> int:
        return self.done - self.statuses["ok"]


class _Unplanned:
    """The backlog's spans, which become chunks as actors come free."""

    def __init__(self, planner: Planner | Stage, progress: Progress) -> None:
        self.scheduler = Scheduler(planner.backlog.spans)
        self.is_paused = False
        self._planner = planner
        self._progress = progress

    @property
    def waiting(self) -> int:
        return 0 if self.is_paused else self.scheduler.unassigned

    @property
    def is_worth_a_node(self) -> bool:
        return (self._progress.seconds_left or 0) > WORTH_A_NODE_SECONDS

    def take(self, most: int, workers: int) -> Iterable[Task]:
        shares = [self.scheduler.take(workers) for _ in range(most)]
        return map(Task, self._planner.plan([share for share in shares if share]))


def drive(
    job: Job,
    planner: Planner | Stage,
    most_workers: int | None,
    show: Callable[[Progress], None],
    worker: Callable[[Job], Callable[[Any], Any]] = Worker,
) -> Progress:
    """Compute the planner's backlog on the Ray that this process is connected to."""
    backlog = planner.backlog
    progress = Progress(sum(map(backlog.rows, planner.study.methods)))
    with Workers(partial(worker, job), most_workers) as workers:
        if worker is Worker:
            planner.vouch(_differences(workers, job, planner, progress, show))
        planner.begin()
        with closing(PrintLog(planner.folder)) as prints:
            _compute(workers, planner, progress, prints, show)
    return progress


def vouch(
    job: Job, planner: Planner | Stage, most_workers: int | None, show: Callable[[Progress], None]
) -> None:
    """Only the check that `drive` begins with."""
    with Workers(partial(Worker, job), most_workers) as workers:
        planner.vouch(_differences(workers, job, planner, Progress(0), show))


def _differences(
    workers: Workers,
    job: Job,
    planner: Planner | Stage,
    progress: Progress,
    show: Callable[[Progress], None],
) -> list[str]:
    """For each method whose stored rows today's code does not give, the first that differs."""
    from raysim.runner.pool import Done

    found: dict[str, str] = {}
    workers.queue += checks(planner.backlog.samples.covering(job.study.methods))
    progress.is_checking = True
    for events in workers.rounds(to_come=progress.total):
        for event in events:
            check = event.task
            assert isinstance(check, Check)
            if isinstance(event, Done):
                difference = event.result
            elif check.is_repeat:
                difference = describe_loss(job.study, check)
            else:
                # One loss is most likely a preempted node.
                workers.retry(check._replace(is_repeat=True))
                continue
            if difference:
                found.setdefault(check.method, difference)
        # One difference settles it, and a method that hangs would do so in every check.
        workers.withdraw(lambda task: isinstance(task, Check) and task.method in found)
        progress.workers = workers.workers
        show(progress)
    progress.is_checking = False
    return [found[method] for method in sorted(found)]


def _compute(
    workers: Workers,
    planner: Planner | Stage,
    progress: Progress,
    prints: PrintLog,
    show: Callable[[Progress], None],
) -> None:
    from raysim.runner.pool import Done

    backlog, unplanned = planner.backlog, _Unplanned(planner, progress)
    workers.queue += [Task(chunk, keeps_good_rows=True) for chunk in backlog.chunks]
    has_worked = any(backlog.statuses[method] - {"error"} for method in planner.study.methods)
    held_back: list[Task | Check] = []
    only_errors = False
    for events in workers.rounds(unplanned):
        for event in events:
            if isinstance(event, Done):
                unplanned.scheduler.record(event.result.timings)
                _count(progress, event.result)
                prints.add(event.result.prints)
            else:
                workers.retry(_after_loss(event))
        only_errors = not has_worked and progress.statuses.keys() == {"error"}
        # The chunks under way may yet hold a success, and then the run goes on.
        unplanned.is_paused = only_errors and progress.done >= HOPELESS_ERRORS
        if unplanned.is_paused:
            held_back += workers.withdraw(lambda _: True)
        while held_back and not unplanned.is_paused:
            workers.retry(held_back.pop())
        progress.workers, progress.is_short_of_memory = workers.workers, workers.is_rationed
        if workers.workers and (core_seconds := unplanned.scheduler.seconds_left) is not None:
            progress.seconds_left = core_seconds / workers.workers
        show(progress)
    if only_errors:
        raise RaysimError(
            f"The first {progress.done:,} replications all failed, so the run has stopped. "
            f"Mend the cause and repeat the command.\n{progress.first_error}"
        )


def _count(progress: Progress, report: Report) -> None:
    progress.statuses += report.statuses
    progress.core_seconds += report.seconds
    progress.first_error = progress.first_error or report.first_error
    progress.has_printed |= bool(report.prints)


def _after_loss(loss: "Lost[Any]") -> Task:
    task: Task = loss.task
    if loss.lacked_memory and loss.note:
        return task._replace(is_alone=True, exhausting=(*task.exhausting, loss.note))
    if task.losses >= MOST_LOSSES:
        raise RaysimError(
            f"{MOST_LOSSES} workers have died on the chunk {task.chunk.name}, perhaps for want of "
            "memory. Repeat the command with more memory free; finished work is kept."
        )
    return task._replace(losses=task.losses + 1, is_alone=task.is_alone or loss.lacked_memory)
