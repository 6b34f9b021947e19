"""The driver's side of the store: starting or extending a run, and recording plans."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain, product
from pathlib import Path

from pydantic import ValidationError

from raysim.design.extension import Difference, differences, merged
from raysim.design.fingerprints import SCORE
from raysim.design.packages import own_versions
from raysim.design.study import Cell, Study
from raysim.errors import RaysimError, listed
from raysim.quoting import shell_word
from raysim.store.backlog import backlog
from raysim.store.files import (
    View,
    chunk_name,
    encode,
    estimates_schema,
    folder_name,
    metrics_among,
    replications_schema,
)
from raysim.store.folder import Folder
from raysim.store.location import open_folder
from raysim.store.reading import Store
from raysim.store.records import MANIFEST, Chunk, Journal, Manifest, Override, Plan, Revision, Span
from raysim.store.writing import ChunkWriter

_VIEWS: tuple[View, ...] = ("replications", "estimates")
_OVERRIDE = "To add rows all the same, and have that recorded, pass --accept-changes."


@dataclass
class PlanWriter:
    """Adds plans after those that a command has seen, and stops it if another has added one."""

    folder: Folder
    n_plans: int
    revision: int
    editions: dict[str, str]
    planned: list[Chunk] = field(default_factory=list)

    def plan(self, shares: Sequence[tuple[Span, ...]]) -> list[Chunk]:
        """Give each share of the work a file name, for good."""
        chunks = [Chunk(chunk_name(self.n_plans + 1, i), spans) for i, spans in enumerate(shares)]
        if chunks:
            self.record(chunks)
        return chunks

    def record(self, chunks: list[Chunk]) -> None:
        self.n_plans += 1
        plan = Plan.model_construct(chunks=chunks, revision=self.revision, editions=self.editions)
        if not Journal(self.folder, "plans", Plan).create(self.n_plans, plan):
            raise Overtaken(self.folder)
        self.planned += chunks


class Overtaken(RaysimError):
    def __init__(self, folder: Folder) -> None:
        super().__init__(
            f"Another `raysim run` is working on {folder.location}, or it is being mended, so this "
            "command has stopped. Nothing is lost. Repeat it when the other has ended."
        )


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
        own_counts: Mapping[str, Mapping[Cell, int]] | None = None,
        study_file: str | None = None,
        redo: Sequence[str] = (),
    ) -> None:
        """The cells in `counts` have their factors in the order of `Planner.study`.

        `own_counts` gives each method counts of its own, with factors in the order of `study`.
        The stored rows of the methods in `redo` are left to a `Mender`, so those may have changed.
        """
        self.folder = open_folder(location)
        self.store = store = _existing_run(self.folder)
        self._accepts_changes = accept_changes
        self._restart: set[str] = set()
        self.accepted: list[str] = []
        """The changes that the run is to go on in spite of."""
        self.redone = [name for name in redo if store and name in store.study.methods]
        self.rescored: list[str] = []
        """The other methods, if some are redone and the score has changed."""
        self.changes: list[str] = []
        """What is different about the methods that are redone."""
        self._check_redo(redo)
        whole, given_order = study, list(study.factors)
        if store:
            self._compare(store, study, fingerprints)
            whole = merged(store.study, study)
            study = study.model_copy(
                update={"factors": {k: study.factors[k] for k in whole.factors}}
            )
        self.study = study
        """What was asked for, with the factors in the run's order."""
        order = [given_order.index(name) for name in study.factors]
        own_counts = {
            method: {tuple(cell[place] for place in order): n for cell, n in own.items()}
            for method, own in (own_counts or {}).items()
        }
        self.backlog = backlog(
            store,
            study,
            retry_failed=retry_failed,
            restart=self._restart,
            apart=self.redone,
            counts=counts,
            own_counts=own_counts,
        )
        counts = dict(_highest(*(own.items() for own in [counts or {}, *own_counts.values()])))
        self.revision = Revision(
            study=whole,
            fingerprints=fingerprints,
            versions=own_versions() | dict(packages or {}),
            code_folder=str(code_folder) if code_folder else None,
            working_folder=str(Path.cwd()) if code_folder else None,
            study_file=study_file,
            counts=[(cell, count) for cell, count in counts.items() if count > whole.reps],
            own_counts={method: list(own.items()) for method, own in own_counts.items()},
        )
        if store:
            self.revision = _continued(store.revision, self.revision, self._adds_rows)
        self._plans = PlanWriter(self.folder, self.backlog.n_plans, 0, self.revision.editions)

    @property
    def chunks(self) -> list[Chunk]:
        """All that this command may have written."""
        return [*self.backlog.chunks, *self._plans.planned]

    @property
    def _adds_rows(self) -> bool:
        return bool(self.backlog or self.redone)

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
                f"pass --redo for the methods concerned, or choose another --out. {_OVERRIDE}",
            )
        self.accepted += found

    def with_override(self) -> Revision:
        """The study's record, with the changes that have been accepted for the new rows."""
        if not (self.accepted and self._adds_rows):
            return self.revision
        override = Override(
            time=datetime.now(UTC).isoformat(),
            changes=self.accepted,
            methods=list(self.study.methods),
            first_plan=self.backlog.n_plans + 1,
        )
        return self.revision.model_copy(update={"overrides": [*self.revision.overrides, override]})

    def begin(self) -> None:
        """Record the study, if it is new or has grown."""
        store = self.store
        if self._plans.revision:
            return
        now = datetime.now(UTC).isoformat()
        if store is None:
            manifest = Manifest(created=now, versions=self.revision.versions)
            self.folder.create(MANIFEST, manifest.model_dump_json(indent=2).encode())
        self.revision = self.with_override()
        has_changed = (
            not store or store.revision.model_dump_json() != self.revision.model_dump_json()
        )
        if has_changed or self.backlog:
            self.folder.check_exclusive(MANIFEST)
        # A worker may have written for a method after that was dropped.
        returning = self.revision.editions.keys() - store.study.methods.keys() if store else ()
        for method in {*self._restart, *returning}:
            self.folder.delete_all(self.folder.names(folder_name("replications", method)))
        number = (store.n_revisions if store else 0) + has_changed
        if has_changed and not Journal(self.folder, "study", Revision).create(
            number, self.revision
        ):
            raise Overtaken(self.folder)
        self._plans.revision = number

    def plan(self, shares: Sequence[tuple[Span, ...]]) -> list[Chunk]:
        return self._plans.plan(shares)

    def _check_redo(self, redo: Sequence[str]) -> None:
        """A method that the run lacks is simply computed, unless a flag seems to be missing."""
        if redo and not self.store:
            raise RaysimError(
                f"There is no run at {self.folder.location} to redo. Give its --out, or leave out "
                "--redo."
            )
        methods = self.store.study.methods if self.store else {}
        for name in set(redo).difference(methods):
            if stored := [method for method in methods if method.startswith(f"{name}[")]:
                raise RaysimError(f"The run has {listed(stored)}. Give the --set that made them.")

    def _refusal(self, differences: Sequence[str], remedy: str) -> RaysimError:
        heading = f"{self.folder.location} holds a different study, and was left as it is:"
        return RaysimError("\n  ".join([heading, *differences]) + f"\n{remedy}")

    def _compare(self, store: Store, study: Study, code: dict[str, str]) -> None:
        """Refuse a changed study, unless no result is at stake or the user accepts the change."""
        found = list(differences(store.study, study, store.revision.fingerprints, code))
        if self.redone:
            others = [name for name in store.study.methods if name not in self.redone]
            if any(difference.part == SCORE for difference in found) and not self._accepts_changes:
                self.rescored = others
                found = [difference for difference in found if difference.part != SCORE]
            mended = [
                d for d in found if d.can_be_redone and set(others).isdisjoint(d.methods or ())
            ]
            self.changes = [difference.text for difference in mended]
            found = [difference for difference in found if difference not in mended]
        # A result that can't be kept is an error, which no longer keeping it mends.
        unkept = {m for m in study.methods if store.study.keeps(m) and not study.keeps(m)}
        if (found or unkept) and all(d.methods for d in found) and not self.redone:
            changed = {method for difference in found for method in difference.methods or ()}
            statuses = backlog(store, store.study).statuses
            failed = {m for m in changed | unkept if statuses[m] <= {"error", "crashed"}}
            if changed <= failed:
                self._restart = failed
                return
        if not found:
            return
        is_code = all(difference.part for difference in found)
        if not (is_code and self._accepts_changes):
            remedy = _remedy(store, found, self.redone) + f" {_OVERRIDE}" * is_code
            raise self._refusal([difference.text for difference in found], remedy)
        self.accepted += [difference.text for difference in found]


