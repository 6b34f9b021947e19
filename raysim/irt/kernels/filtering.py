"""The dynamic model's filter, and its simulator.

An answer involves several units: the student overall, each of its skills, and its item. For each
unit the student has a lasting state, a random walk, and a passing one, which decays toward 0:

    part    = lasting + passing + practice · log(1 + earlier answers) + recency / √(rows since)
              + fading · log(1 + earlier answers not yet forgotten)
    ability = the overall part + growth · log(1 + breaks) + the mean of the skills' parts
    η       = slope · ability + the item's part + intercepts + effects of the latest outcomes

Slopes, intercepts, a unit's own gain from practice and the effects of outcomes are shared by all
students. States and effects are normal, and each answer updates their means and variances
(assumed-density filtering), with E f(η) ≈ f(mean / √(1 + π variance / 8)) for the item's curve f.

The lasting overall state θ is the root. Each unit's states are kept as their regression on θ, and
are independent of other units' given θ, so an answer costs the same however long the history.

Every number is a vector whose lanes hold different values of `rules`. One pass therefore gives
the derivatives of all predictions by 15 hyperparameters.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from raysim.irt.arrays import Bools, Floats, Ints, Singles
from raysim.irt.kernels.compiling import inlined, kernel
from raysim.irt.kernels.curves import FIRST, LOG_P, SECOND, trace
from raysim.irt.kernels.lanes import Lanes, exp, fill, load, log, store, total

LEVELS = OVERALL, SKILL, ITEM = range(3)

# rules[level, rule, lane]. The first four are the prior variances of the shared effects.
RULES = (
    INTERCEPT, LOG_SLOPE, OWN_PRACTICE, OUTCOMES, MEAN_INTERCEPT,
    LASTING, DRIFT, BREAK_DRIFT, PASSING, DECAY, BREAK_DECAY, PRACTICE, RECENCY, FADING, GROWTH,
) = range(15)  # fmt: skip
UNIT_EFFECTS, PATTERNS = 3, 16
MEAN, VARIANCE, PRACTISED = range(3)

# states[slot, field, lane]: the means of a unit's two states, their slopes on θ, their residual
# covariance, θ's mean and variance at the time, and the unit's weight in η.
STATE_FIELDS = _M1, _M2, _B1, _B2, _R11, _R12, _R22, _ROOT_MEAN, _ROOT_VARIANCE, _WEIGHT = range(10)

# past[slot, field]: the unit's answers, and the student's clocks when it was last met.
PAST_FIELDS = _ANSWERS, _RETAINED, _PATTERN, _ROW, _TIME, _BREAKS = range(6)

LONG_PAUSE = 10.0
"""In typical pauses. A pause adds log(1 + pause / this) to the student's breaks."""


class Rows(NamedTuple):
    """A log, student by student. `skills[skill_set[row]]` lists a row's skills, padded with −1."""

    first_row: Ints
    item: Ints
    skill_set: Ints
    skills: Ints
    correct: Ints
    pause: Singles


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
    root: Singles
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
def _begin(f: Filter) -> None:
    store(f.root, (MEAN, 0), 0.0)
    store(f.root, (VARIANCE, 0), load(f.rules, (OVERALL, LASTING, 0)))
    for clock in range(len(f.clocks)):
        f.clocks[clock] = 0


@inlined
def _level(f: Filter, unit: int) -> int:
    return int(unit > 0) + int(unit >= f.first_item)


@inlined
def _drift(f: Filter, rows: float, breaks: float) -> Lanes:
    """The variance that θ gains."""
    by_row, by_break = load(f.rules, (OVERALL, DRIFT, 0)), load(f.rules, (OVERALL, BREAK_DRIFT, 0))
    return by_row * rows + by_break * breaks


@inlined
def _arrive(f: Filter, rows: Rows, row: int, pause: float) -> int:
    """Move the clocks and θ on to this row, list its `units`, and return their number."""
    if f.clocks[_ROW] > 0:
        breaks = math.log1p(pause / LONG_PAUSE) if pause > 0 else 0.0
        f.clocks[_TIME] += pause
        f.clocks[_BREAKS] += breaks
        store(f.root, (VARIANCE, 0), load(f.root, (VARIANCE, 0)) + _drift(f, 1.0, breaks))
    f.clocks[_ROW] += 1
    count = 1
    for k in range(rows.skills.shape[1]):
        skill = rows.skills[rows.skill_set[row], k]
        f.units[count] = 1 + skill
        count += skill >= 0
    f.units[count] = f.first_item + rows.item[row]
    return count + 1


