"""How typical each person's responses are of their score."""

from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Floats
from raysim.irt.data.sample import Sample
from raysim.irt.integration.groups import in_order
from raysim.irt.kernels import curves
from raysim.irt.model.curves import trace
from raysim.irt.model.model import Model

_BATCH = 2**15


class PersonFit(NamedTuple):
    """Zh (Drasgow, Levine & Williams, 1985), and for one factor lz* (Snijders, 2001).

    Both standardise a person's log-likelihood at their score: low values are erratic responses,
    and high ones too regular. lz* allows for the score being an estimate, by taking out of the
    log-likelihood its regression on the derivative by θ, which the estimate has used up.
    """

    zh: Floats
    lz_star: Floats | None


def person_fit(model: Model, sample: Sample, theta: Floats) -> PersonFit:
    """At the MAP, ML or WLE scores `theta[person, factor]`."""
    if model.groups:
        persons, samples = zip(*sample.by_group(len(model.groups)), strict=True)
        found = list(map(person_fit, model.by_group, samples, (theta[own] for own in persons)))
        both = zip(*found, strict=True)
        return PersonFit(*(None if x[0] is None else in_order(persons, x) for x in both))  # type: ignore[arg-type]
    zh, lz_star = np.empty((2, sample.n_persons))
    start, first_row, item = 0, sample.first_row[:-1], sample.item_of_row
    category = model.items.category_of_row[:, None]
    for part in sample.parts(max(_BATCH // sample.n_items, 16)):
        some, start = slice(start, start + part.n_persons), start + part.n_persons
        traced, codes = trace(model, theta[some].T), part.matrix().T[item]
        logs, first = traced[:, curves.LOG_P], traced[:, curves.FIRST]
        chances, chosen = np.exp(logs) * (codes >= 0), codes == category
        logs -= np.add.reduceat(chances * logs, first_row)[item]
        with np.errstate(invalid="ignore", divide="ignore"):
            zh[some] = _standardised(logs, chances, chosen)
            if len(model.factors) == 1:
                first *= model.slopes[item]
                slope = (chances * logs * first).sum(axis=0) / (chances * first**2).sum(axis=0)
                lz_star[some] = _standardised(logs - slope * first, chances, chosen)
    return PersonFit(zh, lz_star if len(model.factors) == 1 else None)


def _standardised(centred: Floats, chances: Floats, chosen: Floats) -> Floats:
    variance = np.einsum("rp,rp,rp->p", chances, centred, centred)
    return (centred * chosen).sum(axis=0) / np.sqrt(variance)  # type: ignore[no-any-return]
