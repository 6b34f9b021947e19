"""What a test's responses say against its model, beyond the estimates' own problems."""

from collections.abc import Sequence
from itertools import compress

from raysim.errors import RaysimError, listed
from raysim.irt.assessment.linkage import unlinked_groups, unlinked_sets
from raysim.irt.assessment.suspects import Suspects
from raysim.irt.data.sample import Sample
from raysim.irt.estimation.diagnosis import Problem
from raysim.irt.model.model import Model
from raysim.irt.model.reduction import reduce
from raysim.irt.model.unused import NEVER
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


def refuse_unlinked_groups(model: Model, sample: Sample) -> None:
    if model.groups and (sets := unlinked_groups(model, sample)):
        names = listed(model.groups[group] for groups in sets for group in groups)
        raise RaysimError(
            f"No common item links {names} with the reference group, {model.groups[0]}, so abler "
            "persons can't be told from easier items. Give the groups some items that are equal in "
            "both, or fit each on its own."
        )


def on_left_out(items: Sequence[str]) -> str:
    return f"Left out, as nobody answered them or everybody did alike: {listed(items, 20)}."


def held_origin(model: Model) -> list[str]:
    """A note if both intercepts and a mean are fixed, though either would set the origin."""
    entries, table = model.entries, model.table
    is_fixed = entries.are("intercept") & ~table.is_free & (model.values != NEVER)
    anchored = model.items.pattern[entries.item[is_fixed]].sum(axis=0) > 0
    is_held = (anchored & ~entries.means(table.is_free))[reduce(model).primary]
    note = (
        "Some intercepts are fixed, and so is the mean, so the other items take up any difference "
        "in ability. If they are anchors, free the mean and the SD, or use --link."
    )
    return [note] if is_held.any() else []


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
