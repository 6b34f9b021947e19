"""`raysim.fit`: from a table of responses to a fitted model."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from inspect import signature
from typing import Any, get_args, overload

import numpy as np

from raysim.errors import RaysimError, listed, unknown
from raysim.irt.constraints import Constraint
from raysim.irt.estimation import estimate
from raysim.irt.presets import (
    Groups,
    Structure,
    build_model,
    family_of,
    named_structure,
)
from raysim.irt.vocabulary import ORDERED, AttemptModelName, ItemType, Method, StructureName
from raysim.tables.layout import Layout, as_flags
from raysim.tables.log_layout import LogLayout
from raysim.tables.responses import code_responses
from raysim.workflows.fit_result import Fit
from raysim.workflows.inputs import (
    Map,
    Table,
    as_frame,
    engine_responses,
    item_groups,
    mapped_items,
)
from raysim.workflows.log_fit import LogFit, fit_attempts, fit_log


@overload
def fit(data: Table, *, model: AttemptModelName, **options: Any) -> LogFit: ...
@overload
def fit(data: Table, *, model: StructureName | Structure = ..., **options: Any) -> Fit: ...
def fit(
    data: Table,
    *,
    model: StructureName | Structure | AttemptModelName = "unidimensional",
    **options: Any,
) -> Fit | LogFit:
    """Fit an item response model by marginal maximum likelihood.

    The options are those of `fit_log` for the models sequential, growth and skip-aware, and those
    of `fit_test` for the others.
    """
    if model in ("sequential", "growth", "skip-aware"):
        if not _FOR_LOGS.issuperset(options):
            raise _not_taken(model, options.keys() - _FOR_LOGS)
        return fit_log(data, model=model, **options)
    if model not in _STRUCTURES and not isinstance(model, Structure):
        raise unknown("model", str(model), _STRUCTURES + get_args(AttemptModelName))
    if not _FOR_TESTS.issuperset(options):
        raise _not_taken(model, options.keys() - _FOR_TESTS)
    return fit_test(data, model=model, **options)


def fit_test(
    data: Table,
    *,
    model: StructureName | Structure = "unidimensional",
    itemtype: ItemType = "2pl",
    items: Map | None = None,
    constraints: Sequence[Constraint] = (),
    id: str | None = None,
    item: str | None = None,
    response: str | None = None,
    ignore: Sequence[str] = (),
    missing: Sequence[str | float] = (),
    encoding: str | None = None,
    sheet: str | None = None,
    method: Method = "auto",
    max_iterations: int | None = None,
    seed: int = 0,
) -> Fit:
    """Fit a model to responses in which a person answers an item at most once.

    Args:
        data: A data frame, array or file, wide (a column for each item) or long (a row for each
            response).
        model: A named structure, which takes its domains and testlets from `items`, or your own.
        itemtype: The response function of all items.
        items: The item map, with the columns item, domain and optionally testlet.
        constraints: `Fix`, `Free`, `Tie` and `Prior` rules, applied in order.
        id: The column of persons' ids.
        item: A long table's column of item names.
        response: A long table's column of responses.
        ignore: Columns that are not items.
        missing: Codes that mean no response.
        encoding: Of a text file, if not UTF-8.
        sheet: Of a workbook with several.
        method: "auto" takes a grid if one is affordable, and MH-RM if not.
        max_iterations: 500 on a grid and 10,000 for MH-RM, unless given.
        seed: Fixes the random draws of MH-RM.
    """
    family_of(itemtype)
    layout = Layout(id, item, response, ignore, missing, encoding, sheet)
    coded = code_responses(as_frame(data, layout), layout, ordered=itemtype in ORDERED)
    item_map = None if items is None else mapped_items(items, coded.items, encoding)
    if isinstance(model, Structure):
        structure = replace(model, factors=_without(model.factors, coded.left_out))
    else:
        structure = named_structure(model, coded.items, *item_groups(item_map, coded.items))
    if lost := [
        name for rule in constraints for name in rule.items or () if name in coded.left_out
    ]:
        raise RaysimError(
            f"Everyone answered {listed(lost)} alike, so they are left out. "
            "Take them out of the constraints."
        )
    responses = engine_responses(coded)
    categories = np.diff(responses.first_row)
    specification = build_model(structure, itemtype, coded.items, categories, constraints)
    found = estimate(
        specification, responses, method=method, max_iterations=max_iterations, seed=seed
    )
    name = "custom" if isinstance(model, Structure) else model
    return Fit(found, coded, layout, item_map, name, itemtype)


_STRUCTURES = get_args(StructureName)
_FOR_TESTS = set(signature(fit_test).parameters) - {"data"}
_FOR_LOGS = LogLayout.keywords().union(signature(fit_attempts).parameters) - {"log"}


def misplaced(model: object, names: Collection[str]) -> RaysimError:
    """The error for options of the other kind of model."""
    return RaysimError(
        f"The {model if isinstance(model, str) else 'custom'} model takes no {as_flags(names)}. "
        "The models sequential, growth and skip-aware are for logs, and the others for tests."
    )


def _not_taken(model: object, names: set[str]) -> RaysimError:
    if mistyped := names - _FOR_TESTS - _FOR_LOGS:
        return unknown("keyword", min(mistyped), sorted(_FOR_TESTS | _FOR_LOGS))
    return misplaced(model, names)


def _without(factors: Groups, left_out: Sequence[str]) -> Groups:
    return {name: [item for item in of if item not in left_out] for name, of in factors.items()}
