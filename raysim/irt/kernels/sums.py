"""Sums of table rows, which is all that a likelihood on a grid needs.

List i is `rows[starts[i] : starts[i + 1]]`. A table row holds log-probabilities at every grid
point, so the sum of a person's rows is their log-likelihood: nothing that is missing is touched,
and no test is too long. Each sum has a transpose that hands posterior counts back to the rows.
"""

from raysim.irt.arrays import Ints, Singles
from raysim.irt.kernels.compiling import inlined, kernel
from raysim.irt.kernels.lanes import (
    LANES,
    Lanes,
    exp,
    fill,
    largest,
    load,
    log,
    maximum,
    store,
    total,
)


@inlined
def _sum(table: Singles, rows: Ints, start: int, end: int, q: int) -> Lanes:
    value = fill(table, 0.0)
    for k in range(start, end):
        value += load(table, (rows[k], q))
    return value


@inlined
def _add(counts: Singles, rows: Ints, start: int, end: int, q: int, value: Lanes) -> None:
    for k in range(start, end):
        store(counts, (rows[k], q), load(counts, (rows[k], q)) + value)


@kernel
def gather(starts: Ints, rows: Ints, table: Singles, out: Singles) -> None:
    """`out[i]` = the sum of the table's rows in list i."""
    for i in range(len(starts) - 1):
        for q in range(0, table.shape[1], LANES):
            store(out, (i, q), _sum(table, rows, starts[i], starts[i + 1], q))


@kernel
def scatter(starts: Ints, rows: Ints, weights: Singles, counts: Singles) -> None:
    """Add `weights[i]` to the counts of every row in list i."""
    for i in range(len(starts) - 1):
        for q in range(0, counts.shape[1], LANES):
            _add(counts, rows, starts[i], starts[i + 1], q, load(weights, (i, q)))


@kernel
def exponentiate(logs: Singles, peaks: Singles) -> None:
    """Replace each row by exp(row − its peak)."""
    for i in range(len(logs)):
        top = load(logs, (i, 0))
        for q in range(LANES, logs.shape[1], LANES):
            top = maximum(top, load(logs, (i, q)))
        peaks[i] = peak = largest(top)
        for q in range(0, logs.shape[1], LANES):
            store(logs, (i, q), exp(load(logs, (i, q)) - peak))


@kernel
def weigh(likelihoods: Singles, priors: Singles, masses: Singles) -> None:
    """Turn each row into a posterior, and keep the mass that it was divided by.

    `priors` has a row for each, or one for all. The floor keeps later products normal numbers.
    """
    for i in range(len(likelihoods)):
        prior = min(i, len(priors) - 1)
        lanes = fill(likelihoods, 0.0)
        for q in range(0, likelihoods.shape[1], LANES):
            lanes += load(likelihoods, (i, q)) * load(priors, (prior, q))
        masses[i] = mass = total(lanes)
        for q in range(0, likelihoods.shape[1], LANES):
            joint = load(likelihoods, (i, q)) * load(priors, (prior, q))
            store(likelihoods, (i, q), maximum(joint * (1.0 / mass), 1e-18))


@kernel
def integrate_specific(
    starts: Ints, rows: Ints, table: Singles, weights: Singles, terms: Singles, out: Singles
) -> None:
    """`out[i, g]` = log Σₛ weightₛ · exp(the sum of list i's rows at the point (s, g)).

    This is the dimension reduction of Gibbons and Hedeker: list i is a response pattern of one
    testlet, s its specific factor and g the primary ones. `terms[s, LANES]` is scratch space.
    """
    width = out.shape[1]
    for i in range(len(starts) - 1):
        start, end = starts[i], starts[i + 1]
        for g in range(0, width, LANES):
            peak = fill(out, -1e30)
            for s in range(len(weights)):
                term = _sum(table, rows, start, end, s * width + g)
                store(terms, (s, 0), term)
                peak = maximum(peak, term)
            mass = fill(out, 0.0)
            for s in range(len(weights)):
                # A weight added as a logarithm would round the same way for every person.
                mass += weights[s] * exp(load(terms, (s, 0)) - peak)
            store(out, (i, g), peak + log(mass))


@kernel
def spread_specific(
    starts: Ints,
    rows: Ints,
    table: Singles,
    log_weights: Singles,
    integrals: Singles,
    weights: Singles,
    counts: Singles,
) -> None:
    """Spread `weights[i, g]` over the posterior of s, and add it to the rows of list i."""
    width = integrals.shape[1]
    for i in range(len(starts) - 1):
        start, end = starts[i], starts[i + 1]
        for g in range(0, width, LANES):
            integral, weight = load(integrals, (i, g)), load(weights, (i, g))
            for s in range(len(log_weights)):
                q = s * width + g
                term = _sum(table, rows, start, end, q) + log_weights[s]
                _add(counts, rows, start, end, q, weight * exp(term - integral))
