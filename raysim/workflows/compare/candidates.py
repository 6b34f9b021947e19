"""The models to compare, and those that an item map can't support."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from raysim.errors import RaysimError, unknown
from raysim.irt.presets import Groups, Structure, family_of, named_structure
from raysim.irt.vocabulary import ItemType, StructureName

WHOLE_TEST = "whole test"
STRUCTURES: tuple[StructureName, ...] = get_args(StructureName)
_SPELLING = {"rasch": "Rasch", "graded": "graded"}
# Roughly the time of a fit, against that of one factor.
_COSTS = {"within": 6, "bifactor": 12, "testlet": 3, "two-tier": 15}


@dataclass(frozen=True, eq=False)
class Candidate:
    """A model of the whole test, or of one `domain` alone."""

    domain: str | None
    model: StructureName
    itemtype: ItemType
    items: Sequence[str]
    structure: Structure

    @property
    def scope(self) -> str:
        """Criteria can be compared within a scope, whose models have the same items."""
        return WHOLE_TEST if self.domain is None else f"{self.domain} alone"

    @property
    def name(self) -> str:
        kind = _SPELLING.get(self.itemtype, self.itemtype.upper())
        return f"{self.model if self.domain is None else self.scope} {kind}"

    @property
    def cost(self) -> int:
        return len(self.items) * _COSTS.get(self.model, 1) * (1 if self.itemtype == "rasch" else 3)

    @property
    def form(self) -> object:
        """Equal for models that are one model in other parameters."""
        groups = sorted(sorted(members) for members in self.structure.factors.values())
        if self.model == "unidimensional" and self.itemtype in ("rasch", "1pl"):
            return groups, "rasch"
        if self.itemtype != "rasch":
            return groups, self.itemtype, self.model
        if self.model in ("correlated", "within") and len(groups) == 2:
            # A general factor's variance is the covariance of the two.
            return sorted([*groups, sorted(self.items)]), "rasch"
        return (groups, "rasch", "correlated") if self.structure.correlated else (groups, "rasch")


def candidates(
    items: Sequence[str],
    domains: Groups,
    testlets: Groups,
    models: Sequence[StructureName] = (),
    itemtypes: Sequence[ItemType] = (),
) -> tuple[list[Candidate], dict[str, str]]:
    """The paper's models, or those asked for; and for each model that is left out, the reason."""
    for model in set(models).difference(STRUCTURES):
        raise unknown("model", model, STRUCTURES)
    for itemtype in itemtypes:
        family_of(itemtype)
    asked = list(dict.fromkeys(itemtypes))
    one_factor, several = asked or ["rasch", "1pl", "2pl"], asked or ["rasch", "2pl"]
    chosen: list[Candidate] = []
    left_out = {}
    for model in STRUCTURES:
        if models and model not in models:
            continue
        if reason := _obstacle(model, items, domains, testlets):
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
    chosen: Sequence[Candidate], domains: Groups, testlets: Groups
) -> Candidate | None:
    """The model for PRMSE: a correlated factor for each domain, and one for each testlet."""
    names = ("two-tier",) if testlets else ("correlated", "within")
    able = [
        c for c in chosen if c.model in names and domains.items() <= c.structure.factors.items()
    ]
    return max(able, key=lambda c: c.itemtype not in ("rasch", "1pl"), default=None)


def _obstacle(
    model: StructureName, items: Sequence[str], domains: Groups, testlets: Groups
) -> str | None:
    if model == "unidimensional":
        return None
    if model != "testlet" and len(domains) < 2:
        return "The item map has only one domain."
    if model in ("testlet", "two-tier") and not testlets:
        return "The item map has no testlets."
    if model == "testlet" and any(len(members) == len(items) for members in testlets.values()):
        return "One testlet holds every item, so it can't be told from the general factor."
    if model == "two-tier" and all(members in domains.values() for members in testlets.values()):
        return "Each testlet is a whole domain, so their factors can't be told apart."
    shared = sum(map(len, domains.values())) > len(items)
    if shared and model in ("uncorrelated", "correlated", "bifactor"):
        return (
            "The item map lists some items under several domains, which this model doesn't allow."
        )
    return None
