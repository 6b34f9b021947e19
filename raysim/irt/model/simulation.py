"""Drawing responses from a model."""

import numpy as np

from raysim.irt.arrays import Floats, Ints
from raysim.irt.kernels.curves import LOG_P
from raysim.irt.model.curves import trace
from raysim.irt.model.model import Model

_BATCH = 2**16


def draw_abilities(model: Model, n_persons: int, rng: np.random.Generator) -> Floats:
    """θ as [person, factor]."""
    return model.population.theta(rng.standard_normal((len(model.factors), n_persons))).T


def draw_responses(model: Model, theta: Floats, rng: np.random.Generator) -> Ints:
    """Categories as [person, item]."""
    items, size = model.items, max(_BATCH // len(model.items), 16)
    codes = np.zeros((len(items), len(theta)), np.int8)
    for start in range(0, len(theta), size):
        chances = np.exp(trace(model, theta[start : start + size].T)[:, LOG_P])
        left = rng.random((len(items), chances.shape[1]))
        for k in range(items.categories.max() - 1):
            longer = np.flatnonzero(items.categories > k + 1)
            left[longer] -= chances[items.rows.first[longer] + k]
            codes[longer, start : start + size] += left[longer] >= 0
    return np.ascontiguousarray(codes.T)
