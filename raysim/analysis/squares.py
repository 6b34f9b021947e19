"""Sums of squares of Types I, II and III, from the statistics of groups of observations."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from raysim.analysis.formula import Product, Term
from raysim.analysis.results import Floats, Integers
from raysim.errors import RaysimError

MOST_MATRIX_ENTRIES = 50_000_000
_RANK_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Groups:
    """All that a linear model needs to know of observations grouped by their factors' levels."""

    levels: Mapping[str, Integers]
    """Each group's level of each factor, numbered from 0 without gaps."""
    n: Integers
    products: Sequence[Product]
    means: Floats
    """Groups × (products + responses)."""
    roots: Floats
    """Groups × products × (products + responses): the top of R in the QR of the deviations."""
    scatter: Floats
    """Responses × responses: what is left within groups once the covariates have had their part."""


@dataclass(frozen=True)
class Squares:
    """A sum of squares over all responses, and its degrees of freedom for one of them."""

    sum: float
    df: int
    lost_df: int = 0
    basis: Floats | None = None
    """Groups × df: the orthonormal contrasts of the groups whose squares make up the sum."""


def grouped(
    levels: Mapping[str, Integers], n: Integers, covariates: Mapping[Product, Floats], y: Floats
) -> Groups:
    """Reduce observations, sorted by group, to statistics. `y` is observations × responses."""
    values = np.column_stack([*covariates.values(), y])
    starts, width = np.cumsum(n) - n, len(covariates)
    means = np.add.reduceat(values, starts) / n[:, None]
    for column, mean in zip(values.T, means.T, strict=True):
        column -= np.repeat(mean, n)
    roots = np.zeros((len(n), width, values.shape[1]))
    scatter = values[:, width:].T @ values[:, width:]
    if width:
        for group in np.flatnonzero(n > 1):
            top = np.linalg.qr(values[starts[group] : starts[group] + n[group]], mode="r")[:width]
            roots[group, : len(top)] = top
        scatter -= np.einsum("gpi,gpj->ij", roots[..., width:], roots[..., width:])
    dense = {name: np.unique(codes, return_inverse=True)[1] for name, codes in levels.items()}
    return Groups(dense, n, list(covariates), means, roots, scatter)


def sums_of_squares(
    terms: Sequence[Term], groups: Groups, type: int, *, bases: bool = False
) -> tuple[list[Squares], Squares]:
    """Each term's squares, and the residual's. The intercept is a term like any other.

    `bases` asks for each term's basis. A balanced factorial has none, for its margins serve.
    """
    if _is_orthogonal(terms, groups):
        squares, misfit = _by_sweeping(terms, groups)
        rank = sum(square.df for square in squares)
    else:
        squares, misfit, rank = _by_projecting(terms, groups, type, bases)
    within = max(0.0, float(np.trace(groups.scatter)))
    return squares, Squares(misfit + within, int(groups.n.sum()) - rank)


def _size(groups: Groups, factor: str) -> int:
    return int(groups.levels[factor].max()) + 1


def _is_orthogonal(terms: Sequence[Term], groups: Groups) -> bool:
    """Whether the design is a balanced factorial, and each term follows all of its margins."""
    complete = len(groups.n) == math.prod(_size(groups, name) for name in groups.levels)
    if groups.products or not complete or np.ptp(groups.n):
        return False
    position = {term.factors: i for i, term in enumerate(terms)}
    return all(
        position.get(term.factors - {name}, i) < i
        for i, term in enumerate(terms)
        for name in term.factors
    )


def _by_sweeping(terms: Sequence[Term], groups: Groups) -> tuple[list[Squares], float]:
    """Subtract one term's marginal means after another. The three types agree here."""
    names, n = list(groups.levels), int(groups.n[0])
    left = np.zeros([*(_size(groups, name) for name in names), groups.means.shape[1]])
    left[tuple(groups.levels.values())] = groups.means
    squares = []
    for term in terms:
        others = tuple(axis for axis, name in enumerate(names) if name not in term.factors)
        effect = left.mean(axis=others, keepdims=True)
        left = left - effect
        df = math.prod(_size(groups, name) - 1 for name in term.factors)
        squares.append(Squares(n * left.size / effect.size * float(np.sum(effect**2)), df))
    return squares, n * float(np.sum(left**2))


