"""The one loop over the pool: it hands out tasks, and hands out again those that are lost.

When memory runs out, fewer actors run. A task is to blame only if that recurs when it is alone.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from time import monotonic, sleep
from typing import TYPE_CHECKING, Generic, Protocol, Self, TypeVar

from raysim.runner.scheduler import pause_seconds

if TYPE_CHECKING:
    from raysim.runner.pool import Done, Lost

Task = TypeVar("Task")
Result = TypeVar("Result")
Planned_co = TypeVar("Planned_co", covariant=True)

CALM_SECONDS = 30.0
"""After so long without a want of memory, twice the actors are tried. Each failure doubles it."""


class Supply(Protocol[Planned_co]):
    """Work that is cut into tasks only as actors come free."""

    @property
    def waiting(self) -> int:
        """The most tasks that it could still give."""

    @property
    def is_worth_a_node(self) -> bool: ...

    def take(self, most: int, workers: int) -> Iterable[Planned_co]: ...


@dataclass
class _Ration:
    """How many actors the memory has room for."""

    asked: int | None
    most: int | None
    calm: float = CALM_SECONDS / 2
    since: float = 0.0
    plenty: int = 0
    """How many ran when memory was first short."""

    def cut(self, running: int) -> None:
        self.plenty = max(self.plenty, running)
        self.most = max(1, min(running, self.most or running) // 2)
        self.calm *= 2
        self.since = monotonic()

    def ease(self) -> None:
        if self.most and self.most != self.asked and monotonic() > self.since + self.calm:
            self.most = 2 * self.most if 2 * self.most < self.plenty else self.asked
            self.since = monotonic()


class Dispatcher(Generic[Task, Result]):
    """Actors on the Ray that this process is connected to. Each calls `build` for its worker."""

    def __init__(self, build: Callable[[], Callable[[Task], Result]], most: int | None) -> None:
        from raysim.runner.pool import Pool

        self._pool = Pool[Task, Result](build, most)
        self._ration = _Ration(most, most)
        self.queue = deque[Task]()
        """The tasks that go out next."""
        self._ration_at_start: dict[int, int | None] = {}
        self._hungry: set[int] = set()
        """The tasks that must be done before more actors may run again."""

    def __enter__(self) -> Self:
        self._pool.__enter__()
        return self

    def __exit__(self, *details: object) -> None:
        self._pool.__exit__(*details)

    @property
    def workers(self) -> int:
        return self._pool.size

    @property
    def is_rationed(self) -> bool:
        return self._ration.most != self._ration.asked

    def retry(self, task: Task) -> None:
        """Try a lost task again, or one in its place, with no less memory than it had."""
        self.queue.appendleft(task)
        if self.is_rationed:
            self._hungry.add(id(task))

    def withdraw(self, is_unwanted: Callable[[Task], bool]) -> list[Task]:
        """Take some tasks out of the queue."""
        unwanted = [task for task in self.queue if is_unwanted(task)]
        for task in unwanted:
            self.queue.remove(task)
            self._hungry.discard(id(task))
        return unwanted

    def rounds(
        self, supply: Supply[Task] | None = None, to_come: int = 0
    ) -> Iterator["list[Done[Task, Result] | Lost[Task]]"]:
        """What has happened in each moment, until the queue and the supply are worked off.

        A loss is among it only if its task may be to blame. Actors are kept for `to_come` tasks.
        """
        pool, queue = self._pool, self.queue
        while (waiting := len(queue) + (supply.waiting if supply else 0)) or pool.busy:
            if not self._hungry:
                self._ration.ease()
            pool.most = self._ration.most
            pool.resize(waiting + to_come, grow=bool(supply and supply.is_worth_a_node))
            openings = pool.openings(waiting)
            tasks = [queue.popleft() for _ in range(min(openings, len(queue)))]
            tasks += supply.take(openings - len(tasks), pool.size) if supply else ()
            for task in tasks:
                self._ration_at_start[id(task)] = pool.most
                pool.submit(task)
            sleep(pause_seconds(pool.size))
            running = pool.size
            yield [event for event in pool.wait(0.25) if self._is_news(event, running)]

    def _is_news(self, event: "Done[Task, Result] | Lost[Task]", running: int) -> bool:
        from raysim.runner.pool import Done

        ration = self._ration_at_start.pop(id(event.task))
        self._hungry.discard(id(event.task))
        if isinstance(event, Done):
            return True
        was_alone = ration == self._ration.most == 1
        if event.was_running and (was_alone or not event.lacked_memory):
            return True
        # One shortage may cost several actors, and calls for one cut.
        if event.lacked_memory and ration == self._ration.most:
            self._ration.cut(running)
        self.retry(event.task)
        return False