@inlined
def _meet(f: Filter, level: int, slot: int) -> None:
    """Start a unit's states at their priors."""
    for field in range(f.states.shape[1]):
        store(f.states, (slot, field, 0), 0.0)
    store(f.states, (slot, _R11, 0), load(f.rules, (level, LASTING, 0)) * int(level != OVERALL))
    store(f.states, (slot, _R22, 0), load(f.rules, (level, PASSING, 0)))
    for field in range(f.past.shape[1]):
        f.past[slot, field] = 0


@inlined
def _catch_up(f: Filter, level: int, slot: int) -> None:
    """Bring a unit's states to the present, as if all evidence since concerned today's θ."""
    states, rules = f.states, f.rules
    rows = f.clocks[_ROW] - f.past[slot, _ROW]
    breaks = f.clocks[_BREAKS] - f.past[slot, _BREAKS]
    drift = _drift(f, rows, breaks)
    then = load(states, (slot, _ROOT_VARIANCE, 0))
    shared = then / (then + drift + 1e-12)
    lost = drift * shared
    shift = shared * (load(f.root, (MEAN, 0)) - load(states, (slot, _ROOT_MEAN, 0)))
    kept = exp(
        -load(rules, (level, DECAY, 0)) * rows - load(rules, (level, BREAK_DECAY, 0)) * breaks
    )
    b1 = load(states, (slot, _B1, 0))
    b2 = load(states, (slot, _B2, 0)) * kept
    step1 = load(rules, (level, DRIFT, 0)) * int(level != OVERALL)
    step2 = load(rules, (level, PASSING, 0)) * (1.0 - kept * kept)
    _move(states, slot, _M1, 1.0, b1 * shift)
    _move(states, slot, _M2, kept, b2 * shift)
    _move(states, slot, _R11, 1.0, b1 * b1 * lost + step1)
    _move(states, slot, _R12, kept, b1 * b2 * lost)
    _move(states, slot, _R22, kept * kept, b2 * b2 * lost + step2)
    store(states, (slot, _B1, 0), b1 * shared)
    store(states, (slot, _B2, 0), b2 * shared)


@inlined
def _move(array: Singles, index: int, field: int, factor: Lanes, step: Lanes) -> None:
    store(array, (index, field, 0), load(array, (index, field, 0)) * factor + step)


@inlined
def _prepare(f: Filter, person: int, count: int, slots: int) -> int:
    """Ready each unit's states, and put what practice adds to them in `parts`.

    Returns the number of slots that the student now uses.
    """
    for k in range(count):
        unit = f.units[k]
        level = _level(f, unit)
        part = fill(f.rules, 0.0)
        if f.owner[unit] != person:
            f.owner[unit], f.slot_of[unit] = person, slots
            _meet(f, level, slots)
            slots += 1
        else:
            slot = f.slot_of[unit]
            _catch_up(f, level, slot)
            rows = f.clocks[_ROW] - f.past[slot, _ROW]
            part += load(f.rules, (level, RECENCY, 0)) * (1 / math.sqrt(rows))
            if f.clocks[_TIME] > 0:
                time = f.clocks[_TIME] - f.past[slot, _TIME]
                f.past[slot, _RETAINED] /= math.sqrt(1 + time / LONG_PAUSE)
            part += load(f.rules, (level, FADING, 0)) * math.log1p(f.past[slot, _RETAINED])
        slot = f.slot_of[unit]
        practice = math.log1p(f.past[slot, _ANSWERS])
        own = load(f.effects, (unit, OWN_PRACTICE, MEAN, 0))
        part += (load(f.rules, (level, PRACTICE, 0)) + own) * practice
        if level == OVERALL:
            part += load(f.rules, (level, GROWTH, 0)) * math.log1p(f.clocks[_BREAKS])
        store(f.parts, (k, 0), part)
        store(f.by_effect, (k, OWN_PRACTICE, 0), practice)
        for clock in (_ROW, _TIME, _BREAKS):
            f.past[slot, clock] = f.clocks[clock]
    return slots


