"""From a table, wide or long, to checked responses as arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from raysim.errors import RaysimError, listed
from raysim.tables.categories import place
from raysim.tables.key import Choices
from raysim.tables.labels import refuse_repeats
from raysim.tables.layout import Layout
from raysim.tables.names import as_argument, matching, positions
from raysim.tables.response_values import MISSING, stray
from raysim.tables.rows import rows_at_fault
from raysim.tables.scales import Scale, declared_scale, scales_of
from raysim.tables.values import Codes, Given, LongCodes, read_values


@dataclass(frozen=True)
class Responses:
    """Responses coded from 0: code k of item j stands for the value `scales[j][k]`.

    `codes` is persons × items with -1 for no response if the table was wide. `ids` carries the
    id column's name; without an id column it is the table's index. `left_out` names the items
    that nobody answered or everybody answered alike.
    """

    ids: "pd.Index[Any]"
    items: tuple[str, ...]
    scales: tuple[Scale, ...]
    codes: Codes | LongCodes
    left_out: tuple[str, ...] = ()
    choices: Choices | None = None


class Expected(NamedTuple):
    """Whether an item may have more than two categories, and its scale if that is declared."""

    ordered: bool
    scale: Scale = ()


def code_responses(
    frame: pd.DataFrame,
    layout: Layout | None = None,
    *,
    expected: Callable[[Sequence[str]], Sequence[Expected]],
) -> Responses:
    """Responses to fit. `expected` says what is known of each of the items that the table has."""
    layout = layout or Layout()
    common = declared_scale(layout.scale) if layout.scale else ()
    with rows_at_fault(frame, layout.drop_rows):
        given = read_values(frame, layout)
        items, known = given.items, expected(given.items)
        is_ordered = np.array([each.ordered for each in known])
        # In a test that mixes types, --scale is that of the ordered items.
        is_mixed = is_ordered.any()
        declared = [
            each.scale or (common if each.ordered or not is_mixed else ()) for each in known
        ]
        scales = scales_of(
            given, is_ordered, declared, matching(layout.reverse, items, "--reverse")
        )
    varies = given.seen.sum(axis=1) > 1
    if not varies.any():
        raise RaysimError("There is nothing to fit: no item has two different responses.")
    target = np.where(varies, varies.cumsum() - 1, -1)
    return Responses(
        ids=given.ids,
        items=tuple(compress(items, varies)),
        scales=tuple(compress(scales, varies)),
        codes=given.coded(target, int(varies.sum()), _codes(given, scales, scales)),
        left_out=tuple(compress(items, ~varies)),
        choices=given.choices,
    )


def code_as_fitted(
    frame: pd.DataFrame,
    layout: Layout | None = None,
    *,
    items: Sequence[str],
    scales: Sequence[Scale],
    categories: Sequence[Scale],
    left_out: Sequence[str] = (),
) -> Responses:
    """Responses to score with a fit that has these items. The table may lack some of them.

    A value of an item's scale that is none of its `categories` counts as the nearest of those.
    """
    layout = layout or Layout()
    if layout.reverse or layout.scale:
        raise RaysimError("A fit knows its items' scales. Leave out --reverse and --scale.")
    with rows_at_fault(frame, layout.drop_rows):
        given = read_values(frame, layout, lenient=True)
        found = positions(given.items, [*items, *left_out])
        if strangers := [name for name, at in zip(given.items, found, strict=True) if at is None]:
            raise RaysimError(
                f"The fit has no items named {listed(strangers)}. Name them as the fit does "
                f"({listed(items)}), or pass --ignore {as_argument(strangers[:20])}."
            )
        target = np.array(found)
        target[target >= len(items)] = -1
        refuse_repeats([items[j] for j in target if j >= 0], "Several columns stand for the items")
        allowed, kept = ([of[j] if j >= 0 else () for j in target] for of in (scales, categories))
        codes = _codes(given, allowed, kept)
        if (unknown := given.seen & (codes == MISSING) & (target >= 0)[:, None]).any():
            source, above = np.argwhere(unknown)[0]
            raise _not_fitted(given, source, above + given.lowest, allowed[source], scales)
    coded = given.coded(target, len(items), codes)
    return Responses(given.ids, tuple(items), tuple(categories), coded, tuple(left_out))


def _codes(given: Given, scales: Sequence[Scale], categories: Sequence[Scale]) -> Codes:
    """[item, value]: the code of the nearest category, or MISSING for a value off the scale."""
    values = range(given.lowest, given.lowest + given.seen.shape[1])

    def row(scale: Scale, kept: Scale) -> list[int]:
        nearest = {v: min(kept, key=lambda k: (abs(k - v), k)) for v in scale if v not in kept}
        return [kept.index(nearest.get(v, v)) if v in scale else MISSING for v in values]

    kinds = list(zip(scales, categories, strict=True))
    rows = {kind: row(*kind) for kind in set(kinds)}
    return np.array([rows[kind] for kind in kinds], np.int8)


def _not_fitted(
    given: Given, item: int, value: int, scale: Scale, scales: Sequence[Scale]
) -> RaysimError:
    where = place(given, given.items[item])
    problem = f"but it was fitted with the values {listed(scale, 12)}"
    remedy = "If it is a category, fit again and declare it with --scale."
    if any(value in other for other in scales):
        return RaysimError(f"{where} holds {value}, {problem}. {remedy}")
    return stray(where, value, problem, remedy)
