"""One value for each person from a column of a table, wide or long."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from raysim.errors import RaysimError, listed
from raysim.irt.arrays import Bools, Floats, Ints
from raysim.tables.column_types import BLANKS, ERRORS
from raysim.tables.labels import column_names
from raysim.tables.layout import Layout
from raysim.tables.names import column_position, folded
from raysim.tables.response_values import given_numbers, number, shown

_MOST_NUMERIC_LABELS = 20


class PersonColumns:
    """The named columns, with a row for each of the `ids`. Some persons' values are needed."""

    def __init__(
        self,
        frame: pd.DataFrame,
        layout: Layout,
        ids: "pd.Index[Any]",
        names: Sequence[str],
        is_needed: Bools,
    ) -> None:
        self.ids, self.is_needed, self._missing = ids, is_needed, layout.missing
        columns = column_names(frame)
        labels = frame.columns.tolist()
        self._cells = {name: frame[labels[column_position(name, columns)]] for name in names}
        if len(frame) > len(ids):
            person = (layout.long_columns(columns) or [column_position(str(layout.id), columns)])[0]
            owner = pd.factorize(frame.iloc[:, person])[0]
            self._cells = {
                name: self._once(name, cells, owner) for name, cells in self._cells.items()
            }

    def labels(self, name: str) -> tuple[list[str], Ints]:
        """The distinct values in sorted order, and each person's place among them or −1.

        Those that differ only in letter case or spacing take the first spelling.
        """
        cells = self._cells[name]
        index, distinct = pd.factorize(cells)
        texts = [str(value).strip() for value in distinct.tolist()]
        if cells.dtype.kind == "f":  # Beside a blank, the group 1 is held as 1.0.
            texts = [text.removesuffix(".0") for text in texts]
        # Among two-letter codes, NA is Namibia or North America.
        are_codes = all(len(text) == 2 and text.isupper() for text in texts)
        blanks = {*BLANKS, *map(folded, ERRORS)} - {"na" if are_codes else None}
        is_used = np.bincount(index[self.is_needed] + 1, minlength=len(texts) + 1)[1:] > 0
        spellings: dict[str, str] = {}
        for text, used in zip(texts, is_used.tolist(), strict=True):
            if used and folded(text) not in blanks:
                spellings.setdefault(folded(text), text)
        are_numbers = all(np.isfinite(number(key)) for key in spellings)
        keys = sorted(spellings, key=number if are_numbers else None)
        places = {key: place for place, key in enumerate(keys)}
        codes = np.array([*(places.get(folded(text), -1) for text in texts), -1])
        return [spellings[key] for key in keys], codes[index]

    def levels(self, name: str) -> tuple[list[str], Ints]:
        """As `labels`, where everybody needs one."""
        levels, codes = self.labels(name)
        self._refuse_gaps(name, codes < 0)
        return levels, np.maximum(codes, 0)

    def is_numeric(self, name: str) -> bool:
        """Whether most of its cells are numbers, or it has many values like $12.50 or 7 %."""
        cells = self._cells[name]
        if cells.dtype.kind in "biuf":
            return True
        values = given_numbers(cells, ())
        if np.isfinite(values).sum() >= np.isinf(values).sum():
            return True
        distinct = cells.dropna().drop_duplicates().astype("str")
        return bool(distinct.str.fullmatch(r"\W*\d[\d\W]*").sum() > _MOST_NUMERIC_LABELS)

    def numbers(self, name: str) -> Floats:
        """With 0 where none is needed."""
        values = given_numbers(self._cells[name], ())
        if (words := np.isinf(values) & self.is_needed).any():
            raise RaysimError(
                f"Column {name!r} holds {shown(self._cells[name].iloc[words.argmax()])} for "
                f"{self.persons(words)}. Give everybody a number there."
            )
        self._refuse_gaps(name, np.isnan(values))
        values = np.where(self.is_needed, values, 0)
        self._refuse_codes(name, values)
        return values

    def persons(self, chosen: Bools) -> str:
        """For a message: how many, and which."""
        if self.ids.name is None and self.ids.dtype.kind in "iu":
            which = f"in row {listed(np.flatnonzero(chosen)[:3] + 1)}"
        else:
            which = listed(self.ids[chosen][:3])
        count = chosen.sum()
        return f"{count:,} person{'s' * int(count > 1)} ({which}{', …' * int(count > 3)})"

    def _refuse_gaps(self, name: str, is_empty: Bools) -> None:
        if (lacking := is_empty & self.is_needed).any():
            raise RaysimError(
                f"Column {name!r} is empty for {self.persons(lacking)}. Nobody is left out for "
                "that, so fill it in, or take those rows out of the table."
            )

    def _refuse_codes(self, name: str, values: Floats) -> None:
        """A code of --missing may be a real value here, unless it is far from all others."""
        for code in (number(str(code)) for code in self._missing):
            is_code = (values == code) & self.is_needed
            others = values[self.is_needed & ~is_code]
            if is_code.any() and len(others) and np.abs(others - code).min() > np.ptp(others) / 2:
                raise RaysimError(
                    f"Column {name!r} holds the missing code {code:g} for {self.persons(is_code)}. "
                    "Fill it in, or take those rows out of the table."
                )

    def _once(self, name: str, cells: "pd.Series[Any]", owner: Ints) -> "pd.Series[Any]":
        """Each person's first value. The others may differ from it in letter case or spacing."""
        cells, owner = cells[owner >= 0], owner[owner >= 0]
        index, distinct = pd.factorize(cells)
        alike = pd.factorize(pd.Index([folded(str(value)) for value in distinct.tolist()]))[0]
        values = pd.Series(np.append(alike, np.nan)[index])
        if (several := values.groupby(owner).nunique().to_numpy() > 1).any():
            raise RaysimError(
                f"Column {name!r} differs among the rows of {self.persons(several)}. "
                "Give each person one value."
            )
        return cells.groupby(owner).first()
