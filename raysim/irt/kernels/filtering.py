"""The dynamic model's filter.

An answer involves several units: the student overall, each of its skills, and its item. For each
unit the student has a lasting state, a random walk, and a passing one, which decays toward 0:

    part    = lasting + passing + practice · log(1 + earlier answers) + recency / √(rows since)
              + fading · log(1 + earlier answers not yet forgotten)
    ability = the overall part + growth · log(1 + breaks) + trend · √(earlier answers / 100)
              + the mean of the skills' parts
    η       = slope · ability + the item's part + intercepts + effects of the latest outcomes

Slopes, intercepts, a unit's own gain from practice and the effects of outcomes are shared by all
students. States and effects are normal, and each answer updates their means and variances
(assumed-density filtering), with E f(η) ≈ f(mean / √(1 + π variance / 8)) for the item's curve f.

Every number is a vector whose lanes hold different values of `rules`. One pass therefore gives
the derivatives of all predictions by 15 hyperparameters.
"""

import math
from typing import NamedTuple

from raysim.irt.arrays import Bools, Ints, Singles
from raysim.irt.kernels.compiling import inlined, kernel
from raysim.irt.kernels.curves import FIRST, LOG_P, SECOND, trace
from raysim.irt.kernels.lanes import Lanes, exp, fill, load, log, store, total
from raysim.irt.kernels.states import (
    ANSWERS,
    BREAKS,
    FADING,
    GROWTH,
    INTERCEPT,
    LOG_SLOPE,
    MEAN,
    MEAN_INTERCEPT,
    OVERALL,
    OWN_PRACTICE,
    PATTERN,
    PATTERNS,
    PRACTICE,
    PRACTISED,
    RECENCY,
    RETAINED,
    ROW,
    TIME,
    TREND,
    UNIT_EFFECTS,
    VARIANCE,
    WEIGHT,
    Filter,
    Pair,
    catch_up,
    meet,
    move,
    remember_root,
    through_root,
    unit_moments,
    update_states,
)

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


@inlined
def begin(f: Filter) -> None:
    for clock in range(len(f.clocks)):
        f.clocks[clock] = 0


@inlined
def _level(f: Filter, unit: int) -> int:
    return int(unit > 0) + int(unit >= f.first_item)


@inlined
def arrive(f: Filter, rows: Rows, row: int, pause: float) -> int:
    """Move the clocks on to this row, list its `units`, and return their number."""
    if f.clocks[ROW] > 0 and pause > 0:
        f.clocks[TIME] += pause
        f.clocks[BREAKS] += math.log1p(pause / LONG_PAUSE)
    f.clocks[ROW] += 1
    count = 1
    for k in range(rows.skills.shape[1]):
        skill = rows.skills[rows.skill_set[row], k]
        f.units[count] = 1 + skill
        count += skill >= 0
    f.units[count] = f.first_item + rows.item[row]
    return count + 1


@inlined
def prepare(f: Filter, person: int, count: int, slots: int) -> int:
    """Ready each unit's states, and put what practice adds to them in `parts`.

    Returns the number of slots that the student now uses.
    """
    for k in range(count):
        unit = f.units[k]
        level = _level(f, unit)
        part = fill(f.rules, 0.0)
        if f.owner[unit] != person:
            f.owner[unit], f.slot_of[unit] = person, slots
            meet(f, level, slots)
            slots += 1
        else:
            slot = f.slot_of[unit]
            catch_up(f, level, slot)
            rows = f.clocks[ROW] - f.past[slot, ROW]
            part += load(f.rules, (level, RECENCY, 0)) * (1 / math.sqrt(rows))
            if f.clocks[TIME] > 0:
                time = f.clocks[TIME] - f.past[slot, TIME]
                f.past[slot, RETAINED] /= math.sqrt(1 + time / LONG_PAUSE)
            part += load(f.rules, (level, FADING, 0)) * math.log1p(f.past[slot, RETAINED])
        slot = f.slot_of[unit]
        practice = math.log1p(f.past[slot, ANSWERS])
        own = load(f.effects, (unit, OWN_PRACTICE, MEAN, 0))
        part += (load(f.rules, (level, PRACTICE, 0)) + own) * practice
        if level == OVERALL:
            part += load(f.rules, (level, GROWTH, 0)) * math.log1p(f.clocks[BREAKS])
            part += load(f.rules, (level, TREND, 0)) * math.sqrt(f.past[slot, ANSWERS] / 100)
        store(f.parts, (k, 0), part)
        store(f.by_effect, (k, OWN_PRACTICE, 0), practice)
        for clock in (ROW, TIME, BREAKS):
            f.past[slot, clock] = f.clocks[clock]
    return slots


