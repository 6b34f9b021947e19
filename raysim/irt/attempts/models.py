"""Models of repeated attempts.

Each answer shows the ability of its *occasion*: the first visit or a later one.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from raysim.errors import RaysimError
from raysim.irt.vocabulary import Ability


class Normal(NamedTuple):
    mean: float
    sd: float

    @classmethod
    def of(cls, prior: Any) -> "Normal":
        """From a user's mean and SD."""
        try:
            mean, sd = map(float, prior.split(",") if isinstance(prior, str) else prior)
        except (TypeError, ValueError):
            mean = sd = math.nan
        if not (math.isfinite(mean) and 0 < sd < math.inf):
            raise RaysimError(
                f"A prior is a mean and an SD above 0, such as 1.5,0.5, not {prior!r}."
            )
        return cls(mean, sd)


@dataclass(frozen=True)
class AttemptModel:
    """What to fit to a log.

    Attributes:
        ability: The later ability is the first one (constant), an independent N(0, 1) (separate),
            the first plus an independent N(0, 1) (additive), or the first plus a gain from
            N(μ + βθ₁, σ²) (growing).
        until_solved: The likelihood ends at an item's first success, as in Tutz (1990).
        by_attempt: Each attempt at an item has its own parameters, unless the item is in `anchors`.
        choices: Whether an item was skipped is a second indicator of ability, with one slope for
            all items and an intercept for each.
        slope_prior, intercept_prior: Estimated from the log if None.
        lasting_effect: A student's answers to one item share a normal effect.
        practice: Repeating an item within a visit adds to ability on it.
        gain_by_skipping: With `choices`, the mean gain differs by how much a student skipped on
            the first visit. For these last three, None lets the log decide.
        late_practice: With a lasting effect, practice is estimated at least for long runs of
            repeats, so that a few students who are stuck don't decide that effect's variance.
    """

    ability: Ability = "separate"
    until_solved: bool = True
    by_attempt: bool = False
    anchors: tuple[int, ...] = ()
    choices: bool = False
    rasch: bool = False
    slope_prior: Normal | None = None
    intercept_prior: Normal | None = None
    lasting_effect: bool | None = None
    practice: bool | None = None
    gain_by_skipping: bool | None = None
    late_practice: bool = False

    def __post_init__(self) -> None:
        if self.rasch and self.ability == "additive":
            raise RaysimError("The additive ability needs 2PL items. Use those, or a growing one.")

    @property
    def n_abilities(self) -> int:
        return 1 if self.ability == "constant" else 2

    @property
    def has_fixed_priors(self) -> bool:
        return bool(self.intercept_prior and (self.rasch or self.slope_prior))

    @property
    def takes_all_as_known(self) -> bool:
        """Whether nothing is estimated whose error all students would share."""
        return self.has_fixed_priors and self.ability != "growing"


GROWTH = AttemptModel("growing", until_solved=False)
SKIP_AWARE = replace(GROWTH, choices=True)
