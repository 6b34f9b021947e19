"""From a log of attempts to responses."""

import numpy as np

from raysim.irt.arrays import Ints
from raysim.irt.kernels.compiling import kernel

PERSON, SOLVED, ANSWERS = 0, 1, 2
N_STATES = 4


@kernel
def place_rows(
    person: Ints,
    item: Ints,
    occasion: Ints,
    attempt: Ints,
    correct: Ints,
    until_solved: bool,
    by_attempt: bool,
    state: Ints,
    out: Ints,
) -> int:
    """Write the responses that count to `out[(person, item, code), response]`, and return how many.

    A log's item becomes one engine item for each *slot*: slot · n_items + item. The slots hold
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

        step = attempt[row] - 1 if by_attempt else history[ANSWERS + later]
        out[0, size], out[1, size], out[2, size] = who, (2 * step + later) * n_items + j, outcome
        counts = (outcome >= 0) & (history[SOLVED] == 0)
        size += counts
        history[ANSWERS + later] += counts
        history[SOLVED] |= until_solved & (outcome == 1)
    return size
