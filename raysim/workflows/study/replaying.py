"""One replication of a run again, in this process, where a debugger can reach it."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from raysim.design.fingerprints import fingerprints, has_changed, input_digests
from raysim.design.imports import study_modules
from raysim.design.overrides import chosen_cell, method_names
from raysim.design.program import Program
from raysim.errors import RaysimError
from raysim.interface import Public
from raysim.runner.isolation import NO_MEMORY
from raysim.runner.outcomes import Outcome
from raysim.runner.replication import Replicator
from raysim.runner.rows import tables
from raysim.store.reading import Store
from raysim.store.records import Span


@dataclass(frozen=True)
class Replay(metaclass=Public):
    """The replication's rows as a run would store them now."""

    replications: pd.DataFrame
    estimates: pd.DataFrame
    errors: dict[str, BaseException]
    """What each failed method raised. Raise it again to hand its frames to a debugger."""
    changed: list[str]
    """The parts of the code that are no longer those of the run."""


def replay(
    run: str | os.PathLike[str],
    *,
    set: Mapping[str, Any] | None = None,
    rep: int,
    methods: Sequence[str] | None = None,
    code: str | os.PathLike[str] | None = None,
) -> Replay:
    """Compute replication `rep` of the cell that `set` names, with the code as it is now.

    Nothing is written. `code` is the folder of the study's modules, if they have moved.
    """
    store = Store(run)
    revision, study = store.revision, store.study
    cell = chosen_cell(study, set or {})
    last = dict(revision.counts).get(cell, study.reps)
    if not 1 <= rep <= last:
        raise RaysimError(f"This cell has replications 1 to {last:,}, so there is no {rep}.")
    names = method_names(study, [methods] if isinstance(methods, str) else methods or study.methods)
    study = study.only(names)
    folder = code_folder(code, revision.code_folder)
    # The study's relative paths start where they did in the run, unless the study has moved.
    start = revision.working_folder
    study_modules.use(folder, start if start and code is None and Path(start).is_dir() else None)

    raised: list[BaseException] = []
    replicator = Replicator(Program(study), on_error=raised.append)
    errors, rows = {}, []
    for name in names:
        span = Span(cell, (name,), rep, rep + 1)
        try:
            [outcomes] = replicator.outcomes(span)
        except MemoryError as error:
            outcomes = [Outcome("crashed", None, NO_MEMORY)]
            raised.append(error.__cause__ or error)
        rows.append([table.to_pandas() for table in tables(study, name, [span], outcomes)[:2]])
        if raised:
            errors[name] = raised.pop()
    replications, estimates = (
        pd.concat(part, ignore_index=True) for part in zip(*rows, strict=True)
    )
    now = fingerprints(study, folder)
    with suppress(RaysimError):  # The replication has failed too if it needed a missing input.
        now |= input_digests(study, folder or Path.cwd())
    changed = [part for part in now if has_changed(revision.fingerprints.get(part, ""), now[part])]
    return Replay(replications, estimates, errors, changed)


def code_folder(given: str | os.PathLike[str] | None, recorded: str | None) -> Path | None:
    if given is not None:
        path = Path(given).expanduser().resolve()
        if not path.exists():
            raise RaysimError(f"There is no {given}. Give the folder of the study's modules.")
        return path if path.is_dir() else path.parent
    if recorded and not Path(recorded).is_dir():
        raise RaysimError(f"The study's modules were in {recorded}. Give their folder with --code.")
    return Path(recorded) if recorded else None
