"""The item types. An item sees a person through one number, η = a′θ, for its slopes a.

A type says all that the engine needs to know about an item besides its curves, which are in
`kernels/curves.py`. This module imports nothing heavy, so that `--help` can list the types.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from raysim.errors import unknown

if TYPE_CHECKING:
    from raysim.irt.arrays import Floats


@dataclass(frozen=True)
class OwnParameter:
    """A kind of item parameter other than a slope."""

    name: str
    is_probability: bool = False
    """Whether it is reported as a probability, and estimated as its logit."""
    prior: tuple[float, float] | None = None
    """The mean and SD of its default normal prior, on the scale on which it is estimated."""


INTERCEPT = OwnParameter("intercept")
GUESSING = OwnParameter("guessing", is_probability=True, prior=(-1.4, 0.5))


@dataclass(frozen=True)
class ItemType:
    """An item's formula, for its number of categories."""

    categories: int = 2

    name: ClassVar[str]
    label: ClassVar[str]
    """The name as a paper would print it."""
    curves: ClassVar[str]
    """The name of its formula in `kernels.curves.FORMULAS`."""
    ordered: ClassVar[bool] = False
    """Whether it takes more than two categories."""
    slopes: ClassVar[Literal["free", "common", "one"]] = "free"
    """Each item's own, one for each factor, or 1 with the factor's variance free instead."""
    canonical: ClassVar[bool] = False
    """Whether log P(k) − log P(0) is linear in η, so that a weighted score is sufficient."""
    reversible: ClassVar[bool] = True
    """Whether its categories in reverse order follow the same formula, with other parameters."""

    @property
    def own(self) -> tuple[OwnParameter, ...]:
        """Its parameters after the slopes."""
        return (INTERCEPT,) * (self.categories - 1)

    @property
    def with_free_slopes(self) -> str:
        """The name of the type that has these curves and no rule for its slopes."""
        alike = (kind for kind in ITEM_TYPES.values() if kind.curves == self.curves)
        return next(kind.name for kind in alike if kind.slopes == "free")

    def span(self, category: int) -> range:
        """The own parameters on which a category's probability depends."""
        return range(len(self.own))

    @property
    def shifts(self) -> tuple[int, ...]:
        """The change in each own parameter that is the same as adding 1 to η."""
        return tuple(int(parameter is INTERCEPT) for parameter in self.own)

    @property
    def peak_information(self) -> float:
        """The most Fisher information about η that such an item can have."""
        return 1 / 4

    def locations(self) -> list[dict[int, int]]:
        """Each difficulty as a sum of own parameters, by their weights, to divide by the slope."""
        return [{k: -1} for k in range(self.categories - 1)]

    def starting_odds(self, counts: "Floats") -> "list[Floats | float]":
        """exp of each own parameter, were the slopes 0, from `counts[category, item]`."""
        above = counts[::-1].cumsum(axis=0)[::-1]
        return list(above[1:] / (above[0] - above[1:]))

    def allows(self, own: "Floats") -> bool:
        """Whether `own[..., parameter]` gives every category a probability."""
        return True


class TwoParameter(ItemType):
    """P(1) = σ(η + d)."""

    name, label, curves, canonical = "2pl", "2PL", "logistic", True


class OneParameter(TwoParameter):
    """P(1) = σ(η + d), with one slope for all items of a factor."""

    name, label, slopes = "1pl", "1PL", "common"


class Rasch(TwoParameter):
    """P(1) = σ(θ + d)."""

    name, label, slopes = "rasch", "Rasch", "one"


class ThreeParameter(ItemType):
    """P(1) = g + (1 − g) σ(η + d)."""

    name, label, curves = "3pl", "3PL", "guessing"
    reversible = False

    @property
    def own(self) -> tuple[OwnParameter, ...]:
        return INTERCEPT, GUESSING

    def starting_odds(self, counts: "Floats") -> "list[Floats | float]":
        [odds] = super().starting_odds(counts)
        return [odds * math.exp(-0.5), math.exp(-1.4)]


class Graded(ItemType):
    """P(k or more) = σ(η + dₖ), with d₁ > d₂ > … (Samejima, 1969)."""

    name, label, curves, ordered = "graded", "graded", "graded", True

    def span(self, category: int) -> range:
        return range(max(category - 1, 0), min(category + 1, self.categories - 1))

    @property
    def peak_information(self) -> float:
        return 1 / 3 if self.categories > 2 else 1 / 4

    def allows(self, own: "Floats") -> bool:
        return bool((own[..., 1:] < own[..., :-1]).all())


class GeneralisedPartialCredit(ItemType):
    """P(k) ∝ exp(kη + dₖ), with d₀ = 0 (Muraki, 1992)."""

    name, label, curves, ordered, canonical = "gpcm", "GPCM", "adjacent", True, True

    @property
    def shifts(self) -> tuple[int, ...]:
        return tuple(range(1, self.categories))

    @property
    def peak_information(self) -> float:
        """The variance of a category that is uniform."""
        return (self.categories**2 - 1) / 12

    def locations(self) -> list[dict[int, int]]:
        return [{0: -1}, *({k - 1: 1, k: -1} for k in range(1, self.categories - 1))]

    def starting_odds(self, counts: "Floats") -> "list[Floats | float]":
        return list(counts[1:] / counts[0])


class PartialCredit(GeneralisedPartialCredit):
    """P(k) ∝ exp(kθ + dₖ), with d₀ = 0 (Masters, 1982)."""

    name, label, slopes = "pcm", "PCM", "one"


ITEM_TYPES: dict[str, type[ItemType]] = {
    kind.name: kind
    for kind in (
        Rasch,
        OneParameter,
        TwoParameter,
        ThreeParameter,
        Graded,
        PartialCredit,
        GeneralisedPartialCredit,
    )
}
OWN_PARAMETERS = {own.name: own for kind in ITEM_TYPES.values() for own in kind().own}


def item_type(name: str) -> type[ItemType]:
    if name not in ITEM_TYPES:
        raise unknown("item type", str(name), ITEM_TYPES)
    return ITEM_TYPES[name]
