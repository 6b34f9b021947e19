"""A stored run: its study, and its rows as DuckDB views."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from typing import Any, Self

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from raysim.design.study import Study
from raysim.errors import RaysimError, listed, unknown
from raysim.store.files import (
    UNREADABLE,
    View,
    estimates_schema,
    file_name,
    folder_name,
    plan_number,
    replications_schema,
    sound_table,
)
from raysim.store.folder import StorageError
from raysim.store.location import nearby_runs, open_folder
from raysim.store.records import (
    FORMAT,
    MANIFEST,
    Chunk,
    Journal,
    Manifest,
    Plan,
    Revision,
    lost,
    read_record,
)
from raysim.store.views import define_view, unfit
from raysim.store.writing import recorded_metrics

_SUSPECT = "suspect"


class Store:
    """A run at a folder or URL. Opening it imports none of the study's code."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.folder = open_folder(location)
        self.location = self.folder.location
        self.revisions = Journal(self.folder, "study", Revision)
        self.plans = Journal(self.folder, "plans", Plan)
        self._read_records()

    def _read_records(self) -> None:
        # Each record is written before those that rely on it, so they are counted in reverse.
        n_plans = len(self.plans)
        self.n_revisions = len(self.revisions)
        # Of a run that has begun, one lost record leaves two of these.
        if sum(map(bool, (n_plans, self.n_revisions, self.folder.exists(MANIFEST)))) < 2:
            nearby = nearby_runs(self.location)
            raise RaysimError(
                f"There is no run at {self.location}. Give the folder that `raysim run` wrote to"
                + (f", such as {listed(nearby)}." if nearby else ".")
            )
        self.manifest = read_record(self.folder, MANIFEST, Manifest)
        if self.manifest.format > FORMAT:
            raise RaysimError(f"{self.location} was written by a newer raysim. Upgrade to read it.")
        self.revision = self.revisions.read(self.n_revisions or 1)
        if n_plans and not self.revision.accounts_for(self.plans.read(n_plans), self.n_revisions):
            raise lost(self.folder, self.revisions.file(self.n_revisions + 1))
        mending = self.revision.mending
        self.staged = mending if mending and self.folder.exists(mending.marker) else None
        """The mending whose rows have not been moved to their usual place."""

    @property
    def study(self) -> Study:
        return self.revision.study

    def latest(self) -> Self:
        """This same object, unless the run's record or the place of its files has changed."""
        is_moved = self.staged and not self.folder.exists(self.staged.marker)
        if len(self.revisions) == self.n_revisions and not is_moved:
            return self
        now = copy(self)
        now._read_records()
        return now

    def only(self, methods: Sequence[str] | None) -> Self:
        """The run as if it had only these methods, in this order. None stands for all."""
        if not methods:
            return self
        for name in set(methods).difference(self.study.methods):
            raise unknown("method", name, self.study.methods)
        study = self.study.only(methods)
        narrowed = copy(self)
        narrowed.revision = self.revision.model_copy(update={"study": study})
        return narrowed

    def metrics(self) -> dict[str, list[str]]:
        """The metric columns of each method."""
        recorded = recorded_metrics(self.folder)
        if self.staged:
            staged = recorded_metrics(self.folder.within(self.staged.folder))
            recorded |= {method: staged.get(method, []) for method in self.staged.methods}
        return {method: recorded.get(method, []) for method in self.study.methods}

    def count_plans(self) -> int:
        # Files are listed first, because another driver may be adding both.
        files = self.files("replications")
        count = len(self.plans)
        if strays := [name for name in files if plan_number(name) > count]:
            raise RaysimError(
                f"{self.location} has lost the plans of {listed(strays)}, so resuming could "
                "duplicate their rows. Restore the plans, or delete these files and repeat the "
                "command."
            )
        return count

    def chunks(self, n_plans: int | None = None) -> Iterator[Chunk]:
        """Every chunk that was planned, written or not."""
        numbers = range(1, 1 + (self.count_plans() if n_plans is None else n_plans))
        for plan in self.folder.each(self.plans.read, numbers):
            editions = self.revision.editions
            methods = {m for m in self.study.methods if plan.editions.get(m) == editions.get(m)}
            yield from (own for chunk in plan.chunks if (own := chunk.only(methods)).spans)

    def file(self, view: View, method: str, chunk: str) -> str:
        return self._home(view, method) + file_name(view, method, chunk)

    def files(self, view: View, method: str | None = None) -> list[str]:
        """The finished files of a view. A chunk is finished once its replications are written."""
        if method is None:
            return [name for method in self.study.methods for name in self.files(view, method)]
        within = self._home(view, method) + folder_name(view, method)
        names = list(filter(plan_number, self.folder.names(within, recursive=False)))
        if view == "replications":
            return names
        done = {name.rpartition("/")[2] for name in self.files("replications", method)}
        return [name for name in names if name.rpartition("/")[2] in done]

    def connect(self) -> duckdb.DuckDBPyConnection:
        """A connection with the views `replications` and `estimates` of the rows written so far.

        A query fails on a view that has a damaged file, and `verify` then names the file.
        """
        connection = duckdb.connect(
            config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        )
        for view, (names, schema) in self._views().items():
            define_view(connection, view, self.folder, names, schema)
        return connection

    def read(self, name: str, columns: list[str] | None = None) -> pa.Table | None:
        """A file or some of its columns, or None if what was asked for is damaged."""
        if columns is not None:
            return self._unless_damaged(name, lambda file: file.read(columns))
        return sound_table(self.folder.read(name))

    def schema(self, name: str) -> pa.Schema | None:
        """A file's schema, or None if it is damaged."""
        return self._unless_damaged(name, lambda file: file.schema_arrow)

    def verify(self) -> None:
        """Check every byte of every file, and name the files that are damaged."""
        views = self._views().values()
        faulty = [name for names, schema in views for name in unfit(self.folder, names, schema)]
        if damaged := [name for name in faulty if self.read(name) is None]:
            # Resuming reads no metric column, so it needs telling. A reader may lack the right.
            with suppress(StorageError):
                for name in damaged:
                    self.folder.write(f"{_SUSPECT}/{name}.txt", b"A query found this damaged.\n")
            raise self.damage(damaged)
        if faulty:
            raise RaysimError(
                f"{self.location} has lost a record in metrics/, and its rows are whole. "
                "Repeat the `raysim run` command, which rebuilds the record."
            )

    def suspects(self) -> set[str]:
        """The files in which `verify` has ever found damage."""
        notes = self.folder.names(_SUSPECT)
        return {name.removeprefix(f"{_SUSPECT}/").removesuffix(".txt") for name in notes}

    def damage(self, names: list[str]) -> RaysimError:
        return RaysimError(
            f"Damaged in {self.location}: {listed(names)}. "
            "Repeat the `raysim run` command, which computes those rows again."
        )

    def _views(self) -> dict[View, tuple[list[str], pa.Schema]]:
        """Files are listed first, because a file's columns are recorded before it is written."""
        now = self
        while True:
            replications, estimates = now.files("replications"), now.files("estimates")
            metrics = dict.fromkeys(name for names in now.metrics().values() for name in names)
            # A mending may have moved the files meanwhile.
            if (latest := now.latest()) is now:
                break
            now, latest.revision = latest, self.revision
        return {
            "replications": (replications, replications_schema(self.study, metrics)),
            "estimates": (estimates, estimates_schema(self.study)),
        }

    def _home(self, view: View, method: str) -> str:
        """What a file's usual name has before it. Scoring anew leaves kept results in place."""
        if staged := self.staged:
            is_staged = method in (staged.replaced if view == "kept" else staged.methods)
            return f"{staged.folder}/" * is_staged
        return ""

    def _unless_damaged(self, name: str, read: Callable[[pq.ParquetFile], Any]) -> Any:
        try:
            with (
                self.folder.open(name) as source,
                pq.ParquetFile(source, page_checksum_verification=True) as file,
            ):
                return read(file)
        except UNREADABLE:
            # A file that can't even be fetched is an outage, which this raises, and not damage.
            self.folder.read(name)
            return None
