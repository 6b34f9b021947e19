"""Generating, estimating and scoring. Whatever the study's code does, each method gets a row."""

import signal
import warnings
from collections.abc import Callable, Iterator, Mapping
from numbers import Real
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from raysim.design.imports import own_frames
from raysim.design.program import BoundMethod, Program
from raysim.design.scoring import MAPPINGS, Estimate
from raysim.design.seeds import Key, Streams
from raysim.design.study import REPLICATION_COLUMNS
from raysim.errors import NotConverged
from raysim.runner.read_only import read_only
from raysim.store.records import Span

LONGEST_MESSAGE = 1000

# These speak of the code and not of a replication, and only the first in a process would get them.
_IGNORED = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)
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
        self._program = program
        self._time_limit = time_limit
        self._on_error = on_error
        self._method_streams = Streams()
        self._taken = {name.casefold() for name in [*REPLICATION_COLUMNS, *program.study.factors]}
        self._metric_names: set[str] = set()
        self._wants_frames = True

    def outcomes(self, span: Span) -> Iterator[list[Outcome]]:
        """For each replication of the span, the outcome of each of its methods."""
        generate = self._program.generator(span.cell)
        methods = [
            (method, self._program.key(span.cell, name) if method.wants_rng else None)
            for name in span.methods
            for method in [self._program.methods[name]]
        ]
        self._wants_frames = True
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                for rep in span.reps:
                    yield self._replicate(generate, methods, rep, caught)
            finally:
                if self._time_limit:
                    signal.setitimer(signal.ITIMER_REAL, 0)

    def _replicate(
        self,
        generate: Callable[[int], Any],
        methods: list[tuple[BoundMethod, Key | None]],
        rep: int,
        caught: list[warnings.WarningMessage],
    ) -> list[Outcome]:
        caught.clear()
        self._restart_alarm()
        try:
            generated = generate(rep)
            if not isinstance(generated, tuple) or len(generated) != 2:
                raise TypeError("it must return two things: `return data, truth`")
        except (Exception, SystemExit) as error:
            return [self._failure(error, None, "In the generator: ")] * len(methods)
        data, truth = generated
        n_shared, outcomes = len(caught), []
        for method, own_key in methods:
            del caught[n_shared:]
            extras = {}
            if own_key:
                extras["rng"] = self._method_streams.at(own_key, rep)
            if method.gets_truth:
                extras["truth"] = read_only(truth)
            self._restart_alarm()
            stage, start = "", perf_counter()
            try:
                estimates = method.call(read_only(data), **extras)
                stage, seconds = "In scoring: ", perf_counter() - start
                metrics, named = self._sorted(self._program.score(estimates, read_only(truth)))
            except (Exception, SystemExit) as error:
                outcomes.append(self._failure(error, perf_counter() - start, stage))
            else:
                message = _warned(caught) if caught else None
                outcomes.append(Outcome("ok", seconds, message, metrics, named))
        return outcomes

    def _restart_alarm(self) -> None:
        if self._time_limit:
            signal.setitimer(signal.ITIMER_REAL, self._time_limit)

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
        if self._on_error:
            self._on_error(error)
        if isinstance(error, NotConverged):
            return Outcome("not_converged", seconds, _storable(str(error) or "No reason given"))
        frames = own_frames(error) if self._wants_frames else None
        self._wants_frames = False
        message = _storable(f"{stage}{type(error).__name__}: {error}")
        return Outcome("error", seconds, message, frames=frames)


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
        if not issubclass(warning.category, _IGNORED)
        and not warning.category.__module__.startswith("numba")
    )
    return _storable("; ".join(texts)) or None


def _storable(text: str) -> str:
    return text[:LONGEST_MESSAGE].encode(errors="replace").decode()
