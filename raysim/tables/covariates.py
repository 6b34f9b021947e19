"""The terms of a latent regression, from columns of numbers or of categories."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from raysim.errors import RaysimError, listed
from raysim.irt.arrays import Floats, Ints
from raysim.tables.names import positions
from raysim.tables.person_columns import PersonColumns

MOST_TERMS = 1000
# A covariate is centred if 0 lies this many SDs from its mean, as it does for a year of birth.
_FAR = 5.0
_COLLINEAR = 1e-4


class Term(NamedTuple):
    """The engine sees (x − `centre`) / `unit`. For a column of these `levels`, x is whether a
    person has `level`, and the first of them has no term."""

    column: str
    levels: tuple[str, ...] = ()
    level: str | None = None
    centre: float = 0.0
    unit: float = 1.0

    @property
    def name(self) -> str:
        return self.column if self.level is None else f"{self.column}[{self.level}]"


def terms_of(
    columns: PersonColumns, names: Sequence[str], groups: Ints | None
) -> tuple[tuple[Term, ...], Floats | None]:
    """With their `design_matrix`."""
    terms = []
    for name in names:
        levels = () if columns.is_numeric(name) else tuple(columns.levels(name)[0])
        terms += [Term(name, levels, level) for level in levels[1:] or levels] or [Term(name)]
    if len(terms) > min(MOST_TERMS, columns.is_needed.sum() / 2):
        raise RaysimError(
            f"The covariates make {len(terms):,} terms. A regression takes up to {MOST_TERMS:,}, "
            "and two persons for each. Leave out any column of ids or of free text."
        )
    if (matrix := design_matrix(columns, terms)) is None:
        return (), None
    needed = slice(None) if columns.is_needed.all() else columns.is_needed
    means = columns.is_needed @ matrix / columns.is_needed.sum()
    centred = matrix[needed] - means
    sds = np.sqrt(np.einsum("pc,pc->c", centred, centred) / len(centred))
    _refuse_collinear(centred, terms, None if groups is None else groups[needed])
    centres = means * (np.abs(means) > _FAR * sds) * [not term.levels for term in terms]
    matrix[needed] -= centres
    scaled = zip(terms, centres.tolist(), sds.tolist(), strict=True)
    return tuple(term._replace(centre=c, unit=sd) for term, c, sd in scaled), matrix / sds


def design_matrix(columns: PersonColumns, terms: Sequence[Term]) -> Floats | None:
    """[person, term], as the engine sees it."""
    if not terms:
        return None
    matrix, known = np.empty((len(terms), len(columns.ids))), {}
    for row, term in zip(matrix, terms, strict=True):
        if term.level is None:
            row[:] = columns.numbers(term.column)
        else:
            if term.column not in known:
                known[term.column] = places_among(columns, term.column, term.levels)
            row[:] = known[term.column] == term.levels.index(term.level)
        row[:] = (row - term.centre) * columns.is_needed / term.unit
    return np.ascontiguousarray(matrix.T)


def places_among(columns: PersonColumns, column: str, levels: Sequence[str]) -> Ints:
    """Each person's place among the levels that a fit knows."""
    found, codes = columns.levels(column)
    places = positions(found, levels)
    if strangers := [name for name, place in zip(found, places, strict=True) if place is None]:
        raise RaysimError(
            f"Column {column!r} holds {listed(strangers)}, but was fitted with {listed(levels)}. "
            "Spell them alike or, for new groups, fit these persons with --link."
        )
    return np.array(places or [0])[codes]


def _refuse_collinear(centred: Floats, terms: Sequence[Term], groups: Ints | None) -> None:
    """Name the first term that the earlier ones and the groups determine."""
    products = centred.T @ centred
    sizes = np.sqrt(products.diagonal())
    if groups is not None:
        sums = np.array([np.bincount(groups, column) for column in centred.T])
        products -= sums / np.bincount(groups) @ sums.T
    products /= np.outer(sizes, sizes).clip(1e-300)
    left = products.copy()
    for k, term in enumerate(terms):
        if left[k, k] > _COLLINEAR and np.ptp(centred[:, k]):
            left[k + 1 :, k + 1 :] -= np.outer(left[k + 1 :, k], left[k, k + 1 :] / left[k, k])
            continue
        shares = np.linalg.solve(products[:k, :k], products[:k, k])
        others = [terms[j].name for j in np.flatnonzero(np.abs(shares) > 0.01).tolist()]
        reason = f"follows from {listed(others)}" if others else "is the same within each group"
        reason = reason if np.ptp(centred[:, k]) else "is the same for everybody"
        raise RaysimError(
            f"The covariate {term.name} {reason}, so it is collinear and has no effect of its own. "
            f"Leave {term.column} out of --covariates."
        )
