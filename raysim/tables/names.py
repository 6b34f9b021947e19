"""Matching the names of columns and items as people type them."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase

from raysim.errors import RaysimError, listed, unknown
from raysim.quoting import shell_word


def folded(name: str) -> str:
    """`name` without the differences of letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def letters(name: str) -> str:
    """What `Student ID`, `student_id` and `Student.Id` have in common."""
    return re.sub(r"[\s._-]", "", name.casefold())


def positions(wanted: Iterable[str], names: Sequence[str]) -> list[int | None]:
    """Where each wanted name is: at its exact spelling, else at the only one that folds alike."""
    exact = {name: position for position, name in enumerate(names)}
    wanted, alike = list(wanted), dict[str, int | None]()
    if exact.keys() >= set(wanted):
        return [exact[name] for name in wanted]
    for position, name in enumerate(map(folded, names)):
        alike[name] = None if name in alike else position
    return [exact.get(name, alike.get(folded(name))) for name in wanted]


def column_position(name: str, columns: Sequence[str]) -> int:
    """A data frame's columns may be numbers, and so may `name`."""
    (position,) = positions([str(name)], columns)
    if position is None:
        raise unknown("column", str(name), columns)
    return position


def matching(
    patterns: Collection[str],
    names: Sequence[str],
    flag: str,
    *,
    lenient: bool = False,
    kind: str = "item",
) -> list[bool]:
    """Whether each name is one of `patterns`, or fits one with * and ? in any letter case.

    Every pattern must match some name or, if `lenient`, any one must.
    """
    chosen = [False] * len(names)
    for pattern in map(str, patterns):
        found = [at for at in positions([pattern], names) if at is not None] or [
            at for at, name in enumerate(names) if fnmatchcase(folded(name), folded(pattern))
        ]
        if not found and not lenient:
            raise RaysimError(f"{flag} matches nothing. {unknown(kind, pattern, names)}")
        for at in found:
            chosen[at] = True
    if patterns and not any(chosen):
        raise RaysimError(f"{flag} {listed(patterns)} matches none of {listed(names)}.")
    return chosen


def one_of(kind: str, names: Sequence[str], wanted: str | None) -> str:
    """The sheet or table that --sheet names, or else a file's only one."""
    if wanted is not None:
        (position,) = positions([wanted], names)
        if position is None:
            raise unknown(kind, wanted, names)
        return names[position]
    if len(names) > 1:
        raise RaysimError(
            f"it has the {kind}s {listed(names)}. Choose one with --sheet, or save it alone."
        )
    if not names:
        raise RaysimError("it is empty.")
    return names[0]


def as_argument(values: Iterable[object]) -> str:
    """Names or codes as a flag takes them."""
    cells = io.StringIO()
    csv.writer(cells, lineterminator="").writerow(values)
    return shell_word(cells.getvalue())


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
