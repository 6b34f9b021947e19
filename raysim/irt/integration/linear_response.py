"""Persons' gradients and the observed information under expectation propagation, in one pass.

A parameter acts on a site's table, or on the covariance K of the sites' variables, or on both.
With the stand-ins held, the first has Louis's identity within each site, and the second is a normal
likelihood. The stand-ins then respond, which adds what the sites tell each other (Opper & Winther,
2004). Take φ = (x, (x² − 1) / √2) of each site's standardised variable, and let

    A  be the covariance of φ between different sites,
    E  that within a site under its tilted distribution, less the identity,
    c  the covariance of φ with the tables' complete scores, and
    u  the change in the mean of φ with K.

With R = (I − AE)⁻¹, the second derivative gains c′RAc + c′Ru + u′R′c + u′ERu.
"""

import numpy as np

from raysim.irt.arrays import Floats, Ints, Singles
from raysim.irt.data.sample import weighted
from raysim.irt.integration import louis
from raysim.irt.integration.approximation import Approximation, Approximations
from raysim.irt.integration.louis import CompleteScores
from raysim.irt.integration.second_moments import add_second_moments
from raysim.irt.integration.sites import Sites
from raysim.irt.kernels import algebra
from raysim.irt.kernels.lanes import padded
from raysim.irt.model.free import FreeParameters

_ROOT_2 = np.float32(2**0.5)
# The response is worked out for this many numbers at a time.
_STEP_SIZE = 2**20


class Turns:
    """The changes in K = Λ C Λ′, for the sites' directions Λ and the correlations C.

    Turn t changes K by a b′ + b a′, where a and b are the columns `pairs[t]` of `vectors`. There is
    one for each correlation, and then one for each slope of a crossed item. `rates[t, parameter]`
    is how fast a free parameter makes it.
    """

    def __init__(self, sites: Sites, free: FreeParameters) -> None:
        model, population = sites.model, sites.model.population
        entries, n_factors = model.entries, len(model.factors)
        self._model, self._free, crossed = model, free, np.flatnonzero(sites.is_crossed)
        self._site, slot = np.nonzero(sites.loads[crossed] >= 0)
        self._factor = sites.loads[crossed[self._site], slot]
        self.vectors = sites.directions
        if len(crossed):
            along = sites.directions @ population.correlation
            self.vectors = np.hstack((self.vectors, along, np.eye(len(sites))[:, crossed]))
        of_slopes = 2 * n_factors + self._site, n_factors + self._factor
        self.pairs: Ints = np.hstack((population.pairs, of_slopes)).T.copy()

        self._slopes = entries.slopes(entries.numbers)[sites.first_item[crossed[self._site]], slot]
        self._sds = entries.sds(entries.numbers)[self._factor]
        self._scales, self._n_angles = sites.scales[crossed[self._site]], len(population.angles)
        by_entry = np.zeros((len(entries), len(self.pairs)))
        by_entry[entries.angles(entries.numbers), : self._n_angles] = (
            population.correlation_changes.T
        )
        turns = np.arange(self._n_angles, len(self.pairs))
        by_entry[self._slopes, turns] = model.values[self._sds] / self._scales
        by_entry[self._sds, turns] = model.values[self._slopes] / self._scales
        self.rates = free.gather_rows(by_entry, free.number).T

    def of_shifts(self, covariates: Floats, by_vectors: Singles) -> Singles:
        """A slope's turn also moves its site by the person's shift on that slope's factor."""
        found = np.zeros((len(self.pairs), len(covariates)), np.float32)
        shifts = self._model.population.shifts(covariates).T[self._factor]
        found[self._n_angles :] = by_vectors[self.pairs[self._n_angles :, 0]] * shifts
        return found

    def curvature(self, by_vectors: Floats) -> Floats:
        """What the second derivatives of K add, where a turn (a, b) has the gradient [a, b]."""
        population, size, n_angles = self._model.population, self._free.size, self._n_angles
        own, factor = self.pairs[n_angles:, 0], self._factor
        turns = np.zeros((len(self.pairs),) * 2)
        between = population.correlation[factor[:, None], factor]
        turns[n_angles:, n_angles:] = by_vectors[own[:, None], own] * between
        for one, other in (population.pairs, population.pairs[::-1]):
            turns[n_angles:, :n_angles] += by_vectors[own[:, None], other] * (
                factor[:, None] == one
            )
        turns[:n_angles, n_angles:] = turns[n_angles:, :n_angles].T
        # A direction has the product of a slope and an SD. Fixed ones go to a spare last place.
        products = np.zeros((size + 1, size + 1))
        gradient = by_vectors[own, self.pairs[n_angles:, 1]] / self._scales
        np.add.at(products, tuple(self._free.number[[self._slopes, self._sds]]), gradient)
        return np.asarray(self.rates.T @ turns @ self.rates + (products + products.T)[:size, :size])


