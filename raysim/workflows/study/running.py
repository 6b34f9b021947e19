"""Running, resuming and extending a study."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console

from raysim.design import notebook
from raysim.design.fingerprints import (
    fingerprints,
    has_changed,
    input_digests,
    method_part,
    own_modules,
    package_versions,
)
from raysim.design.loading import Methods, Source, each_method, load, method_name
from raysim.design.overrides import variants
from raysim.design.program import Program
from raysim.design.study import Method, Study
from raysim.errors import RaysimError, listed
from raysim.interface import Public
from raysim.runner.cluster import Cluster, connect
from raysim.runner.driver import Progress, drive, vouch
from raysim.runner.worker import Job
from raysim.store.backlog import Backlog
from raysim.store.mending import Mender, finish, settle, unless_mended
from raysim.store.planning import Planner, align_columns
from raysim.store.reading import Store
from raysim.store.records import MANIFEST
from raysim.workflows.results.analyse import Location, Run, open_run
from raysim.workflows.study import targeting
from raysim.workflows.study.progress import display, tell
from raysim.workflows.study.redoing import Redo


def run(
    study: Source,
    *,
    out: Location | None = None,
    reps: int | None = None,
    seed: int | None = None,
    set: Mapping[str, Any] | None = None,
    methods: Methods = None,
    target_mcse: float | None = None,
    measures: str | Sequence[str] | None = None,
    min_reps: int | None = None,
    max_reps: int | None = None,
    pilot_reps: int | None = None,
    workers: int | None = None,
    address: str | None = None,
    time_limit: float | None = None,
    retry_failed: bool = False,
    accept_changes: bool = False,
    redo: Methods = None,
    keep: bool = False,
    quiet: bool = False,
) -> Run:
    """Compute whatever `out` still lacks of a study, and open it.

    `study` is a built-in name, a TOML file, or a mapping of a file's keys that may hold functions.
    `out` is a folder or an s3:// URL (by default runs/NAME). `set` gives factors other levels, or
    settings other values. A function among `methods` is added to the study. With `target_mcse`,
    each cell gets the replications that its `measures` need to be that precise.

    The cluster is the one at `address`, else at RAY_ADDRESS, else a private Ray with a worker for
    each core. A method that passes `time_limit` seconds on one replication is `timed_out`.

    A run is not added to if its code or inputs have changed, or if a few of its stored replications
    come out otherwise now. `accept_changes` adds to it all the same, and records that. The
    methods in `redo` are computed anew instead. `keep` stores what the methods return, for
    `raysim.rescore`.
    """
    request = prepare(
        study,
        out=out,
        reps=reps,
        seed=seed,
        set=set,
        methods=methods,
        target_mcse=target_mcse,
        measures=measures,
        min_reps=min_reps,
        max_reps=max_reps,
        pilot_reps=pilot_reps,
        retry_failed=retry_failed,
        accept_changes=accept_changes,
        redo=redo,
        keep=keep,
    )
    request.compute(workers=workers, address=address, time_limit=time_limit, quiet=quiet)
    return open_run(request.location)


@dataclass(frozen=True)
class Code:
    """What workers load. The run may have more methods, whose code this command need not have."""

    methods: dict[str, Method]
    folder: Path | None
    fingerprints: dict[str, str]
    functions: bytes | None
    """Those of a notebook."""


@dataclass(frozen=True)
class Pilot:
    """The run that comes first when there is a target, and how its counts become plans."""

    study: Study
    location: str
    target: targeting.Target
    planner: Callable[..., Planner]

    def stages(self, run: "Request") -> Iterator[tuple[targeting.Stage, "Request"]]:
        """Each must be computed before the next is asked for."""
        for stage in targeting.stages(self.study, self.target, self.location, run.location):
            place = (self.location, self.study) if stage.of_pilot else (run.location, run.study)
            yield stage, replace(run, planner=self.planner(*place, counts=stage.counts))


@dataclass(frozen=True)
class Request(metaclass=Public, internal=["advance", "compute", "describe", "job", "planner"]):
    """A study that has passed every check, set against what its run already holds."""

    study: Study
    code: Code
    planner: Planner
    pilot: Pilot | None = None
    redo: Redo | None = None

    @property
    def location(self) -> str:
        return self.planner.folder.location

    def describe(self) -> str:
        study, n_cells = self.study, self.study.n_cells
        most = f" to {self.pilot.target.max_reps:,}" if self.pilot else ""
        return (
            f"{study.name}: {n_cells:,} cell{'s' * (n_cells > 1)} × {study.reps:,}{most} "
            f"replications of {listed(study.methods)}, seed {study.seed}, in {self.location}"
        )

    def work(self) -> pd.DataFrame:
        """For each method, the replications asked for and those still to be computed.

        Until a target's pilot is done, these are the minimum, and `pilot` is what that still needs.
        """
        total, planner = self.study.n_cells * self.study.reps, self.planner
        pilot, anew = None, self.redo.stage.backlog if self.redo else Backlog()
        for stage, request in self.pilot.stages(self) if self.pilot and not self.redo else ():
            left = request.planner.backlog
            pilot = [left.rows(name) * stage.of_pilot for name in self.study.methods]
            if not stage.of_pilot:
                total, planner = sum(stage.counts.values()), request.planner
            if left:
                break
        rows = [(m, total, planner.backlog.rows(m) + anew.rows(m)) for m in self.study.methods]
        work = pd.DataFrame(rows, columns=["method", "total", "remaining"])
        return work if pilot is None else work.assign(pilot=pilot)

    def compute(
        self,
        *,
        workers: int | None = None,
        address: str | None = None,
        time_limit: float | None = None,
        quiet: bool = False,
    ) -> Progress:
        check_resources(workers, time_limit)
        with workplace(address, workers, quiet) as (cluster, console):
            console.print(self.describe())
            progress = self.advance(cluster, time_limit, console)
        finish(Store(self.location))
        return progress

    def advance(
        self, cluster: Callable[[], Cluster], time_limit: float | None, console: Console
    ) -> Progress:
        """Do the work. When a command has done all of its requests, it calls `finish`."""
        if store := self.planner.store:
            settle(store)
        return self._redone(cluster, time_limit, console)._complete(cluster, time_limit, console)

    def _complete(
        self, cluster: Callable[[], Cluster], time_limit: float | None, console: Console
    ) -> Progress:
        if not self.pilot:
            return self._fill(cluster, time_limit, console)
        if is_checked := self.planner.store is None:
            self.planner.begin()
        for stage, request in self.pilot.stages(self):
            if stage.of_pilot and request.planner.backlog and not is_checked:
                # The pilot is part of the run, and a refusal must find it untouched.
                most_workers, is_checked = cluster().most_workers, True
                with display(console) as show:
                    vouch(self.job(time_limit), self.planner, most_workers, show)
            console.print(stage.description)
            progress = request._fill(cluster, time_limit, console)
        return progress

    def _redone(
        self, cluster: Callable[[], Cluster], time_limit: float | None, console: Console
    ) -> "Request":
        """Replace the rows of the methods to redo, and give what is then left of the request."""
        if not self.redo:
            return self
        if (mender := self.redo.mender).is_done:
            console.print(f"The interrupted command has redone {listed(mender.redone)} already.")
        else:
            self.redo.carry_out(self.job(time_limit), self.planner, cluster().most_workers, console)
        return replace(self, planner=self.redo.next_planner(), redo=None)

    def job(self, time_limit: float | None = None) -> Job:
        code, folder = self.code, self.planner.folder
        study = self.planner.revision.study.model_copy(update={"methods": code.methods})
        return Job(
            study=study,
            code_folder=code.folder,
            modules=own_modules(study, code.folder) if code.folder else {},
            fingerprints=code.fingerprints,
            location=folder.address,
            manifest=folder.read(MANIFEST),
            time_limit=time_limit,
            functions=code.functions,
        )

    def _fill(
        self, cluster: Callable[[], Cluster], time_limit: float | None, console: Console
    ) -> Progress:
        """Compute the planner's backlog. Ray starts only if there is one."""
        backlog, progress = self.planner.backlog, Progress(0)
        if backlog.damaged:
            console.print(f"Damaged, and to be computed again: {listed(backlog.damaged)}")
        # A stored run is left untouched until workers have checked its rows.
        if not (backlog and self.planner.store):
            self.planner.begin()
        if backlog:
            most_workers = cluster().most_workers
            with display(console) as show, unless_mended(self.planner):
                progress = drive(self.job(time_limit), self.planner, most_workers, show)
        else:
            console.print("Every replication is there already.")
        align_columns(Store(self.location))
        if backlog and self.planner.accepted:
            console.print("Accepted, and recorded in the run:", *self.planner.accepted, sep="\n  ")
        tell(progress, self.location, console)
        return progress


