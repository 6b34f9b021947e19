import numpy as np

SD = 2.0


def generate(cell, rng, fixed_rng):
    centre = fixed_rng.normal()
    return rng.normal(centre, SD, cell.n), {"mu": centre}


def mean(data):
    return {"mu": data.mean()}


def bootstrap(data, rng):
    np.random.seed(rng.integers(2**32))  # noqa: NPY002
    return {"mu": np.random.choice(data, len(data)).mean()}  # noqa: NPY002
