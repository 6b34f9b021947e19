"""Two groups who take a random test, in which some items are harder for the second."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.data.sample import Sample
from raysim.irt.model.item_types import item_type
from raysim.irt.model.model import Model
from raysim.irt.model.simulation import draw_responses
from raysim.irt.model.structures import Structure, build_model
from raysim.studies.recovery.generator import MOST_RESPONSES, draw_parameters

if TYPE_CHECKING:
    import pandas as pd

GROUPS = ("A", "B")


class Cell(BaseModel):
    model_config = ConfigDict(frozen=True)

    n_persons: int = Field(ge=20)
    impact: float = Field(ge=-3, le=3)
    dif_share: float = Field(ge=0, lt=1)
    dif_size: float = Field(ge=-3, le=3)
    n_items: int = Field(ge=4, le=500)
    itemtype: str
    categories: int = Field(ge=2, le=20)
    covariate_effect: float = Field(gt=-1, lt=1)

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        item_type(self.itemtype)
        if 2 * self.n_persons * self.n_items > MOST_RESPONSES:
            raise ValueError(f"2 × n_persons × n_items may be up to {MOST_RESPONSES:,}")
        return self


@dataclass(frozen=True)
class Sitting:
    """Responses [person, item], the model to fit, and what is known of the persons.

    Only the methods that stand for an oracle read which items are `sound`.
    """

    codes: Ints
    model: Model
    groups: Ints
    covariate: Floats
    sound: Bools

    @property
    def sample(self) -> Sample:
        return replace(
            Sample.from_matrix(self.codes, self.model.items.categories), groups=self.groups
        )

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        persons = {"group": np.array(GROUPS)[self.groups], "covariate": self.covariate}
        return pd.DataFrame(persons | dict(zip(self.model.items.names, self.codes.T, strict=True)))


@dataclass(frozen=True)
class Truth:
    """The gap and the covariate's effect are in SDs of θ within a group."""

    sound: Bools
    gap: float
    effect: float
    has_unit_variance: bool


def generate(cell: Cell, rng: np.random.Generator) -> tuple[Sitting, Truth]:
    names = [f"item_{j + 1}" for j in range(cell.n_items)]
    categories = np.full(cell.n_items, cell.categories if item_type(cell.itemtype).ordered else 2)
    model = build_model(Structure({"theta": names}), cell.itemtype, names, categories)
    true = model.at(draw_parameters(model, 1, 0, rng))
    sound = np.arange(cell.n_items) >= min(round(cell.dif_share * cell.n_items), cell.n_items - 2)

    groups, (covariate, rest) = (
        np.arange(2).repeat(cell.n_persons),
        rng.normal(size=(2, 2 * cell.n_persons)),
    )
    effect = cell.covariate_effect
    theta = (effect * covariate + (1 - effect**2) ** 0.5 * rest - cell.impact * groups)[:, None]
    usual, harder = (draw_responses(true, theta - shift, rng) for shift in (0, cell.dif_size))
    codes = np.where((groups == 1)[:, None] & ~sound, harder, usual)
    has_unit_variance = not model.entries.sds(model.table.is_free).any()
    truth = Truth(sound, -cell.impact, effect, has_unit_variance)
    return Sitting(codes, model, groups, covariate, sound), truth
