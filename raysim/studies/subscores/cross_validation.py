"""Fitting some persons and predicting the others."""

from dataclasses import replace

import numpy as np

from raysim.irt.arrays import Floats, Ints
from raysim.irt.estimation import Estimate, estimate
from raysim.irt.model import Model
from raysim.irt.posterior import person_logliks
from raysim.irt.responses import Responses

_DRAWS = 1024


def deal(n_persons: int, folds: int, rng: np.random.Generator) -> Ints:
    """Each person's fold, from 1. The folds' sizes differ by one at most."""
    return rng.permutation(n_persons) % folds + 1


def estimate_part(model: Model, responses: Responses) -> Estimate:
    """Fit a part of the data, in which nobody may have chosen some category.

    Such a category would get a probability of 0, and one held-out person who chose it would decide
    the whole comparison. So it gets one imaginary person, who answered nothing else. Every model
    gets the same ones and keeps all its parameters, and the log-likelihood leaves them out.
    """
    unseen = np.flatnonzero(responses.counts == 0)
    if not len(unseen):
        return estimate(model, responses)
    items = responses.item_of_row[unseen]
    imaginary = np.full((len(unseen), responses.n_items), -1, np.int8)
    imaginary[np.arange(len(unseen)), items] = unseen - responses.first_row[items]
    codes = np.concatenate((responses.matrix(), imaginary))
    fit = estimate(model, Responses.from_matrix(codes, model.categories))
    real = fit.likelihood.of(responses)
    return replace(fit, likelihood=real, loglik=real.loglik(fit.values)[0])


def held_out(fit: Estimate, responses: Responses) -> Floats:
    """The marginal log-likelihood of each of other persons, at the fit's parameters."""
    likelihood, values = fit.likelihood.of(responses), fit.values
    if grid := likelihood.grid(values):
        return person_logliks(likelihood.on(grid), values)
    rng = np.random.default_rng(likelihood.seed)
    return np.concatenate([s.logliks(values, rng, _DRAWS) for s in likelihood.samplers(values)])
