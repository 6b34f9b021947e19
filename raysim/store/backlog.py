"""What a run still needs: planned chunks without a sound file, and ranges not yet planned."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from raysim.design.study import Cell, Study
from raysim.store.files import plan_number
from raysim.store.reading import Store
from raysim.store.records import Chunk, Span
from raysim.store.samples import Samples
from raysim.store.status import survey


@dataclass
class Backlog:
    chunks: list[Chunk] = field(default_factory=list)
    """To be computed under the names that they were planned with."""
    spans: list[Span] = field(default_factory=list)
    """Still to be planned."""
    damaged: list[str] = field(default_factory=list)
    n_plans: int = 0
    statuses: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The statuses among each method's stored rows."""
    kept: Counter[str] = field(default_factory=Counter)
    """Each method's good rows in `chunks`, which stay as they are."""
    samples: Samples = field(default_factory=Samples)

    def __bool__(self) -> bool:
        return bool(self.chunks or self.spans)

    def rows(self, method: str) -> int:
        spans = [*self.spans, *(span for chunk in self.chunks for span in chunk.spans)]
        return sum(len(span.reps) for span in spans if method in span.methods) - self.kept[method]


class _Planned:
    """The planned ranges of each cell and method. Neighbours are joined, so they stay few."""

    def __init__(self) -> None:
        self._ranges: dict[Cell, dict[str, list[range]]] = {}

    def add(self, span: Span) -> None:
        for method in span.methods:
            ranges = self._ranges.setdefault(span.cell, {}).setdefault(method, [])
            for index, reps in enumerate(ranges):
                if reps.stop == span.start:
                    ranges[index] = range(reps.start, span.stop)
                    break
            else:
                ranges.append(span.reps)

    def gaps(self, cell: Cell, wanted: Mapping[str, int]) -> Iterator[Span]:
        """What each method lacks of its count. Those that lack the same range share its data."""
        planned, stops = self._ranges.get(cell, {}), {reps + 1 for reps in wanted.values()}
        if not planned and len(stops) == 1:
            yield Span(cell, tuple(wanted), 1, *stops)
            return
        ends = {end for ranges in planned.values() for r in ranges for end in (r.start, r.stop)}
        for start, stop in pairwise(sorted({1, *stops, *ends})):
            methods = (method for method, reps in wanted.items() if start <= reps)
            lacking = tuple(m for m in methods if not any(start in r for r in planned.get(m, ())))
            if lacking:
                yield Span(cell, lacking, start, stop)


def backlog(
    store: Store | None,
    study: Study,
    *,
    retry_failed: bool = False,
    restart: Iterable[str] = (),
    apart: Container[str] = (),
    counts: Mapping[Cell, int] | None = None,
    own_counts: Mapping[str, Mapping[Cell, int]] | None = None,
) -> Backlog:
    """The work that `study` asks for and `store` lacks.

    Methods in `restart` lack every row, and what is planned of those in `apart` is left to a
    mending. `counts` gives each cell its own number of replications, and `own_counts` each method.
    """
    left, planned, restart = Backlog(), _Planned(), set(restart)
    cells = counts or dict.fromkeys(study.cells(), study.reps)

    def wanted(cell: Cell) -> dict[str, int]:
        if own_counts:
            return {method: own_counts[method].get(cell, study.reps) for method in study.methods}
        return dict.fromkeys(study.methods, cells[cell])

    if store:
        left.n_plans = store.count_plans()
        # Rows from before an override are known to differ from today's.
        since = {
            m: change.first_plan for change in store.revision.overrides for m in change.methods
        }
        redo: dict[str, tuple[Chunk, set[str]]] = {}
        for part in survey(store, store.chunks(left.n_plans)):
            spans = part.chunk.only({part.method}).spans
            for span in spans:
                planned.add(span)
            if part.method in apart:
                continue
            left.statuses[part.method].update(status for status, _ in part.outcomes)
            is_of_estimates = part.file == store.file("estimates", part.method, part.chunk.name)
            if part.state == "damaged" or is_of_estimates:
                left.statuses[part.method].add("unknown")
            if plan_number(part.file) >= since.get(part.method, 0):
                left.samples.add(part, spans)
            stale = part.method in restart or (retry_failed and part.failed)
            asked = part.method in study.methods and any(
                span.cell in cells and span.start <= wanted(span.cell)[part.method]
                for span in spans
            )
            if asked and (stale or part.state != "written"):
                redo.setdefault(part.chunk.name, (part.chunk, set()))[1].add(part.method)
                left.kept[part.method] += part.outcomes.total() - part.failed
                left.damaged += [part.file] * (part.state == "damaged")
        left.chunks = [chunk.only(methods) for chunk, methods in redo.values()]
    left.spans = [span for cell in cells for span in planned.gaps(cell, wanted(cell))]
    return left