@contextmanager
def workplace(
    address: str | None, workers: int | None, quiet: bool
) -> Iterator[tuple[Callable[[], Cluster], Console]]:
    """A cluster that starts when it is first asked for, and where to say what happens."""
    console = Console(
        stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True
    )
    with ExitStack() as stack:

        @cache
        def cluster() -> Cluster:
            found = stack.enter_context(connect(address, workers))
            console.print(f"Running on {found.description}.")
            return found

        yield cluster, console


def check_resources(workers: int | None, time_limit: float | None) -> None:
    if workers is not None and workers < 1:
        raise RaysimError(f"workers must be at least 1, not {workers}.")
    if time_limit is not None and not 0 < time_limit < math.inf:
        raise RaysimError(f"The time limit must be a positive number of seconds: {time_limit}.")


def prepare(
    study: Source,
    *,
    out: Location | None = None,
    reps: int | None = None,
    seed: int | None = None,
    set: Mapping[str, Any] | None = None,
    methods: Methods = None,
    target_mcse: float | None = None,
    measures: str | Sequence[str] | None = None,
    min_reps: int | None = None,
    max_reps: int | None = None,
    pilot_reps: int | None = None,
    retry_failed: bool = False,
    accept_changes: bool = False,
    redo: Methods = None,
    keep: bool = False,
) -> Request:
    """Check all that `run` would, and find what is left to do. Writes nothing, starts nothing."""
    target = targeting.target(target_mcse, measures, min_reps, max_reps, pilot_reps)
    if target and reps is not None:
        raise RaysimError("With --target-mcse, give --min-reps or --max-reps in place of --reps.")
    reps = target.min_reps if target else reps
    again = [method_name(method) for method in each_method(redo)]
    program, folder = load(study, set, reps=reps, seed=seed, methods=methods, also=again, keep=keep)
    asked = program.study
    redone = variants(asked, again)
    out = out or Path("runs", re.sub(r"[^\w-]+", "-", asked.name))
    plan = planning(study, asked, folder, retry_failed, accept_changes)
    request = request_for(asked, folder, out, plan, redone)
    if target is None:
        return request
    trial = targeting.pilot_study(request.planner.study, target)
    location = f"{request.location}/pilot-{target.pilot_reps}"
    return replace(request, pilot=Pilot(trial, location, target, plan))


