"""A new log from the dynamic model, in which students meet the items of a real one."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from raysim.irt.arrays import Ints, Singles
from raysim.irt.dynamic.histories import Histories
from raysim.irt.dynamic.model import DynamicModel, as_rows, empty_abilities
from raysim.irt.kernels.simulating import Retries, simulate_rows
from raysim.irt.kernels.states import MEAN


class Simulated(NamedTuple):
    """`source` is the real row that each row follows, and `theta` the truth of `Trajectories`.

    `model` is the one that generated it, with a value in place of each effect's distribution.
    """

    histories: Histories
    source: Ints
    attempt: Ints
    theta: Singles
    model: DynamicModel


def simulate(
    model: DynamicModel,
    like: Histories,
    rng: Generator,
    *,
    ranked: bool = False,
    still: bool = False,
) -> Simulated:
    """Each student takes the place of a real one, with their items, times and skips.

    Answers are drawn from the model, and retries as often as in the real log after that attempt and
    outcome. If `ranked`, the drawn abilities are given out in the order of the real students', so
    that those who practise or skip much stay the stronger or the weaker. The model assumes not.
    If `still`, no ability moves.
    """
    drawn = replace(model, effects=model.effects.drawn(rng), uncertainty=None)
    drawn = drawn.without_change() if still else drawn
    most_rows = 2 * len(like) + 1000
    out = np.empty((3, most_rows), np.int32)
    abilities = empty_abilities(most_rows, like)
    retries, starts = _retries(like, rng), rng.standard_normal(len(like.first_row) - 1)
    if ranked:
        starts = np.sort(starts)[_ranks(model, like, rng)]
    size = simulate_rows(drawn.filter(like), as_rows(like), retries, starts, rng, out, abilities)
    source, attempt, correct = out[:, :size]
    histories = replace(like.take(source), correct=correct)
    if histories.time is not None:
        # A retry that the real log lacks takes one typical pause, and delays what follows.
        histories = replace(
            histories, time=histories.time + (np.diff(source, prepend=-1) == 0).cumsum()
        )
    return Simulated(histories, source, attempt, abilities[:size, :, MEAN], drawn)


def _ranks(model: DynamicModel, like: Histories, rng: Generator) -> Ints:
    """Of a draw of each real student's mean ability, apart from practice."""
    found, starts, lengths = model.trajectories(like), like.first_row[:-1], np.diff(like.first_row)
    theta = np.add.reduceat((found.theta - found.practised)[:, 0], starts) / lengths
    se = found.se[like.first_row[1:] - 1, 0]
    return np.argsort(np.argsort(theta + se * rng.standard_normal(len(starts))))


def _retries(like: Histories, rng: Generator) -> Retries:
    rows = np.flatnonzero(like.answered)
    rows = rows[np.lexsort((like.item[rows], like.person[rows]))]
    attempt = like.attempt[rows]
    repeated = np.append(attempt[1:] > 1, False)

    cell = 2 * attempt + like.correct[rows]
    size = 2 * (attempt.max() + 1)
    cases, repeats = (np.bincount(cell, w, size).reshape(-1, 2) for w in (None, repeated))
    overall = repeats.sum(axis=0) / cases.sum(axis=0).clip(1)
    rate = np.where(cases > 0, repeats / cases.clip(1), overall)
    rate[-1] = 0

    urge, goes_on = np.zeros(len(like)), np.zeros(len(like), bool)
    chance = rate.ravel()[cell]
    urge[rows] = rng.uniform(np.where(repeated, 0, chance), np.where(repeated, chance, 1))
    goes_on[rows] = repeated
    attempts, finished_by = np.full((2, like.n_items), -1, np.int32)
    return Retries(rate, urge, goes_on, float(like.time is not None), attempts, finished_by)
