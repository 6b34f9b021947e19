"""Loading patterns, and the models that they make with item types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

import numpy as np

from raysim.errors import RaysimError, listed, unknown
from raysim.irt.arrays import Bools, Ints
from raysim.irt.model.constraints import Constraint, Free, constrain
from raysim.irt.model.items import Items
from raysim.irt.model.model import Model
from raysim.irt.vocabulary import StructureName

ItemSets = Mapping[str, Sequence[str]]
"""The items of each domain, testlet or factor."""


@dataclass(frozen=True)
class Structure:
    """A loading pattern: the items of each factor, and which factors correlate.

    With `equal_slopes`, an item has one slope for all its factors, and each factor but the first
    has a free variance instead.
    """

    factors: ItemSets
    correlated: Sequence[str] = field(default=(), kw_only=True)
    equal_slopes: bool = field(default=False, kw_only=True)


def obstacle(
    name: StructureName, items: Sequence[str], domains: ItemSets, testlets: ItemSets
) -> str | None:
    """Why an item map can't give a named structure, if it can't."""
    if name not in get_args(StructureName):
        raise unknown("model", name, get_args(StructureName))
    if name not in ("unidimensional", "testlet") and len(domains) < 2:
        return f"The item map has {'only one domain' if domains else 'no domains'}."
    if name in ("testlet", "two-tier") and not testlets:
        return "The item map has no testlets."
    if name in ("uncorrelated", "correlated", "bifactor") and _overlap(domains):
        return (
            "It takes one domain for each item, and some have several, as the within model allows."
        )
    return None


def redundancy(
    name: StructureName, items: Sequence[str], domains: ItemSets, testlets: ItemSets
) -> str | None:
    """Why no data could identify a named structure of an item map, if none could."""
    if name == "testlet" and any(len(members) == len(items) for members in testlets.values()):
        return "One testlet holds every item, so it can't be told from the general factor."
    if name == "two-tier" and all(members in domains.values() for members in testlets.values()):
        return "Each testlet is a whole domain, so their factors can't be told apart."
    return None


def named_structure(
    name: StructureName, items: Sequence[str], domains: ItemSets, testlets: ItemSets
) -> Structure:
    """One of the structures of Yavuz Temel et al. (2022), for a test's domains and testlets."""
    if reason := obstacle(name, items, domains, testlets):
        raise RaysimError(
            f"The {name} model takes its factors from --items. {reason} "
            "Give a map that suits it, or choose another model."
        )
    general = {"general": items}
    match name:
        case "unidimensional":
            return Structure({"theta": items})
        case "uncorrelated":
            return Structure(domains)
        case "within" if not _overlap(domains):
            anchors = {members[0] for members in domains.values()}
            free = [item for item in items if item not in anchors]
            crossed = {domain: [members[0], *free] for domain, members in domains.items()}
            return Structure(crossed, correlated=list(domains))
        case "correlated" | "within":
            return Structure(domains, correlated=list(domains))
        case "bifactor":
            return Structure(_joined(general, domains, "domain"))
        case "testlet":
            return Structure(_joined(general, testlets, "testlet"), equal_slopes=True)
        case "two-tier":
            return Structure(_joined(domains, testlets, "testlet"), correlated=list(domains))


def build_model(
    structure: Structure,
    types: str | Sequence[str],
    names: Sequence[str],
    categories: Ints,
    constraints: Sequence[Constraint] = (),
) -> Model:
    """The model of a structure and of one item type or each item's, with constraints on top."""
    factors = list(structure.factors)
    if strangers := set(structure.correlated).difference(factors):
        raise unknown("factor", min(strangers), factors)
    correlated = [factors.index(name) for name in set(structure.correlated)]
    model = Model.of(
        Items.of(names, types, categories, _pattern(structure, names)), factors, correlated
    )
    if structure.equal_slopes:
        model = with_equal_slopes(model, factors[1:])
    return constrain(with_rules_of_types(model), constraints)


def with_equal_slopes(model: Model, scaled: Sequence[str]) -> Model:
    """Tie each item's slopes together, and free the variances of the `scaled` factors."""
    slopes = model.select("slope")
    model = model.having(model.table.tied(slopes, model.entries.item[slopes]))
    return constrain(model, [Free("sd", factors=scaled)])


def with_rules_of_types(model: Model) -> Model:
    """Fix or tie the slopes, and set the priors, as each item's type has it."""
    items, entries, table = model.items, model.entries, model.table
    for kind, members in items.by_type():
        for place, own in enumerate(kind.own):
            if own.prior:
                table = table.with_prior(entries.own(entries.numbers)[members, place], *own.prior)
    if all(kind.slopes == "free" for kind in items.types):
        return model.having(table)
    slopes = model.select("slope")
    rule = items.each([kind.slopes for kind in items.types])[entries.item[slopes]]
    factor = entries.factors[0, slopes]
    scaled = entries.sds(entries.numbers)[np.unique(factor[rule == "one"])]
    table = table.fixed(slopes[rule == "one"], 1.0).freed(scaled)
    for common in np.unique(factor[rule == "common"]):
        table = table.tied(table.linked(slopes[(rule == "common") & (factor == common)]), 0)
    return model.having(table)


def _overlap(domains: ItemSets) -> bool:
    return sum(map(len, domains.values())) > len(set().union(*domains.values()))


def _pattern(structure: Structure, items: Sequence[str]) -> Bools:
    place = {item: j for j, item in enumerate(items)}
    pattern = np.zeros((len(items), len(structure.factors)), bool)
    for f, (factor, members) in enumerate(structure.factors.items()):
        if strangers := set(members).difference(place):
            raise unknown("item", str(min(strangers, key=str)), items)
        if not len(members):
            raise RaysimError(f"The factor {factor!r} has no items. Give it some, or remove it.")
        pattern[[place[item] for item in members], f] = True
    if not (loaded := pattern.any(axis=1)).all():
        idle = listed(items[j] for j in np.flatnonzero(~loaded).tolist())
        raise RaysimError(f"No factor has the items {idle}. Add them to one, or ignore them.")
    return pattern


def _joined(primary: ItemSets, specific: ItemSets, kind: str) -> ItemSets:
    renamed = {f"{name} ({kind})" if name in primary else name: of for name, of in specific.items()}
    return {**primary, **renamed}
