"""A table with the levels of some factors side by side, as papers print them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from raysim.errors import RaysimError, listed

MOST_COLUMNS = 2_000


def spread(frame: pd.DataFrame, labels: Sequence[str], across: Sequence[str]) -> pd.DataFrame:
    """A row for each combination of the other `labels`, and columns named (measure, levels).

    Rows keep their order. Levels are in the order of their categories, or else of the rows. A
    column that would be empty is left out.
    """
    if frame.duplicated(list(labels)).any():
        raise RaysimError(
            f"Several rows of this table have the same {listed(labels)}, so it can't be spread."
        )
    stub = [name for name in labels if name not in across]
    row = np.zeros(len(frame), int)
    if stub:
        row = np.asarray(frame.groupby(stub, sort=False, dropna=False).ngroup())
    is_ordered = [isinstance(frame[name].dtype, pd.CategoricalDtype) for name in across]
    codes = [
        pd.factorize(frame[name], sort=ordered, use_na_sentinel=False)[0]
        for name, ordered in zip(across, is_ordered, strict=True)
    ]
    parts = [part for _, part in frame.set_axis(row).groupby(codes)]
    measures = [name for name in frame if name not in labels]
    if len(parts) * len(measures) > MOST_COLUMNS:
        raise RaysimError(
            f"That would give {len(parts) * len(measures):,} columns, and the limit is "
            f"{MOST_COLUMNS:,}. Spread a factor with fewer levels, or choose fewer columns."
        )
    first = frame.set_axis(row).loc[~pd.Index(row).duplicated()]
    columns = {("", name): first[name] for name in stub}
    for name in measures:
        for part in parts:
            levels = ", ".join(part[list(across)].iloc[:1].astype("str").fillna("").iloc[0])
            # Whole numbers would turn into floats where a level has no row.
            column = part[name].astype("Int64") if part[name].dtype.kind in "iu" else part[name]
            if not (column.isna() | column.isin([""])).all():
                columns[str(name), levels] = column
    return pd.DataFrame(columns, first.index).reset_index(drop=True)
