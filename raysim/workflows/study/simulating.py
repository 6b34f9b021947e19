"""One of a study's data sets, exactly as a run generates it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from raysim.design.fingerprints import input_digests
from raysim.design.imports import own_frames
from raysim.design.loading import Source, load
from raysim.design.study import MOST_REPS
from raysim.errors import RaysimError, unknown
from raysim.tables.destinations import check_outputs, files_opened
from raysim.tables.writing import checked_destination, write


@dataclass(frozen=True)
class DataSet:
    cell: str
    frame: pd.DataFrame
    side_tables: Mapping[str, pd.DataFrame]
    """What the data's own `side_tables()` offers, such as a map of the items."""


def write_data_set(
    study: Source,
    path: Path,
    *,
    set: Mapping[str, Any] | None = None,
    rep: int = 1,
    seed: int | None = None,
) -> tuple[DataSet, list[Path]]:
    """Write the data to `path`, and each side table beside it as STEM_NAME. Return their paths."""
    check_outputs([checked_destination(path)])
    with files_opened() as inputs:
        data = data_set(study, set=set, rep=rep, seed=seed)
        # This opens every declared input, which the generator may read without Python's knowledge.
        program, folder = load(study, set, seed=seed)
        input_digests(program.study, folder or Path.cwd())
    beside = {
        path.with_stem(f"{path.stem}_{str(name).replace('/', '_')}"): table
        for name, table in data.side_tables.items()
    }
    check_outputs([path, *beside], inputs)
    write(data.frame, path, beside)
    return data, list(beside)


def simulate(
    study: Source,
    *,
    set: Mapping[str, Any] | None = None,
    rep: int = 1,
    seed: int | None = None,
    table: str | None = None,
) -> pd.DataFrame:
    """The data of one replication, or the side `table` of that name.

    A factor that is not in `set` takes its level in the study's `[simulate]` table, or else its
    first. The frame's `attrs["cell"]` names them all.
    """
    data = data_set(study, set=set, rep=rep, seed=seed)
    if table is not None and table not in data.side_tables:
        raise unknown("table", table, data.side_tables)
    frame = data.frame if table is None else data.side_tables[table]
    frame.attrs["cell"] = data.cell
    return frame


def data_set(
    study: Source, *, set: Mapping[str, Any] | None = None, rep: int = 1, seed: int | None = None
) -> DataSet:
    if not 1 <= rep <= MOST_REPS:
        raise RaysimError(f"Replications count from 1 to {MOST_REPS:,}, so there is no {rep}.")
    program, _ = load(study, set, seed=seed)
    if program.study.simulate:
        program, _ = load(study, {**program.study.simulate, **(set or {})}, seed=seed)
    design = program.study
    for name in set or ():
        if name in design.factors and len(design.factors[name].levels) > 1:
            raise RaysimError(f"One data set has one level of {name}. Give only one.")
    cell = next(design.cells())
    try:
        data, _ = program.generator(cell)(rep)
        side_tables = data.side_tables() if hasattr(type(data), "side_tables") else {}
    except Exception as error:
        raise RaysimError(f"The generator failed:\n{own_frames(error)}") from None
    try:
        frame: pd.DataFrame = data.to_frame() if hasattr(data, "to_frame") else pd.DataFrame(data)
    except (TypeError, ValueError):
        raise RaysimError(
            f"The generator's data, of type {type(data).__name__}, is not a table. "
            "Return a DataFrame, an array, or an object with a `to_frame` method."
        ) from None
    return DataSet(design.describe(cell), frame.rename(columns=str), side_tables)
