"""Whether a subscore tells more about its domain than the total score does.

Both versions give proportional reductions in mean squared error (PRMSE) for each domain: from the
domain's own items, from the total, and `augmented`, from both. A subscore adds value if the first
is the larger of the first two.
"""

from typing import NamedTuple

import numpy as np

from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.likelihood import Likelihood
from raysim.irt.m2 import Observed
from raysim.irt.model import Model
from raysim.irt.responses import Responses
from raysim.irt.scoring import score


class Prmse(NamedTuple):
    subscore: Floats
    total: Floats
    augmented: Floats


@np.errstate(divide="ignore", invalid="ignore")
def from_sum_scores(responses: Responses, in_domain: Bools, testlet: Ints) -> Prmse:
    """Haberman (2008), for `in_domain[item, domain]` and each item's `testlet` or −1.

    Reliability is alpha over testlet totals, since alpha over items counts a passage's own variance
    as true score. A domain that is a single testlet has none.
    """
    covariance = Observed.of(responses).covariances
    part = np.where(testlet >= 0, testlet, -1 - np.arange(len(testlet)))
    figures = []
    for members in in_domain.T:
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


def from_model(model: Model, responses: Responses, factors: Ints, total: Floats) -> Prmse:
    """Haberman and Sinharay (2010), for a fitted model's domain `factors` and a `total` score.

    An EAP score's PRMSE is 1 − E[posterior variance] / variance. The total is a function of the
    responses, so its covariance with θ equals that with the EAP score. Only persons with
    responses in every domain count.
    """
    answered = ((responses.matrix() >= 0) @ model.pattern[:, factors]).all(axis=1)
    variances = model.latent(model.values).sd[factors] ** 2
    theta, se = (x[answered][:, factors] for x in score(Likelihood(model, responses), model.values))
    own = []
    for factor in factors:
        likelihood = Likelihood(model, responses.only(model.pattern[:, factor]))
        own.append(np.mean(score(likelihood, model.values).se[answered, factor] ** 2))
    augmented = 1 - np.mean(se**2, axis=0) / variances
    shared = np.corrcoef(total[answered], theta, rowvar=False)[0, 1:] ** 2
    return Prmse(1 - np.array(own) / variances, shared * augmented, augmented)
