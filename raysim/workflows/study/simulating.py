"""A study's data sets, exactly as a run generates them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from raysim.design.fingerprints import input_digests
from raysim.design.imports import own_frames
from raysim.design.loading import Source, load
from raysim.design.study import MOST_REPS
from raysim.errors import RaysimError, unknown
from raysim.tables.destinations import check_outputs, files_opened
from raysim.tables.writing import checked_destination, write
from raysim.workflows.study.data_tables import data_tables, truth_table

MOST_VALUES = 10**8


@dataclass(frozen=True)
class DataSet:
    cell: str
    frame: pd.DataFrame
    side_tables: Mapping[str, pd.DataFrame]
    """The data's further parts, and what its `side_tables()` offers, such as a map of the items."""
    truth: pd.DataFrame | None


def write_data_set(
    study: Source,
    path: Path,
    *,
    set: Mapping[str, Any] | None = None,
    rep: int = 1,
    reps: int | None = None,
    seed: int | None = None,
    truth: Path | None = None,
) -> tuple[DataSet, list[Path]]:
    """Write the data to `path`, and each side table beside it as STEM_NAME. Return their paths."""
    check_outputs([checked_destination(path), truth and checked_destination(truth)])
    with files_opened() as inputs:
        data = data_set(study, set=set, rep=rep, reps=reps, seed=seed, with_truth=bool(truth))
    beside = {
        path.with_stem(f"{path.stem}_{str(name).replace('/', '_')}"): table
        for name, table in data.side_tables.items()
    }
    check_outputs([path, truth, *beside], inputs)
    write(data.frame, path, beside)
    if truth and data.truth is not None:
        write(data.truth, truth)
    return data, list(beside)


def simulate(
    study: Source,
    *,
    set: Mapping[str, Any] | None = None,
    rep: int = 1,
    reps: int | None = None,
    seed: int | None = None,
    table: str | None = None,
) -> pd.DataFrame:
    """The data of one replication, or the side `table` of that name, or its `"truth"`.

    With `reps`, so many replications from `rep` on are stacked, and numbered in the column `rep`.
    A factor that is not in `set` takes its level in the study's `[simulate]` table, or else its
    first. The frame's `attrs["cell"]` names them all.
    """
    data = data_set(study, set=set, rep=rep, reps=reps, seed=seed, with_truth=table == "truth")
    tables = {"truth": data.truth, **data.side_tables}
    if (frame := data.frame if table is None else tables.get(table)) is None:
        raise unknown("table", str(table), tables)
    frame.attrs["cell"] = data.cell
    return frame


def data_set(
    study: Source,
    *,
    set: Mapping[str, Any] | None = None,
    rep: int = 1,
    reps: int | None = None,
    seed: int | None = None,
    with_truth: bool = False,
) -> DataSet:
    if reps is not None and reps < 1:
        raise RaysimError(f"reps must be at least 1, not {reps}.")
    numbers = range(rep, rep + (reps or 1))
    for number in rep, numbers[-1]:
        if not 1 <= number <= MOST_REPS:
            raise RaysimError(
                f"Replications count from 1 to {MOST_REPS:,}, so there is no {number}."
            )
    program, folder = load(study, set, seed=seed)
    if program.study.simulate:
        program, _ = load(study, {**program.study.simulate, **(set or {})}, seed=seed)
    design = program.study
    # This opens every declared input, which the generator may read without Python's knowledge.
    input_digests(design, folder or Path.cwd())
    for name in set or ():
        if name in design.factors and len(design.factors[name].levels) > 1:
            raise RaysimError(f"One data set has one level of {name}. Give only one.")
    cell = next(design.cells())
    generate, parts = (
        program.generator(cell),
        defaultdict[str | None, dict[int, pd.DataFrame]](dict),
    )
    for number in numbers:
        try:
            data, truth = generate(number)
            tables = data_tables(data)
        except RaysimError:
            raise
        except Exception as error:
            raise RaysimError(f"The generator failed:\n{own_frames(error)}") from None
        if len(numbers) * sum(table.size for table in tables.values()) > MOST_VALUES and reps:
            raise RaysimError(f"That is over {MOST_VALUES:,} values. Ask for fewer replications.")
        for name, table in tables.items():
            parts[name][number] = table.rename(columns=str)
        if with_truth:
            parts[None][number] = truth_table(truth)
    stacked = {name: _stacked(own) if reps else own[rep] for name, own in parts.items()}
    true, main = stacked.pop(None, None), stacked.pop(next(iter(stacked)))
    beside = {str(name): _with_labels(table) for name, table in stacked.items()}
    return DataSet(design.describe(cell), main, beside, true)


def _stacked(tables: Mapping[int, pd.DataFrame]) -> pd.DataFrame:
    whole = pd.concat([_with_labels(table) for table in tables.values()], ignore_index=True)
    numbers = np.repeat(list(tables), [len(table) for table in tables.values()])
    whole.insert(0, "replication" if "rep" in whole else "rep", numbers, allow_duplicates=True)
    return whole


def _with_labels(table: pd.DataFrame) -> pd.DataFrame:
    """A file has no index, so one with a name becomes a column."""
    return table.reset_index(allow_duplicates=True) if any(table.index.names) else table
