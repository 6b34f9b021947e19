"""Drawing responses from a model."""

import numpy as np

from raysim.irt.arrays import Floats, Ints
from raysim.irt.kernels import curves
from raysim.irt.kernels.lanes import padded
from raysim.irt.model import Model
from raysim.irt.responses import first_rows

_BATCH = 2**16


def draw_abilities(model: Model, n_persons: int, rng: np.random.Generator) -> Floats:
    """θ as [person, factor]."""
    z = rng.standard_normal((len(model.factors), n_persons))
    return model.latent(model.values).theta(z).T


def draw_responses(model: Model, theta: Floats, rng: np.random.Generator) -> Ints:
    """Categories as [person, item]."""
    first_row, size = first_rows(model.categories), max(_BATCH // len(model.items), 16)
    codes = np.zeros((len(model.items), len(theta)), np.int8)
    for start in range(0, len(theta), size):
        chances = np.exp(trace(model, theta[start : start + size].T)[:, curves.LOG_P])
        left = rng.random((len(model.items), chances.shape[1]))
        for k in range(model.categories.max() - 1):
            items = np.flatnonzero(model.categories > k + 1)
            left[items] -= chances[first_row[items] + k]
            codes[items, start : start + size] += left[items] >= 0
    return np.ascontiguousarray(codes.T)


def trace(model: Model, theta: Floats) -> Floats:
    """The curves [row, slot, point] of `kernels.curves` at the points theta[factor, point]."""
    count, first_row = theta.shape[1], first_rows(model.categories)
    points = np.zeros((len(theta), padded(count)))
    points[:, :count] = theta
    traced = np.zeros((first_row[-1], model.n_slots, points.shape[1]))
    table = np.empty((len(traced), points.shape[1]), np.float32)
    values = model.by_item(model.values)
    curves.tabulate(model.family, first_row, model.loads, values, points, traced, table)
    return traced[:, :, :count]