class SiteScores:
    """The complete scores of a model at some values, site by site."""

    def __init__(
        self, approximations: Approximations, free: FreeParameters, values: Floats
    ) -> None:
        self._approximations, self._free = approximations, free
        self._sites = sites = approximations.tabulate(values)
        crossed, points = sites.item_is_crossed[:, None], approximations.points
        standard = (~crossed * points)[:, None].repeat(free.model.items.depth, axis=1)
        offset = crossed * sites.slopes[:, None] * points
        self._scores = CompleteScores(free, values, standard, offset, sites.of_item)
        self._turns = Turns(sites, free)
        self._vectors = self._turns.vectors.astype(np.float32)

    def gradients(self) -> Singles:
        """[parameter, person]."""
        parts, (a, b) = [], self._turns.pairs.T
        for batch in self._approximations.batches():
            by_place = self._projected(batch, batch.tilted[:, None])[0].T
            by_vectors, precision, _ = self._along_vectors(batch)
            by_turns = by_vectors[a] * by_vectors[b] - precision[a, b]
            if batch.covariates is not None:
                by_turns += self._turns.of_shifts(batch.covariates, by_vectors)
            of_tables = self._free.gather_rows(by_place, self._scores.parameter_of_place)
            parts.append(of_tables + self._turns.rates.T.astype(np.float32) @ by_turns)
        return np.hstack(parts)

    def information(self) -> Floats:
        approximations, scores, turns = self._approximations, self._scores, self._turns
        counts = np.zeros(approximations.curves.log_p.shape)
        self._of_places, self._squared_means = np.zeros((2, scores.n_places, scores.n_places))
        self._of_turns = np.zeros((len(turns.pairs),) * 2)
        self._across = np.zeros((scores.n_places, len(turns.pairs)))
        self._by_vectors = np.zeros((turns.vectors.shape[1],) * 2)
        for batch in approximations.batches(counts):
            approximations.count(batch, batch.tilted)
            self._add(batch)
        across = self._free.gather_rows(self._across, scores.parameter_of_place) @ turns.rates
        half = across + turns.rates.T @ self._of_turns @ turns.rates
        self._of_places -= self._squared_means
        second = scores.by_parameter(self._of_places + self._of_places.T) + half + half.T
        second += turns.curvature(self._by_vectors)
        return np.asarray(scores.complete_information(counts) - second)

    def _add(self, batch: Approximation) -> None:
        points, turns, bounds = self._approximations.points, self._turns, self._scores.first_place
        n_sites, n = batch.tau.shape
        basis = louis.orthonormal(batch.tilted, points[None], 2)
        projected = self._projected(batch, louis.by_roots(basis, batch.weights))
        self._add_within_sites(batch, projected[:1])
        coefficients = projected[1:]
        by_vectors, precision, moved = self._along_vectors(batch)
        outer = by_vectors[:, None] * by_vectors
        self._by_vectors += batch.weighted(outer - precision).sum(axis=2)
        both = np.zeros((2, *precision.shape[:2], padded(n)), np.float32)
        both[0, ..., :n], both[1, ..., :n] = precision / 2 - outer, batch.weighted(precision)
        algebra.add_symmetric_products(both[0], both[1], turns.pairs, self._of_turns)

        covariance = self._among_sites(batch)
        sds: Singles = np.sqrt(covariance.diagonal()).T
        root = _tilted_roots(basis, points, batch.site_means, sds)
        correlation, moved = covariance / sds / sds[:, None], moved / sds[:, None]
        between = np.empty((n, n_sites, 2, n_sites, 2), np.float32)
        size = max(_STEP_SIZE // (2 * n_sites * (2 * n_sites + len(turns.pairs))), 16)
        for some in (slice(start, start + size) for start in range(0, n, size)):
            u = _changes(moved[..., some], by_vectors[:, some], turns.pairs)
            u = louis.by_roots(u, None if batch.weights is None else batch.weights[some])
            between[some], responses, own = _respond(correlation[..., some], root[some], u)
            self._of_turns += own / 2
            for site, places in enumerate(map(slice, bounds[:-1], bounds[1:])):
                for k in range(2):
                    self._across[places] += coefficients[k, some, places].T @ responses[:, site, k]
        louis.add_mixed(self._of_places, coefficients, bounds, between)

    def _add_within_sites(self, batch: Approximation, means: Singles) -> None:
        half, scores = self._of_places, self._scores
        tilted, sites = weighted(batch.tilted, batch.weights), self._sites.of_item
        add_second_moments(half, batch.shard, batch.units, tilted, sites, scores.functions)
        louis.add_own(self._squared_means, means, scores.first_place)

    def _projected(self, batch: Approximation, basis: Singles) -> Singles:
        units = batch.shard.item_rows(batch.units)
        scores = self._scores
        return louis.dense(units, scores.functions, basis, len(self._sites), scores.n_places)

    def _among_sites(self, batch: Approximation) -> Singles:
        """The covariance V of the sites' variables, as [site, site, person]."""
        return np.asarray(batch.directions @ batch.with_factors)

    def _along_vectors(self, batch: Approximation) -> tuple[Singles, Singles, Singles]:
        """Ω′β, Ω′(T − TVT)Ω and (I − VT)Ω, for the turns' vectors Ω, the stand-ins' precisions T,
        and the derivatives β by the sites."""
        vectors, tau = self._vectors, batch.tau
        moved = vectors[:, :, None] - vectors.T @ (self._among_sites(batch) * tau)
        precision = np.tensordot(vectors.T, moved * tau[:, None], 1)
        return vectors.T @ batch.by_sites, precision, moved


def _tilted_roots(basis: Singles, points: Floats, means: Singles, sds: Singles) -> Singles:
    """The coefficients of φ on each site's first two polynomials, as [person, site, φ, k]."""
    x = (points.astype(np.float32) - means.T.reshape(-1, 1)) / sds.T.reshape(-1, 1)
    root = np.stack((x, x * x / _ROOT_2), axis=1) @ basis[:, 1:].mT
    return np.asarray(root.reshape(*means.T.shape, 2, 2))


def _changes(moved: Singles, by_vectors: Singles, pairs: Ints) -> Singles:
    """u, as [person, site, φ, turn]."""
    moved, by_vectors, (a, b) = np.moveaxis(moved, -1, 0), by_vectors.T[:, None], pairs.T
    one, other = moved.take(a, axis=2), moved.take(b, axis=2)
    u = np.empty((*one.shape[:2], 2, len(pairs)), np.float32)
    u[:, :, 0] = one * by_vectors.take(b, axis=2) + other * by_vectors.take(a, axis=2)
    u[:, :, 1] = _ROOT_2 * one * other
    return u


def _respond(correlation: Singles, root: Singles, u: Singles) -> tuple[Singles, Singles, Floats]:
    """RA and Ru on the tilted polynomials, for each person, and the sum of u′ERu."""
    n, n_sites = root.shape[:2]
    size, sites = 2 * n_sites, np.arange(n_sites)
    a, roots = np.zeros((2, n, n_sites, 2, n_sites, 2), np.float32)
    a[:, :, 0, :, 0] = np.moveaxis(correlation, -1, 0) * (sites != sites[:, None])
    a[:, :, 1, :, 1] = a[:, :, 0, :, 0] ** 2
    roots[:, sites, :, sites] = root.swapaxes(0, 1)
    a, roots = a.reshape(n, size, size), roots.reshape(n, size, size)
    identity, u = np.eye(size, dtype=np.float32), u.reshape(n, size, -1)
    excess = roots @ roots.mT - identity
    response = np.linalg.inv(identity - a @ excess)
    on_tilted = roots.mT @ response
    flat = (n * size, u.shape[2])
    own = u.reshape(flat).T @ (excess @ response @ u).reshape(flat)
    mixing = (on_tilted @ a @ roots).reshape(n, n_sites, 2, n_sites, 2)
    return mixing, (on_tilted @ u).reshape(n, n_sites, 2, u.shape[2]), own
