"""Whether an estimate can be trusted, and if not, which items or factors are concerned."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from raysim.errors import listed
from raysim.irt import information
from raysim.irt.arrays import Bools, Floats
from raysim.irt.estimation import Estimate, estimate
from raysim.irt.model import FIXED
from raysim.irt.natural import Natural
from raysim.irt.parameters import LIMIT, MOST_DENSE
from raysim.irt.presets import with_equal_slopes

Status = Literal["converged", "out_of_iterations", "not_identified", "boundary"]

# An SD, or the SD of a factor given the others, below which it counts as zero.
_VANISHED = 0.03


@dataclass(frozen=True)
class Problem:
    """What is wrong, the items or factors concerned, and a sentence that says both."""

    status: Status
    names: tuple[str, ...]
    message: str


def diagnose(fit: Estimate) -> list[Problem]:
    """An estimate's problems, the gravest first."""
    if not fit.converged:
        moving = fit.doubt >= fit.doubt.max() / 2
        text = f"After {fit.iterations} iterations {{}} still moved. Raise --max-iterations."
        return _problems(fit, "out_of_iterations", moving, text)
    runaway, vanished = _at_boundary(fit)
    return [
        *_two_specific_factors(fit),
        *_problems(
            fit,
            "not_identified",
            _undetermined(fit, runaway | vanished),
            "The data don't determine the parameters of {}. Fit a simpler model, or drop items.",
        ),
        *_problems(
            fit,
            "boundary",
            runaway,
            f"The estimates for {{}} grow without limit, and are held at {LIMIT:g}. "
            "Fit a simpler model, or drop items.",
        ),
        *_vanished(fit, vanished),
    ]


def standard_errors(fit: Estimate) -> Natural:
    """From the observed information. NaN where fixed, undetermined or at a boundary."""
    return Natural.errors(fit.parameters, fit.x, covariance_of(fit))


def covariance_of(fit: Estimate) -> Floats:
    held = np.logical_or(*_at_boundary(fit))
    covariance = information.observed(fit, held).covariance
    # Just off the optimum, a flat ridge has some curvature. The cross-product has none there.
    if fit.grid and _is_ample(fit):
        covariance[np.isnan(_cross_product(fit, held).covariance)] = np.nan
    return covariance


def _at_boundary(fit: Estimate) -> tuple[Bools, Bools]:
    """Free parameters that ran off, with the rest of their item; and SDs and angles at an edge."""
    parameters, model = fit.parameters, fit.parameters.model
    is_sd = np.isin(parameters.home, model.entries("sd"))
    is_angle = parameters.is_angle
    runaway = (np.abs(fit.x) > parameters.limit - 0.1) & ~is_angle
    item = np.where(parameters.is_latent, -1, parameters.home // model.width)
    runaway |= np.isin(item, item[runaway & ~parameters.is_latent])
    # Once the correlations are singular, the later angles mean nothing.
    singular = (np.abs(np.cos(fit.x[is_angle])) < _VANISHED).any()
    return runaway, (is_sd & (np.abs(fit.x) < _VANISHED)) | (is_angle & singular)


def _vanished(fit: Estimate, vanished: Bools) -> list[Problem]:
    model, is_angle = fit.model, fit.parameters.is_angle
    problems = _problems(fit, "boundary", vanished & ~is_angle, "The variance is 0 for {}.")
    if (vanished & is_angle).any():
        root = model.latent(model.values).root
        sizes, directions = np.linalg.eigh(root @ root.T)
        among = (directions[:, sizes < _VANISHED**2] ** 2).sum(axis=1) > 0.02
        names = tuple(model.factors[f] for f in model.correlated[among])
        text = "is perfect" if len(names) == 2 else "leaves one of them nothing of its own"
        problems.append(
            Problem("boundary", names, f"The correlation of {listed(names, 12)} {text}.")
        )
    return problems


def _undetermined(fit: Estimate, held: Bools) -> Bools:
    if not 0 < fit.parameters.size <= MOST_DENSE:
        return np.zeros(fit.parameters.size, bool)
    inverse = _cross_product(fit, held) if _is_ample(fit) else information.observed(fit, held)
    return inverse.undetermined | _lone_slopes(fit)


def _is_ample(fit: Estimate) -> bool:
    """The cross-product of few persons' gradients is singular whatever the model."""
    return fit.likelihood.responses.n_persons >= 4 * fit.parameters.size


def _cross_product(fit: Estimate, held: Bools) -> information.Inverse:
    """A sample settles it, unless it finds something: a rare response may just be absent there."""
    everyone, sample = (
        fit.likelihood.responses.n_persons,
        max(fit.likelihood.ample, 4 * fit.parameters.size),
    )
    inverse = information.cross_product(fit, held, sample)
    if sample < everyone and inverse.undetermined.any():
        return information.cross_product(fit, held, everyone)
    return inverse


def _lone_slopes(fit: Estimate) -> Bools:
    """A factor of one binary item only flattens that item's curve, as its other slopes can."""
    parameters, model = fit.parameters, fit.parameters.model
    alone = np.zeros(len(model.values), bool)
    if model.loads.shape[1] > 1:
        crossed = (model.loads >= 0).sum(axis=1, keepdims=True) > 1
        lone = (model.pattern.sum(axis=0) == 1)[model.loads] & (model.loads >= 0) & crossed
        model.by_item(alone)[:, : lone.shape[1]] = lone & (model.categories == 2)[:, None]
    untied = np.bincount(parameters.number) == 1
    return np.asarray(alone[parameters.home] & untied & (parameters.prior_precision == 0))


def _two_specific_factors(fit: Estimate) -> list[Problem]:
    """A bifactor model with two specific factors has a ridge where their slopes are proportional
    to the general ones, which is the model of two correlated factors.

    Noise always puts the optimum a little off that ridge, where the information looks regular. So
    ask whether the data reject the proportional model. The test is not regular, hence its margin.
    """
    model, reduction = fit.parameters.model, fit.likelihood.reduction
    if len(reduction.primary) != 1 or len(reduction.specific) != 2:
        return []
    slopes = model.entries("slope")
    free = np.unique(model.ties[slopes][model.prior_precision[slopes] == 0])
    if (free != FIXED).sum() < 2 * len(model.items):
        return []
    names = [model.factors[f] for f in reduction.specific]
    proportional = estimate(with_equal_slopes(model, names), fit.likelihood.responses)
    df = len(model.items) - 1
    if 2 * (fit.loglik - proportional.loglik) > df + 5 * math.sqrt(2 * df):
        return []
    general = model.factors[reduction.primary[0]]
    message = (
        f"Two correlated factors fit as well, and then the data don't determine how slopes divide "
        f"between {general} and {' or '.join(names)}. The log-likelihood holds. "
        "Use the correlated model."
    )
    return [Problem("not_identified", (general, *names), message)]


def _problems(fit: Estimate, status: Status, concerned: Bools, text: str) -> list[Problem]:
    """One problem if any free parameter is `concerned`, with their owners at the {} of `text`."""
    parameters = fit.parameters
    entries = parameters.entries[concerned[parameters.number]]
    # Factors come first, since a flat direction that has one runs through all its items.
    ordered = sorted(entries.tolist(), key=lambda entry: entry < parameters.model.n_item_entries)
    names = tuple(dict.fromkeys(map(parameters.model.owner, ordered)))
    return [Problem(status, names, text.format(listed(names, 12)))] if names else []
