"""Telling an item's categories from codes such as 9, and from columns that are not items.

Throughout, `seen[item, value]` says whether anyone gave that value to that item.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from raysim.errors import RaysimError
from raysim.tables.response_values import how_to_ignore, not_an_item, stray

LONGEST_USUAL_SCALE = 11
"""The categories of a rating from 0 to 10."""
LOWEST_USUAL_CODE = 7
"""Surveys and assessments mark refusals and omissions with 7, 8, 9, 97, 98 or 99."""

Seen = NDArray[np.bool_]


def check_categories(seen: Seen, items: Sequence[str], *, ordered: bool, long: bool) -> None:
    """Refuse the first value that is unlikely to be a category."""
    if seen.shape[1] <= 2:
        return
    counts = seen.sum(axis=1)
    crowded = np.flatnonzero(counts > max(LONGEST_USUAL_SCALE, 2 * np.median(counts)))
    if crowded.size and not long:
        largest = np.flatnonzero(seen[crowded[0]])[-1]
        raise not_an_item([items[j] for j in crowded.tolist()], largest, "an id, weight or total")
    if ordered:
        suspect = _beyond_a_gap(seen)
        problem = "which is apart from the other categories"
        remedy = "If it is a category, renumber the categories without gaps."
    else:
        low = _lower_binary_value(seen)
        suspect = seen.copy()
        suspect[:, low : low + 2] = False
        problem = f"but binary items here are scored {low} or {low + 1}"
        remedy = "If items have more categories, pass --itemtype graded or --itemtype gpcm."
    if suspect.any():
        # The largest value is the likeliest code, and the one that the user will recognise.
        value = np.flatnonzero(suspect.any(axis=0))[-1]
        name = items[int(suspect[:, value].argmax())]
        raise stray_in_item(name, value, problem, remedy, long=long)


def stray_in_item(name: str, value: object, problem: str, remedy: str, long: bool) -> RaysimError:
    if long:
        return stray(f"Item {name!r}", value, problem, remedy)
    return stray(f"Column {name!r}", value, problem, remedy, how_to_ignore(name))


def _lower_binary_value(seen: Seen) -> int:
    """1 if most items are scored 1 and 2, and otherwise 0. All items must be scored alike."""
    return int((seen[:, 2] & ~seen[:, 0]).sum() > seen[:, 0].sum())


def _beyond_a_gap(seen: Seen) -> Seen:
    """The values just above one that their item lacks, unless other items vouch for that one.

    An item may lack a category by chance. One other item that has it is evidence enough among
    low values, but it takes most items where the value above the gap could be a code.
    """
    users = seen.sum(axis=0)
    values = np.arange(1, seen.shape[1])
    needed = np.where(values < LOWEST_USUAL_CODE, 1, len(seen) // 2 + 1)
    doubtful = (users[:-1] < needed) & (values > max(1, int((users > 0).argmax())))
    suspect = np.zeros_like(seen)
    suspect[:, 1:] = seen[:, 1:] & ~seen[:, :-1] & doubtful
    return suspect
