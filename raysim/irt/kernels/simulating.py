"""Drawing a log from the dynamic model: the filter, with every state drawn so none is uncertain."""

import math
from typing import NamedTuple

from numpy.random import Generator

from raysim.irt.arrays import Bools, Floats, Ints, Singles
from raysim.irt.kernels.compiling import kernel
from raysim.irt.kernels.curves import LOG_P
from raysim.irt.kernels.filtering import Rows, arrive, begin, predict, prepare, record, report
from raysim.irt.kernels.states import Filter, draw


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

    `start[person]` is the first lasting ability, in SDs. `out[:, new row]` gets the log's row that
    it follows, the attempt and the outcome. A retry takes the place of the log's next attempt, or
    follows at once if the log has none.
    """
    size = 0
    for person in range(len(rows.first_row) - 1):
        begin(f)
        slots, pause = 0, 0.0
        for row in range(rows.first_row[person], rows.first_row[person + 1]):
            item, urge = rows.item[row], retries.urge[row]
            pause += rows.pause[row]
            if f.owner[f.first_item + item] != person:
                retries.attempts[item] = 0
            while retries.finished_by[item] != person:
                count = arrive(f, rows, row, pause)
                normal = rng.standard_normal() if slots else start[person]
                slots = prepare(f, person, count, slots)
                draw(f, 0, normal, rng.standard_normal())
                for k in range(1, count):
                    draw(f, f.slot_of[f.units[k]], rng.standard_normal(), rng.standard_normal())
                predict(f, count)
                correct = int(rng.random() < math.exp(f.curves[1, LOG_P, 0]))
                if rows.correct[row] < 0:
                    correct = -1
                record(f, count, correct)
                report(f, count, abilities, size)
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
