"""The driver's side of the store: starting or extending a run, and recording plans."""

import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

from pydantic import ValidationError

from raysim.design.extension import differences, merged
from raysim.design.packages import own_versions
from raysim.design.study import Cell, Study
from raysim.errors import RaysimError, listed
from raysim.store.backlog import backlog
from raysim.store.files import (
    View,
    chunk_name,
    encode,
    estimates_schema,
    folder_name,
    metric_names,
    replications_schema,
)
from raysim.store.folder import Folder
from raysim.store.location import open_folder
from raysim.store.reading import Store
from raysim.store.records import MANIFEST, Chunk, Journal, Manifest, Override, Plan, Revision, Span
from raysim.store.writing import ChunkWriter

_VIEWS: tuple[View, ...] = ("replications", "estimates")
_OVERRIDE = "To add rows all the same, and have that recorded, pass --accept-changes."


class Planner:
    """One command's claim on a run. Nothing is written before `begin`."""

    def __init__(
        self,
        location: str | os.PathLike[str],
        study: Study,
        fingerprints: dict[str, str],
        *,
        retry_failed: bool = False,
        accept_changes: bool = False,
        code_folder: Path | None = None,
        packages: Mapping[str, str] | None = None,
        counts: Mapping[Cell, int] | None = None,
    ) -> None:
        """The cells in `counts` have their factors in the order of `Planner.study`."""
        self.folder = open_folder(location)
        self.store = store = _existing_run(self.folder)
        self._accepts_changes = accept_changes
        self._restart: set[str] = set()
        self.accepted: list[str] = []
        """The changes that the run is to go on in spite of."""
        whole = study
        if store:
            self._compare(store, study, fingerprints)
            whole = merged(store.study, study)
            study = study.model_copy(
                update={"factors": {k: study.factors[k] for k in whole.factors}}
            )
        self.study = study
        """What was asked for, with the factors in the run's order."""
        self.backlog = backlog(
            store, study, retry_failed=retry_failed, restart=self._restart, counts=counts
        )
        self.revision = Revision(
            study=whole,
            fingerprints=fingerprints,
            versions=own_versions() | dict(packages or {}),
            code_folder=str(code_folder) if code_folder else None,
            working_folder=str(Path.cwd()) if code_folder else None,
            counts=[(cell, count) for cell, count in (counts or {}).items() if count > whole.reps],
        )
        if store:
            self.revision = _continued(store.revision, self.revision, bool(self.backlog))
        self._plans = Journal(self.folder, "plans", Plan)
        self._n_plans = self.backlog.n_plans
        self._n_revision = 0

    def vouch(self, found: Sequence[str]) -> None:
        """Refuse the differences that were found in stored rows, unless the user accepts them."""
        if found and self.store and not self._accepts_changes:
            was, now = (
                record.versions | {"the working folder": record.working_folder}
                for record in (self.store.revision, self.revision)
            )
            moved = [f"{k}: {v} there, {now[k]} here" for k, v in was.items() if v and v != now[k]]
            raise self._refusal(
                [*found, *moved],
                "Stored replications come out otherwise now, as they do when a data file or a "
                "package has changed, or a result is not drawn from `rng`. Undo the change, or "
                f"choose another --out. {_OVERRIDE}",
            )
        self.accepted += found

    def begin(self) -> None:
        """Record the study, if it is new or has grown."""
        store = self.store
        if self._n_revision:
            return
        now = datetime.now(UTC).isoformat()
        if store is None:
            manifest = Manifest(created=now, versions=self.revision.versions)
            self.folder.create(MANIFEST, manifest.model_dump_json(indent=2).encode())
        elif self.accepted and self.backlog:
            methods, first = list(self.study.methods), self._n_plans + 1
            override = Override(time=now, changes=self.accepted, methods=methods, first_plan=first)
            self.revision.overrides = [*self.revision.overrides, override]
        has_changed = (
            not store or store.revision.model_dump_json() != self.revision.model_dump_json()
        )
        if has_changed or self.backlog:
            self.folder.check_exclusive(MANIFEST)
        for method in self._restart if store else ():
            for name in self.folder.names(folder_name("replications", method)):
                self.folder.delete(name)
        number = (store.n_revisions if store else 0) + has_changed
        if has_changed and not Journal(self.folder, "study", Revision).create(
            number, self.revision
        ):
            raise self._overtaken()
        self._n_revision = number

    def plan(self, shares: Sequence[tuple[Span, ...]]) -> list[Chunk]:
        """Give each share of the work a file name, for good."""
        if not shares:
            return []
        self._n_plans += 1
        chunks = [Chunk(chunk_name(self._n_plans, i), spans) for i, spans in enumerate(shares)]
        plan = Plan.model_construct(chunks=chunks, revision=self._n_revision)
        if not self._plans.create(self._n_plans, plan):
            raise self._overtaken()
        return chunks

    def _refusal(self, differences: Sequence[str], remedy: str) -> RaysimError:
        heading = f"{self.folder.location} holds a different study, and was left as it is:"
        return RaysimError("\n  ".join([heading, *differences]) + f"\n{remedy}")

    def _overtaken(self) -> RaysimError:
        return RaysimError(
            f"Another `raysim run` is working on {self.folder.location}, so this one has stopped. "
            "Nothing is lost. Repeat this command when that one has ended."
        )

    def _compare(self, store: Store, study: Study, code: dict[str, str]) -> None:
        """Refuse a changed study, unless no result is at stake or the user accepts the change."""
        found = list(differences(store.study, study, store.revision.fingerprints, code))
        if not found:
            return
        if all(difference.methods for difference in found):
            changed = {method for difference in found for method in difference.methods or ()}
            statuses = backlog(store, store.study).statuses
            if all(statuses[method] <= {"error", "crashed"} for method in changed):
                self._restart = changed
                return
        is_code = all(difference.is_code for difference in found)
        if not (is_code and self._accepts_changes):
            raise self._refusal(
                [difference.text for difference in found],
                "Only replications, levels and methods can be added. Choose another --out."
                + f" {_OVERRIDE}" * is_code,
            )
        self.accepted += [difference.text for difference in found]


