"""Replacing or removing the rows of some methods, so that a reader has the old ones or the new.

The new rows are staged in a folder of their own. One record of the study then puts them in force,
and readers take them from there until they have been copied over the old ones.
"""

import hashlib
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from typing import get_args

from raysim.design.study import Cell, Study, canonical
from raysim.errors import RaysimError, listed
from raysim.store.backlog import Backlog, backlog
from raysim.store.files import View, file_name, folder_name, metrics_among, plan_number
from raysim.store.folder import Folder
from raysim.store.planning import Overtaken, Planner, PlanWriter, align_columns
from raysim.store.reading import Store
from raysim.store.records import MANIFEST, STAGING, Chunk, Mending, Override, Revision, Span
from raysim.store.status import survey
from raysim.store.writing import recorded_metrics, refuse_twins, replace_metrics

_CLEARED = "cleared"
"""This file says that the old rows are gone. It stays until a command has come to its end."""
_DERIVED = re.compile(r"pilot-\d+|report\.html")


class Mender:
    """One command's change to a run. Nothing that a reader sees changes before `commit`."""

    def __init__(
        self,
        store: Store,
        revision: Revision,
        *,
        redone: Sequence[str] = (),
        rescored: Sequence[str] = (),
        dropped: Sequence[str] = (),
    ) -> None:
        """`revision` is the run as it is to be."""
        self.store, self.redone, self.rescored = store, list(redone), list(rescored)
        study, last = revision.study, store.revision.mending
        asked = [redone, rescored, dropped, revision.fingerprints, revision.versions]
        request = _digest([*asked, study.only(redone).model_dump(include=_BEHIND_THE_ROWS)])
        self.is_done = bool(last and last.request == request and store.folder.names(last.folder))
        """Whether this is the repeat of a command that was stopped after its commit."""
        self.mending = Mending(
            tag=_digest([request, last and last.tag]),
            request=request,
            replaced=[*redone, *dropped],
            rescored=self.rescored,
        )
        editions = store.revision.editions | dict.fromkeys(self.mending.replaced, self.mending.tag)
        self.revision = revision.model_copy(update={"mending": self.mending, "editions": editions})
        self._after = copy(store)
        self._after.revision, self._after.staged = self.revision, self.mending
        self._plans = PlanWriter(store.folder, store.count_plans(), store.n_revisions, editions)
        self._was_good: set[str] = set()
        self._sources: set[tuple[str, str]] = set()
        self._counts: dict[Cell, int] = {}
        if not self.is_done:
            self._survey()

    def rescoring(self) -> "Stage":
        """The stored chunks that have not been scored anew."""
        left = Backlog()
        if self.rescored:
            left = backlog(self._after, self.revision.study.only(self.rescored), counts=self._all)
        sources = ({m for m in c.rows() if (m, c.name) in self._sources} for c in left.chunks)
        chunks = (chunk.only(methods) for chunk, methods in zip(left.chunks, sources, strict=True))
        left.chunks, left.spans = [chunk for chunk in chunks if chunk.spans], []
        return Stage(self, self.revision.study.only(self.rescored), left)

    def redoing(self, *, retry_failed: bool = False, accept_changes: bool = False) -> "Stage":
        """The stored replications that have not been computed anew."""
        study, left = self.revision.study.only(self.redone), Backlog()
        if self._counts:
            left = backlog(self._after, study, retry_failed=retry_failed, counts=self._counts)
        return Stage(self, study, left, is_checked=not accept_changes)

    def begin(self) -> None:
        """Finish an earlier change, and discard any that was given up."""
        settle(self.store)
        self.store.folder.check_exclusive(MANIFEST)
        names = self.store.folder.names(STAGING)
        ours = (name for name in names if re.match(rf"{STAGING}/[0-9a-f]{{16}}/", name))
        self.store.folder.delete_all([n for n in ours if not n.startswith(self.mending.folder)])

    def plan(self, shares: Sequence[tuple[Span, ...]]) -> list[Chunk]:
        return self._plans.plan(shares)

    def discard(self) -> None:
        self.store.folder.delete_all(self.store.folder.names(self.mending.folder))

    def commit(self, overrides: Sequence[Override] | None = None) -> None:
        """Put the new rows in force, and in the place of the old, with any further `overrides`."""
        left = (
            each.without(self.mending.replaced) for each in overrides or self.revision.overrides
        )
        self.revision.overrides = [each for each in left if each.methods]
        folder, number = self.store.folder, self.store.n_revisions + 1
        self._refuse_ruin()
        refuse_twins(self._after.metrics())
        # Any other command that is working on the run stops at its next plan.
        self._plans.record([])
        folder.write(self.mending.marker, b"The rows in here count, and not those of the run.\n")
        if not self.store.revisions.create(number, self.revision):
            raise Overtaken(folder)
        # This plan shows the loss of that record.
        self._plans.revision = number
        self._plans.record([])
        settle(Store(self.store.location))
        align_columns(Store(self.store.location))

    @property
    def _all(self) -> dict[Cell, int]:
        study = self.revision.study
        return dict.fromkeys(study.cells(), study.reps) | dict(self.revision.counts)

    def _survey(self) -> None:
        """Find what there is to replace, and refuse to rescore what was not kept."""
        if not (methods := [*self.redone, *self.rescored]):
            return
        store, lacking = self.store.only(methods), dict[str, int]()
        kept = {name for method in self.rescored for name in store.files("kept", method)}
        for part in survey(store, store.chunks()):
            if n_good := part.outcomes.total() - part.failed:
                self._was_good.add(part.method)
            if part.method in self.redone:
                for cell, _, _, stop in part.chunk.only({part.method}).spans:
                    self._counts[cell] = max(self._counts.get(cell, 0), stop - 1)
            elif part.state == "written":
                self._sources.add((part.method, part.chunk.name))
                if store.file("kept", part.method, part.chunk.name) not in kept and n_good:
                    lacking[part.method] = lacking.get(part.method, 0) + n_good
        if lacking:
            raise not_kept(store.location, lacking)

    def _refuse_ruin(self) -> None:
        """A slip in the new code must not cost all of a method's rows."""
        for method in sorted(self._was_good):
            store, messages = self._after.only([method]), []
            for part in survey(store, store.chunks()):
                if part.failed < part.outcomes.total():
                    break
                messages += [message for _, message in part.outcomes]
            else:
                self.discard()
                raise RaysimError(
                    f"Every replication of {method} failed ({listed(messages[:1])}), so "
                    f"{store.location} was left as it is. Mend the cause and repeat the command."
                )


