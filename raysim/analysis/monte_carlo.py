"""An ANOVA of cells whose terms are tested against Monte Carlo error, and not a residual.

A term's sum of squares is y′Py, for a projection P of the cells' values y. If the term has no
effect and y has the covariance Σ, that is Σ λ·χ²(1) over the eigenvalues λ of PΣ. Its mean tr(PΣ)
is the denominator of F (Brunner, Dette & Munk, 1997), so unequal variances, unequal counts and
shared random numbers are all allowed for.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse, special

from raysim.analysis.covariance import Covariance
from raysim.analysis.formula import INTERCEPT, Term
from raysim.analysis.results import Floats, Integers, numbered
from raysim.analysis.squares import Groups, grouped, sums_of_squares
from raysim.analysis.strata import Observations, name_lost_terms

_ROUNDING = 1e-24
"""A sum of squares below this share of Σy² is rounding error."""


@dataclass(frozen=True)
class _Null:
    """A sum of squares without an effect: Σ λ·χ²(weight)."""

    eigenvalues: Floats
    weight: float
    shares: Floats
    """Each stream's part of the mean."""


def monte_carlo_table(
    observations: Observations,
    errors: Covariance,
    shared: Sequence[str],
    terms: Sequence[Term],
    type: int,
) -> pd.DataFrame:
    """`observations` are cells, and those that differ only in the `shared` factors are a stream."""
    cells, y = observations.cells, observations.y
    levels = {name: numbered(cells, [name]) for name in cells.columns}
    covariates = {t.product: observations.covariates[t.product] for t in terms if t.product}
    groups = grouped(levels, observations.n, covariates, y - y.mean())
    (_, *squares), residual = sums_of_squares([INTERCEPT, *terms], groups, type, bases=True)
    name_lost_terms({term.name: square for term, square in zip(terms, squares, strict=True)})
    rounding, total = _ROUNDING * float(np.sum(y**2)), float(np.sum(groups.means[:, -1] ** 2))
    tests = np.full((len(terms), 3), np.nan)
    for test, term, square in zip(tests, terms, squares, strict=True):
        if square.df and total > rounding:
            if square.basis is None:
                null = _by_margins(term, groups, errors, shared)
            else:
                null = _by_basis(square.basis, errors)
            found = square.sum if square.sum > rounding else 0.0
            test[:] = found, null.shares.sum(), _p_value(found, null, errors.df)
    sums, expected, p = tests.T
    with np.errstate(divide="ignore", invalid="ignore"):
        columns = {
            "sum_sq": [square.sum if square.df else np.nan for square in squares],
            "df": [square.df for square in squares],
            "error_sum_sq": expected,
            "F": np.where(sums == 0, 0, sums / expected),
            "p": p,
            "eta_sq": sums / total,
            "partial_eta_sq": sums / (sums + (residual.sum if residual.df else np.nan)),
            "omega_sq": (sums - expected) / total,
        }
    table = pd.DataFrame({"term": [term.name for term in terms], **columns})
    rest = pd.DataFrame({"term": ["Residuals"], "sum_sq": [residual.sum], "df": [residual.df]})
    return pd.concat([table, rest], ignore_index=True) if residual.df else table


def _by_basis(basis: Floats, errors: Covariance) -> _Null:
    """With P = QQ′ and Σ = LL′, the eigenvalues are the squared singular values of L′Q."""
    n_cells, width = errors.root.shape
    columns = errors.stream[:, None] * width + np.arange(width)
    root = sparse.csr_array((errors.root.ravel(), columns.ravel(), width * np.arange(n_cells + 1)))
    projected = root.T @ basis
    shares = np.sum(projected.reshape(len(errors.df), -1) ** 2, axis=1)
    return _Null(_squared_singular_values(projected), 1, shares)


def _by_margins(term: Term, groups: Groups, errors: Covariance, shared: Sequence[str]) -> _Null:
    """The same for a balanced factorial, in time that is linear in its cells.

    P is applied in full to the shared factors. Over the others, the term's marginal means are
    independent, and P centres them. That is counted by the share of their degrees of freedom that
    it leaves, which is exact for the mean, and can only overstate the tail (Jensen's inequality).
    """
    names = sorted(groups.levels, key=lambda name: (name in shared, name not in term.factors))
    sizes = [int(groups.levels[name].max()) + 1 for name in names]
    position = tuple(groups.levels[name] for name in names)
    root = np.zeros([*sizes, errors.root.shape[1]])
    root[position] = errors.root
    margins, pooled, weight = 1, 1, 1.0
    for axis, (name, size) in enumerate(zip(names, sizes, strict=True)):
        if name in shared and name in term.factors:
            root -= root.mean(axis=axis, keepdims=True)
        elif name in shared:
            root = root.sum(axis=axis, keepdims=True) / math.sqrt(size)
        elif name in term.factors:
            margins, weight = margins * size, weight * (size - 1) / size
        else:
            pooled *= size
    root = root.reshape(margins, pooled, -1, root.shape[-1]) / math.sqrt(pooled)
    stream: Integers = np.zeros(sizes, np.int64)
    stream[position] = errors.stream
    shares = np.zeros(margins * pooled)
    shares[stream.reshape(len(shares), -1)[:, 0]] = weight * np.sum(root**2, axis=(2, 3)).ravel()
    stacked = root.swapaxes(1, 2).reshape(margins, root.shape[2], -1)
    return _Null(_squared_singular_values(stacked), weight, shares)


def _squared_singular_values(matrices: Floats) -> Floats:
    if matrices.shape[-2] > matrices.shape[-1]:
        matrices = matrices.mT
    return np.asarray(np.linalg.eigvalsh(matrices @ matrices.mT), np.float64).ravel().clip(0)


def _p_value(found: float, null: _Null, stream_df: Floats) -> float:
    """The chance of such an F without an effect.

    The numerator is taken as a shifted χ² with the right three moments (Pearson, 1959), since two
    moments understate the far tail when variances differ. The denominator is estimated, and so is
    a χ² with Satterthwaite's degrees of freedom, over which this integrates.
    """
    mean = null.shares.sum()
    if not found or not mean:
        return float(not found)
    shares = null.eigenvalues / mean
    # No sum of squares is more spread or skewed than one with a single degree of freedom.
    second = min(null.weight * np.sum(shares**2), 1)
    third = min(null.weight * np.sum(shares**3), second**1.5)
    df, scale = second**3 / third**2, third / second
    half = 0.5 / np.sum((null.shares / mean) ** 2 / stream_df)
    ends = special.gammaincinv(half, 1e-16), special.gammainccinv(half, 1e-16)
    ratio = np.geomspace(*ends, 1000) / half
    density = np.exp(half * (np.log(ratio) - ratio + 1))
    chi_square = np.maximum(df + (found / mean * ratio - 1) / scale, 0)
    return float(np.average(special.chdtrc(df, chi_square), weights=density))
