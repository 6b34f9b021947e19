def generate(cell, rng):
    return rng.normal(size=cell.n), {"mu": 0.0}


def mean(data):
    return {"mu": data.mean()}
