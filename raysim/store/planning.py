"""The driver's side of the store: starting or extending a run, and recording plans."""

import os
import platform
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from pydantic import ValidationError

from raysim.design.extension import differences, merged
from raysim.design.study import Cell, Study
from raysim.errors import RaysimError, listed
from raysim.store.backlog import backlog
from raysim.store.files import View, chunk_name, encode, estimates_schema, replications_schema
from raysim.store.folder import Folder
from raysim.store.location import open_folder
from raysim.store.reading import Store
from raysim.store.records import MANIFEST, Chunk, Journal, Manifest, Plan, Revision, Span
from raysim.version import __version__

_VIEWS: tuple[View, ...] = ("replications", "estimates")


class Planner:
    """One command's claim on a run. Nothing is written before `begin`."""

    def __init__(
        self,
        location: str | os.PathLike[str],
        study: Study,
        fingerprints: dict[str, str],
        *,
        retry_failed: bool = False,
        code_folder: Path | None = None,
        counts: Mapping[Cell, int] | None = None,
    ) -> None:
        """The cells in `counts` have their factors in the order of `Planner.study`."""
        self.folder = open_folder(location)
        self._store = _existing_run(self.folder)
        self._restart: set[str] = set()
        whole, most = study, dict(counts or {})
        folder = str(code_folder) if code_folder else None
        if self._store:
            stored = self._store.revision
            self._restart = self._methods_to_restart(self._store, study, fingerprints)
            whole, fingerprints = merged(stored.study, study), stored.fingerprints | fingerprints
            most |= {cell: max(count, most.get(cell, 0)) for cell, count in stored.counts}
            folder = folder or stored.code_folder
            study = study.model_copy(
                update={"factors": {k: study.factors[k] for k in whole.factors}}
            )
        self.study = study
        """What was asked for, with the factors in the run's order."""
        self.revision = Revision(
            study=whole,
            fingerprints=fingerprints,
            versions=_versions(),
            code_folder=folder,
            counts=[(cell, count) for cell, count in most.items() if count > whole.reps],
        )
        self.backlog = backlog(
            self._store, study, retry_failed=retry_failed, restart=self._restart, counts=counts
        )
        self._plans = Journal(self.folder, "plans", Plan)
        self._n_plans = self.backlog.n_plans

    def begin(self) -> None:
        """Record the study, if it is new or has grown."""
        store = self._store
        if store is None:
            now = datetime.now(UTC).isoformat()
            manifest = Manifest(created=now, versions=self.revision.versions)
            self.folder.create(MANIFEST, manifest.model_dump_json(indent=2).encode())
        else:
            for method in self._restart:
                for name in store.files("replications", method):
                    self.folder.delete(name)
            if store.revision.model_dump_json() == self.revision.model_dump_json():
                return
        number = store.n_revisions + 1 if store else 1
        if not Journal(self.folder, "study", Revision).create(number, self.revision):
            raise self._overtaken()

    def plan(self, shares: Sequence[tuple[Span, ...]]) -> list[Chunk]:
        """Give each share of the work a file name, for good."""
        if not shares:
            return []
        self._n_plans += 1
        chunks = [Chunk(chunk_name(self._n_plans, i), spans) for i, spans in enumerate(shares)]
        if not self._plans.create(self._n_plans, Plan.model_construct(chunks=chunks)):
            raise self._overtaken()
        return chunks

    def _overtaken(self) -> RaysimError:
        return RaysimError(
            f"Another `raysim run` is working on {self.folder.location}, so this one has stopped. "
            "Nothing is lost. Repeat this command when that one has ended."
        )

    def _methods_to_restart(self, store: Store, study: Study, code: dict[str, str]) -> set[str]:
        """Refuse a changed study, unless the change mends methods that have raised or never run."""
        found = list(differences(store.study, study, store.revision.fingerprints, code))
        changed = {method for difference in found for method in difference.methods or ()}
        if all(difference.methods for difference in found):
            statuses = backlog(store, store.study).statuses if found else {}
            if not found or not len(store.plans):
                return changed
            if set().union(*(statuses[method] for method in changed)) == {"error"}:
                return changed
        raise RaysimError(
            f"{store.location} holds a different study, and was left as it is:\n  "
            + "\n  ".join(difference.text for difference in found)
            + "\nOnly replications, levels and methods can be added. Choose another --out."
        )


def align_columns(store: Store) -> None:
    """Rewrite files from before a column was added or widened: pandas trusts the first file."""
    for method, metrics in store.metrics().items():
        schemas = replications_schema(store.study, metrics), estimates_schema(store.study)
        for view, schema in zip(_VIEWS, schemas, strict=True):
            names = store.files(view, method)
            for name, found in zip(names, store.folder.each(store.schema, names), strict=True):
                if found and not found.equals(schema) and (table := store.read(name)):
                    store.folder.write(
                        name, encode(table, schema.with_metadata(found.metadata or {}))
                    )


def _existing_run(folder: Folder) -> Store | None:
    names = [name for name in folder.names(recursive=False) if not name.startswith(".")]
    if not names:
        return None
    if MANIFEST not in names or not _is_manifest(folder.read(MANIFEST)):
        raise RaysimError(
            f"{folder.location} holds something that is not a raysim run ({listed(names)}), "
            "and was left as it is. Choose another --out."
        )
    # A driver may have died between the manifest and the study.
    begun = folder.names("study") or folder.names("plans")
    return Store(folder.location) if begun else None


def _is_manifest(content: bytes) -> bool:
    try:
        return "raysim" in Manifest.model_validate_json(content).versions
    except ValidationError:
        return False


def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "numba", "pyarrow")}
    return {"raysim": __version__, "python": platform.python_version(), **libraries}
