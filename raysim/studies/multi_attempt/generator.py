"""Students who skip items, return, and try some of them again."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.attempts.log import SKIPPED
from raysim.irt.kernels.compiling import inlined, kernel
from raysim.studies.multi_attempt.cell import FORCED_ANSWERS, LEAST_ANSWERS, Cell
from raysim.studies.multi_attempt.log import SimulatedLog, Truth

PERSON, ITEM, VISIT, ATTEMPT, CORRECT, REQUIRED = range(6)


class Platform(NamedTuple):
    """The items, the rules that all students follow, and the log[column, row] that they fill."""

    slope: Floats
    difficulty: Floats
    invites_repeat: Bools
    n_items: int
    skip: tuple[float, float, float]
    skips_at_random: bool
    repeats_by_item: bool
    max_attempts: int
    until_correct: bool
    give_up: float
    attempts: Ints
    log: Ints


class Visit(NamedTuple):
    person: int
    number: int
    ability: float


def generate(cell: Cell, rng: Generator, fixed_rng: Generator) -> tuple[SimulatedLog, Truth]:
    n, of_bank = cell.n_persons, fixed_rng if cell.fixed_items else rng
    slope = np.array(cell.slopes or of_bank.uniform(0.8, 2.19, cell.bank))
    difficulty = np.array(cell.difficulties or of_bank.standard_normal(cell.bank))
    theta = np.column_stack((rng.standard_normal(n), np.full(n, np.nan)))
    returns = _share_of(n, cell.proportion, rng)
    shift = rng.standard_normal(n) if cell.growth_rule == "normal" else np.ones(n)
    platform = Platform(
        slope=slope,
        difficulty=difficulty,
        invites_repeat=_share_of(cell.bank, cell.reattempt_share, of_bank),
        n_items=cell.n_items,
        skip=(cell.skip_intercept, *_skip_coefficients(cell)),
        skips_at_random=cell.skip_rule == "bernoulli",
        repeats_by_item=cell.reattempt_rule == "item",
        max_attempts=cell.max_attempts,
        until_correct=cell.until_correct,
        give_up=cell.give_up,
        attempts=np.zeros(cell.bank, np.int64),
        log=np.empty((6, cell.most_rows), np.int32),
    )
    deck, answered = np.arange(cell.bank), np.empty(cell.bank, np.int64)
    size = _attend(platform, returns, np.outer(shift, cell.growth), theta, deck, answered, rng)
    person, item, visit, attempt, correct, required = platform.log[:, :size]
    log = SimulatedLog(person, item, visit, attempt, correct, required > 0, n, _names(cell.bank))
    return log, Truth(theta, slope, difficulty, int(np.count_nonzero(correct == SKIPPED)) / size)


@kernel
def _attend(
    platform: Platform,
    returns: Bools,
    gains: Floats,
    theta: Floats,
    deck: Ints,
    answered: Ints,
    rng: Generator,
) -> int:
    """Log every student's visits, and set the returners' `theta[:, 1]`. Returns the number of rows.

    A student's `deck[:drawn]` are the items drawn so far, and `answered[:answers]` those that they
    answered on their first visit.
    """
    n_items, size = platform.n_items, 0
    for person in range(len(theta)):
        # Visit 1 presents random items, of which the student skips some.
        visit, first_row, answers = Visit(person, 1, theta[person, 0]), size, 0
        for drawn in range(n_items):
            item = _draw(deck, drawn, len(deck), rng)
            if _skips(platform, visit, item, rng):
                size = _write(platform, size, visit, item, 1, SKIPPED, False)
            else:
                answered[answers], answers = item, answers + 1
                size = _answer(platform, size, visit, item, 1, False, rng)
        skips, drawn = n_items - answers, n_items

        # Top up to five answers, keeping enough items back for a second visit.
        while answers < LEAST_ANSWERS and drawn < len(deck) - n_items:
            item, drawn = _draw(deck, drawn, len(deck), rng), drawn + 1
            if not _skips(platform, visit, item, rng):
                answered[answers], answers = item, answers + 1
                size = _answer(platform, size, visit, item, 1, True, rng)

        # A student with no answer yet answers two of the presented items instead of skipping them.
        if answers == 0:
            size = first_row + n_items - FORCED_ANSWERS
            for k in range(n_items - FORCED_ANSWERS, n_items):
                answered[answers], answers = deck[k], answers + 1
                size = _answer(platform, size, visit, deck[k], 1, True, rng)

        if not returns[person]:
            continue
        theta[person, 1] = visit.ability + gains[person, int(2 * skips < n_items)]
        visit = Visit(person, 2, theta[person, 1])

        # Visit 2 repeats answers × (1 − skipping rate) of the answered items, rounded half up,
        # or else all that invite it.
        wanted = max((2 * answers * (n_items - skips) + n_items) // (2 * n_items), 1)
        wanted, repeats = n_items if platform.repeats_by_item else min(wanted, n_items), 0
        for k in range(answers):
            if repeats == wanted:
                break
            item = _draw(answered, k, answers, rng)
            attempt = platform.attempts[item] + 1
            invites = platform.invites_repeat[item] or not platform.repeats_by_item
            if invites and attempt <= platform.max_attempts:
                size, repeats = (
                    _answer(platform, size, visit, item, attempt, True, rng),
                    repeats + 1,
                )

        # The rest of the visit is new items, which may be skipped again.
        for k in range(n_items - repeats):
            item = _draw(deck, drawn + k, len(deck), rng)
            if _skips(platform, visit, item, rng):
                size = _write(platform, size, visit, item, 1, SKIPPED, False)
            else:
                size = _answer(platform, size, visit, item, 1, False, rng)
    return size


@inlined
def _draw(deck: Ints, drawn: int, size: int, rng: Generator) -> int:
    """One step of a shuffle: swap a random one of `deck[drawn:size]` into place `drawn`."""
    pick = drawn + int(rng.random() * (size - drawn))
    deck[drawn], deck[pick] = deck[pick], deck[drawn]
    return int(deck[drawn])


@inlined
def _skips(platform: Platform, visit: Visit, item: int, rng: Generator) -> bool:
    intercept, by_ability, by_difficulty = platform.skip
    logit = intercept + by_ability * visit.ability + by_difficulty * platform.difficulty[item]
    return _happens(logit, rng) if platform.skips_at_random else bool(logit >= 0)


@inlined
def _answer(
    platform: Platform, size: int, visit: Visit, item: int, attempt: int, must: bool, rng: Generator
) -> int:
    """Log an answer and the further attempts that follow it at once.

    Those follow a wrong answer unless the student gives up, under `until_correct`. Otherwise they
    follow a re-attempt, whatever its outcome.
    """
    logit = platform.slope[item] * (visit.ability - platform.difficulty[item])
    while True:
        right = _happens(logit, rng)
        size = _write(platform, size, visit, item, attempt, int(right), must)
        again = attempt > 1
        if platform.until_correct:
            again = not right and rng.random() >= platform.give_up
        if not again or attempt == platform.max_attempts:
            return size
        attempt, must = attempt + 1, True


@inlined
def _happens(logit: float, rng: Generator) -> bool:
    return rng.random() * (1 + math.exp(-logit)) < 1


@inlined
def _write(
    platform: Platform, row: int, visit: Visit, item: int, attempt: int, correct: int, must: bool
) -> int:
    log, platform.attempts[item] = platform.log, attempt
    log[PERSON, row], log[ITEM, row], log[VISIT, row] = visit.person, item, visit.number
    log[ATTEMPT, row], log[CORRECT, row], log[REQUIRED, row] = attempt, correct, must
    return row + 1


def _share_of(size: int, share: float, rng: Generator) -> Bools:
    return rng.permutation(size) < math.floor(share * size + 0.5)


def _skip_coefficients(cell: Cell) -> tuple[float, float]:
    if cell.skip_coefficients == "fixed":
        return cell.skip_ability, cell.skip_difficulty
    from raysim.irt.attempts.skipping import sampled_coefficients

    return sampled_coefficients()


@lru_cache(maxsize=4)
def _names(bank: int) -> tuple[str, ...]:
    return tuple(map(str, range(bank)))
