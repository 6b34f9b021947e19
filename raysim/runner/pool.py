"""Single-threaded actors that follow the cluster's size and hand back the tasks they lose."""

import pickle
import queue
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, Generic, Self, TypeVar

import ray
from ray import cloudpickle
from ray.exceptions import OutOfMemoryError, RayError, RayTaskError
from ray.experimental import internal_kv

from raysim.errors import RaysimError
from raysim.runner.waiting import Wait
from raysim.version import __version__

Task = TypeVar("Task")
Result = TypeVar("Result")

MOST_FAILED_STARTS = 20
CENSUS_SECONDS = 2.0

_NOTES = b"raysim"


@dataclass(frozen=True)
class Done(Generic[Task, Result]):
    task: Task
    result: Result


@dataclass(frozen=True)
class Lost(Generic[Task]):
    task: Task
    was_running: bool
    """False if it was only queued behind the task that was."""
    lacked_memory: bool = False
    note: Any = None
    """The last that the task gave to `leave_note`, if it lacked memory."""


@dataclass(eq=False)
class _Actor:
    handle: Any
    started: Future[Any]
    calls: deque[tuple[Any, Future[Any]]] = field(default_factory=deque)


class Pool(Generic[Task, Result]):
    """Each actor calls `build` once, and then calls what that returns on each task.

    A round is `resize`, `submit` of at most `openings` tasks, and `wait`.
    """

    def __init__(self, build: Callable[[], Callable[[Task], Result]], most: int | None) -> None:
        self._build = cloudpickle.dumps(build)
        self.most = most
        self._class: Any = ray.remote(num_cpus=1)(_actor_class())
        self._news: queue.SimpleQueue[_Actor] = queue.SimpleQueue()
        self._starting: set[_Actor] = set()
        self._by_load: tuple[set[_Actor], ...] = (set(), set(), set())
        self._failed_starts = 0
        self._cores, self._counted = 0, -CENSUS_SECONDS
        self._wait = Wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._dismiss(self._starting.union(*self._by_load))

    @property
    def size(self) -> int:
        """The actors that have started."""
        return sum(map(len, self._by_load))

    @property
    def busy(self) -> int:
        return self.size - len(self._by_load[0])

    def resize(self, waiting: int, *, grow: bool) -> None:
        """Suit the pool to the most tasks that the waiting work could be cut into.

        With `grow`, ask for twice the cluster's cores: an autoscaler takes the actors that don't
        fit as demand.
        """
        if not waiting:
            self._dismiss(self._starting | self._by_load[0])
            return
        if self.most and (surplus := self.size + len(self._starting) - self.most) > 0:
            self._dismiss([*self._starting, *self._by_load[0]][:surplus])
        if monotonic() - self._counted >= CENSUS_SECONDS:
            self._cores, self._counted = int(ray.cluster_resources().get("CPU", 0)), monotonic()
        cores = max(2 * self._cores, 4) if grow or not self.size else self._cores
        wanted = min(cores, self.most or cores, self.busy + waiting)
        for _ in range(wanted - self.size - len(self._starting)):
            handle = self._class.remote()
            actor = _Actor(handle, handle.start.remote(__version__, self._build).future())
            self._starting.add(actor)
            self._watch(actor, actor.started)

    def openings(self, waiting: int) -> int:
        """A task for each idle actor, and one to queue behind it unless another might go idle."""
        if self.most and self.size > self.most:
            return 0
        idle = len(self._by_load[0])
        spare = waiting - idle - self.size - len(self._starting)
        return min(waiting, idle + max(0, min(spare, idle + len(self._by_load[1]))))

    def submit(self, task: Task) -> None:
        actor = (self._by_load[0] or self._by_load[1]).pop()
        future = actor.handle.call.remote(task).future()
        actor.calls.append((task, future))
        self._by_load[len(actor.calls)].add(actor)
        self._watch(actor, future)

    def wait(self, seconds: float) -> Iterator[Done[Task, Result] | Lost[Task]]:
        """What has happened, as soon as anything has. An exception in a task is raised here."""
        if self.size:
            self._wait.end()
        else:
            self._wait.explain(len(self._starting))
        try:
            actors = [self._news.get(timeout=seconds)]
        except queue.Empty:
            return
        actors += [self._news.get() for _ in range(self._news.qsize())]
        for actor in actors:
            if actor in self._starting:
                self._admit(actor)
            else:
                yield from self._collect(actor)

    def _admit(self, actor: _Actor) -> None:
        try:
            refusal = _result(actor.started)
        except (RayError, MemoryError) as error:
            self._dismiss([actor])
            self._failed_starts += 1
            if not self.size and self._failed_starts >= MOST_FAILED_STARTS:
                reason = str(error).strip().partition("\n")[0]
                raise RaysimError(f"Workers keep dying as they start: {reason}") from error
            return
        if refusal:
            raise RaysimError(refusal)
        self._failed_starts = 0
        self._starting.remove(actor)
        self._by_load[0].add(actor)

    def _collect(self, actor: _Actor) -> Iterator[Done[Task, Result] | Lost[Task]]:
        while actor.calls and actor.calls[0][1].done():
            try:
                result = _result(actor.calls[0][1])
            except (RayError, MemoryError) as error:
                first, *queued = (task for task, _ in actor.calls)
                lacked_memory = isinstance(error, OutOfMemoryError | MemoryError)
                note = _take_note(actor) if lacked_memory else None
                self._dismiss([actor])
                yield from (Lost(task, False) for task in queued)
                yield Lost(first, True, lacked_memory, note)
                return
            self._by_load[len(actor.calls)].remove(actor)
            task, _ = actor.calls.popleft()
            self._by_load[len(actor.calls)].add(actor)
            yield Done(task, result)

    def _watch(self, actor: _Actor, future: Future[Any]) -> None:
        # Callbacks cost the same however many calls are open, which `ray.wait` does not.
        future.add_done_callback(lambda _: self._news.put(actor))

    def _dismiss(self, actors: Iterable[_Actor]) -> None:
        for actor in actors:
            for group in (self._starting, *self._by_load):
                group.discard(actor)
            actor.calls.clear()
            ray.kill(actor.handle)


