"""Each item's scale: the values that it can take, whether or not anybody chose them."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from raysim.errors import RaysimError, listed
from raysim.irt.arrays import Bools
from raysim.tables.categories import Pool, place
from raysim.tables.response_values import number, stray
from raysim.tables.values import Given

Scale: TypeAlias = tuple[int, ...]
"""Values in the order of their scores, so falling for a reversed item."""

MOST_CATEGORIES = 128


def declared_scale(values: Sequence[object], source: str = "--scale") -> Scale:
    """From the lowest and the highest value, or from all of them."""
    numbers = sorted({number(str(value).strip()) for value in values})
    if len(numbers) < 2 or not all(np.isfinite(n) and n == round(n) for n in numbers):
        raise RaysimError(
            f"{source} needs the lowest and the highest value as whole numbers, such as 1,5, "
            f"and has {listed(map(repr, values))}."
        )
    if numbers[-1] - numbers[0] >= MOST_CATEGORIES:
        raise RaysimError(f"{source} spans more than {MOST_CATEGORIES} values. Merge some.")
    whole = tuple(map(int, numbers))
    return whole if len(whole) > 2 else tuple(range(whole[0], whole[1] + 1))


def scales_of(
    given: Given, ordered: Bools, declared: Sequence[Scale], reverse: Sequence[bool]
) -> list[Scale]:
    """`declared` is empty for an item whose scale the responses must show."""
    scales = list(declared)
    is_open = np.array([not scale for scale in declared])
    for j in np.flatnonzero(~is_open).tolist():
        _check_declared(given, j, scales[j], bool(ordered[j]))
    for kind in set(ordered[is_open].tolist()):
        items = np.flatnonzero(is_open & (ordered == kind))
        values = Pool(given, items).checked_values(ordered=kind)
        seen = given.seen[items][:, np.array(values, int) - given.lowest]
        if not kind or not values or seen[:, [0, -1]].all():
            shown = [tuple(values)] * len(items)
        else:
            ends = _ends(seen, [reverse[j] for j in items.tolist()])
            shown = [tuple(values[low : high + 1]) for low, high in ends]
        for j, scale in zip(items.tolist(), shown, strict=True):
            scales[j] = scale
    turned = zip(scales, reverse, strict=True)
    return [tuple(sorted(scale, reverse=True)) if back else scale for scale, back in turned]


def _ends(seen: Bools, reverse: Sequence[bool]) -> list[tuple[int, int]]:
    """A test may mix scales, such as 1 to 5 and 0 to 10. An item has the commonest that holds it.

    Its top is its own unless it is reversed, since partial credit differs in that alone.
    """
    lows, highs = seen.argmax(axis=1), seen.shape[1] - 1 - seen[:, ::-1].argmax(axis=1)
    own = list(zip(lows.tolist(), highs.tolist(), strict=True))
    users = Counter(ends for ends, row in zip(own, seen, strict=True) if row.any())

    def scale(low: int, high: int) -> tuple[int, int]:
        holding = [ends for ends in users if ends[0] <= low and high <= ends[1]] or [(low, high)]
        _, top = max(holding, key=lambda ends: (users[ends], ends[1]))
        return min((start for start, end in users if end == top), default=low), top

    scales = {ends: scale(*ends) for ends in set(own)}
    return [
        (scales[ends][0], scales[ends][1] if back else ends[1])
        for ends, back in zip(own, reverse, strict=True)
    ]


def _check_declared(given: Given, item: int, scale: Scale, ordered: bool) -> None:
    name, seen = given.items[item], np.flatnonzero(given.seen[item]) + given.lowest
    if not ordered and len(scale) > 2:
        raise RaysimError(
            f"The scale of {name!r} has {len(scale)} values, and a binary item has two. "
            "Pass --itemtype graded, or give the item a type in the item map."
        )
    if outside := sorted(set(seen.tolist()).difference(scale), key=abs):
        problem = f"which is not on its scale from {scale[0]} to {scale[-1]}"
        raise stray(place(given, name), outside[-1], problem, "Otherwise widen the scale.")
