"""What a test's responses say against its model, beyond the estimates' own problems."""

from collections.abc import Sequence
from itertools import compress

from raysim.errors import listed
from raysim.irt.assessment.linkage import unlinked_sets
from raysim.irt.assessment.suspects import Suspects
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.diagnosis import Problem
from raysim.irt.model.model import Model
from raysim.tables.names import as_argument
from raysim.tables.scales import Scale


def unlinked(model: Model, sample: Sample) -> list[Problem]:
    sets = [[model.items.names[j] for j in items] for items in unlinked_sets(model, sample)]
    if not sets:
        return []
    message = (
        f"No person or common item links these {len(sets)} sets of items: "
        f"{listed((f'({listed(names, 6)})' for names in sets), 6)}. So easier items can't be told "
        "from abler persons, and each set's persons get the same mean. Add items or persons that "
        "link them or, if the booklets were dealt at random, pass --equivalent-groups."
    )
    return [Problem("not_identified", tuple(name for names in sets for name in names), message)]


def opposed(items: Sequence[str], found: Suspects, scales: Sequence[Scale]) -> list[Problem]:
    names = tuple(compress(items, found.opposed))
    if not names:
        return []
    message = f"This model can't absorb items that run against the others: {listed(names, 20)}."
    if found.reversed.any():
        is_reversed = [scale[0] > scale[-1] for scale in scales]
        wanted = list(compress(items, found.reversed != is_reversed))
        flag = f"pass --reverse {as_argument(wanted)}" if wanted else "leave out --reverse"
        message += f" If they are worded or coded the other way round, {flag}."
    message += " If one is miskeyed, mend its key, or leave it out with --ignore."
    return [Problem("misfit", names, message)]