def leave_note(note: object) -> None:
    """Say what this actor is about to do. Ray ends it without warning if memory runs out."""
    if ray.is_initialized():
        actor = ray.get_runtime_context().get_actor_id()
        if note is None:
            internal_kv._internal_kv_del(actor, namespace=_NOTES)
        else:
            internal_kv._internal_kv_put(actor, pickle.dumps(note), namespace=_NOTES)


def _take_note(actor: _Actor) -> Any:
    key = actor.handle._actor_id.hex()
    content = internal_kv._internal_kv_get(key, namespace=_NOTES)
    internal_kv._internal_kv_del(key, namespace=_NOTES)
    return pickle.loads(content) if content else None


def _result(future: Future[Any]) -> Any:
    """A call's result. A RayError from here means that the actor is gone."""
    try:
        result = future.result()
    except RayTaskError as error:
        raise _portable(error.cause) from None
    if isinstance(result, RaysimError | MemoryError):
        raise result
    return result


def _portable(error: BaseException) -> RaysimError | MemoryError:
    """An error as the driver should raise it. Ray can't carry every class of exception."""
    if isinstance(error, RaysimError):
        return RaysimError(str(error))
    if isinstance(error, MemoryError):
        return MemoryError("memory ran out")
    return RaysimError(
        f"A worker failed with {type(error).__name__}: {error}\n"
        "Mend that and repeat the command; finished work is kept."
    )


def _actor_class() -> type:
    """A local class travels by value, so it runs even where raysim is absent or another version."""

    class Actor:
        def start(self, version: str, build: bytes) -> str | None:
            import gc
            import os
            import signal
            import socket

            # Ray's handler raises SystemExit, which would pass for the fault of a replication.
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR"):
                os.environ[f"{library}_NUM_THREADS"] = "1"
            os.environ["VECLIB_MAXIMUM_THREADS"] = os.environ["RAYSIM_QUIET"] = "1"
            try:
                from raysim.version import __version__ as found
            except ImportError:
                found = "no raysim"
            if found != version:
                return (
                    f"This is raysim {version}, and the worker on {socket.gethostname()} has "
                    f"{found}. Install the same version on every node."
                )
            # The collector would otherwise walk every imported module again and again.
            gc.disable()
            import pyarrow
            import threadpoolctl

            pyarrow.set_cpu_count(1)
            self.work = pickle.loads(build)()
            # Libraries that Ray loaded before this call have already read their variables.
            threadpoolctl.threadpool_limits(1)
            gc.freeze()
            gc.enable()
            return None

        def call(self, task: Any) -> Any:
            from raysim.runner.pool import _portable

            try:
                return self.work(task)
            except BaseException as error:
                return _portable(error)

    return Actor
