"""Parameters under the names by which a study sets a fit's estimates beside their truth."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from raysim.design.scoring import Estimate
from raysim.errors import unknown
from raysim.irt.model.item_types import OWN_PARAMETERS
from raysim.workflows.fit.fitted import Parameters

ITEM_KINDS = ("slope", *OWN_PARAMETERS, "difficulty")
_OF_FACTORS = ("mean", "covariance")


def columns_of(kind: str, columns: Sequence[Any]) -> dict[Any, str]:
    """The columns `kind` and `kind_X` of a table of items, each with its step or factor X."""
    own = (name for name in columns if name == kind or str(name).startswith(f"{kind}_"))
    return {name: name[len(kind) + 1 :] for name in own}


def by_name(tables: Parameters) -> dict[str, Any]:
    """Each column of the items' tables, each kind as items × steps or factors, and the factors'."""
    named: dict[str, Any] = {}
    for table in tables.items, tables.difficulties:
        named |= dict(table.items())  # type: ignore[arg-type]
        for kind in ITEM_KINDS:
            if kind not in named and (own := columns_of(kind, list(table))):
                named[kind] = table[list(own)].rename(columns=own)
    return named | {"mean": tables.means, "covariance": tables.covariance}


def estimates(
    values: Parameters, errors: Parameters, names: Sequence[str], *, of_factors: bool
) -> dict[str, Estimate]:
    """By default every kind of item parameter and, with `of_factors`, what is free of those."""
    named, se = by_name(values), by_name(errors)
    for name in _OF_FACTORS:
        # A fixed value has no error, and would dilute the measures of the free ones.
        is_free = (se[name] > 0) | ~(named[name].round(12).isin([0, 1]))
        is_free &= np.tri(len(is_free), dtype=bool).T if is_free.ndim > 1 else True
        named[name], se[name] = named[name].where(is_free), se[name].where(is_free)
    usual = [kind for kind in (*ITEM_KINDS, *_OF_FACTORS * of_factors) if kind in named]
    return {name: Estimate(x, se[name]) for name, x in chosen(named, names or usual).items()}


def chosen(named: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    for name in set(names).difference(named):
        raise unknown("parameter", name, named)
    return {name: named[name] for name in names}
