"""Sums of table rows, which is all that a likelihood on a grid needs.

List i is `rows[starts[i] : starts[i + 1]]`. A table row holds log-probabilities at every grid
point, so the sum of a person's rows is their log-likelihood: nothing that is missing is touched,
and no test is too long. Each sum has a transpose that hands posterior counts back to the rows.
"""

from raysim.irt.arrays import Ints, Singles
from raysim.irt.kernels.compiling import inlined, kernel
from raysim.irt.kernels.lanes import (
    LANES,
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
def _gather(starts: Ints, rows: Ints, table: Singles, q: int, n_vectors: int, out: Singles) -> None:
    for i in range(len(starts) - 1):
        a = b = c = fill(table, 0.0)
        for row in rows[starts[i] : starts[i + 1]]:
            a += load(table, (row, q))
            if n_vectors > 1:
                b += load(table, (row, q + LANES))
            if n_vectors > 2:
                c += load(table, (row, q + 2 * LANES))
        store(out, (i, q), a)
        if n_vectors > 1:
            store(out, (i, q + LANES), b)
        if n_vectors > 2:
            store(out, (i, q + 2 * LANES), c)


@kernel
def gather(starts: Ints, rows: Ints, table: Singles, out: Singles) -> None:
    """`out[i]` = the sum of the table's rows in list i.

    Up to three vectors go through a list together, since its end costs more than its additions.
    Each number of them is compiled as a loop of its own.
    """
    for q in range(0, table.shape[1], 3 * LANES):
        if table.shape[1] - q == LANES:
            _gather(starts, rows, table, q, 1, out)
        elif table.shape[1] - q == 2 * LANES:
            _gather(starts, rows, table, q, 2, out)
        else:
            _gather(starts, rows, table, q, 3, out)


@inlined
def _scatter(
    starts: Ints, rows: Ints, weights: Singles, q: int, n_vectors: int, counts: Singles
) -> None:
    for i in range(len(starts) - 1):
        a = load(weights, (i, q))
        b = load(weights, (i, q + LANES * (n_vectors > 1)))
        c = load(weights, (i, q + 2 * LANES * (n_vectors > 2)))
        for row in rows[starts[i] : starts[i + 1]]:
            store(counts, (row, q), a + load(counts, (row, q)))
            if n_vectors > 1:
                store(counts, (row, q + LANES), b + load(counts, (row, q + LANES)))
            if n_vectors > 2:
                store(counts, (row, q + 2 * LANES), c + load(counts, (row, q + 2 * LANES)))


@kernel
def scatter(starts: Ints, rows: Ints, weights: Singles, counts: Singles) -> None:
    """Add `weights[i]` to the counts of every row in list i, as `gather` goes through them."""
    for q in range(0, counts.shape[1], 3 * LANES):
        if counts.shape[1] - q == LANES:
            _scatter(starts, rows, weights, q, 1, counts)
        elif counts.shape[1] - q == 2 * LANES:
            _scatter(starts, rows, weights, q, 2, counts)
        else:
            _scatter(starts, rows, weights, q, 3, counts)


@kernel
def exponentiate(logs: Singles, log_prior: Singles, peaks: Singles) -> None:
    """Replace each row by exp(row + `log_prior` − the peak of that sum)."""
    for i in range(len(logs)):
        top = load(logs, (i, 0)) + load(log_prior, (0,))
        for q in range(LANES, logs.shape[1], LANES):
            top = maximum(top, load(logs, (i, q)) + load(log_prior, (q,)))
        peaks[i] = largest(top)
    for i in range(len(logs)):
        for q in range(0, logs.shape[1], LANES):
            store(logs, (i, q), exp(load(logs, (i, q)) - peaks[i] + load(log_prior, (q,))))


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


@inlined
def _sum_rows(table: Singles, rows: Ints, terms: Singles) -> None:
    """Row by row, which suits the long rows of a testlet's table."""
    for q in range(0, len(terms), LANES):
        store(terms, (q,), load(table, (rows[0], q)))
    for row in rows[1:]:
        for q in range(0, len(terms), LANES):
            store(terms, (q,), load(terms, (q,)) + load(table, (row, q)))


@kernel
def integrate_specific(
    starts: Ints, rows: Ints, table: Singles, weights: Singles, terms: Singles, out: Singles
) -> None:
    """`out[i, g]` = log Σₛ weightₛ · exp(the sum of list i's rows at the point (s, g)).

    This is the dimension reduction of Gibbons and Hedeker: list i is a response pattern of one
    testlet, s its specific factor and g the primary ones. `terms` is scratch space for one row.
    """
    width = out.shape[1]
    for i in range(len(starts) - 1):
        _sum_rows(table, rows[starts[i] : starts[i + 1]], terms)
        for g in range(0, width, LANES):
            peak, mass = load(terms, (g,)), fill(out, 0.0)
            for s in range(1, len(weights)):
                peak = maximum(peak, load(terms, (s * width + g,)))
            for s in range(len(weights)):
                # A weight added as a logarithm would round the same way for every person.
                mass += weights[s] * exp(load(terms, (s * width + g,)) - peak)
            store(out, (i, g), peak + log(mass))


@inlined
def _spread(log_weights: Singles, integral: Singles, weight: Singles, terms: Singles) -> None:
    """Turn a list's log-likelihoods `terms[(s, g)]` into `weight[g]` times the posterior of s."""
    width = len(integral)
    for g in range(0, width, LANES):
        divisor, share = load(integral, (g,)), load(weight, (g,))
        for s in range(len(log_weights)):
            term = load(terms, (s * width + g,)) + log_weights[s]
            store(terms, (s * width + g,), share * exp(term - divisor))


@kernel
def specific_posteriors(
    starts: Ints,
    rows: Ints,
    table: Singles,
    log_weights: Singles,
    integrals: Singles,
    inside: Singles,
    out: Singles,
) -> None:
    """`out[i, (s, g)]` = the posterior of s given g, for the points g that are `inside`."""
    for i in range(len(starts) - 1):
        _sum_rows(table, rows[starts[i] : starts[i + 1]], out[i])
        _spread(log_weights, integrals[i], inside, out[i])


@kernel
def spread_specific(
    starts: Ints,
    rows: Ints,
    table: Singles,
    log_weights: Singles,
    terms: Singles,
    integrals: Singles,
    weights: Singles,
    counts: Singles,
) -> None:
    """Spread `weights[i, g]` over the posterior of s, and add it to the rows of list i."""
    for i in range(len(starts) - 1):
        own = rows[starts[i] : starts[i + 1]]
        _sum_rows(table, own, terms)
        _spread(log_weights, integrals[i], weights[i], terms)
        for row in own:
            for q in range(0, len(terms), LANES):
                store(counts, (row, q), load(counts, (row, q)) + load(terms, (q,)))