@inlined
def _unit_moments(f: Filter, k: int) -> tuple[Lanes, Lanes, Lanes]:
    """The mean of a unit's part, its slope on θ, and its variance given θ."""
    states, slot = f.states, f.slot_of[f.units[k]]
    mean = load(f.parts, (k, 0)) + load(states, (slot, _M1, 0)) + load(states, (slot, _M2, 0))
    on_root = load(states, (slot, _B1, 0)) + load(states, (slot, _B2, 0))
    residual = load(states, (slot, _R11, 0)) + load(states, (slot, _R22, 0))
    return mean, on_root, residual + 2.0 * load(states, (slot, _R12, 0))


@inlined
def _share(k: int, count: int) -> float:
    """A row's skills count as their mean."""
    return 1 / (count - 2) if 0 < k < count - 1 else 1.0


@inlined
def _pattern(f: Filter, k: int) -> tuple[int, int]:
    unit = f.units[k]
    return min(unit, f.first_item), int(f.past[f.slot_of[unit], _PATTERN])


@inlined
def _predict(f: Filter, count: int) -> tuple[Lanes, Lanes]:
    """Fill `curves` for a wrong and a right answer, and `with_eta` with each effect's covariance.

    Returns η's slope on θ, and the factor by which uncertainty flattens the curve.
    """
    log_slope = fill(f.rules, 0.0)
    for k in range(1, count):
        log_slope += load(f.effects, (f.units[k], LOG_SLOPE, MEAN, 0)) * _share(k, count)
    slope = exp(log_slope)

    on_root = slope
    scaled = eta = slope * load(f.root, (MEAN, 0))
    variance = fill(f.rules, 0.0)
    for k in range(count):
        weight = slope * _share(k, count) if k < count - 1 else fill(f.rules, 1.0)
        store(f.states, (f.slot_of[f.units[k]], _WEIGHT, 0), weight)
        _move(f.by_effect, k, OWN_PRACTICE, weight, 0.0)
        mean, slope_on_root, residual = _unit_moments(f, k)
        scaled = eta  # In the end slope · ability, since the item comes last.
        eta += weight * mean
        on_root += weight * slope_on_root
        variance += weight * weight * residual
    variance += on_root * on_root * load(f.root, (VARIANCE, 0))

    eta += load(f.rules, (OVERALL, MEAN_INTERCEPT, 0))
    for k in range(1, count):
        unit, share = f.units[k], _share(k, count)
        table, pattern = _pattern(f, k)
        eta += load(f.effects, (unit, INTERCEPT, MEAN, 0)) * share
        eta += load(f.patterns, (table, pattern, MEAN, 0)) * share
        variance += load(f.patterns, (table, pattern, VARIANCE, 0)) * (share * share)
        store(f.by_effect, (k, INTERCEPT, 0), share)
        store(f.by_effect, (k, LOG_SLOPE, 0), scaled * share)
        for i in range(UNIT_EFFECTS):
            with_eta = fill(f.rules, 0.0)
            for j in range(UNIT_EFFECTS):
                with_eta += load(f.effects, (unit, i, 1 + j, 0)) * load(f.by_effect, (k, j, 0))
            store(f.with_eta, (k, i, 0), with_eta)
            variance += with_eta * load(f.by_effect, (k, i, 0))
    flattening = exp(-0.5 * log(1.0 + variance * (math.pi / 8)))
    trace(f.formula, 2, f.own, eta * flattening, f.curves, 0, 0)  # type: ignore[arg-type]
    return on_root, flattening


@inlined
def _log_odds(f: Filter) -> Lanes:
    return load(f.curves, (1, LOG_P, 0)) - load(f.curves, (0, LOG_P, 0))


