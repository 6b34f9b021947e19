"""The Monte Carlo covariance of a measure's values in the cells, from their replications."""

from dataclasses import dataclass

import numpy as np

from raysim.analysis.measures import Measure
from raysim.analysis.observations import Grid
from raysim.analysis.results import Floats, Integers


@dataclass(frozen=True)
class Covariance:
    """Cells of one stream have the covariance `root[i] @ root[j]`. Others are independent."""

    stream: Integers
    root: Floats
    df: Floats
    """For each stream, the degrees of freedom with which its variances are known."""


def covariance(grid: Grid, measure: Measure, parameter: str, cells: Integers) -> Covariance:
    """`grid` holds replications. Each of the cells must have two or more."""
    terms = grid.column(measure.name, parameter)
    streams, stream = np.unique(grid.stream[cells], return_inverse=True)
    starts, lengths = (np.cumsum(grid.lengths) - grid.lengths)[streams], grid.lengths[streams]
    is_rate = measure.rule in ("mean", "rate") and bool(
        ((terms == 0) | (terms == 1) | np.isnan(terms)).all()
    )
    places = terms.shape[1]
    roots = np.zeros((len(streams), min(places, lengths.max() + is_rate), places))
    counts = np.zeros((len(streams), places))
    for length in np.unique(lengths):
        alike = np.flatnonzero(lengths == length)
        block = terms[starts[alike, None] + np.arange(length)]
        counts[alike] = (~np.isnan(block)).sum(axis=1)
        root = _deviations(block, measure, is_rate)
        # R of the QR decomposition has the same cross-products in fewer rows.
        root = np.asarray(np.linalg.qr(root, mode="r")) if root.shape[1] > places else root
        roots[alike, : root.shape[1]] = root
    root, n = roots[stream, :, grid.place[cells]], counts[stream, grid.place[cells]]
    weight = np.sum(root**2, axis=1) + np.finfo(float).tiny ** 0.5
    return Covariance(
        stream, root, np.bincount(stream, weight) / np.bincount(stream, weight / (n - 1))
    )


def _deviations(terms: Floats, measure: Measure, is_rate: bool) -> Floats:
    """What each replication adds to its cell's error, as streams × replications × places.

    For a mean, the squares add up to MCSE². For any other measure they are those of its values
    with one replication left out. Their sum is on average at least the measure's variance (Efron
    and Stein), whereas the delta method falls short with few replications or heavy tails.
    """
    present = ~np.isnan(terms)
    n = np.maximum(present.sum(axis=1, keepdims=True), 2)

    def total(values: Floats) -> Floats:
        return np.asarray(np.sum(values, axis=1, keepdims=True, where=present))

    with np.errstate(all="ignore"):
        if measure.rule in ("root", "root_n_less_1"):
            values = -np.sqrt(np.maximum(total(terms) - terms, 0) / (n - 1))
            values *= np.sqrt(n / (n - 1)) if measure.rule == "root_n_less_1" else 1
        else:
            values = terms / (n - 1 if measure.jackknifed else np.sqrt(n * (n - 1.0)))
        deviations = values - total(values) / n
    deviations = np.where(np.isfinite(deviations), deviations, 0)
    if not is_rate:
        return deviations
    # A rate of 0 or 1 is not exact. It gets the spread of one more, contrary, replication.
    successes = total(terms)
    contrary = ((successes == 0) * 1.0 - (successes == n)) / (n + 1)
    return np.concatenate([deviations, contrary], axis=1)
