"""Telling items' categories from codes such as 9, from options, and from columns that are no items.

The advice never names as missing what is plainly an answer, nor takes options for scores.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from raysim.errors import RaysimError, listed
from raysim.irt.arrays import Floats, Ints
from raysim.irt.data.category_scores import category_scores
from raysim.tables.non_responses import USE_KEY
from raysim.tables.response_values import how_to_ignore, not_an_item, stray
from raysim.tables.values import Given, Seen, Wide

LONGEST_USUAL_SCALE = 11
"""The categories of a rating from 0 to 10."""
LOWEST_USUAL_CODE = 7
"""Surveys and assessments mark refusals and omissions with 7, 8, 9, 97, 98 or 99."""

_USUAL_CODES = {6, 7, 8, 9, 66, 77, 88, *range(95, 100)}
_MOST_ITEMS, _RARE = 100, 0.02


@dataclass(frozen=True)
class Pool:
    """Items that are all binary or all ordered, and whose scale nobody has declared."""

    given: Given
    items: NDArray[np.intp]

    def checked_values(self, *, ordered: bool) -> list[int]:
        """The values that these items may take, or an error for the first that is no category."""
        used: list[int] = self._used.tolist()
        if len(used) <= 2:
            return used
        self._refuse_crowded()
        is_bipolar = used == [-value for value in reversed(used)] and 0 not in used
        is_spaced = len(set(np.diff(used))) == 1 or is_bipolar
        if used[-1] - used[0] < len(used) or not is_spaced:
            self._refuse_apart(ordered)
            used = list(range(used[0], used[-1] + 1))
        if not ordered:
            raise self._not_binary()
        # Only a scale such as −2 to 2 can't be one from 0 with a code or two below it.
        may_hold_codes = used[0] < 0 < used[-1] and not (is_bipolar or -used[0] == used[-1] > 1)
        if may_hold_codes and not self._is_in_order(*used[:3]):
            name = self._name(self._seen[:, used[0] - self.given.lowest])
            problem = "which does not behave as the lowest category"
            raise stray(place(self.given, name), used[0], problem, self._how_to_declare)
        return used

    @cached_property
    def _seen(self) -> Seen:
        return self.given.seen[self.items]

    @cached_property
    def _used(self) -> Ints:
        return np.flatnonzero(self._seen.any(axis=0)) + self.given.lowest

    @cached_property
    def _excerpt(self) -> NDArray[np.int8]:
        """Of the items that have the most values."""
        order = np.argsort(-self._seen.sum(axis=1), kind="stable")
        return self.given.excerpt(self.items[order[:_MOST_ITEMS]])

    @cached_property
    def _scores(self) -> Floats | None:
        """[item, value of `_used`]."""
        ranks = np.append(self._seen.any(axis=0).cumsum() - 1, -1)
        if len(self._used) > 2 * LONGEST_USUAL_SCALE:
            return None
        if (scores := category_scores(ranks[self._excerpt])) is None:
            return None
        return np.pad(
            scores, [(0, 0), (0, len(self._used) - scores.shape[1])], constant_values=np.nan
        )

    def _refuse_crowded(self) -> None:
        counts = self._seen.sum(axis=1)
        crowded = np.flatnonzero(counts > max(LONGEST_USUAL_SCALE, 2 * np.median(counts)))
        if crowded.size and isinstance(self.given, Wide):
            largest = np.flatnonzero(self._seen[crowded[0]])[-1] + self.given.lowest
            names = [self.given.items[j] for j in self.items[crowded].tolist()]
            raise not_an_item(names, largest, "an id, weight or total")

    def _refuse_apart(self, ordered: bool) -> None:
        """A value is apart if no item bridges the gap to most responses. A high one, such as 9,
        is also if its own item lacks the value below and so do half of the others."""
        seen, users = self._seen, self._seen.sum(axis=0)
        run = (users == 0).cumsum()
        in_body = (run == np.bincount(run, users).argmax()) & (users > 0)
        values = np.arange(len(users)) + self.given.lowest
        is_high = values - max(values[in_body][0] - 1, 0) >= LOWEST_USUAL_CODE
        doubtful = (is_high & in_body)[1:] & in_body[:-1] & (users[:-1] <= len(seen) // 2)
        suspect = seen & ~in_body
        suspect[:, 1:] |= seen[:, 1:] & ~seen[:, :-1] & doubtful
        if not suspect.any():
            return
        apart, body = values[suspect.any(axis=0)].tolist(), values[in_body]
        codes = [value for value in apart if value <= 0 or value in _USUAL_CODES]
        codes = codes or (apart if len(apart) == 1 and apart[0] > body[0] else [])
        first = (codes or apart)[0]
        has = suspect[:, first - self.given.lowest]
        where, problem = place(self.given, self._name(has)), "which is apart from the categories"
        is_near = body[0] - 2 <= apart[0] and apart[-1] <= body[-1] + 2
        remedies = [self._how_to_declare] if ordered and is_near else []
        aside = _if_few(has, self._name(has))
        if codes:
            raise stray(where, first, problem, *remedies, *aside, others=codes[1:])
        remedies = remedies or ["Score each item's answers as 0, 1, 2 and so on."]
        raise RaysimError(" ".join([f"{where} holds {first}, {problem}.", *remedies, *aside]))

    def _name(self, concerned: Seen) -> str:
        return str(self.given.items[self.items[concerned.argmax()]])

    @property
    def _how_to_declare(self) -> str:
        return f"If it is a category, pass --scale={self._used[0]},{self._used[-1]}."

    def _not_binary(self) -> RaysimError:
        used, seen = self._used.tolist(), self._seen
        users = dict(zip(used, seen.sum(axis=0)[seen.any(axis=0)].tolist(), strict=True))
        counts = {value: (self._excerpt == value - self.given.lowest).sum() for value in used}
        low = int((users.get(2, 0), counts.get(2, 0)) > (users.get(0, 0), counts.get(0, 0)))
        low = low if {low, low + 1} <= users.keys() else used[0]
        extra = [value for value in used if value not in (low, low + 1)]
        has = np.asarray(seen[:, np.array(extra) - self.given.lowest].any(axis=1))
        name = self._name(seen[:, extra[-1] - self.given.lowest])
        where, aside = place(self.given, name), _if_few(has, name)
        problem = f"but binary items here are scored {low} or {low + 1}"
        if (seen[has].sum(axis=1) <= 2).all() and aside:
            remedies = ["If it is an item, score it as the others are."]
        elif len(extra) == 1 and self._is_code(extra[0], low, counts):
            return stray(where, extra[0], problem, *aside)
        else:
            problem = "but a binary item has two values"
            options = f"If {listed(used, 11)} number options of which one is right, {USE_KEY}."
            remedies = [options] if used[0] in (0, 1) and not aside else []
            remedies += [
                "If they are ratings or partial credit, pass --itemtype graded, gpcm or pcm."
            ]
            if self._are_options:
                remedies, aside = ["These show no order.", options], []
        return RaysimError(" ".join([f"{where} holds {extra[-1]}, {problem}.", *remedies, *aside]))

    def _is_code(self, value: int, low: int, counts: dict[int, int]) -> bool:
        """Whether a value beside a binary item's two is out of order, or too rare to tell."""
        near, far = (low, low + 1) if value < low else (low + 1, low)
        if (is_in_order := self._is_in_order(value, near, far)) is not None:
            return not is_in_order and (
                value < 0 or 2 * counts[value] < min(counts[near], counts[far])
            )
        return value < 0 or counts[value] <= _RARE * (counts[near] + counts[far])

    def _is_in_order(self, value: int, near: int, far: int) -> bool | None:
        """Whether the step from `near` to `value` goes on from that from `far`. None if unknown."""
        if self._scores is None or not np.isin([value, near, far], self._used).all():
            return None
        outer, middle, inner = self._scores[:, np.searchsorted(self._used, [value, near, far])].T
        steps = (outer - middle) * (middle - inner)
        if np.isnan(steps).all():
            return None
        return bool(np.nansum(steps) > 0.2 * np.sum((middle - inner)[~np.isnan(steps)] ** 2))

    @property
    def _are_options(self) -> bool:
        """A 0 below the options may stand for an omission, which is the worst of all."""
        if self._scores is None:
            return False
        return _are_unordered(self._scores[:, int(self._used[0] == 0 and len(self._used) > 4) :])


def _are_unordered(scores: Floats) -> bool:
    """Among options, both the best and the worst often lie between others. Among ratings they
    are the ends, or one of them is if some persons like extremes."""
    scores = scores[(~np.isnan(scores)).sum(axis=1) > 2]
    if len(scores) < 3:
        return False
    weights, places = np.nanvar(scores, axis=1), (~np.isnan(scores)).cumsum(axis=1)

    def share_inside(extreme: Ints) -> float:
        at = places[np.arange(len(scores)), extreme]
        return float(np.average((at > 1) & (at < places[:, -1]), weights=weights))

    return min(share_inside(np.nanargmax(scores, 1)), share_inside(np.nanargmin(scores, 1))) > 0.2


def _if_few(concerned: Seen, name: str) -> list[str]:
    """What most columns share is no reason to leave one out."""
    return [how_to_ignore(name)] if 2 * concerned.sum() < len(concerned) else []


def place(given: Given, item: str) -> str:
    return f"{'Column' if isinstance(given, Wide) else 'Item'} {item!r}"
