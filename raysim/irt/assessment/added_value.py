"""Whether a subscore tells more about its domain than the total score does.

Both versions give proportional reductions in mean squared error (PRMSE) for each domain: from the
domain's own items, from the total, and `augmented`, from both. A subscore adds value if the first
is the larger of the first two.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.data.margins import Margins
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.estimate import Optimum, estimate
from raysim.irt.model.structures import Structure, build_model
from raysim.irt.scoring.scores import score, score_fitted

_LEAST_PERSONS = 20


class Prmse(NamedTuple):
    subscore: Floats
    total: Floats
    augmented: Floats


@dataclass(frozen=True, eq=False)
class Domains:
    """`members[item, domain]`, and each item's `testlet` or −1."""

    members: Bools
    testlet: Ints

    @property
    def are_one_testlet(self) -> Bools:
        """The domains whose true score can't be told from their only testlet's own variance."""
        parts = (self.testlet[members] for members in self.members.T)
        return np.array([len(part) == 1 or part.min() == part.max() >= 0 for part in parts])


@np.errstate(divide="ignore", invalid="ignore")
def from_sum_scores(sample: Sample, domains: Domains) -> Prmse:
    """Haberman (2008), for items that all point the same way.

    Reliability is alpha over testlet totals, since alpha over items counts a passage's own variance
    as true score. A domain that is a single testlet has none.
    """
    covariance, testlet = Margins.of(sample).covariances, domains.testlet
    part = np.where(testlet >= 0, testlet, -1 - np.arange(len(testlet)))
    figures = []
    for members in domains.members.T:
        n_parts, block = len(set(part[members])), covariance[np.ix_(members, members)]
        across = part[members, None] != part[members]
        true = block[across].sum() * n_parts / (n_parts - 1) if n_parts > 1 else np.nan
        with_total = covariance[members].sum()
        scores = np.array([[block.sum(), with_total], [with_total, covariance.sum()]])
        with_true = np.array([true, with_total - block.sum() + true])
        alone = with_true**2 / scores.diagonal() / true
        both = with_true @ np.linalg.pinv(np.nan_to_num(scores)) @ with_true / true
        # Sampling error can put an estimate of a squared correlation outside its range.
        figures.append(np.clip([*alone, both], 0, 1))
    return Prmse(*np.transpose(figures))


def from_model(optimum: Optimum, domains: Domains) -> Prmse | None:
    """Haberman and Sinharay (2010), where the total is the score of a unidimensional model.

    An EAP score's PRMSE is 1 − E[posterior variance] / variance. The total is a function of the
    responses, so its covariance with θ equals that with the EAP score. Only persons with
    responses in every domain count.

    None unless the model has one population, with the domains as correlated factors, and their
    testlets. A model without those counts a passage's own variance as its domain's true score.
    """
    model, sample, factors = optimum.model, optimum.sample, optimum.model.correlated
    n_testlets = int(domains.testlet.max()) + 1
    has_domains = np.array_equal(model.items.pattern[:, factors], domains.members)
    answered = ((sample.matrix() >= 0) @ domains.members).all(axis=1)
    if (
        not has_domains
        or model.groups
        or model.covariates
        or len(model.factors) < len(factors) + n_testlets
        or answered.sum() < _LEAST_PERSONS
    ):
        return None
    variances = model.population.sd[factors] ** 2
    theta, se = (x[answered][:, factors] for x in score_fitted(optimum))
    weights = sample.person_weights[answered]
    own = [
        np.average(score(model, sample.only(members)).se[answered, factor] ** 2, weights=weights)
        for factor, members in zip(factors, domains.members.T, strict=True)
    ]
    augmented = 1 - np.average(se**2, axis=0, weights=weights) / variances
    products = np.cov(_total_scores(optimum)[answered], theta, rowvar=False, aweights=weights)
    shared = products[0, 1:] ** 2 / products[0, 0] / products.diagonal()[1:]
    figures = 1 - np.array(own) / variances, shared * augmented, augmented
    return Prmse(*np.where(domains.are_one_testlet, np.nan, figures))


def _total_scores(optimum: Optimum) -> Floats:
    items = optimum.model.items
    names = [kind.with_free_slopes for kind in items.types]
    structure = Structure({"total": items.names})
    model = build_model(structure, items.each(names).tolist(), items.names, items.categories)
    return score_fitted(estimate(model, optimum.sample)).theta[:, 0]
