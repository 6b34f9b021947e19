"""One outcome's ANOVA table, with an error stratum for each effect within replications."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import linalg, special

from raysim.analysis.effects import effects
from raysim.analysis.formula import INTERCEPT, Product, Term
from raysim.analysis.results import Floats, Integers, caveat, numbered
from raysim.analysis.squares import Groups, Squares, grouped, sums_of_squares
from raysim.errors import RaysimError, listed


@dataclass(frozen=True)
class Observations:
    """Independent units, sorted by cell. Each is observed at every combination `within`."""

    cells: pd.DataFrame
    """The levels of the factors that vary between units."""
    n: Integers
    within: Mapping[str, int]
    """The number of levels of each factor that varies within units."""
    y: Floats
    """Units × combinations of the levels within, the last factor varying fastest."""
    covariates: Mapping[Product, Floats]


def anova_table(observations: Observations, terms: Sequence[Term], type: int) -> pd.DataFrame:
    """As R's `aov(y ~ terms + Error(unit / (within factors)))`, for any type of squares."""
    within, y = observations.within, observations.y
    levels = {name: numbered(observations.cells, [name]) for name in observations.cells.columns}
    _require_margins(terms, frozenset(within))
    strata: dict[frozenset[str], list[Term]] = {frozenset(): [INTERCEPT]}
    for term in terms:
        between = replace(term, factors=term.factors.difference(within))
        strata.setdefault(term.factors.intersection(within), []).append(between)
    # The means of a constant differ by rounding, which must not pass for an effect.
    constant = np.ptp(y) <= 1e-12 * np.abs(y).max()
    y = np.zeros_like(y) if constant else y - y.mean()
    total = float(np.vdot(y, y))
    tables = []
    for factors, members in strata.items():
        bases = [
            linalg.helmert(size).T if name in factors else np.full((size, 1), size**-0.5)
            for name, size in within.items()
        ]
        contrasts: Floats = np.ones((1, 1))
        for basis in bases:
            contrasts = np.kron(contrasts, basis)
        used = {
            term.product: observations.covariates[term.product] for term in members if term.product
        }
        groups = grouped(levels, observations.n, used, y @ contrasts)
        squares, residual = sums_of_squares(members, groups, type)
        k = contrasts.shape[1]
        shown = {
            term.name: replace(square, df=square.df * k)
            for term, square in zip(members, squares, strict=True)
            if term is not INTERCEPT
        }
        name_lost_terms(shown)
        if not residual.df:
            caveat("The model leaves no residual, so there are no F tests. Leave out a term.")
        table = effects(
            list(shown), list(shown.values()), replace(residual, df=residual.df * k), total
        )
        if within:
            name = ":".join(["rep", *(name for name in within if name in factors)])
            table.insert(0, "stratum", name)
            table.loc[table.index[-1], "term"] = f"Residuals ({name})"
        if max(within.values(), default=0) > 2:
            epsilon = _sphericity(groups)
            table["p_gg"] = special.fdtrc(
                epsilon * table["df"], epsilon * residual.df * k, table["F"]
            )
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def name_lost_terms(squares: Mapping[str, Squares]) -> None:
    if lost := [name for name, square in squares.items() if not square.df]:
        caveat(f"These terms can't be estimated from these cells: {listed(lost, 20)}.")
    if partial := [name for name, square in squares.items() if square.df and square.lost_df]:
        caveat(f"These terms can only partly be estimated: {listed(partial, 20)}.")


def _require_margins(terms: Sequence[Term], within: frozenset[str]) -> None:
    present = {frozenset(), *(term.variables for term in terms)}
    for term in terms:
        for name in sorted(term.factors & within):
            if term.variables - {name} not in present:
                raise RaysimError(
                    f"{name} varies within replications, so the term {term.name} needs the same "
                    f"term without {name} in the formula. Write `*` for `:`."
                )


def _sphericity(groups: Groups) -> float:
    """Greenhouse and Geisser's ε."""
    squares = float(np.sum(groups.scatter**2))
    return (
        float(np.trace(groups.scatter)) ** 2 / (len(groups.scatter) * squares)
        if squares
        else math.nan
    )
