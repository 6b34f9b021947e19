"""Derivatives of a latent regression, which acts through each person's shift δ = B′x / sd."""

import numpy as np

from raysim.irt.arrays import Floats, Singles
from raysim.irt.data.sample import Sample, weighted
from raysim.irt.integration.integrator import GroupIntegrator
from raysim.irt.model.free import FreeParameters
from raysim.irt.model.table import Entries

_STEP = 0.03


def add_regression(gradient: Floats, entries: Entries, values: Floats, by_shifts: Floats) -> None:
    """From the sum over persons of what `Population.by_regression` takes."""
    by_regression, by_sds = entries.population(values).by_regression(by_shifts)
    entries.regression(gradient)[:] = by_regression
    entries.sds(gradient)[:] += by_sds


def gradients(
    integrator: GroupIntegrator, sample: Sample, free: FreeParameters, values: Floats
) -> Singles:
    """The whole derivatives of each person's log-likelihood, as [parameter, person]."""
    found, entries = integrator.gradients(free, values), free.model.entries
    if sample.covariates is not None:
        products = sample.covariates[:, :, None] * integrator.by_shifts(values)[:, None]
        parts = entries.population(values).by_regression(products)
        for view, part in zip((entries.regression, entries.sds), parts, strict=True):
            rows = part.reshape(len(part), -1).T
            for number, row in zip(view(free.number).ravel().tolist(), rows, strict=True):
                if number >= 0:
                    found[number] += row
    return found


def information(
    integrator: GroupIntegrator, sample: Sample, free: FreeParameters, values: Floats
) -> Floats:
    """The regression's rows of the observed information, with zeros in the others.

    A coefficient moves a person's mean by their covariate. So one difference of the persons'
    gradients by a factor's mean serves all the covariates.
    """
    assert sample.covariates is not None
    entries, rows = free.model.entries, np.zeros((free.size, free.size))
    covariates = weighted(sample.covariates, sample.weights).T.astype(np.float32)
    for factor, numbers in enumerate(entries.regression(free.number).T):
        if (numbers >= 0).any():
            step = _STEP * entries.sds(values)[factor]
            move = step * (entries.numbers == entries.means(entries.numbers)[factor])
            below, above = (
                gradients(integrator, sample, free, values + by) for by in (-move, move)
            )
            rows += free.gather_rows(covariates @ (below - above).T / (2 * step), numbers)
    return rows
