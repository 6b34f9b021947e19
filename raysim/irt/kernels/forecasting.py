"""One-step-ahead predictions under a model with two occasions (assumed-density filtering).

An event has the logit η = slope · (θ + shift) + u, where θ is the ability of its occasion, and u is
the curve's intercept plus the student's lasting effect on it. Given the two abilities, the u of
different curves are independent: u | θ ~ N(n + b′θ, v). So an event updates only θ and its own u.
"""

import math
from typing import NamedTuple

from raysim.irt.arrays import Bools, Floats, Ints, Singles
from raysim.irt.kernels.compiling import kernel
from raysim.irt.kernels.pairs import logistic_normal

SLOPE, INTERCEPT, NOISE, LASTING = range(4)


class Events(NamedTuple):
    """Student by student, in order of time. `sign` is 1 or −1, or 0 if the event is only predicted.

    `later` marks those of the second occasion.
    """

    person: Ints
    curve: Ints
    later: Bools
    shift: Floats
    sign: Ints
    teaches: Bools


@kernel
def forecast(
    events: Events,
    curves: Floats,
    prior: Floats,
    rules: Singles,
    owner: Ints,
    pairs: Floats,
    out: Floats,
) -> None:
    """Write `out[event]`: its probability, and afterwards its ability's mean and variance.

    `curves[curve]` has a SLOPE, an INTERCEPT with the variance NOISE, and the variance of the
    LASTING effect. A student's first event on a curve updates the intercept, if it `teaches`. The
    abilities have the means 0 and the covariance `prior`. `pairs[curve]` is room for n, b and v of
    the student `owner[curve]`.
    """
    m1 = m2 = s11 = s12 = s22 = 0.0
    for e in range(len(out)):
        person, j, later, sign = events.person[e], events.curve[e], events.later[e], events.sign[e]
        if e == 0 or person != events.person[e - 1]:
            m1, m2, s11, s12, s22 = 0.0, 0.0, prior[0, 0], prior[0, 1], prior[1, 1]
        is_first = owner[j] != person
        if is_first:
            n, b1, b2, v = curves[j, INTERCEPT], 0.0, 0.0, curves[j, NOISE] + curves[j, LASTING]
        else:
            n, b1, b2, v = pairs[j, 0], pairs[j, 1], pairs[j, 2], pairs[j, 3]
        slope = curves[j, SLOPE]
        c1, c2 = b1 + slope * (not later), b2 + slope * later
        with1, with2 = s11 * c1 + s12 * c2, s12 * c1 + s22 * c2
        by_ability, of_ability = c1 * m1 + c2 * m2, c1 * with1 + c2 * with2
        mean, variance = n + slope * events.shift[e] + by_ability, max(of_ability + v, 0.0)
        exponent, mass, first, second = logistic_normal(mean, variance, rules)
        out[e, 0] = math.exp(exponent) * mass
        if sign:
            if sign < 0:
                _, _, first, second = logistic_normal(-mean, variance, rules)
            first *= sign
            m1, m2 = m1 + with1 * first, m2 + with2 * first
            s11, s12 = s11 - with1 * with1 * second, s12 - with1 * with2 * second
            s22 -= with2 * with2 * second
            gain = v / max(1 - second * of_ability, 1e-6)
            owner[j] = person
            pairs[j, 0] = n + gain * (first + second * by_ability)
            pairs[j, 1], pairs[j, 2] = b1 - gain * second * c1, b2 - gain * second * c2
            pairs[j, 3] = v * (1 - gain * second)
            if is_first and events.teaches[e]:
                curves[j, INTERCEPT] += curves[j, NOISE] * first
                curves[j, NOISE] -= curves[j, NOISE] ** 2 * second
        out[e, 1], out[e, 2] = (m2, s22) if later else (m1, s11)
