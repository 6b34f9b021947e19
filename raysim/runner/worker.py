"""What an actor does with a chunk: compute it, write it, and report a few numbers."""

import os
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from raysim.design import notebook
from raysim.design.fingerprints import fingerprints
from raysim.design.imports import study_modules
from raysim.design.program import Program
from raysim.design.study import Study
from raysim.errors import RaysimError, listed
from raysim.runner.isolation import IsolatedReplicator
from raysim.runner.replication import Outcome, Replicator
from raysim.runner.rows import tables
from raysim.runner.scheduler import Timing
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

    def replicator(self) -> Replicator:
        folder = self.code_folder
        # A notebook's digest can't be checked here, so the modules that it uses are always sent.
        lacking = not all(folder and (folder / name).exists() for name in self.modules)
        if self.modules and (lacking or self.functions):
            folder = self._unpack()
        study_modules.use(folder)
        if self.functions:
            notebook.unpack(self.functions)
        program = Program(self.study)
        found = fingerprints(self.study, folder, of_notebook=False)
        if changed := [part for part in found if found[part] != self.fingerprints[part]]:
            raise RaysimError(
                f"A worker has other code than the run began with ({listed(changed)}). "
                "Give every node the same files, and leave them alone while the run lasts."
            )
        return Replicator(program, self.time_limit)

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

    @property
    def is_suspect(self) -> bool:
        """One loss is most likely a preempted node."""
        return self.losses > 1


class Report(NamedTuple):
    timings: list[Timing]
    statuses: Counter[str]
    seconds: float
    """The time spent inside replications."""
    first_error: str | None


class Worker:
    def __init__(self, job: Job) -> None:
        folder = open_folder(job.location)
        if not folder.exists(MANIFEST) or folder.read(MANIFEST) != job.manifest:
            raise RaysimError(
                f"A worker can't see {job.location}. On a cluster, --out must be an s3:// URL "
                "or a folder that every node has at the same path."
            )
        self._job = job
        self._replicator = job.replicator()
        self._writer = ChunkWriter(folder, job.study)
        self._warm: set[str] = set()

    def __call__(self, task: Task) -> Report:
        if not task.is_suspect:
            return self._compute(task.chunk, self._replicator)
        with IsolatedReplicator(self._job.replicator, self._job.time_limit) as isolated:
            return self._compute(task.chunk, isolated)._replace(timings=[])

    def _compute(self, chunk: Chunk, replicator: Replicator | IsolatedReplicator) -> Report:
        outcomes: dict[str, list[Outcome]] = {method: [] for method in chunk.rows()}
        timings, first_error, begun = [], None, perf_counter()
        for span in chunk.spans:
            rows, timing = self._timed(span, replicator)
            timings.append(timing)
            first_error = first_error or self._first_error(span, rows)
            for method, column in zip(span.methods, zip(*rows, strict=True), strict=True):
                outcomes[method] += column
        seconds = perf_counter() - begun
        for method, own in outcomes.items():
            spans = chunk.only({method}).spans
            self._writer.write(chunk.name, method, *tables(self._job.study, method, spans, own))
        statuses = Counter(outcome.status for own in outcomes.values() for outcome in own)
        return Report(timings, statuses, seconds, first_error)

    def _timed(
        self, span: Span, replicator: Replicator | IsolatedReplicator
    ) -> tuple[list[list[Outcome]], Timing]:
        replications = replicator.outcomes(span)
        # A method's first call in a process compiles or loads its kernels, so it isn't timed.
        cold = [] if self._warm.issuperset(span.methods) else [next(replications)]
        self._warm.update(span.methods)
        start = perf_counter()
        warm = list(replications)
        seconds = perf_counter() - start
        size = sum(1 + len(o.estimates) + len(o.metrics) // 4 for row in warm for o in row)
        return cold + warm, Timing(span.cell, span.methods, len(warm), seconds, size)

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