@inlined
def _update_states(f: Filter, count: int, on_root: Lanes, first: Lanes, second: Lanes) -> None:
    """A Kalman step, from the derivatives of the answer's log-probability by the mean of η."""
    states = f.states
    variance = load(f.root, (VARIANCE, 0))
    shift = on_root * variance * first
    shrinkage = 1.0 + on_root * on_root * variance * second
    given_root = second / shrinkage
    store(f.root, (MEAN, 0), load(f.root, (MEAN, 0)) + shift)
    store(f.root, (VARIANCE, 0), variance * shrinkage)
    for k in range(count):
        slot = f.slot_of[f.units[k]]
        weight, between = load(states, (slot, _WEIGHT, 0)), load(states, (slot, _R12, 0))
        c1 = weight * (load(states, (slot, _R11, 0)) + between)
        c2 = weight * (load(states, (slot, _R22, 0)) + between)
        _move(states, slot, _M1, 1.0, load(states, (slot, _B1, 0)) * shift + c1 * first)
        _move(states, slot, _M2, 1.0, load(states, (slot, _B2, 0)) * shift + c2 * first)
        _move(states, slot, _B1, 1.0, c1 * on_root * given_root)
        _move(states, slot, _B2, 1.0, c2 * on_root * given_root)
        _move(states, slot, _R11, 1.0, c1 * c1 * given_root)
        _move(states, slot, _R12, 1.0, c1 * c2 * given_root)
        _move(states, slot, _R22, 1.0, c2 * c2 * given_root)


@inlined
def _update_effects(f: Filter, count: int, first: Lanes, second: Lanes) -> None:
    for k in range(1, count):
        table, pattern = _pattern(f, k)
        with_eta = load(f.patterns, (table, pattern, VARIANCE, 0)) * _share(k, count)
        _move(f.patterns[table], pattern, MEAN, 1.0, with_eta * first)
        _move(f.patterns[table], pattern, VARIANCE, 1.0, with_eta * with_eta * second)
        effects = f.effects[f.units[k]]
        for i in range(UNIT_EFFECTS):
            with_eta = load(f.with_eta, (k, i, 0))
            _move(effects, i, MEAN, 1.0, with_eta * first)
            for j in range(UNIT_EFFECTS):
                _move(effects, i, 1 + j, 1.0, with_eta * load(f.with_eta, (k, j, 0)) * second)


@inlined
def _record(f: Filter, count: int, correct: int) -> None:
    """Count an answer. Pattern 0 is no answer yet.

    For a skill, a pattern is a 1 followed by the bits of up to three latest outcomes.
    For an item it is twice the number of attempts, up to seven, plus the latest outcome.
    """
    for k in range(count):
        slot = f.slot_of[f.units[k]]
        store(f.states, (slot, _ROOT_MEAN, 0), load(f.root, (MEAN, 0)))
        store(f.states, (slot, _ROOT_VARIANCE, 0), load(f.root, (VARIANCE, 0)))
        if correct < 0:
            continue
        f.past[slot, _ANSWERS] += 1
        f.past[slot, _RETAINED] += 1
        if k < count - 1:
            pattern = 2 * max(int(f.past[slot, _PATTERN]), 1) + correct
            f.past[slot, _PATTERN] = pattern if pattern < PATTERNS else pattern % 8 + 8
        else:
            f.past[slot, _PATTERN] = 2 * min(f.past[slot, _ANSWERS], 7) + correct


@inlined
def _report(f: Filter, count: int, abilities: Singles, row: int) -> None:
    """Write the first lane's ability overall (k = 0), and in each of the row's skills.

    Its variance includes the squares by which practice adds more or less in the other lanes.
    """
    root_mean, root_variance = load(f.root, (MEAN, 0)), load(f.root, (VARIANCE, 0))
    overall_mean, overall_on_root, overall_residual = _unit_moments(f, 0)
    for k in range(count - 1):
        mean, on_root, residual = _unit_moments(f, k)
        practised = load(f.parts, (k, 0))
        if k > 0:
            mean += overall_mean
            on_root += overall_on_root
            residual += overall_residual
            practised += load(f.parts, (0, 0))
        error = practised - _first(f, practised)
        variance = (1.0 + on_root) * (1.0 + on_root) * root_variance + residual
        abilities[row, k, MEAN] = _first(f, root_mean + mean)
        abilities[row, k, VARIANCE] = _first(f, variance) + total(error * error)
        abilities[row, k, PRACTISED] = _first(f, practised)


@inlined
def _first(f: Filter, x: Lanes) -> float:
    """The value in the first lane."""
    store(f.spare, (0,), x)
    return float(f.spare[0])


