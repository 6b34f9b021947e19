"""One of a study's data sets, exactly as a run generates it."""

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from raysim.design.imports import own_frames
from raysim.design.loading import load
from raysim.design.seeds import Streams, stream_key
from raysim.design.study import MOST_REPS
from raysim.errors import RaysimError


def simulate(
    study: str | os.PathLike[str],
    *,
    set: Mapping[str, Any] | None = None,
    rep: int = 1,
    seed: int | None = None,
) -> pd.DataFrame:
    """The data of one replication. A factor that is not in `set` takes its first level.

    The frame's `attrs["cell"]` names the levels.
    """
    if not 1 <= rep <= MOST_REPS:
        raise RaysimError(f"Replications count from 1 to {MOST_REPS:,}, so there is no {rep}.")
    program, _ = load(study, set, seed=seed)
    design = program.study
    for name in set or ():
        if name in design.factors and len(design.factors[name].levels) > 1:
            raise RaysimError(f"One data set has one level of {name}. Give only one.")
    cell = next(design.cells())
    rng = Streams().at(stream_key(design.seed, design.values(cell)), rep)
    try:
        data, _ = program.generate(program.cell(cell), rng)
    except Exception as error:
        raise RaysimError(f"The generator failed:\n{own_frames(error)}") from None
    try:
        frame: pd.DataFrame = data.to_frame() if hasattr(data, "to_frame") else pd.DataFrame(data)
    except (TypeError, ValueError):
        raise RaysimError(
            f"The generator's data, of type {type(data).__name__}, is not a table. "
            "Return a DataFrame, an array, or an object with a `to_frame` method."
        ) from None
    frame = frame.rename(columns=str)
    frame.attrs["cell"] = design.describe(cell)
    return frame
