"""The shares of persons who misfit and overfit, beside those that the model itself would give."""

import numpy as np
import pandas as pd

from raysim.irt.arrays import Floats
from raysim.irt.assessment.misfit import flags

EVERYONE = "everyone"
FLAGS = ["misfit", "overfit"]


def shares(
    zh: Floats, expected: pd.DataFrame, groups: pd.DataFrame, weights: Floats
) -> pd.DataFrame:
    """A row for everyone and for each group, over the persons who have a Zh."""
    known = np.isfinite(zh)
    flagged = pd.DataFrame(flags(zh), columns=FLAGS).join(
        expected.add_prefix("expected_").astype(float)
    )[known]
    everyone = (EVERYONE, pd.Series(EVERYONE, groups.index))
    tables = []
    for grouping, labels in (everyone, *groups.items()):
        grouped = flagged.mul(weights[known], axis=0).groupby(labels.array[known])
        totals = pd.Series(weights[known]).groupby(labels.array[known]).sum()
        table = grouped.sum().div(totals, axis=0)
        table = table.assign(n_persons=grouped.size(), grouping=str(grouping))
        tables.append(table.reset_index(names="group"))
    columns = ["grouping", "group", "n_persons", "misfit", "expected_misfit"]
    return pd.concat(tables)[[*columns, "overfit", "expected_overfit"]]
