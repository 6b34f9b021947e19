"""A page's table in the shape that a paper wants: some rows, some columns, levels side by side."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from raysim.errors import RaysimError, listed
from raysim.report.blocks import Table
from raysim.report.choosing import Names, Show, described, each_meant, narrowed
from raysim.tables.readable import is_numeric
from raysim.tables.spreading import spread

Columns = str | Sequence[str] | None

_MCSE = " (MCSE)"
_OF_MEASURES = ("outcome", "measure")
"""Selectors of figures. In a table that has measures as columns, they choose those."""


def label_columns(table: Table) -> list[str]:
    """The columns that say what a row is about: selectors, and the words that a row begins with."""
    leading = []
    for name, column in table.rows.iloc[:, :-1].items():
        is_level = isinstance(column.dtype, pd.CategoricalDtype)
        if not is_level and (column.dtype.kind != "O" or is_numeric(column)):
            break
        leading.append(name)
    return [str(name) for name in table.rows if name in leading or name in table.selectors]


@dataclass(frozen=True)
class Shape:
    """The arguments of `Page.table`."""

    show: Show
    columns: Columns
    across: Columns
    mcse: bool
    names: Names

    def applied(self, table: Table, *, numbers: bool) -> pd.DataFrame:
        exact = table.rows if table.numbers is None else table.numbers
        rows, labels, kept = self._chosen(table, exact if numbers else table.rows)
        notes = [table.caption, described(kept)]
        if not self.mcse:
            errors = self._chosen(table, exact)[0].filter(like=_MCSE).max().dropna()
            if not errors.empty:
                rows, notes[0] = _without_mcse(rows, errors)
        spanned = each_meant("factor", self.across, labels, self.names) if self.across else []
        fixed = [name for name in labels if len(kept.get(name, ())) == 1 and name not in spanned]
        rows, labels = rows.drop(columns=fixed), [name for name in labels if name not in fixed]
        if spanned:
            rows = spread(rows, labels, spanned)
            notes.append(f"Columns: {listed(spanned)}.")
        rows = rows.reset_index(drop=True)
        rows.attrs = {"note": " ".join(filter(None, notes)), "panels": list(table.selectors)}
        return rows

    def _chosen(
        self, table: Table, rows: pd.DataFrame
    ) -> tuple[pd.DataFrame, list[str], dict[str, list[str]]]:
        """The rows and columns that are asked for, their labels, and what `show` leaves of each."""
        labels = [name for name in label_columns(table) if name in rows]
        show, wanted = dict(self.show), [self.columns] if self.columns else []
        if "Outcome" not in labels:
            wanted += [show.pop(key) for key in self.show if key.lower() in _OF_MEASURES]
        rows, kept = narrowed(rows, {name: name for name in labels}, show, self.names)
        if not wanted:
            return rows, labels, kept
        try:
            own = each_meant("column", wanted, list(rows.columns), self.names)
        except RaysimError:
            if table.subject is None:
                raise
            rows = _by_subject(rows, labels, table.subject)
            labels.remove(table.subject)
            own = each_meant("column", wanted, list(rows.columns), self.names)
        values = [n for word in own for n in (word, word + _MCSE) if n in rows and n not in labels]
        rows = rows[list(dict.fromkeys([*labels, *values]))]
        is_empty = (rows[values].isna() | rows[values].isin([""])).all(axis=1)
        return rows if is_empty.all() else rows[~is_empty], labels, kept


def _by_subject(rows: pd.DataFrame, labels: Sequence[str], subject: str) -> pd.DataFrame:
    """With columns such as `Bias, slope` in place of a row for each subject."""
    others = [name for name in labels if name != subject]
    # Counts are the same for every subject, and need no column for each.
    counts = rows.drop(columns=list(labels)).select_dtypes("integer").columns.tolist()
    wide = spread(rows, [*others, *counts, subject], [subject])
    names = [
        f"{name.removesuffix(_MCSE)}, {level}" + _MCSE * name.endswith(_MCSE) if name else level
        for name, level in map(tuple, wide.columns)
    ]
    return wide.set_axis(names, axis=1)


def _without_mcse(rows: pd.DataFrame, largest: "pd.Series[float]") -> tuple[pd.DataFrame, str]:
    """The values alone, and a sentence on their MCSEs. `largest` has those of each MCSE column."""
    bounds = []
    for column, error in largest.items():
        name = str(column).removesuffix(_MCSE)
        bounds.append(f"{error:.2g} ({name})")
        if column in rows:
            rows = rows.drop(columns=column)
        else:
            rows = rows.assign(**{name: rows[name].str.replace(r" \(.*\)", "", regex=True)})
    return rows, f"The largest Monte Carlo standard errors are {'; '.join(bounds)}."
