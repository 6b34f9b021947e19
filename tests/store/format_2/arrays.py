import numpy as np

from raysim import Estimate

MEANS = np.array([-1.0, 0.5])


def generate(cell, rng):
    return rng.normal(MEANS, 1, (cell.n, 2)), {"mu": MEANS}


def mean(data):
    return {"mu": Estimate(data.mean(axis=0), se=len(data) ** -0.5)}