def _continued(stored: Revision, asked: Revision, adds_rows: bool) -> Revision:
    """The record of both. It names today's code only if rows are to come from that."""
    first, last = (stored, asked) if adds_rows else (asked, stored)
    counts = dict(asked.counts)
    counts |= {cell: max(count, counts.get(cell, 0)) for cell, count in stored.counts}
    return Revision(
        study=asked.study,
        fingerprints=stored.fingerprints | first.fingerprints | last.fingerprints,
        versions=stored.versions | last.versions,
        code_folder=asked.code_folder or stored.code_folder,
        working_folder=last.working_folder,
        counts=[(cell, count) for cell, count in counts.items() if count > asked.study.reps],
        overrides=stored.overrides,
    )


def align_columns(store: Store) -> None:
    """Rewrite files from before a column was added or widened: pandas trusts the first file.

    The files' own columns are recorded first, so a lost record is rebuilt and no column is dropped.
    """
    study, writer = store.study, ChunkWriter(store.folder, store.study)
    for method, view in product(study.methods, _VIEWS):
        files = store.files(view, method)
        schemas = zip(files, store.folder.each(store.schema, files), strict=True)
        found = {name: schema for name, schema in schemas if schema}
        wanted = estimates_schema(study)
        if view == "replications":
            widest_first = sorted(found.values(), key=len, reverse=True)
            metrics = dict.fromkeys(
                m for schema in widest_first for m in metric_names(study, schema)
            )
            wanted = replications_schema(study, writer.record(method, list(metrics)))
        for name, schema in found.items():
            if not schema.equals(wanted) and (table := store.read(name)):
                store.folder.write(name, encode(table, wanted.with_metadata(schema.metadata or {})))


def _existing_run(folder: Folder) -> Store | None:
    names = [name for name in folder.names(recursive=False) if not name.startswith(".")]
    if not names:
        return None
    if MANIFEST not in names and {"study", "plans"} <= set(names):
        return Store(folder.location)
    if MANIFEST not in names or not _is_manifest(folder.read(MANIFEST)):
        raise RaysimError(
            f"{folder.location} holds something that is not a raysim run ({listed(names)}), "
            "and was left as it is. Choose another --out."
        )
    # A driver may have died between the manifest and the study.
    begun = any(map(folder.names, ("study", "plans", "replications")))
    return Store(folder.location) if begun else None


def _is_manifest(content: bytes) -> bool:
    try:
        return "raysim" in Manifest.model_validate_json(content).versions
    except ValidationError:
        return False
