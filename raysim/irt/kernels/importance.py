"""Importance sampling of what expectation propagation leaves out.

Under a person's normal approximation q, the posterior is q · Π(1 + εₛ) / R, where log(1 + εₛ) is
site s's table less its stand-in, and R is the likelihood over its approximation. Each εₛ is
uncorrelated with every polynomial of up to the second degree. So for those only the *excess*
Π(1 + εₛ) − 1 − Σεₛ need be sampled, which is far smaller. Anything else of site s is itself small,
and is sampled against Π(1 + εₜ) − (1 + εₛ), which is what its tilted distribution lacks.
"""

import math

from raysim.irt.arrays import Floats, Ints, Singles
from raysim.irt.kernels.compiling import inlined, kernel
from raysim.irt.kernels.lanes import LANES, Lanes, exp, fill, load, pick, store, total

# The rows of `sites[:, person, site]`, in units of the spacing of the points.
CENTRE, SD, SLOPE, PRECISION = range(4)
N_HERMITE = 4
# The rows of `work[:, site, lane]`, after which come the sums of `found`.
_STEP, _ERROR, _SLOPE, N_WORK = range(4)


@kernel
def invert_roots(matrices: Floats) -> None:
    """Replace each positive definite P by the upper triangular U with U U′ = P⁻¹."""
    size = matrices.shape[1]
    for m in matrices:
        for c in range(size):
            for r in range(c + 1):
                left = m[r, c]
                for k in range(r):
                    left -= m[k, r] * m[k, c]
                m[r, c] = left * m[r, r] if r < c else 1 / math.sqrt(max(left, 1e-3))
        for c in range(size):
            for r in range(c):
                summed = 0.0
                for k in range(r, c):
                    summed += m[r, k] * m[k, c]
                m[r, c], m[c, r] = -summed * m[c, c], 0.0


@inlined
def _add(work: Singles, row: int, site: int, value: Lanes) -> None:
    store(work, (N_WORK + row, site, 0), load(work, (N_WORK + row, site, 0)) + value)


@inlined
def _errors(
    residuals: Singles, first: int, centres: Singles, sign: float, work: Singles
) -> tuple[Lanes, Lanes]:
    """Π(1 + εₛ) − 1 and the excess, from the cubic through each draw's four nearest points."""
    whole = excess = fill(work, 0.0)
    for s in range(len(centres)):
        place = centres[s] + sign * load(work, (_STEP, s, 0))
        t, a, b, c, d = pick(residuals, first + s, place)
        square, cube = 0.5 * (a + c) - b, (d - a) * (1 / 6) + 0.5 * (b - c)
        linear = c - b - square - cube
        error = exp(b + t * (linear + t * (square + t * cube))) - 1.0
        store(work, (_ERROR, s, 0), error)
        store(work, (_SLOPE, s, 0), linear + t * (2.0 * square + 3.0 * t * cube))
        excess += whole * error
        whole += error + whole * error
    return whole, excess


@kernel
def sample_excess(
    residuals: Singles,
    sites: Singles,
    roots: Singles,
    pool: Singles,
    offsets: Ints,
    n_pairs: int,
    work: Singles,
    excesses: Singles,
    found: Singles,
) -> None:
    """Sum over `n_pairs` pairs of opposite draws for each person.

    Site s is drawn at the place centre ± `roots[person, s]` · e in its row of `residuals`. There
    its stand-in has the derivative slope − precision · (place − centre). Factor f's noise e and its
    weight are in `pool[:, offsets[person, f] :]`. `excesses[:, person]` gets the sum of the excess
    and of its square. `found[person, site]` gets what the tilted distribution lacks of the first
    Hermite polynomials, of the table's derivative, and of that derivative times each e.
    """
    n_sites, n_factors = roots.shape[1:]
    for person in range(len(roots)):
        for row in range(N_WORK, len(work)):
            for s in range(n_sites):
                store(work, (row, s, 0), 0.0)
        linear = square = fill(pool, 0.0)
        for draw in range(0, n_pairs, LANES):
            at, weight, of_pair = offsets[person], fill(pool, 0.5), fill(pool, 0.0)
            for f in range(n_factors):
                weight *= load(pool, (1, at[f] + draw))
            for s in range(n_sites):
                step = fill(pool, 0.0)
                for f in range(n_factors):
                    step += roots[person, s, f] * load(pool, (0, at[f] + draw))
                store(work, (_STEP, s, 0), step)
            for sign in (1.0, -1.0):
                whole, excess = _errors(
                    residuals, person * n_sites, sites[CENTRE, person], sign, work
                )
                excess *= weight
                of_pair += excess
                for s in range(n_sites):
                    step = sign * load(work, (_STEP, s, 0))
                    u = step * (1 / sites[SD, person, s])
                    others = weight * (whole - load(work, (_ERROR, s, 0)))
                    _add(work, 0, s, excess * u)
                    _add(work, 1, s, excess * (u * u - 1.0))
                    _add(work, 2, s, others * u * (u * u - 3.0))
                    _add(work, 3, s, others * (u * u * (u * u - 6.0) + 3.0))
                    of_stand_in = sites[SLOPE, person, s] - sites[PRECISION, person, s] * step
                    slope = excess * of_stand_in + others * load(work, (_SLOPE, s, 0))
                    _add(work, N_HERMITE, s, slope)
                    slope *= sign
                    for f in range(n_factors):
                        _add(work, N_HERMITE + 1 + f, s, slope * load(pool, (0, at[f] + draw)))
            linear, square = linear + of_pair, square + of_pair * of_pair
        excesses[0, person], excesses[1, person] = total(linear), total(square)
        for s in range(n_sites):
            for row in range(found.shape[2]):
                found[person, s, row] = total(load(work, (N_WORK + row, s, 0)))
