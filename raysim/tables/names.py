"""Matching the names of columns and items as people type them."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

from raysim.errors import RaysimError, listed, unknown


def folded(name: str) -> str:
    """`name` without the differences of letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def letters(name: str) -> str:
    """What `Student ID`, `student_id` and `Student.Id` have in common."""
    return re.sub(r"[\s._-]", "", name.casefold())


def positions(wanted: Iterable[str], names: Sequence[str]) -> list[int | None]:
    """Where each wanted name is: at its exact spelling, else at the only one that folds alike."""
    exact = {name: position for position, name in enumerate(names)}
    alike: dict[str, int | None] = {}
    for position, name in enumerate(map(folded, names)):
        alike[name] = None if name in alike else position
    return [exact.get(name, alike.get(folded(name))) for name in wanted]


def column_position(name: str, columns: Sequence[str]) -> int:
    """A data frame's columns may be numbers, and so may `name`."""
    (position,) = positions([str(name)], columns)
    if position is None:
        raise unknown("column", str(name), columns)
    return position


def usual_column(usual: Collection[str], columns: Sequence[str], flag: str) -> int:
    """The position of the one column with a usual name. Otherwise `flag` must name it."""
    found = [position for position, name in enumerate(columns) if letters(name) in usual]
    if len(found) != 1:
        candidates = [columns[position] for position in found] or filter(None, columns)
        raise RaysimError(
            f"A file with a row for each response needs {flag} to say which column that is. "
            f"Choose from: {listed(candidates, 20)}."
        )
    return found[0]
