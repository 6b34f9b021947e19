"""The named item types and structures, as models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import get_args

import numpy as np

from raysim.errors import RaysimError, listed, unknown
from raysim.irt.arrays import Bools, Ints
from raysim.irt.constraints import Constraint, Fix, Free, Prior, Tie, constrain
from raysim.irt.kernels import curves
from raysim.irt.model import Model
from raysim.irt.vocabulary import ItemType, StructureName

Groups = Mapping[str, Sequence[str]]

GUESSING_PRIOR = Prior("guessing", mean=-1.4, sd=0.5)
_FAMILIES = {"3pl": curves.GUESSING, "graded": curves.GRADED, "gpcm": curves.GPCM}


@dataclass(frozen=True)
class Structure:
    """A loading pattern: the items of each factor, and which factors correlate.

    With `equal_slopes`, an item has one slope for all its factors, and each factor but the first
    has a free variance instead.
    """

    factors: Groups
    correlated: Sequence[str] = field(default=(), kw_only=True)
    equal_slopes: bool = field(default=False, kw_only=True)


def family_of(itemtype: ItemType) -> int:
    if itemtype not in get_args(ItemType):
        raise unknown("item type", itemtype, get_args(ItemType))
    return _FAMILIES.get(itemtype, curves.LOGISTIC)


def named_structure(
    name: StructureName, items: Sequence[str], domains: Groups, testlets: Groups
) -> Structure:
    """One of the structures of Yavuz Temel et al. (2022), for a test's domains and testlets."""
    if name not in get_args(StructureName):
        raise unknown("model", name, get_args(StructureName))
    if name == "unidimensional":
        return Structure({"theta": items})
    if name != "testlet" and len(domains) < 2:
        raise RaysimError(
            f"The {name} model needs two domains or more. Give an item map (--items) that has them."
        )
    if name in ("testlet", "two-tier") and not testlets:
        raise RaysimError(
            f"The {name} model needs testlets. Give an item map (--items) with a testlet column."
        )
    shared = sum(map(len, domains.values())) > len(set().union(*domains.values()))
    if shared and name in ("uncorrelated", "correlated", "bifactor"):
        raise RaysimError(
            f"The {name} model takes one domain for each item, and the item map lists some under "
            "several. Keep one, or use the within model."
        )
    general = {"general": items}
    match name:
        case "uncorrelated":
            return Structure(domains)
        case "within" if not shared:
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
    itemtype: ItemType,
    items: Sequence[str],
    categories: Ints,
    constraints: Sequence[Constraint] = (),
) -> Model:
    """The model of a structure and an item type, with further constraints on top."""
    factors = list(structure.factors)
    if strangers := set(structure.correlated).difference(factors):
        raise unknown("factor", min(strangers), factors)
    correlated = [factors.index(name) for name in set(structure.correlated)]
    pattern = _pattern(structure, items)
    model = Model.of(family_of(itemtype), items, factors, categories, pattern, correlated)

    rules: list[Constraint] = []
    if structure.equal_slopes:
        model = with_equal_slopes(model, factors[1:])
    if itemtype == "rasch":
        rules += [Fix("slope", 1.0), Free("sd")]
    elif itemtype == "1pl":
        rules += [Tie("slope", factors=[factor]) for factor in factors]
    elif itemtype == "3pl":
        rules.append(GUESSING_PRIOR)
    return constrain(model, [*rules, *constraints])


def with_equal_slopes(model: Model, scaled: Sequence[str]) -> Model:
    """Tie each item's slopes together, and free the variances of the `scaled` factors."""
    ties, slopes = model.ties.copy(), model.entries("slope")
    ties[slopes] = slopes - slopes % model.width
    return constrain(replace(model, ties=ties), [Free("sd", factors=scaled)])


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


def _joined(primary: Groups, specific: Groups, kind: str) -> Groups:
    renamed = {f"{name} ({kind})" if name in primary else name: of for name, of in specific.items()}
    return {**primary, **renamed}
