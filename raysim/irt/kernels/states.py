"""A student's states in the dynamic model of `filtering`, and the Kalman steps that move them.

The two overall states are the root. Each other unit's states are kept as their regression on it,
and are independent of other units' given it. So an answer costs the same however long the history.
"""

import math
from typing import NamedTuple, TypeAlias

from raysim.irt.arrays import Floats, Ints, Singles
from raysim.irt.kernels.compiling import inlined
from raysim.irt.kernels.lanes import Lanes, exp, load, store

LEVELS = OVERALL, SKILL, ITEM = range(3)

# rules[level, rule, lane]. The first four are the prior variances of the shared effects.
RULES = (
    INTERCEPT, LOG_SLOPE, OWN_PRACTICE, OUTCOMES, MEAN_INTERCEPT,
    LASTING, DRIFT, BREAK_DRIFT, PASSING, DECAY, BREAK_DECAY, PRACTICE, RECENCY, FADING, GROWTH,
    TREND,
) = range(16)  # fmt: skip
UNIT_EFFECTS, PATTERNS = 3, 16
MEAN, VARIANCE, PRACTISED = range(3)

# states[slot, field, lane]: the means M of a unit's lasting and passing state, their slopes B on
# the root's two, their residual covariance R, the unit's weight in η, and the root's means and
# covariance P when it was last met. Slot 0 is the root, with the identity as B and today's P.
STATE_FIELDS = (
    _M1, _M2, _B11, _B12, _B21, _B22, _R11, _R12, _R22, WEIGHT, _ROOT1, _ROOT2, _P11, _P12, _P22,
) = range(15)  # fmt: skip

# past[slot, field]: the unit's answers, and the student's clocks when it was last met.
PAST_FIELDS = ANSWERS, RETAINED, PATTERN, ROW, TIME, BREAKS = range(6)

Pair: TypeAlias = tuple[Lanes, Lanes]


class Filter(NamedTuple):
    """The model, and room for one student's states.

    Units are numbered overall, skills, items. `effects[unit, effect, :, lane]` holds the mean of
    one of a unit's `UNIT_EFFECTS`, and its covariance with each. `patterns[table, pattern]` holds a
    mean and a variance, with a table for each unit before the items and then one for all items.
    """

    formula: int
    own: Floats
    first_item: int
    rules: Singles
    effects: Singles
    patterns: Singles
    clocks: Floats
    owner: Ints
    slot_of: Ints
    states: Singles
    past: Floats
    units: Ints
    parts: Singles
    by_effect: Singles
    with_eta: Singles
    curves: Singles
    spare: Singles


@inlined
def _pair(states: Singles, slot: int, first: int) -> Pair:
    return load(states, (slot, first, 0)), load(states, (slot, first + 1, 0))


@inlined
def _dot(x: Pair, y: Pair) -> Lanes:
    return x[0] * y[0] + x[1] * y[1]


@inlined
def _times(states: Singles, slot: int, matrix: int, x: Pair) -> Pair:
    """x times the symmetric matrix whose three fields begin at `matrix`."""
    return _dot(_pair(states, slot, matrix), x), _dot(_pair(states, slot, matrix + 1), x)


@inlined
def move(array: Singles, index: int, field: int, factor: Lanes, step: Lanes) -> None:
    store(array, (index, field, 0), load(array, (index, field, 0)) * factor + step)


@inlined
def _add_square(states: Singles, slot: int, matrix: int, x: Pair, factor: Lanes) -> None:
    move(states, slot, matrix, 1.0, x[0] * x[0] * factor)
    move(states, slot, matrix + 1, 1.0, x[0] * x[1] * factor)
    move(states, slot, matrix + 2, 1.0, x[1] * x[1] * factor)


@inlined
def meet(f: Filter, level: int, slot: int) -> None:
    """Start a unit's states at their priors."""
    for field in range(f.states.shape[1]):
        store(f.states, (slot, field, 0), int(level == OVERALL and field in (_B11, _B22)))
    covariance = _P11 if level == OVERALL else _R11
    store(f.states, (slot, covariance, 0), load(f.rules, (level, LASTING, 0)))
    store(f.states, (slot, covariance + 2, 0), load(f.rules, (level, PASSING, 0)))
    for field in range(f.past.shape[1]):
        f.past[slot, field] = 0


@inlined
def _transition(f: Filter, level: int, slot: int) -> tuple[Lanes, Pair]:
    """Since a slot was last met: the share of a passing state that is kept, and the new variances.

    The root drifts with every row, and any other unit only when it is met.
    """
    rules = f.rules
    rows = f.clocks[ROW] - f.past[slot, ROW]
    breaks = f.clocks[BREAKS] - f.past[slot, BREAKS]
    kept = exp(
        -load(rules, (level, DECAY, 0)) * rows - load(rules, (level, BREAK_DECAY, 0)) * breaks
    )
    lasting = load(rules, (level, DRIFT, 0)) * (rows if level == OVERALL else 1.0)
    lasting += load(rules, (level, BREAK_DRIFT, 0)) * breaks
    return kept, (lasting, load(rules, (level, PASSING, 0)) * (1.0 - kept * kept))