@kernel
def filter_rows(
    f: Filter, rows: Rows, teaches: Bools, log_odds: Singles, abilities: Singles
) -> None:
    """Predict each row from the student's earlier ones, and then take in its answer.

    The shared effects learn from the rows that `teaches` marks. `log_odds[row]` gets every lane's
    prediction, or the first if it has one column. Unless it is empty, `abilities[row, k]` gets each
    ability's MEAN and VARIANCE, and the part of it that is PRACTISED.
    """
    for person in range(len(rows.first_row) - 1):
        _begin(f)
        slots = 0
        for row in range(rows.first_row[person], rows.first_row[person + 1]):
            count = _arrive(f, rows, row, rows.pause[row])
            slots = _prepare(f, person, count, slots)
            on_root, flattening = _predict(f, count)
            if log_odds.shape[1] > 1:
                store(log_odds, (row, 0), _log_odds(f))
            else:
                log_odds[row, 0] = _first(f, _log_odds(f))
            correct = rows.correct[row]
            if correct >= 0:
                first = load(f.curves, (correct, FIRST, 0)) * flattening
                second = load(f.curves, (correct, SECOND, 0)) * flattening * flattening
                _update_states(f, count, on_root, first, second)
                if teaches[row]:
                    _update_effects(f, count, first, second)
            _record(f, count, correct)
            if len(abilities):
                _report(f, count, abilities, row)


class Retries(NamedTuple):
    """A student answers an item again if a uniform urge is below `rate[attempt, outcome]`.

    `urge[row]` agrees with what the log's student did, and `repeated[row]` says if they went on.
    `attempts` and `finished_by` are scratch space for each item.
    """

    rate: Floats
    urge: Floats
    repeated: Bools
    pause: float
    attempts: Ints
    finished_by: Ints


SIMULATED = SOURCE, ATTEMPT, CORRECT = range(3)


@inlined
def _draw(array: Singles, index: int, mean: int, variance: int, normal: float) -> None:
    """Replace a distribution by one value from it."""
    _move(array, index, mean, 1.0, math.sqrt(array[index, variance, 0]) * normal)
    store(array, (index, variance, 0), 0.0)


@kernel
def simulate_rows(
    f: Filter,
    rows: Rows,
    retries: Retries,
    start: Floats,
    rng: Generator,
    out: Ints,
    abilities: Singles,
) -> int:
    """Let new students meet the log's items in its order, and return the number of rows.

    This is the filter with every state drawn, so that no variance is left. `start[person]` is θ's
    first value in SDs. `out[:, new row]` gets the log's row that it follows, the attempt and the
    outcome. A retry takes the place of the log's next attempt, or follows at once if it has none.
    """
    size = 0
    for person in range(len(rows.first_row) - 1):
        _begin(f)
        slots, pause = 0, 0.0
        for row in range(rows.first_row[person], rows.first_row[person + 1]):
            item, urge = rows.item[row], retries.urge[row]
            pause += rows.pause[row]
            if f.owner[f.first_item + item] != person:
                retries.attempts[item] = 0
            while retries.finished_by[item] != person:
                count = _arrive(f, rows, row, pause)
                normal = rng.standard_normal() if slots else start[person]
                store(f.root, (MEAN, 0), f.root[MEAN, 0] + math.sqrt(f.root[VARIANCE, 0]) * normal)
                store(f.root, (VARIANCE, 0), 0.0)
                slots = _prepare(f, person, count, slots)
                for k in range(count):
                    _draw(f.states, f.slot_of[f.units[k]], _M1, _R11, rng.standard_normal())
                    _draw(f.states, f.slot_of[f.units[k]], _M2, _R22, rng.standard_normal())
                _predict(f, count)
                correct = int(rng.random() < math.exp(f.curves[1, LOG_P, 0]))
                if rows.correct[row] < 0:
                    correct = -1
                _record(f, count, correct)
                _report(f, count, abilities, size)
                attempt = retries.attempts[item] + 1
                out[SOURCE, size], out[ATTEMPT, size], out[CORRECT, size] = row, attempt, correct
                size += 1
                pause = 0.0
                if correct < 0:
                    break
                retries.attempts[item] = attempt
                has_room = out.shape[1] - size >= len(rows.item) - row
                if urge >= retries.rate[attempt, correct] or not has_room:
                    retries.finished_by[item] = person
                elif retries.repeated[row]:
                    break
                else:
                    urge, pause = rng.random(), retries.pause
    return size
