"""Fixing, freeing and tying a model's parameters, and giving them priors."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from raysim.errors import RaysimError, listed
from raysim.interface import Public
from raysim.irt.arrays import Ints
from raysim.irt.model.item_types import OWN_PARAMETERS
from raysim.irt.model.model import Model
from raysim.irt.model.table import ParameterTable

_LEAST_LOGIT = -40


@dataclass(frozen=True)
class Constraint(metaclass=Public, internal=["applied"]):
    """A rule for one kind of parameter of the given items, factors and groups, or of all."""

    parameter: str
    _: KW_ONLY
    items: Sequence[str] | None = None
    factors: Sequence[str] | None = None
    groups: Sequence[str] | None = None

    def applied(self, table: ParameterTable, where: Ints) -> ParameterTable:
        raise NotImplementedError


@dataclass(frozen=True)
class Fix(Constraint):
    """Hold parameters at one value, or at one each, in the order of `items` and `factors`.

    A mapping or a pandas Series gives them by the item's name, or for means and SDs the factor's.
    """

    value: ArrayLike | Mapping[str, ArrayLike]

    def __post_init__(self) -> None:
        if hasattr(self.value, "keys"):
            owners = "factors" if self.parameter in ("mean", "sd") else "items"
            by_name = dict(cast(Mapping[str, ArrayLike], self.value))
            names = list(by_name if getattr(self, owners) is None else getattr(self, owners))
            if absent := [name for name in names if name not in by_name]:
                raise RaysimError(f"Fix has no {self.parameter} for {listed(absent)}. Add them.")
            object.__setattr__(self, owners, names)
            object.__setattr__(self, "value", np.hstack([by_name[name] for name in names]))

    def applied(self, table: ParameterTable, where: Ints) -> ParameterTable:
        value = np.ravel(np.asarray(self.value, float))
        each = len(where) // len(np.unique(table.entries.group[where]))
        if len(value) not in (1, each, len(where)):
            raise RaysimError(f"{self} needs 1 value or {each}, not {len(value)}.")
        with np.errstate(all="ignore"):
            if self.parameter == "correlation":
                value = np.arcsin(value)
            elif (own := OWN_PARAMETERS.get(self.parameter)) and own.is_probability:
                value = np.maximum(np.log(value / (1 - value)), _LEAST_LOGIT)
        if not np.isfinite(value).all():
            raise RaysimError(f"{self} asks for an impossible value. Choose one in its range.")
        return table.fixed(where, np.resize(value, len(where)))


@dataclass(frozen=True)
class Free(Constraint):
    """Estimate each parameter on its own, and apart in each group."""

    def applied(self, table: ParameterTable, where: Ints) -> ParameterTable:
        return table.freed(where)


@dataclass(frozen=True)
class Apart(Constraint):
    """Give each group its own slopes and intercepts of these items, as DIF does."""

    def applied(self, table: ParameterTable, where: Ints) -> ParameterTable:
        item, own = table.entries.item, table.own_by_group()
        return table.apart(own[np.isin(item[own], item[where])])


@dataclass(frozen=True)
class Tie(Constraint):
    """Estimate one value for the parameters and for any that are tied to them already.

    Items with several intercepts share the first, the second and so on.

    With `groups`, each parameter is tied across those instead, and is fixed if it is in any of
    them. That is also what a tie of the population does in a model of groups.
    """

    def applied(self, table: ParameterTable, where: Ints) -> ParameterTable:
        entries = table.entries
        if entries.n_groups > 1 and (self.groups is not None or entries.item[where[0]] < 0):
            for alike in where.reshape(len(np.unique(entries.group[where])), -1).T:
                linked, fixed = table.linked(alike), alike[~table.is_free[alike]]
                table = (
                    table.fixed(linked, table.values[fixed[0]])
                    if len(fixed)
                    else table.tied(linked, 0)
                )
            return table
        steps = table.entries.slot[where] * (self.parameter == "intercept")
        for step in np.unique(steps):
            table = table.tied(table.linked(where[steps == step]), 0)
        return table


@dataclass(frozen=True)
class Prior(Constraint):
    """A normal prior. For guessing it is on the logit scale. A tied parameter gets it once."""

    mean: float
    sd: float

    def applied(self, table: ParameterTable, where: Ints) -> ParameterTable:
        if self.parameter == "correlation":
            raise RaysimError("A correlation takes no prior. Fix it, or leave it free.")
        if not (self.sd > 0 and np.isfinite(self.mean)):
            raise RaysimError(f"{self} needs a finite mean and an sd above 0.")
        return table.with_prior(where, self.mean, self.sd)


def constrain(model: Model, constraints: Iterable[Constraint]) -> Model:
    """Apply constraints in order, so that a later one overrides an earlier one."""
    for rule in constraints:
        groups = rule.groups
        if not isinstance(groups, str | None):
            groups = list(map(str, groups))
        where = model.select(rule.parameter, rule.items, rule.factors, groups)
        if rule.parameter == "regression":
            where = where[model.table.is_free[where]]
            if isinstance(rule, Fix | Prior):
                raise RaysimError("A regression takes only Free and Tie, across groups.")
        if not len(where):
            raise RaysimError(f"The model has no parameter that {rule} matches. Remove it.")
        # The angle of any other pair stands for a partial correlation.
        if (
            rule.parameter == "correlation"
            and (model.entries.factors[0, where] != model.correlated[0]).any()
        ):
            first = model.factors[model.correlated[0]]
            raise RaysimError(
                f"Only correlations with the first correlated factor, {first!r}, can be "
                "constrained. Reorder the factors, or list fewer as correlated."
            )
        model = model.having(rule.applied(model.table, where))
    return model
