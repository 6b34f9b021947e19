"""From a log of attempts to responses."""

import numpy as np

from raysim.irt.arrays import Bools, Ints
from raysim.irt.kernels.compiling import kernel

PERSON, SOLVED, ANSWERS, CHOSEN = 0, 1, 2, 4
N_STATES = 6


@kernel
def place_rows(
    person: Ints,
    item: Ints,
    occasion: Ints,
    attempt: Ints,
    correct: Ints,
    required: Bools,
    until_solved: bool,
    by_attempt: bool,
    with_choices: bool,
    state: Ints,
    out: Ints,
) -> int:
    """Write the responses that count to `out[(person, item, code), response]`, and return how many.

    A log's item becomes one engine item for each *slot*: slot · n_items + item. Slots 0 and 1 hold,
    if `with_choices`, whether it was skipped when first met on each occasion. The next ones hold
    answers, alternately for the two occasions: by their attempt number, or else in their order on
    that occasion. `state[item]` (−1 at first) tracks the current person's history with the item.
    """
    size, n_items = 0, len(state)
    for row in range(len(person)):
        who, j, later, outcome = person[row], item[row], int(occasion[row] > 1), correct[row]
        history = state[np.uint32(j)]
        known = history[PERSON] == who
        for k in range(1, N_STATES):
            history[k] *= known
        history[PERSON] = who

        if with_choices:
            out[0, size], out[1, size], out[2, size] = who, later * n_items + j, outcome < 0
            size += (attempt[row] == 1) & (not required[row]) & (history[CHOSEN + later] == 0)
            history[CHOSEN + later] = 1

        step = attempt[row] - 1 if by_attempt else history[ANSWERS + later]
        slot = 2 * (step + with_choices) + later
        out[0, size], out[1, size], out[2, size] = who, slot * n_items + j, outcome
        counts = (outcome >= 0) & (history[SOLVED] == 0)
        size += counts
        history[ANSWERS + later] += counts
        history[SOLVED] |= until_solved & (outcome == 1)
    return size
