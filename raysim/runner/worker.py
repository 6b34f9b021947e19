"""What an actor does with a chunk: compute it, write it, and report a few numbers."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from raysim.design import notebook
from raysim.design.fingerprints import fingerprints, input_digests
from raysim.design.imports import import_function, study_modules
from raysim.design.program import Program
from raysim.design.study import Study
from raysim.errors import RaysimError, listed
from raysim.runner.audit import Auditor
from raysim.runner.isolation import IsolatedReplicator
from raysim.runner.outcomes import Outcome
from raysim.runner.printing import Prints
from raysim.runner.recheck import Check, first_difference
from raysim.runner.replication import Replicator
from raysim.runner.rows import Stored, stored_outcomes, tables
from raysim.runner.scheduler import Timing
from raysim.store.folder import Folder
from raysim.store.location import open_folder
from raysim.store.records import MANIFEST, Chunk, Span
from raysim.store.replay_command import replay_command
from raysim.store.writing import ChunkWriter


@dataclass(frozen=True)
class Job:
    """All that an actor needs to know of a run."""

    study: Study
    code_folder: Path | None
    modules: dict[Path, bytes]
    fingerprints: dict[str, str]
    location: str
    manifest: bytes
    time_limit: float | None = None
    functions: bytes | None = None
    """Those of a notebook, which travel by value."""
    staging: str = ""
    """The subfolder that gets the rows, while the run is being mended."""

    def folder(self) -> Folder:
        folder = open_folder(self.location)
        if not folder.exists(MANIFEST) or folder.read(MANIFEST) != self.manifest:
            raise RaysimError(
                f"A worker can't see {self.location}. On a cluster, --out must be an s3:// URL "
                "or a folder that every node has at the same path."
            )
        return folder

    def replicator(self) -> Replicator:
        self.load()
        for function in study_modules.in_r.values():
            function.load_packages()
        return Replicator(Program(self.study), self.time_limit)

    def load(self) -> None:
        """Import the study's functions, and see that they are those of the driver."""
        folder = self.code_folder
        # A notebook's digest can't be checked here, so the modules that it uses are always sent.
        lacking = not all(folder and (folder / name).exists() for name in self.modules)
        if self.modules and (lacking or self.functions):
            folder = self._unpack()
        study_modules.use(folder)
        if self.code_folder and self.code_folder.is_dir() and not lacking:
            study_modules.use_in_r(self.code_folder)
        if self.functions:
            notebook.unpack(self.functions)
        for reference in self.study.references:
            import_function(reference)
        found = fingerprints(self.study, folder, of_notebook=False)
        if self.code_folder and self.code_folder.is_dir() and not lacking:
            found |= input_digests(self.study, self.code_folder)
        if changed := [part for part in found if found[part] != self.fingerprints[part]]:
            raise RaysimError(
                f"A worker has other code than the run began with ({listed(changed)}). "
                "Give every node the same files, and leave them alone while the run lasts."
            )

    def _unpack(self) -> Path:
        """The study's modules, for a node that lacks its folder."""
        folder = Path(tempfile.mkdtemp(prefix="raysim-study-", dir=os.environ.get("RAY_TMPDIR")))
        for name, content in self.modules.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        return folder


class Task(NamedTuple):
    chunk: Chunk
    losses: int = 0
    """How often an actor has died while computing it."""
    keeps_good_rows: bool = False
    """Whether its files may be there already, so that only their failed rows are computed."""
    is_alone: bool = False
    """Whether it has run out of memory with no other actor beside it."""
    exhausting: tuple[Span, ...] = ()
    """The replication that was under way each time that happened."""

    @property
    def may_be_written(self) -> bool:
        return self.keeps_good_rows or self.losses > 0

    @property
    def is_suspect(self) -> bool:
        """One loss is most likely a preempted node."""
        return self.losses > 1 or self.is_alone


class Report(NamedTuple):
    timings: list[Timing]
    statuses: Counter[str]
    seconds: float
    """The time spent inside replications."""
    first_error: str | None
    prints: str = ""