@inlined
def _follow_root(f: Filter, slot: int) -> None:
    """Regress a unit on the root of today, as if all evidence since it was met concerned that.

    With S the variance of today's root given what was known then, and C its covariance with the
    root of then, a state that had the slopes b has C b as its covariance and S⁻¹ C b as its slopes.
    """
    states = f.states
    kept, (drift, renewal) = _transition(f, OVERALL, slot)
    s11 = load(states, (slot, _P11, 0)) + drift + 1e-9
    s12 = load(states, (slot, _P12, 0)) * kept
    s22 = load(states, (slot, _P22, 0)) * kept * kept + renewal + 1e-9
    inverse = 1.0 / (s11 * s22 - s12 * s12)
    now, then = _pair(states, 0, _M1), _pair(states, slot, _ROOT1)
    surprise = now[0] - then[0], now[1] - then[1] * kept
    old = _pair(states, slot, _B11), _pair(states, slot, _B21)
    for i in range(2):
        with_then = _times(states, slot, _P11, old[i])
        with_now = with_then[0], with_then[1] * kept
        new = (
            (s22 * with_now[0] - s12 * with_now[1]) * inverse,
            (s11 * with_now[1] - s12 * with_now[0]) * inverse,
        )
        store(states, (slot, _B11 + 2 * i, 0), new[0])
        store(states, (slot, _B12 + 2 * i, 0), new[1])
        move(states, slot, _M1 + i, 1.0, _dot(new, surprise))
        for j in range(i + 1):
            unexplained = _dot(old[j], with_then) - _dot(
                _pair(states, slot, _B11 + 2 * j), with_now
            )
            move(states, slot, _R11 + i + j, 1.0, unexplained)


@inlined
def catch_up(f: Filter, level: int, slot: int) -> None:
    """Bring a unit's states to the present."""
    kept, (drift, renewal) = _transition(f, level, slot)
    covariance = _P11
    if level != OVERALL:
        covariance = _R11
        _follow_root(f, slot)
        move(f.states, slot, _B21, kept, 0.0)
        move(f.states, slot, _B22, kept, 0.0)
    move(f.states, slot, _M2, kept, 0.0)
    move(f.states, slot, covariance, 1.0, drift)
    move(f.states, slot, covariance + 1, kept, 0.0)
    move(f.states, slot, covariance + 2, kept * kept, renewal)


@inlined
def unit_moments(f: Filter, k: int) -> tuple[Lanes, Pair, Lanes]:
    """The mean of a unit's part, its slopes on the root, and its variance given the root."""
    states, slot = f.states, f.slot_of[f.units[k]]
    mean = load(f.parts, (k, 0)) + load(states, (slot, _M1, 0)) + load(states, (slot, _M2, 0))
    lasting, passing = _pair(states, slot, _B11), _pair(states, slot, _B21)
    on_root = lasting[0] + passing[0], lasting[1] + passing[1]
    residual = load(states, (slot, _R11, 0)) + load(states, (slot, _R22, 0))
    return mean, on_root, residual + 2.0 * load(states, (slot, _R12, 0))


@inlined
def update_states(f: Filter, count: int, on_root: Pair, first: Lanes, second: Lanes) -> None:
    """A Kalman step, from the derivatives of the answer's log-probability by the mean of η."""
    states = f.states
    with_root = _times(states, 0, _P11, on_root)
    given_root = second / (1.0 + _dot(on_root, with_root) * second)
    _add_square(states, 0, _P11, with_root, second)
    for k in range(count):
        slot = f.slot_of[f.units[k]]
        weight = load(states, (slot, WEIGHT, 0))
        with_eta = _times(states, slot, _R11, (weight, weight))
        for i in range(2):
            by_root = _dot(_pair(states, slot, _B11 + 2 * i), with_root)
            move(states, slot, _M1 + i, 1.0, (by_root + with_eta[i]) * first)
            for j in range(2):
                move(states, slot, _B11 + 2 * i + j, 1.0, with_eta[i] * on_root[j] * given_root)
        _add_square(states, slot, _R11, with_eta, given_root)


@inlined
def remember_root(f: Filter, slot: int) -> None:
    for i in range(2):
        store(f.states, (slot, _ROOT1 + i, 0), load(f.states, (0, _M1 + i, 0)))
    for field in range(_P11, _P22 + 1):
        store(f.states, (slot, field, 0), load(f.states, (0, field, 0)))


@inlined
def through_root(f: Filter, slopes: Pair) -> Lanes:
    """The variance that the root gives to a sum with these slopes on it."""
    return _dot(slopes, _times(f.states, 0, _P11, slopes))


@inlined
def draw(f: Filter, slot: int, lasting: float, passing: float) -> None:
    """Move two independent states by so many SDs, and leave them no variance."""
    covariance = _R11 if slot else _P11
    for i, normal in enumerate((lasting, passing)):
        sd = math.sqrt(f.states[slot, covariance + 2 * i, 0])
        move(f.states, slot, _M1 + i, 1.0, sd * normal)
        store(f.states, (slot, covariance + 2 * i, 0), 0.0)
