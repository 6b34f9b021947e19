"""A log's column of skills, whose cells may name none, one or several."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from raysim.errors import RaysimError
from raysim.tables.column_types import whole_as_integers
from raysim.tables.names import folded

MOST_IN_A_ROW = 20
_SEPARATOR = re.compile(r"~~|[;|]")


def skill_codes(column: "pd.Series[Any]") -> tuple[NDArray[np.int32], tuple[tuple[str, ...], ...]]:
    """Each row's position among the sets of skills, and those sets.

    Names that differ only in letter case or spacing are one skill, under its first spelling.
    """
    if column.dtype == object:
        column = column.map(lambda cell: ";".join(map(str, cell)) if np.ndim(cell) else cell)
    codes, cells = pd.factorize(column)
    spellings: dict[str, str] = {}
    sets = []
    for cell in whole_as_integers(pd.Series(cells)).tolist():
        names = filter(None, map(str.strip, _SEPARATOR.split(str(cell))))
        sets.append(tuple(dict.fromkeys(spellings.setdefault(folded(x), x) for x in names)))
    if (most := max(map(len, sets), default=0)) > MOST_IN_A_ROW:
        raise RaysimError(
            f"A cell of column {column.name!r} names {most} skills, and a row may have "
            f"{MOST_IN_A_ROW}. Check --skill, or keep each row's main skills."
        )
    return np.where(codes < 0, len(sets), codes).astype(np.int32), (*sets, ())
