"""Generating, estimating and scoring. Whatever the study's code does, each method gets a row."""

import signal
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from raysim.compile_time import clock
from raysim.design.copies import read_only
from raysim.design.global_streams import global_streams
from raysim.design.imports import own_frames
from raysim.design.program import BoundMethod, Program
from raysim.design.scoring import MAPPINGS, Estimate
from raysim.design.seeds import Key, Streams
from raysim.design.study import REPLICATION_COLUMNS, Cell
from raysim.design.surroundings import IGNORED
from raysim.errors import NotConverged
from raysim.runner.faults import could_never_fit, raise_unless_own
from raysim.store.records import Span

LONGEST_MESSAGE = 1000
BRIEF_SECONDS = 1e-4
"""For calls as brief as this, seeding the global generators would be much of the cost."""

_NUMBERS = frozenset([float, np.float64, type(None)])


class Outcome(NamedTuple):
    """What one method made of one replication."""

    status: str
    seconds: float | None
    message: str | None
    metrics: Mapping[str, float | None] = {}
    estimates: Mapping[str, Estimate] = {}
    frames: str | None = None
    """The traceback, for the first error of a span."""


class Replicator:
    """Past `time_limit` seconds an alarm ends the process, which also stops compiled code."""

    def __init__(
        self,
        program: Program,
        time_limit: float | None = None,
        on_error: Callable[[BaseException], None] | None = None,
    ) -> None:
        self.program = program
        self.time_limit = time_limit
        self._generator_time_limit = time_limit
        self._on_error = on_error
        self._method_streams = Streams()
        self._taken = {name.casefold() for name in [*REPLICATION_COLUMNS, *program.study.factors]}
        self._metric_names: set[str] = set()
        self._wants_frames = True
        self._caught: list[warnings.WarningMessage] = []
        self._is_entered = False
        self._needs_seeds = bool(program.holdings.generators)
        self._is_brief = False

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Take over the process. `outcomes` does so too, but many spans can share the cost."""
        if self._is_entered:
            yield
            return
        with self.program.surroundings.entered(self.program.holdings.generators, self._caught):
            self._is_entered = True
            try:
                yield
            finally:
                self._is_entered = False

    def outcomes(self, span: Span) -> Iterator[list[Outcome]]:
        """For each replication of the span, the outcome of each of its methods."""
        generate = self.program.generation(span.cell)
        methods = [(self.program.methods[m], self.program.key(span.cell, m)) for m in span.methods]
        self._wants_frames = True
        with self.entered(), self._alarm_stopped():
            for rep in span.reps:
                # Brief replications go unseeded until one uses a global generator. That one is
                # computed again, so the rows are those of seeding every time.
                if self._is_brief and not self._needs_seeds:
                    outcomes = self._replicate(generate, methods, rep, False)
                    self._needs_seeds = not global_streams.are_parked()
                    if not self._needs_seeds:
                        yield outcomes
                        continue
                start = perf_counter()
                outcomes = self._replicate(generate, methods, rep, True)
                self._is_brief = perf_counter() - start < BRIEF_SECONDS * (1 + len(methods))
                if self._is_brief and not self._needs_seeds:
                    global_streams.park()
                yield outcomes

    def data(self, cell: Cell, rep: int) -> Any:
        """A replication's data. The global generators stay as the generator left them."""
        self._is_brief = False
        with self.entered(), self._alarm_stopped():
            self._await_generator()
            return self.program.generation(cell)(rep, True)[0]

    def _await_generator(self) -> None:
        if self.time_limit:
            signal.setitimer(signal.ITIMER_REAL, self._generator_time_limit or 0)

    def _replicate(
        self,
        generate: Callable[[int, bool], Any],
        methods: list[tuple[BoundMethod, Key]],
        rep: int,
        seed_globals: bool,
    ) -> list[Outcome]:
        caught, score, fresh = self._caught, self.program.score, self.program.surroundings.fresh
        caught.clear()
        self._await_generator()
        try:
            generated = generate(rep, seed_globals)
            if not isinstance(generated, tuple) or len(generated) != 2:
                raise TypeError("it must return two things: `return data, truth`")
        except BaseException as error:
            return [self._failure(error, None, "In the generator: ")] * len(methods)
        data, truth = generated
        n_shared, outcomes = len(caught), []
        for method, key in methods:
            del caught[n_shared:]
            if seed_globals:
                global_streams.seed(key, rep, method.generators)
            run, extras = fresh().run, {}
            if method.wants_rng:
                extras["rng"] = self._method_streams.at(key, rep)
            if method.gets_truth:
                extras["truth"] = read_only(truth)
            if self.time_limit:
                signal.setitimer(signal.ITIMER_REAL, self.time_limit)
            stage, start = "", clock()
            try:
                estimates = run(method.call, read_only(data), **extras)
                stage, seconds = "In scoring: ", clock() - start
                metrics, named = self._sorted(run(score, estimates, read_only(truth)))
            except BaseException as error:
                outcomes.append(self._failure(error, clock() - start, stage))
            else:
                message = _warned(caught) if caught else None
                outcomes.append(Outcome("ok", seconds, message, metrics, named))
        return outcomes

    @contextmanager
    def _alarm_stopped(self) -> Iterator[None]:
        try:
            yield
        finally:
            if self.time_limit:
                signal.setitimer(signal.ITIMER_REAL, 0)

    def _sorted(self, scored: Any) -> tuple[dict[str, float | None], dict[str, Estimate]]:
        """A score's metrics and its named estimates."""
        if not isinstance(scored, MAPPINGS):
            raise TypeError("`score` must return a mapping of names to numbers")
        metrics, named = {}, {}
        for name, value in scored.items():
            if type(value) is Estimate:
                if not _NUMBERS.issuperset(map(type, value)):
                    value = Estimate(*(_number(name, item) for item in value))
                named[str(name)] = value
            else:
                if name not in self._metric_names:
                    self._admit(name)
                metrics[name] = value if type(value) in _NUMBERS else _number(name, value)
        return metrics, named

    def _admit(self, name: object) -> None:
        if not isinstance(name, str) or not name:
            raise TypeError(f"a metric's name must be text, not {name!r}")
        if name.casefold() in self._taken:
            raise ValueError(f"the metric {name!r} has the name of another column. Rename it")
        self._metric_names.add(name)

    def _failure(self, error: BaseException, seconds: float | None, stage: str) -> Outcome:
        if not (is_too_large := could_never_fit(error)):
            raise_unless_own(error)
        if self._on_error:
            self._on_error(error)
        if isinstance(error, NotConverged):
            return Outcome("not_converged", seconds, _storable(str(error) or "No reason given"))
        frames = own_frames(error) if self._wants_frames else None
        self._wants_frames = False
        message = _storable(f"{stage}{type(error).__name__}: {error}")
        return Outcome("crashed" if is_too_large else "error", seconds, message, frames=frames)


def _number(name: object, value: Any) -> float | None:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if value is not None and not isinstance(value, Real | np.bool_):
        raise TypeError(f"{name!r} must be a number or None, not {type(value).__name__}")
    return None if value is None else float(value)


def _warned(caught: list[warnings.WarningMessage]) -> str | None:
    texts = dict.fromkeys(
        str(warning.message)
        for warning in caught
        if not issubclass(warning.category, IGNORED)
        and not warning.category.__module__.startswith("numba")
    )
    return _storable("; ".join(texts)) or None


def _storable(text: str) -> str:
    return text[:LONGEST_MESSAGE].encode(errors="replace").decode()
