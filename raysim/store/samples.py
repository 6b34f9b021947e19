"""Choosing the few stored replications that are computed again before a run grows."""

from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np

from raysim.design.study import Cell
from raysim.store.records import Span
from raysim.store.status import Part

MOST_REPS = 50


class Sample(NamedTuple):
    """Stored replications of one cell and method, of which some are good."""

    chunk: str
    span: Span
    good_reps: list[int]
    """The quickest of those that are good."""
    seconds: float
    """The time of the quickest."""


class Samples:
    """A sample for each method and cell that has a good row."""

    def __init__(self) -> None:
        self._best: dict[str, dict[Cell, Sample]] = {}

    @property
    def methods(self) -> list[str]:
        return list(self._best)

    def add(self, part: Part, spans: Sequence[Span]) -> None:
        """`spans` are those of the part's method."""
        if part.seconds is None or np.isnan(part.seconds).all():
            return
        best, start = self._best.setdefault(part.method, {}), 0
        for span in spans:
            seconds = part.seconds[start : start + len(span.reps)]
            start += len(span.reps)
            n_known = len(best[span.cell].good_reps) if span.cell in best else 0
            if n_known < min(len(seconds), MOST_REPS):
                rows = [row for row in seconds.argsort()[:MOST_REPS].tolist() if seconds[row] >= 0]
                if len(rows) > n_known:
                    reps = [span.start + row for row in rows]
                    best[span.cell] = Sample(part.chunk.name, span, reps, seconds[rows[0]])

    def covering(self, methods: Container[str]) -> list[Sample]:
        """For each of these methods, the quickest cells that together have every stored level."""
        chosen = []
        for method in (method for method in self._best if method in methods):
            covered: set[object] = set()
            for sample in sorted(self._best[method].values(), key=lambda sample: sample.seconds):
                if not (levels := {method, *enumerate(sample.span.cell)}) <= covered:
                    covered |= levels
                    chosen.append(sample)
        return chosen
