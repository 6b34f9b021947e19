"""Factorial ANOVA of a study's outcomes."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import get_args

import numpy as np
import pandas as pd

from raysim.analysis.covariance import covariance
from raysim.analysis.formula import Term, parse, sides
from raysim.analysis.measures import catalogue, choose, main_outcomes
from raysim.analysis.monte_carlo import monte_carlo_table
from raysim.analysis.multiplicity import holm
from raysim.analysis.observations import Grid
from raysim.analysis.results import Results, caveat
from raysim.analysis.strata import anova_table
from raysim.analysis.terms import Drop, Error, Terms, Unit
from raysim.design.study import Anova
from raysim.errors import RaysimError, listed, unknown

ENOUGH_REPS = 10
"""A cell with this many replications is analysed, however many the others have."""
MOST_UNBALANCED = 1000


def anova(
    results: Results,
    defaults: Anova,
    *,
    outcomes: Sequence[str] | None = None,
    formula: str | None = None,
    type: int | None = None,
    level: Unit = "cell",
    methods: Sequence[str] | None = None,
    drop: Drop = "method",
    error: Error | None = None,
) -> pd.DataFrame:
    """A table for each outcome and parameter, and for each method unless the formula has them.

    By default a model that the user wrote is tested against its residual, as in a textbook, and
    raysim's own against Monte Carlo error.
    """
    type = type if type is not None else defaults.type or 2
    if type not in (1, 2, 3):
        raise RaysimError(f"There is no Type {type} sum of squares. Choose 1, 2 or 3.")
    if level not in ("cell", "replication"):
        raise unknown("level", level, ["cell", "replication"])
    if error not in (None, *get_args(Error)):
        raise unknown("error", str(error), get_args(Error))
    if error == "monte-carlo" and level == "replication":
        raise RaysimError("The residual of replications is Monte Carlo error. Leave out --error.")
    known = catalogue(results)
    methods = _methods(results, methods)
    named, model = sides(formula or defaults.formula or "")
    if formula and named and outcomes and list(outcomes) != [named]:
        raise RaysimError(f"The formula is for {named}. Leave out either that or --outcome.")
    chosen = choose(
        known,
        outcomes or ([named] if named else defaults.outcomes or main_outcomes(known)),
        "outcome",
    )
    if not model.strip():
        terms = _default_terms(results, methods, saturate=True)
        if not terms:
            raise RaysimError("An ANOVA needs a factor with two levels, or two methods.")
    else:
        if not formula and level == "replication" and len(methods) > 1:
            model = f"({model}) * method"
        terms = parse(model, list(results.design.columns), known)
    products = list(dict.fromkeys(term.product for term in terms if term.product))
    names = [covariate.name for product in products for covariate in product]
    measures = list(
        dict.fromkeys([*chosen, *(known[name] for name in names if name not in results.design)])
    )
    if level == "replication" and (whole := [m.name for m in measures if m.jackknifed]):
        raise RaysimError(f"One replication has no {listed(whole)}. Use --level cell.")

    source = Terms(results, measures, drop)
    cells = source.cells()
    cells["method"] = results.design["method"].to_numpy()[cells["cell"]]
    cells = cells[cells["method"].isin(methods) & cells["value"].notna()]
    if cells.empty:
        raise RaysimError(f"No replication has a value of {listed(m.name for m in chosen)}.")
    replications = None
    if error == "monte-carlo" or not (error or model.strip() or level == "replication"):
        is_outcome = cells["measure"].isin([outcome.name for outcome in chosen])
        if (precise := _with_errors(cells[is_outcome])).any():
            replications = Grid(
                source, cells[is_outcome][precise], of_replications=True, crossed=False
            )
            cells = cells.drop(precise.index[~precise])
        elif error:
            raise RaysimError("Monte Carlo error needs cells with two or more replications.")
        else:
            caveat("No cell has a Monte Carlo error, so terms are tested against the residual.")
    grid = Grid(source, cells, of_replications=level == "replication")
    together = any("method" in term.factors for term in terms)
    tables = []
    for outcome in chosen:
        rows = cells[cells["measure"] == outcome.name]
        if rows.empty:
            caveat(f"No replication has a value of {outcome.name}.")
        for parameter, found in rows.groupby("parameter"):
            present = [method for method in methods if method in found["method"].unique()]
            groups, own_terms = [present] if together else [[method] for method in present], terms
            if together and model.strip() and (absent := [m for m in methods if m not in present]):
                subject = f"{outcome.name} of {parameter!s}" if parameter else outcome.name
                caveat(f"The ANOVA of {subject} has no values of {listed(absent)}.")
            saturate = level == "replication" or (
                bool(replications) and _is_cheap(results.design.loc[found["cell"]])
            )
            # Methods need not all estimate the same parameters.
            if not model.strip() and (fewer := _default_terms(results, present, saturate)):
                groups, own_terms = [present], fewer
            for group in groups:
                observations = grid.observations(outcome.name, str(parameter), group, products)
                labels = {
                    "outcome": outcome.term if level == "replication" else outcome.name,
                    "parameter": parameter or None,
                    "method": None if together else group[0],
                }
                if replications:
                    numbers = observations.cells.index.to_numpy()
                    errors = covariance(replications, outcome, str(parameter), numbers)
                    table = monte_carlo_table(observations, errors, results.shared, own_terms, type)
                else:
                    table = anova_table(observations, own_terms, type)
                tables.append(pd.DataFrame(labels, table.index, dtype="str").join(table))
    if not tables:
        raise RaysimError("There is no outcome to analyse. Name one with --outcome.")
    table = pd.concat(tables, ignore_index=True)
    if replications:
        table.insert(list(table).index("p") + 1, "p_adjusted", holm(table["p"].to_numpy()))
    elif level == "cell":
        _name_dependence(results, together and len(methods) > 1)
    return table.drop(
        columns=[name for name in ("parameter", "method") if table[name].isna().all()]
    )


def _methods(results: Results, chosen: Sequence[str] | None) -> list[str]:
    methods = list(results.design["method"].cat.categories)
    for name in chosen or []:
        if name not in methods:
            raise unknown("method", name, methods)
    return [name for name in methods if not chosen or name in chosen]


def enough_replications(
    n: "pd.Series[int]", usual: "pd.Series[float] | float"
) -> "pd.Series[bool]":
    """Which cells can be judged by their Monte Carlo error, if most have the `usual` count.

    The error of a cell where nearly everything failed is large and hardly known. It would hide the
    effects among the other cells or, if it is small by chance, make some up.
    """
    return n >= np.minimum(usual / 2, ENOUGH_REPS)


def _with_errors(cells: pd.DataFrame) -> "pd.Series[bool]":
    usual = cells.groupby(["measure", "parameter"])["n"].transform("median")
    precise = np.isfinite(cells["mcse"]) & enough_replications(cells["n"], usual)
    if precise.any() and not precise.all():
        caveat(
            f"{(~precise).sum():,} of {len(cells):,} values are left out, as their Monte Carlo "
            "error is unknown or rests on far fewer replications than the others'."
        )
    return pd.Series(precise, cells.index)


def _is_cheap(cells: pd.DataFrame) -> bool:
    """Whether a model with a coefficient for each of these cells is quick to fit."""
    return len(cells) <= MOST_UNBALANCED or len(cells) == math.prod(cells.nunique())


def _default_terms(results: Results, methods: Sequence[str], saturate: bool) -> list[Term]:
    """Main effects, and two-way interactions if they leave a residual or none is needed."""
    design = results.design[results.design["method"].isin(methods)]
    df = {name: size - 1 for name in design.columns if (size := design[name].nunique()) > 1}
    crossed = [*combinations(df, 1), *combinations(df, 2)]
    rank = 1 + sum(math.prod(df[name] for name in names) for names in crossed)
    if not saturate and rank >= len(design):
        crossed = crossed[: len(df)]
    return [Term(":".join(names), frozenset(names)) for names in crossed]


def _name_dependence(results: Results, with_methods: bool) -> None:
    varied = [name for name in results.shared if results.design[name].nunique() > 1]
    if shared := [name for name in varied if name != "method" or with_methods]:
        caveat(
            f"Cells share random numbers across {listed(shared)}, but these F tests and intervals "
            "treat cells as independent. --error monte-carlo allows for the sharing."
        )
