"""From what a method returned or raised, to the row that it gets."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from contextvars import Context
from typing import Any, NamedTuple

import numpy as np

from raysim.design.copies import read_only
from raysim.design.elements import Elements, checked, number
from raysim.design.global_streams import global_streams
from raysim.design.imports import own_frames
from raysim.design.keeping import from_text
from raysim.design.program import BoundScore
from raysim.design.scoring import MAPPINGS, Estimate
from raysim.design.seeds import Key
from raysim.design.study import REPLICATION_COLUMNS, Study
from raysim.design.surroundings import IGNORED
from raysim.errors import NotConverged, ProcessDied
from raysim.runner.faults import could_never_fit, raise_unless_own

LONGEST_MESSAGE = 1000
IN_SCORING = "In scoring: "

_NUMBERS = frozenset([float, np.float64, type(None)])


class Kept(NamedTuple):
    """All that scoring needs, as the JSON of `design.keeping`, in columns of these names."""

    estimate: str
    truth: str
    message: str
    """The warnings of the generator and the method."""


class Outcome(NamedTuple):
    """What one method made of one replication."""

    status: str
    seconds: float | None
    message: str | None
    metrics: Mapping[str, float | None] = {}
    estimates: Mapping[str, Estimate | Elements] = {}
    kept: Kept | None = None
    frames: str | None = None
    """The traceback, for the first error of a span."""

    @property
    def size(self) -> int:
        """The memory that it takes, in rows of a few hundred bytes."""
        size = 1 + len(self.metrics) // 4
        for estimate in self.estimates.values():
            size += len(estimate.labels) if type(estimate) is Elements else 1
        return size + sum(map(len, self.kept)) // 200 if self.kept else size


class Scorer:
    """A study's score, and its failures."""

    def __init__(
        self,
        study: Study,
        score: BoundScore,
        on_error: Callable[[BaseException], None] | None = None,
    ) -> None:
        self.caught: list[warnings.WarningMessage] = []
        """The warnings of the replication under way."""
        self.wants_frames = True
        self._score = score.call
        self._generators = score.generators
        self._on_error = on_error
        self._taken = {name.casefold() for name in [*REPLICATION_COLUMNS, *study.factors]}
        self._metric_names: set[str] = set()

    def scored(self, context: Context, result: Any, truth: Any, seconds: float | None) -> Outcome:
        try:
            metrics, named = self._sorted(context.run(self._score, result, read_only(truth)))
        except BaseException as error:
            return self.failure(error, seconds, IN_SCORING)
        message = _storable("; ".join(self.warnings())) or None if self.caught else None
        return Outcome("ok", seconds, message, metrics, named)

    def scored_kept(
        self, context: Context, kept: Kept, seconds: float | None, key: Key, rep: int
    ) -> Outcome:
        """A run scores its kept results in just this way, so scoring them later gives its rows."""
        texts = from_text(kept.message)
        self.caught[:] = (warnings.WarningMessage(text, UserWarning, "", 0) for text in texts)
        global_streams.seed(key, -rep, self._generators)
        result, truth = from_text(kept.estimate), from_text(kept.truth)
        return self.scored(context, result, truth, seconds)._replace(kept=kept)

    def warnings(self) -> Iterable[str]:
        return dict.fromkeys(
            str(warning.message)
            for warning in self.caught
            if not issubclass(warning.category, IGNORED)
            and not warning.category.__module__.startswith("numba")
        )

    def failure(self, error: BaseException, seconds: float | None, stage: str) -> Outcome:
        if not (is_too_large := could_never_fit(error)):
            raise_unless_own(error)
        if self._on_error:
            self._on_error(error)
        if isinstance(error, NotConverged):
            return Outcome("not_converged", seconds, _storable(str(error) or "No reason given"))
        if isinstance(error, ProcessDied):
            return Outcome("crashed", seconds, str(error))
        frames = own_frames(error) if self.wants_frames else None
        self.wants_frames = False
        message = _storable(f"{stage}{type(error).__name__}: {error}")
        return Outcome("crashed" if is_too_large else "error", seconds, message, frames=frames)

    def _sorted(
        self, scored: Any
    ) -> tuple[dict[str, float | None], dict[str, Estimate | Elements]]:
        """A score's metrics and its named estimates."""
        if not isinstance(scored, MAPPINGS):
            raise TypeError("`score` must return a mapping of names to numbers")
        metrics, named = {}, {}
        for name, value in scored.items():
            if type(value) is Estimate:
                is_plain = _NUMBERS.issuperset(map(type, value))
                named[str(name)] = value if is_plain else checked(name, value)
            else:
                if name not in self._metric_names:
                    self._admit(name)
                metrics[name] = value if type(value) in _NUMBERS else number(name, value)
        return metrics, named

    def _admit(self, name: object) -> None:
        if not isinstance(name, str) or not name:
            raise TypeError(f"a metric's name must be text, not {name!r}")
        if name.casefold() in self._taken:
            raise ValueError(f"the metric {name!r} has the name of another column. Rename it")
        self._metric_names.add(name)


def _storable(text: str) -> str:
    return text[:LONGEST_MESSAGE].encode(errors="replace").decode()
