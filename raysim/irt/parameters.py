"""A model's free parameters, as the vector that an optimiser moves."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysim.irt.arrays import Floats
from raysim.irt.kernels.curves import GPCM, GUESSING
from raysim.irt.latent import angles_of
from raysim.irt.model import FIXED, Model
from raysim.irt.responses import Responses

# A slope or SD of 10 is a step function for any practical purpose. Where the likelihood keeps
# rising beyond it, the estimate stays there, and the fit is reported as at a boundary.
LIMIT, _OWN_LIMIT = 10.0, 100.0

# The most free parameters for which a dense information matrix is formed.
MOST_DENSE = 2500


class Parameters:
    """Maps between a model's entries and its free parameters, and holds their priors."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.entries = np.flatnonzero(model.ties != FIXED)
        _, first, self.number = np.unique(
            model.ties[self.entries], return_index=True, return_inverse=True
        )
        self.size = len(first)
        self.home = self.entries[first]
        self.prior_mean, self.prior_precision = np.zeros((2, self.size))
        bound = model.prior_precision[self.entries] > 0
        self.prior_mean[self.number[bound]] = model.prior_mean[self.entries[bound]]
        self.prior_precision[self.number[bound]] = model.prior_precision[self.entries[bound]]
        self.is_latent = self.home >= model.n_item_entries
        self.is_angle = np.isin(self.home, model.entries("correlation"))
        is_own = ~self.is_latent & (self.home % model.width >= model.loads.shape[1])
        self.limit = np.where(is_own, _OWN_LIMIT, LIMIT)

    def start(self, responses: Responses) -> Floats:
        """The model's own values. Where it has no intercept, one that matches the data."""
        model, values = self.model, self.model.values.copy()
        counts = np.zeros((len(model.items), model.categories.max()))
        counts[np.arange(counts.shape[1]) < model.categories[:, None]] = responses.counts + 0.5
        above = counts[:, ::-1].cumsum(axis=1)[:, ::-1]
        guesses = np.full((len(counts), model.width - model.loads.shape[1]), -1.4)
        with np.errstate(divide="ignore"):
            if model.family == GPCM:
                guesses = np.log(counts[:, 1:] / counts[:, :1])
            else:
                logits = 1.2 * np.log(above[:, 1:] / (above[:, :1] - above[:, 1:]))
                guesses[:, : logits.shape[1]] = logits - 0.5 * (model.family == GUESSING)
        own = model.by_item(values)[:, model.loads.shape[1] :]
        np.copyto(own, guesses, where=np.isnan(own))
        weights = np.ones(len(values))
        model.by_item(weights)[:] = above[:, :1]
        return self.within_limits(self.gather(values * weights) / self.gather(weights))

    def values(self, x: Floats) -> Floats:
        values = self.model.values.copy()
        values[self.entries] = x[self.number]
        return values

    def gather(self, by_entry: Floats) -> Floats:
        """Sum derivatives by entries into derivatives by free parameters."""
        return np.asarray(np.bincount(self.number, by_entry[self.entries], self.size), float)

    def gather_rows(self, by_entry: NDArray[Any]) -> NDArray[Any]:
        """`gather` for each row of a matrix."""
        order = np.argsort(self.number, kind="stable")
        starts = np.searchsorted(self.number[order], np.arange(self.size))
        ordered = by_entry.T[self.entries[order]]
        return (ordered if len(order) == self.size else np.add.reduceat(ordered, starts)).T

    def oriented(self, x: Floats) -> Floats:
        """Reflect each factor whose slopes sum below zero, where that is the same model."""
        model, values = self.model, self.values(x)
        slopes = model.by_item(values)[:, : model.loads.shape[1]]
        if slopes.min() >= 0:
            return x
        signs, angles = np.ones(len(model.factors)), model.entries("correlation")
        for f in np.flatnonzero(model.by_factor(slopes).sum(axis=0) < 0).tolist():
            own = np.append(
                model.entries("slope", factors=[model.factors[f]]), model.entries("mean")[f]
            )
            involved = np.append(own, angles if f in model.correlated else angles[:0])
            ties = model.ties[involved]
            if (
                not values[involved[ties == FIXED]].any()
                and not model.prior_mean[own].any()
                and np.isin(model.ties, ties[ties != FIXED]).sum() == (ties != FIXED).sum()
            ):
                values[own], signs[f] = -values[own], -1
        root = model.latent(values).root * signs[model.correlated, None]
        values[angles] = (
            angles_of(root @ root.T) if (signs[model.correlated] < 0).any() else values[angles]
        )
        return values[self.home]

    def within_limits(self, x: Floats) -> Floats:
        return np.minimum(np.maximum(x, -self.limit), self.limit)

    def penalty(self, x: Floats) -> tuple[float, Floats]:
        """What the priors take off the log-likelihood, and the gradient of that."""
        distance = x - self.prior_mean
        gradient = self.prior_precision * distance
        return float(gradient @ distance) / 2, gradient

    def steadied(self, cross_product: Floats, n_persons: int) -> Floats:
        """A cross-product information with the priors', made safe to step with.

        The product is nearly singular along a ridge. It also vanishes for an SD or angle at its
        boundary, where the true curvature is of the order √n.
        """
        ridge = 1e-4 * cross_product.diagonal() + 0.01 + self.is_latent * n_persons**0.5 / 4
        return np.asarray(cross_product + np.diag(self.prior_precision + ridge))
