"""From a model of one population to one of groups, or with a latent regression."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from raysim.irt.arrays import Bools
from raysim.irt.data.sample import Sample
from raysim.irt.model.coefficients import Coefficients
from raysim.irt.model.model import Model
from raysim.irt.model.reduction import reduce


def with_regression(model: Model, covariates: Mapping[str, float]) -> Model:
    """Regress each primary factor on the covariates. Its variance is then the residual one."""
    if not covariates:
        return model
    old = model.entries
    new = replace(old, n_covariates=len(covariates))
    table = model.table.rearranged(new, np.where(new.numbers < len(old), new.numbers, -1))
    terms = new.regression(new.numbers)[:, reduce(model).primary].ravel()
    return Model(model.factors, table.freed(terms), covariates=covariates)


def with_groups(model: Model, groups: Sequence[str]) -> Model:
    """Groups share the items and the regression. The first keeps the model's population, and
    each other has free means, SDs and correlations of its own."""
    if not groups:
        return model
    entries = replace(model.entries, n_groups=len(groups))
    table = model.table.rearranged(entries, entries.numbers % len(model.entries))
    correlations = model.entries.angles(model.table.is_free)
    own = entries.column(False, False, shiftable(model), True, correlations) & (entries.group > 0)
    return Model(model.factors, table.freed(np.flatnonzero(own)), groups, model.covariates)


def shiftable(model: Model) -> Bools:
    """The factors whose means the items can show. A specific factor's shows only if its slopes are
    its own, since it otherwise moves the items just as the primary ones do. Beside several primary
    factors it stands for a testlet, whose few items show too little."""
    entries, ties = model.entries, model.entries.slopes(model.table.ties)
    primary = reduce(model).primary
    if len(primary) == len(model.factors):
        return np.ones(len(primary), bool)
    of_primary = np.isin(model.items.loads, primary)
    is_own = entries.slopes(model.table.is_free) & ~np.isin(ties, ties[of_primary])
    shows = (model.items.by_factor(is_own).sum(axis=0) > 1) & (len(primary) == 1)
    shows[primary] = True
    return np.asarray(shows)


def marginal(model: Model, sample: Sample) -> Model:
    """One group's model, with a normal population whose moments include what covariates explain."""
    if sample.covariates is None:
        return model
    values, means = Coefficients.of(model), sample.covariates @ model.population.regression
    weights = sample.person_weights
    spread = np.cov(means.T, aweights=weights, bias=True)
    whole = Coefficients(
        values.slopes,
        values.own,
        values.means + np.average(means, axis=0, weights=weights),
        values.covariance + spread,
    )
    return whole.model(model.items.names, model.items.type_names, model.factors)
