"""How well each item follows its model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from raysim.irt import progress
from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.data.margins import Margins
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.estimate import Optimum
from raysim.irt.integration.integrator import Counts
from raysim.irt.kernels import pooling
from raysim.irt.kernels.curves import LOG_P
from raysim.irt.model.curves import expected_scores, trace
from raysim.irt.model.free import FreeParameters
from raysim.irt.model.items import Items
from raysim.irt.model.model import Model
from raysim.irt.model.populations import marginal
from raysim.irt.model.unused import null_rows
from raysim.irt.scoring.sum_scores import SumScores

MOST_PAIRED_ITEMS = 1000
_LEAST_IN_BOOKLET, _LEAST_IN_PAIR = 50, 50
_PERSONS_FOR_PAIRS = 100_000
# A smaller share of the persons at a point is only the floor of single precision.
_NEGLIGIBLE = 1e-15


class Residuals(NamedTuple):
    """Sums [group, item] over the persons' posteriors. Only the last two have their weights."""

    persons: Floats
    squares: Floats
    variances: Floats
    standardised: Floats
    distances: Floats
    weights: Floats

    def pooled(self) -> "Residuals":
        return Residuals(*(part.sum(axis=0, keepdims=True) for part in self))

    @np.errstate(invalid="ignore")
    def statistics(self) -> dict[str, Floats]:
        return {
            "infit": self.squares / self.variances,
            "outfit": self.standardised / self.persons,
            "rmsd": np.sqrt(self.distances / self.weights),
        }


def residuals(optimum: Optimum) -> Residuals:
    """RMSD compares the model's curves with those that the expected counts trace."""
    progress.report("Computing item fit")
    model, sample = optimum.model, optimum.sample

    def counts(weights: Floats) -> list[Counts]:
        likelihood = optimum.likelihood.of(replace(sample, weights=weights))
        return likelihood.like(optimum.integrator).counts(model.values)

    weighted = optimum.integrator.counts(model.values)
    once = weighted if sample.weights is None else counts(np.sign(sample.weights))
    # Summed over items, these count a person once however many they answered.
    shared = (
        weighted
        if sample.density == 1
        else counts(sample.person_weights / sample.lists.lengths.clip(1))
    )
    found = [
        [*_squares(model.items, plain), *_distances(model.items, own, persons, ~null_rows(model))]
        for plain, own, persons in zip(once, weighted, shared, strict=True)
    ]
    return Residuals(*np.stack(found, axis=1))


def _squares(items: Items, found: Counts) -> list[Floats]:
    item, first = items.item_of_row, items.rows.first[:-1]
    at_point = np.add.reduceat(found.expected, first)
    persons = at_point.sum(axis=1)
    counts = found.expected * (found.expected > _NEGLIGIBLE * persons[item, None])
    chances = np.exp(found.curves[:, LOG_P])
    squares = (items.category_of_row[:, None] - expected_scores(items, found.curves)[item]) ** 2
    variances = np.maximum(np.add.reduceat(chances * squares, first), 1e-300)
    observed = np.add.reduceat(counts * squares, first)
    standardised = (observed / variances).sum(axis=1)
    return [persons, observed.sum(axis=1), np.vecdot(at_point, variances), standardised]


def _distances(items: Items, found: Counts, persons: Counts, is_used: Bools) -> list[Floats]:
    item, first = items.item_of_row, items.rows.first[:-1]
    at_point = np.add.reduceat(found.expected, first)
    density = np.zeros((found.blocks.max() + 1, at_point.shape[1]))
    np.add.at(density, found.blocks[item], persons.expected)
    density /= np.maximum(density.sum(axis=1, keepdims=True), 1e-300)
    gaps = found.expected / np.maximum(at_point, 1e-300)[item] - np.exp(found.curves[:, LOG_P])
    distances = np.vecdot(np.add.reduceat(gaps**2, first), density[found.blocks])
    weights = at_point.sum(axis=1)
    return [weights * distances / np.bincount(item, is_used), weights]