def _by_projecting(
    terms: Sequence[Term], groups: Groups, type: int, bases: bool
) -> tuple[list[Squares], float, int]:
    """Each term's share of the responses beside the terms that it is adjusted for."""
    codings = [
        _coding(term, terms[:i] if type == 1 else terms, groups) for i, term in enumerate(terms)
    ]
    widths = [math.prod(matrix.shape[1] for matrix in coding.values()) for coding in codings]
    n_products, n_columns = len(groups.products), sum(widths)
    if len(groups.n) * (1 + n_products) * n_columns > MOST_MATRIX_ENTRIES:
        raise RaysimError(
            f"The model has {n_columns:,} coefficients for {len(groups.n):,} unbalanced cells, "
            "which is too large. Leave out its highest interactions."
        )
    # A group stands for its observations with one weighted row of means and its rows of `roots`.
    weighted = np.sqrt(groups.n)[:, None] * np.column_stack([np.ones(len(groups.n)), groups.means])
    rows = np.concatenate([weighted[:, None], np.pad(groups.roots, [(0, 0), (0, 0), (1, 0)])], 1)
    matrix = np.empty((rows[..., 0].size, n_columns + groups.scatter.shape[0]), order="F")
    matrix[:, n_columns:] = rows[..., 1 + n_products :].reshape(len(matrix), -1)
    spans = np.split(np.arange(n_columns), np.cumsum(widths)[:-1])
    for term, coding, span in zip(terms, codings, spans, strict=True):
        block = rows[..., [1 + groups.products.index(term.product) if term.product else 0]]
        for name, contrasts in coding.items():
            block = block[..., None] * contrasts[groups.levels[name]][:, None, None]
            block = block.reshape(*rows.shape[:2], -1)
        matrix[:, span] = block.reshape(len(matrix), len(span))
    if bases:
        rotation, reduced = linalg.qr(matrix, mode="economic", overwrite_a=True)
    else:
        _, reduced = linalg.qr(matrix, mode="raw", overwrite_a=True)
    x, y = reduced[:, :n_columns], reduced[:, n_columns:]
    norms = np.linalg.norm(x, axis=0)
    x = x / np.where(norms > 0, norms, 1)

    model, squares = np.empty((len(x), 0)), []
    for term, span in zip(terms, spans, strict=True):
        added = own = _beyond(model, x[:, span])
        if type > 1:
            adjusted = np.zeros(n_columns, bool)
            for other, columns in zip(terms, spans, strict=True):
                adjusted[columns] = other != term and (
                    type == 3 or not other.variables > term.variables
                )
            own = _beyond(_beyond(model[:, :0], x[:, adjusted]), x[:, span])
        model = np.hstack([model, added])
        expected = math.prod(_size(groups, name) - 1 for name in term.factors)
        df = own.shape[1]
        basis = rotation[:: 1 + n_products] @ own if bases else None
        squares.append(Squares(float(np.sum((own.T @ y) ** 2)), df, max(0, expected - df), basis))
    return squares, float(np.sum((y - model @ (model.T @ y)) ** 2)), model.shape[1]


def _coding(term: Term, others: Sequence[Term], groups: Groups) -> dict[str, Floats]:
    """Sum-to-zero contrasts for a factor whose margin is in the model, else a column a level."""
    margins = {other.variables for other in others}
    return {
        name: linalg.helmert(_size(groups, name), full=term.variables - {name} not in margins).T
        for name in sorted(term.factors)
    }


def _beyond(basis: Floats, columns: Floats) -> Floats:
    """An orthonormal basis of what columns of unit length add to an orthonormal basis."""
    # Projecting twice removes the rounding error that the first pass leaves.
    for _ in range(2):
        columns = columns - basis @ (basis.T @ columns)
    vectors, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    return np.asarray(vectors[:, lengths > _RANK_TOLERANCE])
