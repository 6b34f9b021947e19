"""From a table of known item parameters to checked coefficients."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from raysim.errors import RaysimError, listed
from raysim.irt.arrays import Bools, Floats
from raysim.irt.model.coefficients import Coefficients
from raysim.irt.model.item_types import item_type
from raysim.workflows.fit.named import ITEM_KINDS, columns_of

_STATISTICS = re.compile(r".*_(se|mcse)|proportion|item_rest|infit|outfit|s_x2.*|rmsd")
"""What the table of a fit may have beside the parameters."""


class KnownItems(NamedTuple):
    names: list[str]
    types: list[str]
    factors: list[str]
    coefficients: Coefficients


def as_table(columns: Mapping[str, Any]) -> pd.DataFrame:
    """Arrays by name as columns. A matrix has one for each step or factor."""
    flat = {}
    try:
        for name, values in columns.items():
            if np.ndim(values) < 2:
                flat[name] = values
                continue
            table = pd.DataFrame(values)
            is_numbered = name != "slope" or isinstance(table.columns, pd.RangeIndex)
            for k, (label, column) in enumerate(table.items(), 1):
                own = column if isinstance(values, pd.DataFrame) else column.to_numpy()
                flat[f"{name}_{k if is_numbered else label}"] = own
        return pd.DataFrame(flat)
    except ValueError as error:
        raise RaysimError(
            f"Give each of {listed(columns)} a value or a row for every item, with NaN for a step "
            f"that an item lacks ({error})."
        ) from None


def known_items(
    table: pd.DataFrame, itemtype: str | Sequence[str] | None, means: Any, covariance: Any
) -> KnownItems:
    table = table.set_index("item") if "item" in table else table
    if table.empty:
        raise RaysimError("A bank needs items, as in Bank(slope=[1, 1.5], difficulty=[0, 1]).")
    is_named = table.index.name is not None or table.index.dtype.kind not in "iu"
    names = [str(x) if is_named else f"item_{x + 1}" for x in table.index]
    _refuse(names, pd.Index(names).duplicated(), "is listed twice. Give each item its own name")
    labels, parts = _parts(table)
    steps = parts.get("intercept", parts.get("difficulty"))
    if steps is None:
        raise RaysimError("The items need an intercept or a difficulty.")
    n_steps = (~np.isnan(steps)).sum(axis=1)
    has_gap = (np.isnan(steps) != (np.arange(steps.shape[1]) >= n_steps[:, None])).any(axis=1)
    _refuse(names, has_gap | (n_steps == 0), "lacks a step. Only the last ones may be empty")
    guessing = np.nan_to_num(parts.get("guessing", np.zeros((len(names), 1)))[:, 0])
    _refuse(names, (guessing < 0) | (guessing >= 1), "needs a guessing from 0 up to below 1")
    types = _types(
        names, table.get("itemtype") if itemtype is None else itemtype, n_steps, guessing
    )

    slopes = parts.get("slope")
    if slopes is None:
        is_free = np.array([item_type(name).slopes != "one" for name in types])
        _refuse(names, is_free, 'has no slope. Give one, or say itemtype="rasch" or "pcm"')
        slopes = np.ones((len(names), 1))
    _refuse(names, np.isnan(slopes).all(axis=1), "has no slope")
    # In a matrix of slopes, 0 says that the item does not load there.
    loads = np.any(np.nan_to_num(slopes), axis=1, keepdims=True)
    slopes = np.where((slopes == 0) & loads, np.nan, slopes)
    factors = [label or "theta" for label in labels.get("slope", [""])]

    if "difficulty" in parts:
        implied = _intercepts(parts["difficulty"], slopes, types)
        steps = parts.get("intercept", implied)
        agree = steps.shape == implied.shape and np.isclose(steps, implied, 0.02, 0.02, True)
        _refuse(
            names,
            ~np.broadcast_to(agree, steps.shape).all(axis=1),
            "has a difficulty that disagrees with its slope and intercept. Give only one of them",
        )
    kinds = [item_type(name)(1 + n) for name, n in zip(types, n_steps.tolist(), strict=True)]
    rows = zip(kinds, steps, strict=True)
    _refuse(
        names,
        np.array([not kind.allows(row[None, : kind.categories - 1]) for kind, row in rows]),
        "is graded, so its intercepts must fall, and with a positive slope its difficulties rise",
    )
    own = {"intercept": steps[:, : n_steps.max()]}
    if guessing.any():
        own["guessing"] = np.where(guessing > 0, guessing, np.nan)[:, None]
    population = _population(factors, means, covariance)
    return KnownItems(names, types, factors, Coefficients(slopes, own, *population))


def _parts(table: pd.DataFrame) -> tuple[dict[str, list[str]], dict[str, Floats]]:
    """For each kind of parameter: the steps or factors of its columns, and their values."""
    left = [name for name in table if not _STATISTICS.fullmatch(str(name))]
    labels, parts = {}, {}
    for kind in ITEM_KINDS:
        if not (own := columns_of(kind, left)):
            continue
        left = [name for name in left if name not in own]
        if kind != "slope" and list(own) != [kind]:
            if set(own.values()) != (wanted := {str(k + 1) for k in range(len(own))}):
                raise RaysimError(f"Number the columns of {kind} from 1 to {len(wanted)}.")
            own = dict(sorted(own.items(), key=lambda pair: int(pair[1])))
        try:
            parts[kind] = table[list(own)].to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError):
            raise RaysimError(f"The items' {kind} must be numbers.") from None
        if np.isinf(parts[kind]).any():
            raise RaysimError(f"The items' {kind} must be finite.")
        labels[kind] = list(own.values())
    if strangers := [name for name in left if table[name].dtype.kind == "f" and name != "itemtype"]:
        raise RaysimError(
            f"The items have {listed(strangers)}. Their parameters are called "
            f"{listed(ITEM_KINDS)}, as in slope_FACTOR and difficulty_1. Rename or drop the others."
        )
    return labels, parts


def _types(names: list[str], given: Any, n_steps: Any, guessing: Floats) -> list[str]:
    """A binary item is 3PL exactly if it has guessing, unless it has a type of its own."""
    is_shared = given is None or isinstance(given, str)
    each = [given] * len(names) if is_shared else list(given)
    if len(each) != len(names):
        raise RaysimError(f"Give one itemtype, or one for each of the {len(names)} items.")
    each = [name.lower() if isinstance(name, str) else "" for name in each]
    _refuse(
        names,
        np.array([not (name and item_type(name).ordered) for name in each]) & (n_steps > 1),
        'has several steps. Say itemtype="graded", "gpcm" or "pcm"',
    )
    is_open = np.array([is_shared or name in ("", "3pl") for name in each]) & (n_steps == 1)
    _refuse(names, (guessing > 0) & ~is_open, "has guessing, which only a 3PL item can have")
    if set(each) == {"3pl"} and not guessing.any():
        raise RaysimError("3PL items need a guessing.")
    return [
        "3pl" if guesses else "2pl" if name in ("", "3pl") else name
        for name, guesses in zip(each, guessing > 0, strict=True)
    ]


def _intercepts(difficulties: Floats, slopes: Floats, types: list[str]) -> Floats:
    """The inverse of `delta_method.difficulties`."""
    single = (~np.isnan(slopes)).sum(axis=1) == 1
    lengths = np.where(single, np.nansum(slopes, axis=1), np.sqrt(np.nansum(slopes**2, axis=1)))
    intercepts, n_steps = difficulties * lengths[:, None], (~np.isnan(difficulties)).sum(axis=1)
    for name, n in set(zip(types, n_steps.tolist(), strict=True)) - {(t, 0) for t in types}:
        rows = (np.array(types) == name) & (n_steps == n)
        weights = [
            [step.get(k, 0) for k in range(n)] for step in item_type(name)(n + 1).locations()
        ]
        intercepts[rows, :n] = np.linalg.solve(weights, intercepts[rows, :n].T).T
    return np.asarray(intercepts)


def _population(factors: list[str], means: Any, covariance: Any) -> tuple[Floats, Floats]:
    size = len(factors)
    if isinstance(means, pd.Series) and set(means.index) == set(factors):
        means = means[factors]
    if isinstance(covariance, pd.DataFrame) and set(covariance.index) == set(factors):
        covariance = covariance.loc[factors, factors]
    try:
        mean = np.broadcast_to(np.asarray(0 if means is None else means, float), size).copy()
        matrix = np.eye(size) if covariance is None else np.reshape(covariance, (size, size))
        matrix = np.array(matrix, float)
        is_valid = np.isfinite(mean).all() and np.allclose(matrix, matrix.T)
        if is_valid and (matrix.diagonal() > 0).all() and np.linalg.eigvalsh(matrix)[0] > -1e-9:
            return mean, matrix
    except (TypeError, ValueError):
        pass
    raise RaysimError(
        f"Give a mean for each factor ({listed(factors)}), and a valid {size} × {size} covariance "
        "matrix."
    )


def _refuse(names: list[str], at_fault: Bools | Any, problem: str) -> None:
    if (places := np.flatnonzero(at_fault)).size:
        others = f" (and {len(places) - 1} more)" * (len(places) > 1)
        raise RaysimError(f"The item {names[places[0]]}{others} {problem}.")