def _remedy(store: Store, found: Sequence[Difference], redone: Sequence[str]) -> str:
    remedy = "Only replications, levels and methods can be added. Choose another --out"
    if not all(difference.can_be_redone for difference in found):
        return f"{remedy}."
    changed = {name for d in found if d.part != SCORE for name in d.methods or ()}
    if any(difference.part == SCORE for difference in found):
        changed |= {name for name in store.study.methods if not store.files("kept", name)}
    if not (names := [name for name in store.study.methods if name in {*changed, *redone}]):
        return f"{remedy}, or apply the new score with `raysim rescore {store.location}`."
    return f"{remedy}, or replace the stored rows with --redo {shell_word(','.join(names))}."


def _continued(stored: Revision, asked: Revision, adds_rows: bool) -> Revision:
    """The record of both. It names today's code only if rows are to come from that."""
    first, last = (stored, asked) if adds_rows else (asked, stored)
    counts = _highest(stored.counts, asked.counts)
    return Revision(
        study=asked.study,
        fingerprints=stored.fingerprints | first.fingerprints | last.fingerprints,
        versions=stored.versions | last.versions,
        code_folder=asked.code_folder or stored.code_folder,
        working_folder=last.working_folder,
        counts=[(cell, count) for cell, count in counts if count > asked.study.reps],
        own_counts={
            method: _highest(stored.own_counts.get(method, []), asked.own_counts.get(method, []))
            for method in stored.own_counts | asked.own_counts
        },
        overrides=stored.overrides,
        study_file=asked.study_file or stored.study_file,
        editions=stored.editions,
        mending=stored.mending,
    )


def _highest(*counts: Iterable[tuple[Cell, int]]) -> list[tuple[Cell, int]]:
    """Each cell with its highest count."""
    highest: dict[Cell, int] = {}
    for cell, count in chain(*counts):
        highest[cell] = max(count, highest.get(cell, 0))
    return list(highest.items())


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
            metrics = writer.record(method, metrics_among(study, found.values()))
            wanted = replications_schema(study, metrics)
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
