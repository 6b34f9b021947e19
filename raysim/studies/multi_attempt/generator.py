"""Students who skip items, return, and try some of them again."""

import math
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.kernels.compiling import inlined, kernel
from raysim.studies.multi_attempt.log import SKIPPED, Log, Truth

LEAST_ANSWERS, FORCED_ANSWERS = 5, 2
MOST_ROWS = 200_000_000
PERSON, ITEM, VISIT, ATTEMPT, CORRECT, REQUIRED = range(6)


class Cell(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    proportion: float = Field(ge=0, le=1)
    growth: tuple[float, float]
    n_persons: int = Field(ge=1)
    n_items: int = Field(ge=FORCED_ANSWERS)
    bank: int = Field(le=100_000)
    skip_intercept: float
    skip_ability: float
    skip_difficulty: float
    skip_rule: Literal["threshold", "bernoulli"]
    growth_rule: Literal["shift", "normal"]

    @property
    def most_rows(self) -> int:
        return self.n_persons * (2 * self.n_items + LEAST_ANSWERS)

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.bank < 2 * self.n_items:
            raise ValueError(
                f"a bank of {self.bank} items can't serve two visits of {self.n_items}. "
                f"Set bank to at least {2 * self.n_items}, or n_items to at most {self.bank // 2}"
            )
        if self.most_rows > MOST_ROWS:
            raise ValueError(f"a log holds up to {MOST_ROWS:,} rows. Lower n_persons or n_items")
        return self


class Platform(NamedTuple):
    """The items, and the rules that all students follow."""

    slope: Floats
    difficulty: Floats
    n_items: int
    skip: tuple[float, float, float]
    skips_at_random: bool


def generate(cell: Cell, rng: np.random.Generator) -> tuple[Log, Truth]:
    n = cell.n_persons
    slope, difficulty = rng.uniform(0.8, 2.19, cell.bank), rng.standard_normal(cell.bank)
    skip = cell.skip_intercept, cell.skip_ability, cell.skip_difficulty
    platform = Platform(slope, difficulty, cell.n_items, skip, cell.skip_rule == "bernoulli")
    theta = np.column_stack((rng.standard_normal(n), np.full(n, np.nan)))
    returns = rng.permutation(n) < math.floor(cell.proportion * n + 0.5)
    gains = np.outer(
        rng.standard_normal(n) if cell.growth_rule == "normal" else np.ones(n), cell.growth
    )

    rows = np.empty((6, cell.most_rows), np.int32)
    deck, answered = np.arange(cell.bank), np.empty(cell.bank, np.int64)
    size = _attend(platform, returns, gains, theta, rng, deck, answered, rows)
    person, item, visit, attempt, correct, required = rows[:, :size]
    log = Log(person, item, visit, attempt, correct, required > 0, n, cell.bank)
    return log, Truth(theta, slope, difficulty, np.count_nonzero(correct == SKIPPED) / size)


@kernel
def _attend(
    platform: Platform,
    returns: Bools,
    gains: Floats,
    theta: Floats,
    rng: np.random.Generator,
    deck: Ints,
    answered: Ints,
    rows: Ints,
) -> int:
    """Write every student's visits to `rows[column, row]`, and the returners' `theta[:, 1]`.

    A student's `deck[:drawn]` are the items drawn so far, and `answered[:answers]` the rows of
    their first visit that hold an answer. Returns the number of rows.
    """
    n_items, size = platform.n_items, 0
    for person in range(len(theta)):
        # Visit 1 presents random items, of which the student skips some.
        ability, first, answers = theta[person, 0], size, 0
        for drawn in range(n_items):
            item = _draw(deck, drawn, len(deck), rng)
            outcome = _meet(platform, ability, item, rng)
            answered[answers] = size
            answers += outcome != SKIPPED
            size = _write(rows, size, person, item, 1, 1, outcome, False)
        skips, drawn = n_items - answers, n_items

        # Top up to five answers, keeping enough items back for a second visit.
        while answers < LEAST_ANSWERS and drawn < len(deck) - n_items:
            item = _draw(deck, drawn, len(deck), rng)
            outcome, drawn = _meet(platform, ability, item, rng), drawn + 1
            if outcome != SKIPPED:
                answered[answers], answers = size, answers + 1
                size = _write(rows, size, person, item, 1, 1, outcome, True)

        # A student with no answer yet answers two presented items, which are in random order.
        if answers == 0:
            for row in range(first, first + FORCED_ANSWERS):
                item = rows[ITEM, row]
                _write(rows, row, person, item, 1, 1, _answer(platform, ability, item, rng), True)
                answered[answers], answers = row, answers + 1

        if not returns[person]:
            continue
        ability += gains[person, 1] if 2 * skips < n_items else gains[person, 0]
        theta[person, 1] = ability

        # Visit 2 repeats answers × (1 − skipping rate) of the answered items, rounded half up.
        repeats = (2 * answers * (n_items - skips) + n_items) // (2 * n_items)
        repeats = min(max(repeats, 1), n_items)
        for k in range(repeats):
            item = rows[ITEM, _draw(answered, k, answers, rng)]
            size = _write(
                rows, size, person, item, 2, 2, _answer(platform, ability, item, rng), True
            )

        # The rest of the visit is new items, which may be skipped again.
        for k in range(n_items - repeats):
            item = _draw(deck, drawn + k, len(deck), rng)
            size = _write(
                rows, size, person, item, 2, 1, _meet(platform, ability, item, rng), False
            )
    return size


@inlined
def _draw(deck: Ints, drawn: int, size: int, rng: np.random.Generator) -> int:
    """One step of a shuffle: swap a random one of `deck[drawn:size]` into place `drawn`."""
    pick = drawn + int(rng.random() * (size - drawn))
    deck[drawn], deck[pick] = deck[pick], deck[drawn]
    return int(deck[drawn])


@inlined
def _meet(platform: Platform, ability: float, item: int, rng: np.random.Generator) -> int:
    """Skip an item or answer it."""
    intercept, by_ability, by_difficulty = platform.skip
    logit = intercept + by_ability * ability + by_difficulty * platform.difficulty[item]
    skips = _happens(logit, rng) if platform.skips_at_random else logit >= 0
    return SKIPPED if skips else _answer(platform, ability, item, rng)


@inlined
def _answer(platform: Platform, ability: float, item: int, rng: np.random.Generator) -> int:
    return int(_happens(platform.slope[item] * (ability - platform.difficulty[item]), rng))


@inlined
def _happens(logit: float, rng: np.random.Generator) -> bool:
    return rng.random() * (1 + math.exp(-logit)) < 1


@inlined
def _write(
    rows: Ints, row: int, person: int, item: int, visit: int, attempt: int, correct: int, must: bool
) -> int:
    rows[PERSON, row], rows[ITEM, row], rows[VISIT, row] = person, item, visit
    rows[ATTEMPT, row], rows[CORRECT, row], rows[REQUIRED, row] = attempt, correct, must
    return row + 1
