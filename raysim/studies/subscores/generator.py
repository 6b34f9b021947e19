"""A test of domains and testlets, by default of VERA 3's shape, and pupils who take it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, PositiveInt, model_validator

from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.model.coefficients import Coefficients
from raysim.irt.model.constraints import Prior
from raysim.irt.model.model import Model
from raysim.irt.model.simulation import draw_abilities, draw_responses
from raysim.irt.model.structures import ItemSets, build_model, named_structure
from raysim.studies.recovery.generator import MOST_RESPONSES

if TYPE_CHECKING:
    import pandas as pd

TrueStructure = Literal["unidimensional", "correlated", "bifactor", "testlet", "two-tier"]

GIRLS, OTHER_LANGUAGE = 0.497, 0.219
LEAST_PERSONS = 50


class Cell(BaseModel):
    """`domains` lists the sizes of each domain's testlets, where 1 is an item on its own.

    Item parameters come in that order. Those that are not given are drawn for each replication.
    """

    model_config = ConfigDict(frozen=True)

    structure: TrueStructure
    correlation: float = Field(ge=0, le=1)
    n_persons: int = Field(ge=LEAST_PERSONS)
    domains: dict[str, list[PositiveInt]] = Field(min_length=2)
    missing: float = Field(0, ge=0, lt=1)
    slopes: list[FiniteFloat] = []
    intercepts: list[FiniteFloat] = []
    testlet_slopes: list[FiniteFloat] = []

    @property
    def n_items(self) -> int:
        return sum(map(sum, self.domains.values()))

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if min(map(sum, self.domains.values())) < 3:
            raise ValueError("every domain needs 3 items or more")
        if self.structure in ("testlet", "two-tier") and max(map(max, self.domains.values())) < 2:
            raise ValueError(f"the {self.structure} structure needs a testlet of 2 items or more")
        for name in ("slopes", "intercepts", "testlet_slopes"):
            if len(getattr(self, name)) not in (0, self.n_items):
                raise ValueError(f"{name} needs a value for each of {self.n_items} items, or none")
        if self.n_persons * self.n_items > MOST_RESPONSES:
            raise ValueError(f"n_persons × items may be up to {MOST_RESPONSES:,}")
        return self


@dataclass(frozen=True)
class Booklet:
    """A test's items, with those of each domain and of each testlet."""

    items: list[str]
    domains: ItemSets
    testlets: ItemSets

    @classmethod
    def of(cls, sizes: dict[str, list[int]]) -> "Booklet":
        domains: dict[str, list[str]] = {domain: [] for domain in sizes}
        testlets = {}
        for domain in sizes:
            for k, size in enumerate(sizes[domain], 1):
                members = [f"{domain}_{k}_{j + 1:02}" for j in range(size)]
                domains[domain] += members
                if size > 1:
                    testlets[f"{domain}_{k}"] = members
        return cls([item for members in domains.values() for item in members], domains, testlets)

    def model(self, name: TrueStructure, slope_sd: float | None = None) -> Model:
        """With 2PL items, whose slopes have the prior N(0, `slope_sd`²) if that is given."""
        structure = named_structure(name, self.items, self.domains, self.testlets)
        prior = [Prior("slope", mean=0.0, sd=slope_sd)] if slope_sd else []
        return build_model(structure, "2pl", self.items, np.full(len(self.items), 2), prior)


@dataclass(frozen=True)
class Sitting:
    """Responses [person, item], with −1 for missing. A pupil's groups don't affect them."""

    codes: Ints
    booklet: Booklet
    girl: Bools
    other_language: Bools

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        pupils = {
            "pupil": [f"simulated-{k + 1}" for k in range(len(self.codes))],
            "gender": np.where(self.girl, "girl", "boy"),
            "language": np.where(self.other_language, "other", "German"),
        }
        responses = pd.DataFrame(self.codes, columns=self.booklet.items, dtype="Int8")
        return pd.DataFrame(pupils).join(responses.mask(self.codes < 0))

    def side_tables(self) -> dict[str, "pd.DataFrame"]:
        """The item map, which `raysim simulate` writes beside the responses."""
        import pandas as pd

        testlet = {item: name for name, of in self.booklet.testlets.items() for item in of}
        rows = [
            (item, domain, testlet.get(item), "simulated")
            for domain, members in self.booklet.domains.items()
            for item in members
        ]
        return {"items": pd.DataFrame(rows, columns=["item", "domain", "testlet", "source"])}


def generate(cell: Cell, rng: np.random.Generator) -> tuple[Sitting, TrueStructure]:
    booklet = Booklet.of(cell.domains)
    model = _true_model(cell, booklet, rng)
    codes = draw_responses(model, draw_abilities(model, cell.n_persons, rng), rng)
    if cell.missing:
        codes[rng.random(codes.shape) < cell.missing] = -1
    girl, other_language = rng.random((2, cell.n_persons)) < [[GIRLS], [OTHER_LANGUAGE]]
    return Sitting(codes, booklet, girl, other_language), cell.structure


def _true_model(cell: Cell, booklet: Booklet, rng: np.random.Generator) -> Model:
    n = cell.n_items
    slope = _given(cell.slopes, rng.uniform(0.8, 2.0, n))
    intercept = _given(cell.intercepts, rng.standard_normal(n))
    specific = _given(cell.testlet_slopes, rng.uniform(0.3, 0.9, n))
    if cell.structure == "testlet":
        specific = slope * np.linalg.norm(specific) / np.linalg.norm(slope)
    elif cell.structure == "bifactor":
        # The same angle for every item would be the correlated model, at that correlation.
        angle = np.arccos(cell.correlation**0.5) * rng.uniform(0.25, 1.75, n)
        slope, specific = slope * np.cos(angle), slope * np.sin(angle)

    blank = booklet.model(cell.structure)
    factors = np.arange(len(blank.factors))
    is_primary = factors < max(len(blank.correlated), 1)
    slopes = np.where(is_primary, slope[:, None], specific[:, None])
    covariance = np.where(np.outer(is_primary, is_primary), cell.correlation, 0.0)
    np.fill_diagonal(covariance, 1)
    slopes[~blank.items.pattern] = np.nan
    true = Coefficients(
        slopes, {"intercept": intercept[:, None]}, np.zeros(len(factors)), covariance
    )
    return true.model(booklet.items, "2pl", blank.factors)


def _given(values: list[float], drawn: Floats) -> Floats:
    return np.array(values) if values else drawn