class SumScoreFit(NamedTuple):
    """S-X² (Orlando & Thissen, 2000) as [group, item], with its cells less one for each sum."""

    statistic: Floats
    cells: Floats

    def pooled(self) -> "SumScoreFit":
        return SumScoreFit(*(part.sum(axis=0, keepdims=True) for part in self))

    def statistics(self, frees: list[FreeParameters]) -> dict[str, Floats]:
        """For rows with these free parameters. An item counts those that it shares, too."""
        df = self.cells - [_n_parameters(free) for free in frees]
        df = np.where(df > 0, df, np.nan)
        statistic = np.where(df > 0, self.statistic, np.nan)
        return {"s_x2": statistic, "s_x2_df": df, "s_x2_p": chdtrc(df, statistic)}


def sum_score_fit(optimum: Optimum) -> SumScoreFit:
    """An item is tested in the commonest set of answered items that has it."""
    groups = zip(optimum.model.by_group, optimum.likelihood.by_group, strict=True)
    found = [_by_booklet(marginal(model, part.sample), part.sample) for model, part in groups]
    return SumScoreFit(*np.stack(found, axis=1))


def _by_booklet(model: Model, sample: Sample) -> Floats:
    found, is_tested = np.zeros((2, sample.n_items)), np.zeros(sample.n_items, bool)
    sums, sizes = SumScores(model, int(sample.lists.lengths.max())), np.bincount(sample.booklets)
    for booklet in np.argsort(-sizes, kind="stable").tolist():
        if is_tested.all() or sizes[booklet] < _LEAST_IN_BOOKLET:
            break
        part = sample.take(np.flatnonzero(sample.booklets == booklet)) if len(sizes) > 1 else sample
        chosen = part.answers > 0
        if (new := chosen & ~is_tested).any() and part.total_weight:
            found[:, new], is_tested[new] = _in_booklet(sums, part, chosen)[:, new[chosen]], True
    return found


def _in_booklet(sums: SumScores, sample: Sample, chosen: Bools) -> Floats:
    joint = np.maximum(sums.with_rows(chosen), 1e-30)
    rows, n_sums = chosen[sample.item_of_row], joint.shape[1]
    first_row = np.append(0, np.diff(sample.first_row)[chosen].cumsum())
    listed = sample.lists.listed.reshape(sample.n_persons, -1)
    cells = listed * n_sums + sums.score_of_row.take(listed).sum(axis=1, keepdims=True)
    weights = sample.weights
    if weights is not None:
        weights = (weights / sample.design_effect).repeat(listed.shape[1])
    observed = np.bincount(cells.ravel(), weights, len(rows) * n_sums).reshape(-1, n_sums)[rows]
    persons, chances = (x[: first_row[1]].sum(axis=0) for x in (observed, joint))
    found = np.zeros((2, len(first_row) - 1))
    pooling.pearson(np.array([observed, joint * (persons / chances)]), first_row, *found)
    return found


def _n_parameters(free: FreeParameters) -> Ints:
    entries = free.model.entries
    numbers = free.number[entries.by_item].reshape(entries.n_groups, len(entries.items), -1)
    ordered = np.sort(np.hstack(list(numbers)), axis=1)
    return np.asarray((np.diff(ordered, axis=1, prepend=-1) > 0).sum(axis=1))


def q3(optimum: Optimum, theta: Floats) -> Floats:
    """Yen's correlations [item, item] of the residuals at the scores θ, less their mean.

    They are NaN on the diagonal, and for pairs that few persons share.
    """
    model, sample = optimum.model, optimum.sample
    size, parts = max(2**17 // sample.n_items, 16), []
    stride = sample.n_persons // _PERSONS_FOR_PAIRS + 1
    for own, (persons, _) in zip(model.by_group, sample.by_group(len(model.groups)), strict=True):
        parts += [
            (own, some)
            for some in np.array_split(persons[::stride], len(persons) // stride // size + 1)
        ]

    def residual(own: Model, persons: Ints) -> tuple[Sample, Floats]:
        progress.report()
        part, traced = sample.take(persons), trace(own, np.nan_to_num(theta[persons]).T)
        return part, (part.matrix() - expected_scores(own.items, traced).T) * model.directions

    margins = Margins.of_scores(sample.n_items, (residual(*part) for part in parts))
    is_known = (margins.persons[1:, 1:] >= _LEAST_IN_PAIR) & ~np.eye(sample.n_items, dtype=bool)
    found = np.where(is_known, margins.correlations, np.nan)
    return np.asarray(found - np.nanmean(found) if np.isfinite(found).any() else found)
