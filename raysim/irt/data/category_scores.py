"""Where each category lies on what the items have in common, whatever its number."""

import numpy as np

from raysim.irt.arrays import Floats, Ints

_LEAST_ANSWERS = 5
# Chance alone gives a largest eigenvalue of about 2√(categories / persons).
_ABOVE_CHANCE = 2.6


def category_scores(codes: Ints) -> Floats | None:
    """The first dimension of a multiple correspondence analysis of `codes[person, item]`.

    It is [item, category], of arbitrary sign, with NaN for a rare category. Only pairs of
    different items count. None if the items have no more in common than chance would give.
    """
    chosen = codes[:, :, None] == np.arange(codes.max() + 1)
    counts = chosen.sum(axis=0)
    item, category = np.nonzero(counts >= _LEAST_ANSWERS)
    if len(set(item.tolist())) < 2:
        return None
    chosen = chosen[:, item, category].astype(np.float32)
    same_item = item[:, None] == item
    answered = chosen @ same_item.astype(np.float32)
    n_answers = answered.sum(axis=0)
    shares = chosen.sum(axis=0) / n_answers
    residuals = (chosen - answered * shares) / np.sqrt(shares * n_answers)
    sizes, directions = np.linalg.eigh(np.where(same_item, 0, residuals.T @ residuals))
    n_free = len(item) - len(set(item.tolist()))
    if sizes[-1] <= _ABOVE_CHANCE * np.sqrt(n_free / len(codes)):
        return None
    scores = np.full(counts.shape, np.nan)
    scores[item, category] = directions[:, -1] / np.sqrt(shares)
    return scores
