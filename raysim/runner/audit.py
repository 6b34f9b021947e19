"""Two habits that no seeding can mend: a constant seed, and state that outlives a replication."""

import hashlib
import pickle
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count, islice, takewhile
from time import perf_counter
from typing import Any
from unittest.mock import patch

import cloudpickle
import numpy as np

from raysim.design.global_streams import GLOBAL_GENERATORS, GlobalStreams, state
from raysim.design.study import Cell
from raysim.errors import RaysimError, listed
from raysim.runner.faults import raise_unless_own
from raysim.runner.outcomes import Outcome
from raysim.runner.recheck import difference, numbers
from raysim.runner.replication import Replicator
from raysim.store.records import Span

SAME_BY_CHANCE = 200
"""Discrete data may repeat for a while. So many equal data sets in a row are no chance."""
MOST_SECONDS = 10.0
"""A slow generator gets fewer tries."""
OTHER_CELLS = 20
WATCHED_SPANS = (1, 2, 4)
"""The spans of each worker in which the study's variables are watched."""
CHEAP_SECONDS = 1.0


class Auditor:
    """Stops a run whose replications would be copies, or would depend on those before them."""

    def __init__(self, replicator: Replicator) -> None:
        self._replicator = replicator
        self._program = replicator.program
        self._n_spans = 0

    @contextmanager
    def watch(self, span: Span, rows: list[list[Outcome]]) -> Iterator[None]:
        """Examine a span, whose outcomes are put into `rows` meanwhile."""
        self._n_spans += 1
        before = self._snapshot() if self._n_spans in WATCHED_SPANS else None
        start = perf_counter()
        yield
        # A generator that draws from `rng` is hardly ever at fault, so it gets one cheap look.
        if self._program.used_rng():
            is_due = self._n_spans == 1 and perf_counter() - start < CHEAP_SECONDS
        else:
            is_due = self._n_spans == 1 or span.start == 1
        if is_due:
            self._refuse_constant_data(span.cell, span.start)
        if before is not None and self._changed(before):
            self._refuse_carried_state(span._replace(stop=span.start + 1), rows[0])

    def _refuse_constant_data(self, cell: Cell, rep: int) -> None:
        if not self._is_constant(cell, rep):
            return
        # A generator that also uses `rng` may have a cell without noise, as with an SD of 0.
        study = self._program.study
        others = islice(study.cells(), OTHER_CELLS if self._program.used_rng() else 0)
        if all(self._is_constant(other, rep) for other in others):
            raise RaysimError(
                f"The generator gives the same data in every replication ({study.describe(cell)}) "
                "because it seeds its own random numbers, as np.random.seed(1), default_rng(42) "
                "and random_state=0 do. Remove that seed and draw from `rng`, or from `fixed_rng` "
                "for what should stay the same."
            )

    def _is_constant(self, cell: Cell, rep: int) -> bool:
        """Whether the generator seeds itself, and gives the same data from this replication on."""
        data = (self._replicator.data(cell, later) for later in count(rep))
        digests = (_digest(each, cloudpickle.dumps) for each in data)
        generators, end = (
            [*GLOBAL_GENERATORS, *self._program.generators],
            perf_counter() + MOST_SECONDS,
        )
        try:
            first = next(digests)
            if first is None or next(digests) != first:
                return False
            states = {_digest(state(generator)) for generator in generators}
            with _new_generators() as made:
                if next(digests) != first:
                    return False
            # The generators began these replications apart, and only a seed can unite them.
            if not made and states.isdisjoint(_digest(state(each)) for each in generators):
                return False
            in_time = takewhile(lambda _: perf_counter() < end, islice(digests, SAME_BY_CHANCE))
            return all(digest == first for digest in in_time)
        except BaseException as error:
            # A generator that fails gets its rows, with the reason.
            if not isinstance(error, MemoryError):
                raise_unless_own(error)
            return False

    def _refuse_carried_state(self, span: Span, outcomes: list[Outcome]) -> None:
        """A cache or a log is harmless, so the replication's own numbers decide."""
        before = self._snapshot()
        [repeats] = self._replicator.outcomes(span)
        for method, first, again in zip(span.methods, outcomes, repeats, strict=True):
            differs = difference(numbers(first), numbers(again), {})
            if differs and first.status == again.status and (names := self._changed(before)):
                raise RaysimError(
                    f"{method} gives other results when a replication is repeated, since the "
                    f"study's code keeps changing {listed(names)}. A replication must not depend "
                    "on those before it. Change a copy, or create that value inside the function."
                )

    def _snapshot(self) -> list[bytes | None]:
        return [
            _digest(namespace.get(name)) for namespace, name in self._program.holdings.variables
        ]

    def _changed(self, before: list[bytes | None]) -> list[str]:
        states = zip(self._program.holdings.variables, before, self._snapshot(), strict=True)
        return list(dict.fromkeys(variable.name for variable, old, new in states if old != new))


@contextmanager
def _new_generators() -> Iterator[list[str]]:
    """Notes each time that code gives a seed to a new generator."""
    made: list[str] = []

    def noting(owner: object, name: str) -> Any:
        original = getattr(owner, name)

        def seed(*arguments: Any, **options: Any) -> Any:
            # raysim's own seeding is no sign of the study's.
            if sys._getframe(1).f_globals["__name__"] != GlobalStreams.__module__:
                made.append(name)
            return original(*arguments, **options)

        return patch.object(owner, name, seed)

    with noting(np.random.bit_generator, "_coerce_to_uint32_array"), noting(random.Random, "seed"):
        yield made


def _digest(value: object, dumps: Callable[[object], bytes] = pickle.dumps) -> bytes | None:
    with suppress(Exception):
        return hashlib.sha256(dumps(value)).digest()
    return None