@inlined
def _share(k: int, count: int) -> float:
    """A row's skills count as their mean."""
    return 1 / (count - 2) if 0 < k < count - 1 else 1.0


@inlined
def _pattern(f: Filter, k: int) -> tuple[int, int]:
    unit = f.units[k]
    return min(unit, f.first_item), int(f.past[f.slot_of[unit], PATTERN])


@inlined
def predict(f: Filter, count: int) -> tuple[Pair, Lanes]:
    """Fill `curves` for a wrong and a right answer, and `with_eta` with each effect's covariance.

    Returns η's slopes on the root, and the factor by which uncertainty flattens the curve.
    """
    log_slope = fill(f.rules, 0.0)
    for k in range(1, count):
        log_slope += load(f.effects, (f.units[k], LOG_SLOPE, MEAN, 0)) * _share(k, count)
    slope = exp(log_slope)

    scaled = eta = variance = fill(f.rules, 0.0)
    on_root = eta, eta
    for k in range(count):
        weight = slope * _share(k, count) if k < count - 1 else fill(f.rules, 1.0)
        store(f.states, (f.slot_of[f.units[k]], WEIGHT, 0), weight)
        move(f.by_effect, k, OWN_PRACTICE, weight, 0.0)
        mean, slopes, residual = unit_moments(f, k)
        scaled = eta  # In the end slope · ability, since the item comes last.
        eta += weight * mean
        on_root = on_root[0] + weight * slopes[0], on_root[1] + weight * slopes[1]
        variance += weight * weight * residual
    variance += through_root(f, on_root)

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
def _update_effects(f: Filter, count: int, first: Lanes, second: Lanes) -> None:
    for k in range(1, count):
        table, pattern = _pattern(f, k)
        with_eta = load(f.patterns, (table, pattern, VARIANCE, 0)) * _share(k, count)
        move(f.patterns[table], pattern, MEAN, 1.0, with_eta * first)
        move(f.patterns[table], pattern, VARIANCE, 1.0, with_eta * with_eta * second)
        effects = f.effects[f.units[k]]
        for i in range(UNIT_EFFECTS):
            with_eta = load(f.with_eta, (k, i, 0))
            move(effects, i, MEAN, 1.0, with_eta * first)
            for j in range(UNIT_EFFECTS):
                move(effects, i, 1 + j, 1.0, with_eta * load(f.with_eta, (k, j, 0)) * second)


@inlined
def record(f: Filter, count: int, correct: int) -> None:
    """Count an answer. Pattern 0 is no answer yet.

    For a skill, a pattern is a 1 followed by the bits of up to three latest outcomes.
    For an item it is twice the number of attempts, up to seven, plus the latest outcome.
    """
    for k in range(count):
        slot = f.slot_of[f.units[k]]
        remember_root(f, slot)
        if correct < 0:
            continue
        f.past[slot, ANSWERS] += 1
        f.past[slot, RETAINED] += 1
        if k < count - 1:
            pattern = 2 * max(int(f.past[slot, PATTERN]), 1) + correct
            f.past[slot, PATTERN] = pattern if pattern < PATTERNS else pattern % 8 + 8
        else:
            f.past[slot, PATTERN] = 2 * min(f.past[slot, ANSWERS], 7) + correct


@inlined
def report(f: Filter, count: int, abilities: Singles, row: int) -> None:
    """Write the first lane's ability overall (k = 0), and in each of the row's skills.

    Its variance includes the squares by which practice adds more or less in the other lanes.
    """
    overall = unit_moments(f, 0)[0]
    for k in range(count - 1):
        mean, on_root, residual = unit_moments(f, k)
        practised = load(f.parts, (k, 0))
        if k > 0:
            mean += overall
            on_root = on_root[0] + 1.0, on_root[1] + 1.0
            practised += load(f.parts, (0, 0))
        error = practised - _first(f, practised)
        variance = through_root(f, on_root) + residual
        abilities[row, k, MEAN] = _first(f, mean)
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
        begin(f)
        slots = 0
        for row in range(rows.first_row[person], rows.first_row[person + 1]):
            count = arrive(f, rows, row, rows.pause[row])
            slots = prepare(f, person, count, slots)
            on_root, flattening = predict(f, count)
            if log_odds.shape[1] > 1:
                store(log_odds, (row, 0), _log_odds(f))
            else:
                log_odds[row, 0] = _first(f, _log_odds(f))
            correct = rows.correct[row]
            if correct >= 0:
                first = load(f.curves, (correct, FIRST, 0)) * flattening
                second = load(f.curves, (correct, SECOND, 0)) * flattening * flattening
                update_states(f, count, on_root, first, second)
                if teaches[row]:
                    _update_effects(f, count, first, second)
            record(f, count, correct)
            if len(abilities):
                report(f, count, abilities, row)
