"""The models to compare, and those that an item map can't support."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from raysim.errors import RaysimError, unknown
from raysim.irt.model.item_types import ITEM_TYPES
from raysim.irt.model.structures import ItemSets, Structure, named_structure, obstacle, redundancy
from raysim.irt.vocabulary import StructureName
from raysim.workflows.fit.calibration import MIXED

WHOLE_TEST = "whole test"
STRUCTURES: tuple[StructureName, ...] = get_args(StructureName)
# Roughly the time of a fit, against that of one factor.
_COSTS = {"within": 6, "bifactor": 12, "testlet": 3, "two-tier": 15}


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model of the whole test, or of one `domain` alone. A mixed `itemtype` is the map's."""

    domain: str | None
    model: StructureName
    itemtype: str
    items: Sequence[str]
    structure: Structure

    @property
    def scope(self) -> str:
        """Criteria can be compared within a scope, whose models have the same items."""
        return WHOLE_TEST if self.domain is None else f"{self.domain} alone"

    @property
    def name(self) -> str:
        kind = MIXED if self.itemtype == MIXED else ITEM_TYPES[self.itemtype].label
        return f"{self.model if self.domain is None else self.scope} {kind}"

    @property
    def slopes(self) -> str:
        return "free" if self.itemtype == MIXED else ITEM_TYPES[self.itemtype].slopes

    @property
    def cost(self) -> int:
        return len(self.items) * _COSTS.get(self.model, 1) * (1 if self.slopes == "one" else 3)

    @property
    def form(self) -> object:
        """Equal for models that are one model in other parameters."""
        factors = sorted(sorted(members) for members in self.structure.factors.values())
        if self.model == "unidimensional" and self.slopes != "free":
            return factors, "rasch"
        if self.slopes != "one":
            return factors, self.itemtype, self.model
        if self.model in ("correlated", "within") and len(factors) == 2:
            # A general factor's variance is the covariance of the two.
            return sorted([*factors, sorted(self.items)]), "rasch"
        return (factors, "rasch", "correlated") if self.structure.correlated else (factors, "rasch")


def candidates(
    items: Sequence[str],
    domains: ItemSets,
    testlets: ItemSets,
    models: Sequence[StructureName] = (),
    itemtypes: Sequence[str] = (),
) -> tuple[list[Candidate], dict[str, str]]:
    """The paper's models, or those asked for; and for each model that is left out, the reason."""
    for model in set(models).difference(STRUCTURES):
        raise unknown("model", model, STRUCTURES)
    asked = list(dict.fromkeys(itemtypes))
    one_factor, several = asked or ["rasch", "1pl", "2pl"], asked or ["rasch", "2pl"]
    chosen: list[Candidate] = []
    left_out, parts = {}, (items, domains, testlets)
    for model in STRUCTURES:
        if models and model not in models:
            continue
        if reason := obstacle(model, *parts) or redundancy(model, *parts):
            left_out[str(model)] = reason
            continue
        structure = named_structure(model, items, domains, testlets)
        kinds = one_factor if model == "unidimensional" else several
        chosen += [Candidate(None, model, kind, items, structure) for kind in kinds]
    if not chosen:
        model, reason = next(iter(left_out.items()))  # type: ignore[assignment]
        raise RaysimError(f"The item map can't support the {model} model. {reason}")
    if len(domains) > 1 and (not models or "unidimensional" in models):
        for domain, members in domains.items():
            if len(members) < 3:
                left_out[f"{domain} alone"] = "A domain needs three items or more."
                continue
            structure = Structure({"theta": members})
            chosen += [
                Candidate(domain, "unidimensional", kind, members, structure) for kind in one_factor
            ]
    return chosen, left_out


def subscore_model(
    chosen: Sequence[Candidate], domains: ItemSets, testlets: ItemSets
) -> Candidate | None:
    """The model for PRMSE: a correlated factor for each domain, and one for each testlet."""
    names = ("two-tier",) if testlets else ("correlated", "within")
    able = [
        c for c in chosen if c.model in names and domains.items() <= c.structure.factors.items()
    ]
    return max(able, key=lambda c: c.slopes == "free", default=None)