_BEHIND_THE_ROWS = {"seed", "fixed_seed", "common", "settings", "methods", "keep"}


@dataclass(frozen=True)
class Stage:
    """Work on the staged rows, which the driver takes in place of a `Planner`."""

    mender: Mender
    study: Study
    backlog: Backlog
    is_checked: bool = True
    """Whether what an interrupted command has staged must still come out the same."""

    @property
    def folder(self) -> Folder:
        return self.mender.store.folder

    def vouch(self, found: Sequence[str]) -> None:
        if found and self.is_checked:
            self.mender.discard()
            raise RaysimError(
                f"What an interrupted --redo had computed comes out otherwise now ({found[0]}), "
                "and was discarded. The run is as it was. Repeat the command to start again."
            )

    def begin(self) -> None:
        """The mender has begun."""

    def plan(self, shares: Sequence[tuple[Span, ...]]) -> list[Chunk]:
        return self.mender.plan(shares)


def not_kept(location: str, methods: Collection[str]) -> RaysimError:
    return RaysimError(
        f"Not all results of {listed(methods)} were kept, so {location} can't be scored anew. "
        f"`raysim run STUDY --redo {','.join(methods)}` computes them again, and rescores any "
        "other methods. With `keep = true` in the study file, they are kept this time."
    )


def settle(store: Store) -> None:
    """Move the staged rows that are in force to their usual place. Any step can be repeated."""
    if not (mending := store.staged):
        return
    folder, staged = store.folder, store.folder.within(mending.folder)
    old = [
        name
        for view in get_args(View)
        for method in (mending.replaced if view == "kept" else mending.methods)
        for name in folder.names(folder_name(view, method), recursive=False)
        if plan_number(name)
    ]
    # Another command may be settling too, and its copies are not old.
    if not staged.exists(_CLEARED) and folder.exists(mending.marker):
        for name in filter(_DERIVED.fullmatch, folder.names(recursive=False)):
            old += [name] if folder.exists(name) else folder.names(name)
        folder.delete_all(old)
        staged.write(_CLEARED, b"The run's old rows are gone.\n")
    metrics = recorded_metrics(staged)
    replace_metrics(folder, {method: metrics.get(method, []) for method in mending.methods})
    for view in reversed(get_args(View)):
        names = staged.names(view)
        list(folder.each(lambda name: folder.write(name, staged.read(name)), names))
    folder.delete(mending.marker)
    store.staged = None
    staged.delete_all([name for name in staged.names() if name != _CLEARED])


def finish(store: Store) -> None:
    """End the command that has mended the run, so that its repeat mends the run again."""
    if mending := store.revision.mending:
        settle(store)
        store.folder.delete_all(store.folder.names(mending.folder))


@contextmanager
def unless_mended(planner: Planner) -> Iterator[None]:
    """If the run is mended meanwhile, delete what this command may have written with old code."""
    try:
        yield
    except Overtaken:
        _withdraw(planner)
        raise
    _withdraw(planner)


def _withdraw(planner: Planner) -> None:
    store = Store(planner.folder.location)
    if (mending := store.revision.mending) and mending != planner.revision.mending:
        settle(store)
        parts = [(m, c.name) for c in planner.chunks for m in c.rows() if m in mending.methods]
        names = [file_name(view, *part) for view in get_args(View) for part in parts]
        store.folder.delete_all(names)
        for method in mending.methods:
            schemas = store.folder.each(store.schema, store.files("replications", method))
            replace_metrics(
                store.folder, {method: metrics_among(store.study, filter(None, schemas))}
            )
        raise Overtaken(store.folder)


def _digest(value: object) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()[:16]
