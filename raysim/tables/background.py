"""The columns that describe persons: their groups, weights and covariates."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from raysim.errors import RaysimError, listed, unknown
from raysim.irt.arrays import Bools, Floats, Ints, Singles
from raysim.irt.data.replicates import Replicates
from raysim.irt.data.sample import Sample
from raysim.tables.covariates import Term, terms_of
from raysim.tables.labels import column_names
from raysim.tables.layout import Layout, as_tuple
from raysim.tables.names import column_position, folded, matching, positions
from raysim.tables.person_columns import PersonColumns
from raysim.tables.response_values import FREQUENCY_NAMES, given_numbers, shown

LEAST_IN_GROUP, MOST_GROUPS, MOST_REPLICATES = 10, 1000, 2000
MOST_COUNTED_CELLS = 10**8


@dataclass(frozen=True)
class Population:
    """What the columns held. The groups' names begin with the reference."""

    group: str | None = None
    groups: tuple[str, ...] = ()
    terms: tuple[Term, ...] = ()
    replicates: Replicates | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Background:
    """What the user says about the persons. Each field is the flag of the same name."""

    group: str | None = None
    reference: object = None
    weight: str | None = None
    replicate_weights: Sequence[str] = ()
    jackknife: Sequence[str] = ()
    replicate_factor: float | None = None
    covariates: Sequence[str] = ()
    frequency: str | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.default == ():
                object.__setattr__(self, field.name, as_tuple(getattr(self, field.name)))
        faults = {
            "--group names one column. To cross several, join them in one.": isinstance(
                self.group, list | tuple
            ),
            "--reference names one of the groups. Add --group COL.": self.reference is not None
            and self.group is None,
            "Replicate weights vary the full weights. Add --weight COL.": self.replicate_weights
            and self.weight is None,
            "Give --replicate-weights or --jackknife, not both.": self.replicate_weights
            and self.jackknife,
            "--weight takes sampling weights. For counts of persons, pass --frequency.": (
                folded(str(self.weight)) in FREQUENCY_NAMES
            ),
            "--jackknife takes two columns: the zone, and the half of it.": len(self.jackknife)
            not in (0, 2),
            "--replicate-factor takes a number above 0, with --replicate-weights.": (
                self.replicate_factor is not None
                and not (self.replicate_weights and self.replicate_factor > 0)
            ),
        }
        for message in compress(faults, faults.values()):
            raise RaysimError(message)

    @property
    def names(self) -> list[str]:
        """The columns, some perhaps as patterns."""
        named = self.group, self.weight, *self.jackknife, *self.replicate_weights, *self.covariates
        return [str(name) for name in (*named, self.frequency) if name is not None]

    def within(self, columns: Sequence[str]) -> "Background":
        """With the table's own spellings, and the names that the patterns match."""

        def one(name: object) -> Any:
            return None if name is None else columns[column_position(str(name), columns)]

        def several(patterns: Sequence[str], flag: str) -> list[str]:
            found = (matching([each], columns, flag, kind="column") for each in patterns)
            return list(dict.fromkeys(name for its in found for name in compress(columns, its)))

        weight = one(self.weight)
        replicates = several(self.replicate_weights, "--replicate-weights")
        return replace(
            self,
            group=one(self.group),
            weight=weight,
            frequency=one(self.frequency),
            replicate_weights=[name for name in replicates if name != weight] or replicates,
            jackknife=list(map(one, self.jackknife)),
            covariates=several(self.covariates, "--covariates"),
        )

    def by_person(self, frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
        """With each row as often as its frequency says."""
        if self.frequency is None:
            return frame
        columns = column_names(frame)
        if layout.id or layout.long_columns(columns):
            raise RaysimError("--frequency takes a wide table without ids. Leave out one of them.")
        counts = given_numbers(frame.iloc[:, columns.index(self.frequency)], ())
        most = MOST_COUNTED_CELLS // len(columns)
        if not ((counts >= 0).all() and 0 < counts.sum() <= most and not (counts % 1).any()):
            raise RaysimError(
                f"Column {self.frequency!r} must count each row's persons, in whole numbers that "
                f"sum to at most {most:,}. For sampling weights, pass --weight."
            )
        return frame.iloc[np.arange(len(frame)).repeat(counts.astype(int))].reset_index(drop=True)

    def read(
        self, frame: pd.DataFrame, layout: Layout, ids: "pd.Index[Any]", sample: Sample
    ) -> tuple[Sample, Population]:
        """A person without responses needs none of it."""
        columns = PersonColumns(frame, layout, ids, self.names, sample.lists.lengths > 0)
        names, groups = _groups(columns, self.group, self.reference)
        weights = self._weights(columns)
        if weights is not None and groups is not None:
            for name in compress(names, np.bincount(groups, weights) == 0):
                raise RaysimError(f"Group {name!r} has only weights of 0. Leave its rows out.")
        replicates = self._replicates(columns)
        terms, covariates = terms_of(columns, self.covariates, groups)
        notes = [
            f"{term.name} is counted from its mean, {term.centre:.6g}, since 0 lies far outside it."
            for term in terms
            if term.centre
        ]
        if replicates is not None:
            factors = dict.fromkeys(f"{factor:.3g}" for factor in replicates.factors if factor)
            notes.append(
                f"Errors come from {len(replicates.ratios)} replicates, whose squared deviations "
                f"count {listed(factors)} each."
            )
        sample = replace(sample, weights=weights, covariates=covariates, groups=groups)
        return sample, Population(self.group, names, terms, replicates, tuple(notes))

    def _weights(self, columns: PersonColumns) -> Floats | None:
        if self.weight is None:
            return columns.is_needed.astype(float) if self.jackknife else None
        weights = _weight(columns, self.weight)
        return np.asarray(weights * (columns.is_needed.sum() / weights.sum()))

    def _replicates(self, columns: PersonColumns) -> Replicates | None:
        if self.jackknife:
            (zones, zone), (halves, half) = (columns.levels(name) for name in self.jackknife)
            if len(halves) != 2 or len(zones) > MOST_REPLICATES // 2:
                raise RaysimError(
                    f"--jackknife takes up to {MOST_REPLICATES // 2:,} zones and then their two "
                    f"halves, but these columns have {len(zones):,} and {len(halves):,} values."
                )
            return Replicates.paired(zone, half)
        if not self.replicate_weights:
            return None
        if not 2 <= len(self.replicate_weights) <= MOST_REPLICATES:
            raise RaysimError(
                f"--replicate-weights takes 2 to {MOST_REPLICATES:,} columns, and matches "
                f"{listed(self.replicate_weights)}. Give them all, or a pattern such as 'rw*'."
            )
        full = _weight(columns, str(self.weight))
        ratios = np.ones((len(self.replicate_weights), len(full)), np.float32)
        for row, name in zip(ratios, self.replicate_weights, strict=True):
            np.divide(_weight(columns, name), full, row, where=full > 0, casting="same_kind")
        _check_ratios(ratios, full > 0, str(self.weight))
        return Replicates.of(ratios, self.replicate_factor)


def _groups(
    columns: PersonColumns, column: str | None, reference: object
) -> tuple[tuple[str, ...], Ints | None]:
    if column is None:
        return (), None
    names, groups = columns.levels(column)
    if not 2 <= len(names) <= MOST_GROUPS:
        raise RaysimError(
            f"--group takes 2 to {MOST_GROUPS:,} groups, and column {column!r} has "
            f"{listed(names, 3)}. Name another column, or for a number use --covariates."
        )
    sizes = np.bincount(groups[columns.is_needed])
    if small := [
        f"{shown(name)} ({n})" for name, n in zip(names, sizes, strict=True) if n < LEAST_IN_GROUP
    ]:
        raise RaysimError(
            f"A group needs {LEAST_IN_GROUP} persons with responses, and these have fewer: "
            f"{listed(small)}. Merge them with other groups, or leave their rows out."
        )
    if reference is None:
        return tuple(names), groups
    [first] = positions([str(reference).removesuffix(".0")], names)
    if first is None:
        raise unknown("reference group", str(reference), names)
    renumbered = np.where(groups == first, 0, groups + (groups < first))
    return (names[first], *names[:first], *names[first + 1 :]), renumbered


def _weight(columns: PersonColumns, name: str) -> Floats:
    weights = columns.numbers(name)
    if (weights < 0).any():
        raise RaysimError(
            f"Column {name!r} is negative for {columns.persons(weights < 0)}. "
            "Give everybody a weight of 0 or more."
        )
    if not weights.any():
        raise RaysimError(f"Column {name!r} is 0 for everybody. Name the column of weights.")
    return weights


def _check_ratios(ratios: Singles, counts: Bools, weight: str) -> None:
    """In every scheme a person's replicate weights average to about their full weight."""
    means = ratios.mean(axis=0)[counts]
    # A bootstrap's do so only on average, with a variance of 1 each.
    if np.median(np.abs(means - 1)) > min(0.1 + len(ratios) ** -0.5, 0.4):
        raise RaysimError(
            f"The replicate weights don't average to column {weight!r}. Name the full weight that "
            "they belong to or, if they are factors, multiply them by it."
        )
    if (ratios == 1).all():
        raise RaysimError(f"The replicate weights all equal {weight!r}. Name the right columns.")
