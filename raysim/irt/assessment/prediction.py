"""How well probabilities foretell right and wrong answers."""

import math
from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Floats, Ints

BINS = 10
_SUREST = 1e-12


class Bins(NamedTuple):
    """For each tenth of the range of probabilities that has answers: their number and means."""

    n: Ints
    predicted: Floats
    observed: Floats


def losses(correct: Ints, p: Floats) -> Floats:
    """−log P(the answer that was given)."""
    return np.asarray(-np.log(np.where(correct == 1, p, 1 - p).clip(_SUREST)))


def log_loss(correct: Ints, p: Floats) -> float:
    return float(losses(correct, p).mean())


def error_of_mean(values: Floats, person: Ints) -> float:
    """Its standard error if persons are independent, though one person's values are not."""
    sums = np.bincount(person, values - values.mean())[np.bincount(person) > 0]
    return math.sqrt(len(sums) * sums.var(ddof=1)) / len(values) if len(sums) > 1 else math.nan


def auc(correct: Ints, p: Floats) -> float:
    """The chance that a right answer had a higher p than a wrong one, with ties as a half."""
    right, wrong = p[correct == 1], np.sort(p[correct == 0])
    if not (len(right) and len(wrong)):
        return math.nan
    below, up_to = np.searchsorted(wrong, right, "left"), np.searchsorted(wrong, right, "right")
    return float((below + up_to).mean() / 2 / len(wrong))


def calibration(correct: Ints, p: Floats) -> Bins:
    bin = np.minimum(p * BINS, BINS - 1).astype(int)
    n = np.bincount(bin)
    predicted, observed = (np.bincount(bin, x)[n > 0] / n[n > 0] for x in (p, correct))
    return Bins(n[n > 0], predicted, observed)


def calibration_error(correct: Ints, p: Floats) -> float:
    """The gap between predicted and observed accuracy in an answer's bin, averaged over answers."""
    n, predicted, observed = calibration(correct, p)
    return float(np.average(np.abs(predicted - observed), weights=n))