def planning(
    source: Source, study: Study, folder: Path | None, retry_failed: bool, accept_changes: bool
) -> partial[Planner]:
    """What makes a planner for this study's code, from a location and a design."""
    return partial(
        Planner,
        fingerprints=fingerprints(study, folder) | input_digests(study, folder or Path.cwd()),
        retry_failed=retry_failed,
        accept_changes=accept_changes,
        code_folder=folder,
        packages=package_versions(study, folder),
        study_file=Path(source).name if folder and not isinstance(source, Mapping) else None,
    )


def request_for(
    asked: Study, folder: Path | None, out: Location, plan: partial[Planner], redone: Sequence[str]
) -> Request:
    planner, options = plan(out, asked, redo=redone), plan.keywords
    loaded, witness_digests = _with_witness(planner, folder)
    digests = witness_digests | options["fingerprints"]
    request = Request(
        asked, Code(loaded.methods, folder, digests, notebook.packed(loaded)), planner
    )
    if not (planner.store and planner.redone):
        return request
    mender = Mender(
        planner.store, planner.revision, redone=planner.redone, rescored=planner.rescored
    )
    stage = mender.redoing(
        retry_failed=options["retry_failed"], accept_changes=options["accept_changes"]
    )
    return replace(request, redo=Redo(mender, stage, partial(plan, out, asked)))


def _with_witness(planner: Planner, folder: Path | None) -> tuple[Study, dict[str, str]]:
    """The study with a stored method added if it has only new ones, and that method's digests.

    Only a stored method's rows can show that the generator still gives the same data.
    """
    study, stored = planner.study, planner.backlog.samples.methods
    if planner.store and study.methods.keys().isdisjoint(stored):
        revision = planner.store.revision
        for name in stored:
            methods = study.methods | {name: revision.study.methods[name]}
            wider, part = study.model_copy(update={"methods": methods}), method_part(name)
            # A method whose code is gone or has changed can show nothing.
            with suppress(RaysimError):
                Program(wider)
                digests = fingerprints(wider, folder)
                if not has_changed(revision.fingerprints[part], digests[part]):
                    return wider, digests
    return study, {}
