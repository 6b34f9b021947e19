"""Putting each threshold in the column of its category, where a model lacks some categories."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from raysim.irt.arrays import Bools
from raysim.irt.model.model import Model
from raysim.irt.model.unused import null_rows
from raysim.tables.scales import Scale
from raysim.workflows.fit.estimates import Arrangement, by_step


def kept_values(scales: Sequence[Scale], rows: Bools) -> list[Scale]:
    """Of each scale, the values whose rows a model has kept."""
    kept = iter(rows.tolist())
    return [tuple(value for value in scale if next(kept)) for scale in scales]


def by_category(model: Model, scales: Sequence[Scale], categories: Sequence[Scale]) -> Arrangement:
    """`categories` are those values of each item's scale that the model has."""
    items, is_null = model.items, null_rows(model)
    if list(scales) == list(categories) and not is_null.any():
        return lambda table: table
    places = np.array(
        [s.index(v) for s, kept in zip(scales, categories, strict=True) for v in kept]
    )
    has_step = items.category_of_row > 0
    # A partial credit step leads from one category to the next, so it needs both.
    rows = {
        "intercept": has_step & ~is_null,
        "difficulty": has_step & ~is_null & ~np.roll(is_null, 1),
    }

    def arrange(table: pd.DataFrame) -> pd.DataFrame:
        for stem, kept in rows.items():
            names = by_step(stem, int(items.categories.max()) - 1)
            if names[0] not in table:
                continue
            item, values = (
                items.item_of_row[kept],
                np.full((len(items), max(map(len, scales)) - 1), np.nan),
            )
            values[item, places[kept] - 1] = table[names].to_numpy()[
                item, items.category_of_row[kept] - 1
            ]
            steps = pd.DataFrame(values, table.index, by_step(stem, values.shape[1]))
            start = list(table.columns).index(names[0])
            parts = table.iloc[:, :start], steps, table.iloc[:, start + len(names) :]
            table = pd.concat(parts, axis=1)
        return table

    return arrange
