"""Items' observed and expected mean scores in bands of ability."""

from typing import NamedTuple

import numpy as np

from raysim.irt import progress
from raysim.irt.arrays import Floats
from raysim.irt.data.sample import Sample
from raysim.irt.model.curves import expected_scores, trace
from raysim.irt.model.model import Model

_CUTS = [0.02, 0.06, 0.13, 0.23, 0.36, 0.5, 0.64, 0.77, 0.87, 0.94, 0.98]
_STEP_SIZE, _MOST_CELLS = 2**17, 10**7


class Bands(NamedTuple):
    """[item, band] of the item's first factor. `persons` is their effective number."""

    persons: Floats
    theta: Floats
    observed: Floats
    expected: Floats
    se: Floats


@np.errstate(invalid="ignore", divide="ignore")
def observed_curves(model: Model, sample: Sample, draw: Floats) -> Bands:
    """A plausible value `draw[person, factor]` and the responses have the model's joint
    distribution. A score and the responses would not, and the points would bend away."""
    factor, n_bands = model.items.loads[:, 0], len(_CUTS) + 1
    bands = np.column_stack([np.digitize(x, np.quantile(x, _CUTS)) for x in draw.T])
    sums, size = np.zeros((6, sample.n_items * n_bands)), max(_STEP_SIZE // sample.n_items, 16)
    stride = sample.n_persons * sample.n_items // _MOST_CELLS + 1
    for own, (members, _) in zip(model.by_group, sample.by_group(len(model.groups)), strict=True):
        for persons in np.split(members[::stride], range(size, len(members[::stride]), size)):
            progress.report()
            codes = sample.take(persons).matrix()
            expected = expected_scores(own.items, trace(own, draw[persons].T)).T
            weights = sample.person_weights[persons, None] * (codes >= 0)
            cells = (np.arange(sample.n_items) * n_bands + bands[persons][:, factor]).ravel()
            terms = (
                1,
                weights,
                draw[persons][:, factor],
                codes,
                expected,
                weights * (codes - expected) ** 2,
            )
            sums += [np.bincount(cells, (weights * term).ravel(), sums.shape[1]) for term in terms]
    total, squares, theta, observed, expected, spread = sums.reshape(6, sample.n_items, n_bands)
    return Bands(
        total**2 / squares, theta / total, observed / total, expected / total, spread**0.5 / total
    )
