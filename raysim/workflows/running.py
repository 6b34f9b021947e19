"""Running, resuming and extending a study."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console

from raysim.design.fingerprints import fingerprints, own_modules
from raysim.design.loading import load
from raysim.design.study import Study
from raysim.errors import RaysimError, listed
from raysim.runner.cluster import connect
from raysim.runner.driver import Progress, drive
from raysim.runner.worker import Job
from raysim.store.planning import Planner, align_columns
from raysim.store.reading import Store
from raysim.store.records import MANIFEST
from raysim.workflows.analyse import Run, open_run
from raysim.workflows.progress import display

Location = str | os.PathLike[str]


def run(
    study: Location,
    *,
    out: Location | None = None,
    reps: int | None = None,
    seed: int | None = None,
    set: Mapping[str, Any] | None = None,
    methods: Sequence[str] | None = None,
    workers: int | None = None,
    address: str | None = None,
    time_limit: float | None = None,
    retry_failed: bool = False,
    quiet: bool = False,
) -> Run:
    """Compute whatever `out` still lacks of a study, and open it.

    `study` is a built-in name or a TOML file, and `out` a folder or an s3:// URL (by default
    runs/NAME). `set` gives factors other levels, or settings other values. The cluster is the one
    at `address`, else at RAY_ADDRESS, else a private Ray with a worker for each core. A method that
    passes `time_limit` seconds on one replication is recorded as `timed_out`.
    """
    request = prepare(
        study, out=out, reps=reps, seed=seed, set=set, methods=methods, retry_failed=retry_failed
    )
    request.compute(workers=workers, address=address, time_limit=time_limit, quiet=quiet)
    return open_run(request.location)


@dataclass(frozen=True)
class Request:
    """A study that has passed every check, set against what its run already holds."""

    study: Study
    code_folder: Path | None
    planner: Planner

    @property
    def location(self) -> str:
        return self.planner.folder.location

    def describe(self) -> str:
        study = self.study
        return (
            f"{study.name}: {study.n_cells:,} cell{'s' * (study.n_cells > 1)} × {study.reps:,} "
            f"replications of {listed(study.methods)}, seed {study.seed}, in {self.location}"
        )

    def work(self) -> pd.DataFrame:
        """For each method, the replications asked for and those still to be computed."""
        total = self.study.n_cells * self.study.reps
        rows = [(name, total, self.planner.backlog.rows(name)) for name in self.study.methods]
        return pd.DataFrame(rows, columns=["method", "total", "remaining"])

    def compute(
        self,
        *,
        workers: int | None = None,
        address: str | None = None,
        time_limit: float | None = None,
        quiet: bool = False,
    ) -> Progress:
        if workers is not None and workers < 1:
            raise RaysimError(f"workers must be at least 1, not {workers}.")
        if time_limit is not None and not 0 < time_limit < math.inf:
            raise RaysimError(f"The time limit must be a positive number of seconds: {time_limit}.")
        console = Console(
            stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True
        )
        console.print(self.describe())
        backlog, progress = self.planner.backlog, Progress(0)
        if backlog.damaged:
            console.print(f"Damaged, and to be computed again: {listed(backlog.damaged)}")
        self.planner.begin()
        if backlog.chunks or backlog.spans:
            with connect(address, workers) as cluster:
                console.print(f"Running on {cluster.description}.")
                with display(console) as show:
                    progress = drive(self.job(time_limit), self.planner, cluster.most_workers, show)
        else:
            console.print("Every replication is there already.")
        align_columns(Store(self.location))
        if progress.first_error:
            console.print(f"The first error was in {progress.first_error}")
        return progress

    def job(self, time_limit: float | None = None) -> Job:
        revision, folder = self.planner.revision, self.planner.folder
        # The run may have more methods, whose code this command need not have.
        study = revision.study.model_copy(update={"methods": self.study.methods})
        return Job(
            study=study,
            code_folder=self.code_folder,
            modules=own_modules(study, self.code_folder) if self.code_folder else {},
            fingerprints=revision.fingerprints,
            location=folder.address,
            manifest=folder.read(MANIFEST),
            time_limit=time_limit,
        )


def prepare(
    study: Location,
    *,
    out: Location | None = None,
    reps: int | None = None,
    seed: int | None = None,
    set: Mapping[str, Any] | None = None,
    methods: Sequence[str] | None = None,
    retry_failed: bool = False,
) -> Request:
    """Check all that `run` would, and find what is left to do. Writes nothing, starts nothing."""
    program, folder = load(study, set, reps=reps, seed=seed, methods=methods)
    asked = program.study
    out = out or Path("runs", re.sub(r"[^\w-]+", "-", asked.name))
    planner = Planner(out, asked, fingerprints(asked, folder), retry_failed=retry_failed)
    return Request(asked, folder, planner)
