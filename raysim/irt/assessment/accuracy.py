"""Whether a model of a log expects the share of right answers that the log has."""

from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Bools, Floats, Ints

# A group misfits if it is off by this share of its answers, and by this many standard errors.
_GAP, _STANDARD_ERRORS = 0.05, 4.0
# A model misfits if such groups hold this share of all answers.
_SHARE = 0.05


class Accuracy(NamedTuple):
    """For each `group` of answers, their number, and their observed and expected share right."""

    group: Ints
    answers: Ints
    observed: Floats
    expected: Floats

    @classmethod
    def of(cls, group: Ints, correct: Ints, expected: Floats) -> "Accuracy":
        counts = np.bincount(group)
        met = np.flatnonzero(counts)
        shares = (np.bincount(group, each)[met] / counts[met] for each in (correct, expected))
        return cls(met, counts[met], *shares)

    def misfitting(self) -> Bools:
        """The groups that are plainly off, unless they are too small a part of the log."""
        error = np.sqrt(np.abs(self.expected * (1 - self.expected)) / self.answers)
        is_off = np.abs(self.observed - self.expected) > np.maximum(_GAP, _STANDARD_ERRORS * error)
        return np.asarray(is_off & (self.answers[is_off].sum() >= _SHARE * self.answers.sum()))