class Worker:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._folder = job.folder().within(job.staging)
        with Prints():
            self._replicator = job.replicator()
        self._auditor = Auditor(self._replicator)
        self._writer = ChunkWriter(self._folder, job.study)
        self._warm: set[str] = set()

    def __call__(self, task: Task | Check) -> Report | str | None:
        return self.check(task) if isinstance(task, Check) else self.compute(task)

    def check(self, check: Check) -> str | None:
        """The first difference between some stored replications and those of today."""
        reps = sorted({rep for sample in check.samples for rep in sample.good_reps})
        stored = stored_outcomes(self._folder, self._job.study, check.method, check.chunk, reps)
        with Prints(), self._replicator.entered():
            for sample in check.samples:
                own = stored.get(sample.span.cell, {})
                good = {rep: own[rep] for rep in sample.good_reps if rep in own}
                if found := first_difference(self._replicator, sample, good, check.seconds):
                    return found
        return None

    def compute(self, task: Task) -> Report:
        chunk, job = task.chunk, self._job
        stored: dict[str, Stored] = {
            method: stored_outcomes(self._folder, job.study, method, chunk.name)
            for method in (chunk.rows() if task.keeps_good_rows else ())
        }
        new: dict[str, list[Outcome]] = {method: [] for method in chunk.rows()}
        timings, first_error, begun = [], None, perf_counter()
        with Prints() as prints, self._replicating(task) as replicator:
            for span in (part for whole in chunk.spans for part in _lacking(whole, stored)):
                rows, timing = self._timed(span, replicator, prints)
                if not task.is_suspect:
                    timings.append(timing)
                first_error = first_error or self._first_error(span, rows)
                for method, column in zip(span.methods, zip(*rows, strict=True), strict=True):
                    new[method] += column
        seconds = perf_counter() - begun
        for method, own in new.items():
            spans = chunk.only({method}).spans
            outcomes = _together(spans, stored[method], own) if stored.get(method) else own
            parts, is_repeat = tables(job.study, method, spans, outcomes), task.may_be_written
            self._writer.write(chunk.name, method, *parts, is_repeat=is_repeat)
        statuses = Counter(outcome.status for own in new.values() for outcome in own)
        return Report(timings, statuses, seconds, first_error, prints.text)

    @contextmanager
    def _replicating(self, task: Task) -> Iterator[Replicator | IsolatedReplicator]:
        if task.is_suspect:
            build, limit = self._job.replicator, self._job.time_limit
            with IsolatedReplicator(build, limit, task.is_alone, task.exhausting) as isolated:
                yield isolated
        else:
            with self._replicator.entered():
                yield self._replicator

    def _timed(
        self, span: Span, replicator: Replicator | IsolatedReplicator, prints: Prints
    ) -> tuple[list[list[Outcome]], Timing]:
        rows: list[list[Outcome]] = []
        is_warm, is_here = self._warm.issuperset(span.methods), replicator is self._replicator
        watch = self._auditor.watch(span, rows) if is_here else nullcontext()
        with watch:
            start = perf_counter()
            for rep, row in enumerate(replicator.outcomes(span), span.start):
                rows.append(row)
                if prints.are_waiting:
                    prints.keep(f"Replication {rep} of {self._job.study.describe(span.cell)}")
                # A method's first call in a process compiles or loads its kernels, so isn't timed.
                if not is_warm and rep == span.start:
                    start = perf_counter()
            seconds = perf_counter() - start
        prints.discard()
        self._warm.update(span.methods)
        warm = rows if is_warm else rows[1:]
        size = sum(outcome.size for row in warm for outcome in row)
        return rows, Timing(span.cell, span.methods, len(warm), seconds, size)

    def _first_error(self, span: Span, rows: list[list[Outcome]]) -> str | None:
        for rep, row in zip(span.reps, rows, strict=True):
            for method, outcome in zip(span.methods, row, strict=True):
                if outcome.frames:
                    study = self._job.study
                    command = replay_command(self._job.location, study, span.cell, rep, method)
                    return (
                        f"{method}, replication {rep} of {study.describe(span.cell)}:\n"
                        f"{outcome.frames}\nTo repeat it: {command}"
                    )
        return None


def _lacking(span: Span, stored: dict[str, Stored]) -> Iterator[Span]:
    """The parts of a span that have no good row."""
    good = [stored.get(method, {}).get(span.cell, {}) for method in span.methods]
    if not any(good):
        yield span
        return

    def methods_without(rep: int) -> tuple[str, ...]:
        return tuple(m for m, rows in zip(span.methods, good, strict=True) if rep not in rows)

    for methods, group in groupby(span.reps, methods_without):
        if methods:
            reps = list(group)
            yield Span(span.cell, methods, reps[0], reps[-1] + 1)


def _together(spans: Sequence[Span], stored: Stored, new: list[Outcome]) -> list[Outcome]:
    """A method's good rows, with the new ones in the gaps."""
    rest = iter(new)
    return [stored.get(span.cell, {}).get(rep) or next(rest) for span in spans for rep in span.reps]
