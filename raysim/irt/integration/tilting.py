"""Persons' own prior means on a grid that all of them share."""

import numpy as np

from raysim.irt.arrays import Floats, Ints, Singles
from raysim.irt.data.sample import weighted
from raysim.irt.model.population import Population


class Tilt:
    """A normal prior that is shifted by γ is the usual one times exp(γ′ζ − ½ γ′γ).

    Here ζ = L⁻¹u and γ = L⁻¹δ, for the standardised primary factors u and the persons' shifts δ. So
    covariates act as one more item whose log-likelihood is linear, and which falls apart by
    branches. `axes[axis, point]` are the grid's coordinates: u if it `is_coupled`, and otherwise ζ.
    """

    def __init__(
        self, population: Population, primary: Ints, axes: Singles, *, is_coupled: bool
    ) -> None:
        self._population, self._primary, self._axes = population, primary, axes
        self._inverse = np.linalg.inv(population.root[np.ix_(primary, primary)])
        self._is_coupled = is_coupled
        each = np.eye(len(population.regression))
        self._rates = population.shifts(each)[:, primary] @ self._inverse.T
        self._to_independent = self._inverse if is_coupled else np.eye(len(primary))

    def centres(self, covariates: Floats) -> Floats:
        """γ as [person, primary factor]."""
        return np.asarray(covariates.dot(self._rates))

    def logs(self, centres: Floats) -> Singles:
        """γ′ζ, with a row for each person and branch."""
        rates = centres.dot(self._to_independent)
        return np.asarray(rates.reshape(-1, len(self._axes)).astype(np.float32).dot(self._axes))

    def by_shifts(self, centres: Floats, posteriors: Singles) -> Floats:
        """The derivative of each person's log-likelihood by δ, as [person, factor]."""
        found = np.zeros((len(centres), len(self._population.mean)))
        residuals = self._means(posteriors) - centres
        found[:, self._primary] = residuals.dot(self._inverse)
        return found

    def by_angles(self, centres: Floats, posteriors: Singles, weights: Floats | None) -> Floats:
        """What the tilt adds to the derivative by the angles, with δ held."""
        means = self._means(posteriors)
        products = weighted(means - centres, weights).T @ centres
        if self._is_coupled:
            products += weighted(centres, weights).T @ means
        by_root, population = -self._inverse.T @ products, self._population
        rows = np.searchsorted(self._primary, population.pairs[1])
        return np.asarray(np.vecdot(population.root_changes[:, self._primary], by_root[rows]))

    def _means(self, posteriors: Singles) -> Floats:
        """E[ζ] as [person, primary factor]."""
        means = posteriors.dot(self._axes.T).reshape(-1, len(self._primary))
        return np.asarray(means.dot(self._to_independent.T))
