"""Categories that nobody chose.

Where nothing else determines the parameter of such a category, the likelihood is highest when its
probability is 0. That is the model without it, or for partial credit in the middle of a scale, one
in which it keeps its score and has the intercept `NEVER`.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Bools, Ints
from raysim.irt.data.sample import Sample
from raysim.irt.model.items import Items
from raysim.irt.model.model import Model

NEVER = -200.0


class Used(NamedTuple):
    """A model and its sample, with the `rows` that remain of those that they had."""

    model: Model
    sample: Sample
    rows: Bools


def without_unused(model: Model, sample: Sample) -> Used:
    """A category stays if its intercept is fixed, has a prior, or is tied to that of a used one."""
    items, table, is_seen = model.items, model.table, sample.counts > 0
    if is_seen.all():
        return Used(model, sample, np.ones(len(is_seen), bool))
    entry = _intercepts(model)
    # The lowest category has no intercept of its own, and shares the next one's.
    kin = 2 * table.ties[entry] + (items.category_of_row == 0)
    is_known = (
        np.isin(kin, kin[is_seen]) | ~table.is_free[entry] | (table.prior_precision[entry] > 0)
    )
    below, above = _known_around(items, is_known)
    has_scores = items.each([kind.canonical for kind in items.types])[items.item_of_row]
    is_null = ~is_known & below & above & has_scores
    kept = is_known | is_null
    table = table.fixed(model.entries.by_group(model.entries.numbers)[:, entry[is_null]], NEVER)

    categories = np.add.reduceat(kept, items.rows.first[:-1], dtype=np.int32)
    fewer = Items.of(items.names, items.type_names, categories, items.pattern)
    old = model.entries
    new = replace(old, items=fewer)
    views = old.slopes, old.own, old.means, old.sds, old.angles, old.regression
    slopes, own, *population = (view(old.numbers) for view in views)
    own = own[:, : fewer.n_own].copy()
    steps = fewer.category_of_row > 0
    own[fewer.item_of_row[steps], fewer.category_of_row[steps] - 1] = entry[kept][steps]
    source = new.column(slopes, own, *population) + len(old.of_group) * new.group
    table = table.rearranged(new, np.where(new.kind >= 0, source, -1))
    return Used(model.having(table), sample.renumbered(kept.cumsum() - 1, categories), kept)


def null_rows(model: Model) -> Bools:
    """The categories that have no probability."""
    return np.asarray(
        (model.values[_intercepts(model)] == NEVER) & (model.items.category_of_row > 0)
    )


def _intercepts(model: Model) -> Ints:
    """Each row's entry."""
    items, entries = model.items, model.entries
    return entries.own(entries.numbers)[items.item_of_row, np.maximum(items.category_of_row - 1, 0)]


def _known_around(items: Items, is_known: Bools) -> tuple[Bools, Bools]:
    """Whether each row's item has a known category at or below it, and one above it."""
    running = np.append(0, is_known.cumsum())
    start, end = (
        running[rows][items.item_of_row] for rows in (items.rows.first[:-1], items.rows.first[1:])
    )
    return running[1:] > start, running[1:] < end
