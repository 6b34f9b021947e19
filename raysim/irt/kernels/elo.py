"""Elo ratings of students and items, with steps that shrink as answers accumulate."""

import math

from raysim.irt.arrays import Floats, Ints
from raysim.irt.kernels.compiling import kernel

RATING, ANSWERS = range(2)


@kernel
def rate(
    person: Ints, item: Ints, correct: Ints, persons: Floats, items: Floats, p: Floats
) -> None:
    """Predict `p[row]` = σ(ability − difficulty), and then move both by (correct − p) times a step.

    The step is 1 / (1 + 0.05 n) after n answers. `persons` and `items` hold each
    one's RATING and number of ANSWERS.
    """
    for row in range(len(p)):
        student, task = persons[person[row]], items[item[row]]
        p[row] = 1 / (1 + math.exp(task[RATING] - student[RATING]))
        if correct[row] >= 0:
            student[RATING] += (correct[row] - p[row]) / (1 + 0.05 * student[ANSWERS])
            task[RATING] -= (correct[row] - p[row]) / (1 + 0.05 * task[ANSWERS])
            student[ANSWERS] += 1
            task[ANSWERS] += 1
