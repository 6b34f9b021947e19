"""Slow, obvious versions of the engine's numerics, and small tests to try them on."""

import itertools

import numpy as np
from scipy.special import expit, logsumexp, softmax

from raysim.irt.data.sample import Sample
from raysim.irt.estimation.start import starting_values
from raysim.irt.model.coefficients import Coefficients
from raysim.irt.model.free import FreeParameters
from raysim.irt.model.item_types import item_type
from raysim.irt.model.structures import build_model, named_structure


def probabilities(itemtype, values, item, theta):
    """P[point, category] of one item, straight from the textbook.

    `itemtype` names the type of all items, or of each.
    """
    eta = (theta @ np.nan_to_num(values.slopes[item]))[:, None]
    d = values.intercepts[item][~np.isnan(values.intercepts[item])]
    itemtype = itemtype if isinstance(itemtype, str) else itemtype[item]
    if itemtype in ("pcm", "gpcm"):
        return softmax(eta * np.arange(len(d) + 1) + np.append(0, d), axis=1)
    above = expit(eta + d)
    if itemtype == "3pl":
        above = values.own["guessing"][item] + (1 - values.own["guessing"][item]) * above
    return -np.diff(above, prepend=1, append=0, axis=1)


def log_likelihoods(itemtype, values, codes, theta):
    """[person, point]."""
    total = np.zeros((len(codes), len(theta)))
    for item, answers in enumerate(codes.T):
        logs = np.log(np.maximum(probabilities(itemtype, values, item, theta), 1e-300))
        total[answers >= 0] += logs.T[answers[answers >= 0]]
    return total


def full_grid(values, count):
    """Gauss-Hermite points in every dimension at once, and their log weights."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    size = len(values.means)
    index = np.array(list(itertools.product(range(count), repeat=size)))
    variances, axes = np.linalg.eigh(values.covariance)
    theta = values.means + nodes[index] @ (axes * np.sqrt(np.abs(variances))).T
    return theta, np.log(weights / weights.sum())[index].sum(axis=1)


def brute_force(itemtype, model, codes, count):
    """Each person's log-likelihood, posterior means and posterior SDs, with no reduction."""
    values = Coefficients.of(model)
    theta, log_weights = full_grid(values, count)
    joint = log_likelihoods(itemtype, values, codes, theta) + log_weights
    posterior = softmax(joint, axis=1)
    mean = posterior @ theta
    return logsumexp(joint, axis=1), mean, np.sqrt(np.abs(posterior @ theta**2 - mean**2))


def groups(items, count, stem):
    return {f"{stem}{k}": list(part) for k, part in enumerate(np.array_split(items, count))}


def named(structure, itemtype, n_items=8, domains=2, testlets=2, constraints=()):
    items = [f"i{j}" for j in range(n_items)]
    ordered = [item_type(name).ordered for name in np.resize(itemtype, n_items).tolist()]
    categories = np.where(ordered, np.resize([3, 2, 4], n_items), 2)
    parts = groups(items, domains, "d"), groups(items, testlets, "t")
    pattern = named_structure(structure, items, *parts)
    return build_model(pattern, itemtype, items, categories, constraints)


def at_random(model, rng, spread=0.25):
    """The model at some plausible values."""
    parameters = FreeParameters(model)
    nobody = Sample.from_matrix(np.full((1, len(model.items)), -1), model.items.categories)
    slopes = model.select("slope")
    even = 1 / np.sqrt(model.items.pattern.sum(axis=1))[model.entries.item[slopes]]
    usual = model.table.started(slopes, even).started(model.select("correlation"), 0.5)
    given = np.where(np.isnan(model.values), usual.values, model.values)
    x = starting_values(FreeParameters(model.at(given)), nobody).x
    x += rng.uniform(-spread, spread, parameters.size)
    return model.at(parameters.values(x))


def simulate(itemtype, model, n_persons, rng, missing=0.0):
    values = Coefficients.of(model)
    theta = rng.multivariate_normal(values.means, values.covariance, n_persons)
    columns = [
        rng.multinomial(1, probabilities(itemtype, values, item, theta)).argmax(axis=1)
        for item in range(len(model.items))
    ]
    codes = np.column_stack(columns).astype(np.int8)
    codes[rng.random(codes.shape) < missing] = -1
    return codes
