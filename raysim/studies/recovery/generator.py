"""A random test of a named model, and random persons who take it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from raysim.irt.arrays import Floats, Ints
from raysim.irt.model.coefficients import Coefficients
from raysim.irt.model.free import FreeParameters
from raysim.irt.model.item_types import item_type
from raysim.irt.model.model import Model
from raysim.irt.model.population import angles_of
from raysim.irt.model.simulation import draw_abilities, draw_responses
from raysim.irt.model.structures import ItemSets, build_model, named_structure
from raysim.irt.vocabulary import StructureName

if TYPE_CHECKING:
    import pandas as pd

MOST_RESPONSES = 10**9


class Cell(BaseModel):
    model_config = ConfigDict(frozen=True)

    model: StructureName
    itemtype: str
    n_persons: int = Field(ge=10)
    n_items: int = Field(ge=3)
    missing: float = Field(ge=0, lt=1)
    fixed_items: bool
    domains: int = Field(ge=2)
    testlets_per_domain: int = Field(ge=1)
    correlation: float = Field(ge=0, le=1)
    categories: int = Field(ge=2, le=20)

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        item_type(self.itemtype)
        has_testlets = self.model in ("testlet", "two-tier")
        parts = self.domains * (self.testlets_per_domain if has_testlets else 1)
        if self.model != "unidimensional" and self.n_items < 2 * parts:
            raise ValueError(f"{parts} domains or testlets need n_items of {2 * parts} or more")
        if self.n_persons * self.n_items > MOST_RESPONSES:
            raise ValueError(f"n_persons × n_items may be up to {MOST_RESPONSES:,}")
        return self


@dataclass(frozen=True)
class Sitting:
    """Responses [person, item], with −1 for missing, and the model to fit, without its values."""

    codes: Ints
    model: Model

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        frame = pd.DataFrame(self.codes, columns=list(self.model.items.names), dtype="Int8")
        return frame.mask(self.codes < 0)


@dataclass(frozen=True)
class Truth:
    """The model at its true values, and θ [person, factor], of which the first are primary."""

    model: Model
    theta: Floats
    n_primary: int

    def parameters(self) -> dict[str, Floats]:
        """What `raysim simulate` writes of it."""
        true = Coefficients.of(self.model)
        return {
            "slope": true.slopes,
            **true.own,
            "covariance": true.covariance,
            "theta": self.theta,
        }


def generate(
    cell: Cell, rng: np.random.Generator, fixed_rng: np.random.Generator
) -> tuple[Sitting, Truth]:
    items = [f"item_{j + 1}" for j in range(cell.n_items)]
    domains = _cut({"domain": items}, cell.domains)
    if cell.model == "within":  # Every third item of a domain loads on the next domain too.
        before = [*domains.values()][-1:] + [*domains.values()][:-1]
        domains = {
            name: [*own, *other[1::3]]
            for (name, own), other in zip(domains.items(), before, strict=True)
        }
    structure = named_structure(cell.model, items, domains, _cut(domains, cell.testlets_per_domain))
    categories = np.full(cell.n_items, cell.categories if item_type(cell.itemtype).ordered else 2)
    model = build_model(structure, cell.itemtype, items, categories)
    n_primary = 1 if cell.model in ("unidimensional", "bifactor", "testlet") else cell.domains

    of_items = fixed_rng if cell.fixed_items else rng
    true = model.at(draw_parameters(model, n_primary, cell.correlation, of_items))
    theta = draw_abilities(true, cell.n_persons, rng)
    codes = draw_responses(true, theta, rng)
    if cell.missing:
        codes[rng.random(codes.shape) < cell.missing] = -1
    return Sitting(codes, model), Truth(true, theta, n_primary)


def draw_parameters(
    model: Model, n_primary: int, correlation: float, rng: np.random.Generator
) -> Floats:
    """Draw a value for every entry. The model's ties and fixed values then have the last word."""
    items, entries, values = model.items, model.entries, model.values.copy()
    on_primary = (items.loads >= 0) & (items.loads < n_primary)
    primary = rng.uniform(0.8, 2.0, on_primary.shape) / np.sqrt(on_primary.sum(1, keepdims=True))
    entries.slopes(values)[:] = np.where(
        on_primary, primary, rng.uniform(0.4, 1.2, on_primary.shape)
    )

    # Steps get harder from category to category, around an easiness of N(0, 1).
    [kind] = items.types
    falls = rng.uniform(0.5, 1.5, (len(items), kind.categories - 1)).cumsum(axis=1)
    easiness = rng.standard_normal((len(items), 1)) + falls.mean(axis=1, keepdims=True) - falls
    steps = [[-step.get(k, 0) for k in range(falls.shape[1])] for step in kind.locations()]
    values[model.select("intercept")] = np.linalg.solve(steps, easiness.T).T.ravel()

    guessing = model.select("guessing")
    values[guessing] = rng.normal(
        model.table.prior_mean[guessing], model.table.prior_precision[guessing] ** -0.5
    )
    entries.sds(values)[n_primary:] = 0.7
    matrix = correlation + (1 - correlation) * np.eye(len(model.correlated))
    entries.angles(values)[:] = angles_of(matrix)
    free = FreeParameters(model)
    return free.values(values[free.first_entry])


def _cut(parts: ItemSets, count: int) -> ItemSets:
    return {
        f"{name}_{k + 1}": items[k * len(items) // count : (k + 1) * len(items) // count]
        for name, items in parts.items()
        for k in range(count)
    }
