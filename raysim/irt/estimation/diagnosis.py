"""Whether an estimate can be trusted, and if not, which items or factors are concerned."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Literal

import numpy as np

from raysim.errors import listed
from raysim.irt.arrays import Bools
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.covariance import VANISHED
from raysim.irt.estimation.estimate import Optimum, estimate
from raysim.irt.integration.likelihood import MOST_REACH
from raysim.irt.model.free import LIMIT
from raysim.irt.model.structures import with_equal_slopes

Status = Literal["converged", "out_of_iterations", "not_identified", "misfit", "boundary"]
# Persons' means that spread by this many residual SDs explain 96% of the variance.
_MOST_SPREAD, _FURTHEST = 5.0, MOST_REACH - 5


@dataclass(frozen=True)
class Problem:
    """What is wrong, the items or factors concerned, and a sentence that says both."""

    status: Status
    names: tuple[str, ...]
    message: str


def diagnose(optimum: Optimum) -> list[Problem]:
    """An estimate's problems, the gravest first."""
    if explained := _explained_away(optimum):
        return explained
    if not optimum.converged:
        return evident_problems(optimum)
    return [
        *_two_specific_factors(optimum),
        *_problems(
            optimum,
            "not_identified",
            optimum.covariance.undetermined | _lone_slopes(optimum),
            "The data don't determine the parameters of {}. Fit a simpler model, or drop items.",
        ),
        *_problems(
            optimum,
            "boundary",
            optimum.covariance.heywood,
            "The data set no upper limit to the slopes of {}. Fit a simpler model, or drop items.",
        ),
        *evident_problems(optimum),
    ]


def evident_problems(optimum: Optimum) -> list[Problem]:
    """The problems that the estimates show by themselves, without their information."""
    if not optimum.converged:
        text = f"After {optimum.iterations} iterations {{}} still moved. Raise --max-iterations."
        return _problems(optimum, "out_of_iterations", optimum.step >= optimum.step.max() / 2, text)
    model, free, vanished = optimum.model, optimum.free, optimum.covariance.vanished
    problems = [
        *_problems(
            optimum,
            "boundary",
            optimum.covariance.runaway,
            f"The estimates for {{}} grow without limit, and are held at {LIMIT:g}. "
            "Fit a simpler model, or drop items.",
        ),
        *_problems(optimum, "boundary", vanished & ~free.is_angle, "The variance is 0 for {}."),
    ]
    singular = model.entries.group[free.first_entry[vanished & free.is_angle]]
    for group in dict.fromkeys(singular.tolist()):
        sizes, directions = np.linalg.eigh(model.by_group[group].population.correlation)
        among = (directions[:, sizes < VANISHED**2] ** 2).sum(axis=1) > 0.02
        names = tuple(model.factors[f] for f in np.flatnonzero(among).tolist())
        text = "is perfect" if len(names) == 2 else "leaves one of them nothing of its own"
        text += f" in {model.groups[group]}" if model.groups else ""
        problems.append(
            Problem("boundary", names, f"The correlation of {listed(names, 12)} {text}.")
        )
    return problems


def _explained_away(optimum: Optimum) -> list[Problem]:
    """A residual variance that runs to 0 takes the persons' means off any grid."""
    if not optimum.model.covariates:
        return []
    names: tuple[str, ...] = ()
    for group, part in enumerate(optimum.likelihood.by_group):
        assert part.sample.covariates is not None
        model = optimum.model.by_group[group]
        shifts = model.population.shifts(part.sample.covariates)
        beyond = (shifts.std(axis=0) > _MOST_SPREAD) | (np.abs(shifts).max(axis=0) > _FURTHEST)
        where = f" in {optimum.model.groups[group]}" if optimum.model.groups else ""
        names += tuple(factor + where for factor in compress(model.factors, beyond))
    message = (
        f"The covariates explain all of {listed(names)}, or put somebody over {_FURTHEST:g} SDs "
        "out. Leave out any that is a score on this test, mend any extreme value, or merge small "
        "groups."
    )
    return [Problem("boundary", names, message)] if names else []


def _lone_slopes(optimum: Optimum) -> Bools:
    """A factor of one binary item only flattens that item's curve, as its other slopes can."""
    free, items = optimum.free, optimum.model.items
    if items.depth == 1:
        return np.zeros(free.size, bool)
    crossed = (items.loads >= 0).sum(axis=1, keepdims=True) > 1
    has_one_item = items.pattern.sum(axis=0) == 1
    lone = has_one_item[items.loads] & crossed & (items.categories == 2)[:, None]
    alone = optimum.model.entries.column(lone, False, False, False, False)[free.first_entry]
    return np.asarray(alone & free.is_alone & (free.prior_precision == 0))


def _two_specific_factors(optimum: Optimum) -> list[Problem]:
    """A bifactor model with two specific factors has a ridge where their slopes are proportional
    to the general ones, which is the model of two correlated factors.

    Noise always puts the optimum a little off that ridge, where the information looks regular. So
    ask whether the data reject the proportional model. The test is not regular, hence its margin.
    """
    free, model, reduction = optimum.free, optimum.free.model, optimum.likelihood.reduction
    if len(reduction.primary) != 1 or len(reduction.specific) != 2 or model.groups:
        return []
    is_slope = model.entries.are("slope")[free.first_entry]
    if (is_slope & (free.prior_precision == 0)).sum() < 2 * len(model.items):
        return []
    names = [model.factors[f] for f in reduction.specific]
    proportional, df = with_equal_slopes(model, names), len(model.items) - 1
    for sample, loglik in _pilot_and_whole(optimum):
        if 2 * (loglik - estimate(proportional, sample).loglik) > df + 5 * math.sqrt(2 * df):
            return []
    general = model.factors[reduction.primary[0]]
    message = (
        f"Two correlated factors fit as well, and then the data don't determine how slopes divide "
        f"between {general} and {' or '.join(names)}. The log-likelihood holds. "
        "Use the correlated model."
    )
    return [Problem("not_identified", (general, *names), message)]


def _pilot_and_whole(optimum: Optimum) -> Iterator[tuple[Sample, float]]:
    """Each with its log-likelihood at the estimates. What a part rejects, a large sample does."""
    likelihood, sample = optimum.likelihood, optimum.sample
    if sample.n_persons > 10 * likelihood.pilot_size:
        pilot = sample.thinned(2 * likelihood.pilot_size)
        yield pilot, likelihood.of(pilot).evaluated(optimum.model.values)[1]
    yield sample, optimum.loglik


def _problems(optimum: Optimum, status: Status, concerned: Bools, text: str) -> list[Problem]:
    """One problem if any free parameter is `concerned`, with their owners at the {} of `text`."""
    if not concerned.any():
        return []
    model, item = optimum.model, optimum.model.entries.item
    entries = np.flatnonzero(np.append(concerned, False)[optimum.free.number])
    # Factors come first, since a flat direction that has one runs through all its items.
    ordered = entries[np.argsort(item[entries], kind="stable")]
    names = tuple(dict.fromkeys(map(model.owner, ordered.tolist())))
    return [Problem(status, names, text.format(listed(names, 12)))]
