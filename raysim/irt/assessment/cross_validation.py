"""Fitting some persons and predicting the others."""

from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from typing import NamedTuple

import numpy as np

from raysim.errors import RaysimError
from raysim.irt.arrays import Floats, Ints
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.estimate import Optimum, estimate
from raysim.irt.model.model import Model
from raysim.irt.model.unused import null_rows


class Validation(NamedTuple):
    """A fit to the other folds, and the log-likelihood there of each person of one fold."""

    trained: Optimum
    held_out: Sample
    logliks: Floats


def deal(sample: Sample, folds: int, rng: np.random.Generator) -> Ints:
    """Each person's fold, from 1. The folds' sizes differ by one at most.

    A person without responses is in none, with 0, so that empty rows change nobody's fold.
    """
    fold = np.zeros(sample.n_persons, np.int8)
    fold[sample.lists.lengths > 0] = rng.permutation(sample.n_respondents) % folds + 1
    return fold


def by_pattern(keyed: Sample, items: Sequence[str]) -> Ints:
    """The persons in an order that only their responses decide, so that folds dealt in it don't
    depend on the order of rows or columns, nor on which way the items point."""
    item, rows = keyed.item_of_row, np.arange(len(keyed.item_of_row))
    centred = 2 * rows - (keyed.first_row[item] + keyed.first_row[item + 1] - 1)
    weights = np.array([int.from_bytes(sha256(name.encode()).digest()[:4]) for name in items])[item]

    answers = keyed.sums(weights * centred)
    keys = answers * (np.sign(answers.sum()) or 1), keyed.sums(weights)
    return np.asarray(np.lexsort((keyed.person_weights, *keys)))


def validate(model: Model, sample: Sample, fold: Ints, left_out: int) -> Validation:
    training = sample.take(np.flatnonzero((fold > 0) & (fold != left_out)))
    trained = estimate_fold(model, training)
    held_out, values = sample.take(np.flatnonzero(fold == left_out)), trained.model.values
    logliks = trained.likelihood.of(held_out).at(values).logliks(values)
    if not np.isfinite(logliks).all():
        raise RaysimError("The fit gives some held-out persons a probability of 0.")
    return Validation(trained, held_out, logliks)


def estimate_fold(model: Model, sample: Sample) -> Optimum:
    """Where items have several factors, optima differ in a weak one and predict alike, so the
    search is not thorough."""
    return estimate_part(model, sample, thorough=model.items.depth == 1)


def estimate_part(model: Model, sample: Sample, *, thorough: bool = True) -> Optimum:
    """Fit a part of the data, in which nobody may have chosen some category.

    Such a category would get a probability of 0, and one held-out person who chose it would decide
    the whole comparison. So it gets one imaginary person, who answered nothing else. Every model
    gets the same ones and keeps all its parameters, and the log-likelihood leaves them out.
    """
    unseen, items = np.flatnonzero((sample.counts == 0) & ~null_rows(model)), model.items
    if not len(unseen):
        return estimate(model, sample, thorough=thorough)
    imaginary = np.full((len(unseen), sample.n_items), -1, np.int8)
    imaginary[np.arange(len(unseen)), items.item_of_row[unseen]] = items.category_of_row[unseen]
    codes = np.concatenate((sample.matrix(), imaginary))
    weights = None if sample.weights is None else np.append(sample.weights, np.ones(len(unseen)))
    whole = replace(Sample.from_matrix(codes, items.categories), weights=weights)
    optimum = estimate(model, whole, thorough=thorough)
    real = optimum.likelihood.of(sample)
    integrator, loglik, mcse = real.evaluated(optimum.model.values)
    return replace(optimum, likelihood=real, integrator=integrator, loglik=loglik, loglik_mcse=mcse)
