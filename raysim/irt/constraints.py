"""Fixing, freeing and tying a model's parameters, and giving them priors."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from raysim.errors import RaysimError, listed
from raysim.irt.arrays import Bools, Floats, Ints
from raysim.irt.model import FIXED, Model, Parameter


@dataclass(frozen=True)
class Constraint:
    """A rule for one kind of parameter of the given items and factors, or of all."""

    parameter: Parameter
    _: KW_ONLY
    items: Sequence[str] | None = None
    factors: Sequence[str] | None = None

    def applied(self, model: Model, entries: Ints) -> Model:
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

    def applied(self, model: Model, entries: Ints) -> Model:
        value = np.ravel(np.asarray(self.value, float))
        if len(value) not in (1, len(entries)):
            raise RaysimError(f"{self} needs 1 value or {len(entries)}, not {len(value)}.")
        with np.errstate(all="ignore"):
            if self.parameter == "guessing":
                value = np.maximum(np.log(value / (1 - value)), -40)
            elif self.parameter == "correlation":
                value = np.arcsin(value)
        if not np.isfinite(value).all():
            raise RaysimError(f"{self} asks for an impossible value. Choose one in its range.")
        ties = _with(model.ties, entries, FIXED)
        return replace(model, values=_with(model.values, entries, value), ties=ties)


@dataclass(frozen=True)
class Free(Constraint):
    """Estimate each parameter on its own."""

    def applied(self, model: Model, entries: Ints) -> Model:
        fresh = model.ties.max() + 1 + np.arange(len(entries))
        return replace(model, ties=_with(model.ties, entries, fresh))


@dataclass(frozen=True)
class Tie(Constraint):
    """Estimate one value for the parameters and for any that are tied to them already.

    Items with several intercepts share the first, the second and so on.
    """

    def applied(self, model: Model, entries: Ints) -> Model:
        ties = model.ties.copy()
        slots = entries % model.width if self.parameter == "intercept" else 0 * entries
        for slot in np.unique(slots):
            group = entries[slots == slot]
            ties[_linked(ties, group)] = ties.max() + 1
        return replace(model, ties=ties)


@dataclass(frozen=True)
class Prior(Constraint):
    """A normal prior. For guessing it is on the logit scale. A tied parameter gets it once."""

    mean: float
    sd: float

    def applied(self, model: Model, entries: Ints) -> Model:
        if self.parameter == "correlation":
            raise RaysimError("A correlation takes no prior. Fix it, or leave it free.")
        if not (self.sd > 0 and np.isfinite(self.mean)):
            raise RaysimError(f"{self} needs a finite mean and an sd above 0.")
        entries = np.flatnonzero(_linked(model.ties, entries))
        return replace(
            model,
            prior_mean=_with(model.prior_mean, entries, self.mean),
            prior_precision=_with(model.prior_precision, entries, self.sd**-2.0),
        )


def constrain(model: Model, constraints: Iterable[Constraint]) -> Model:
    """Apply constraints in order, so that a later one overrides an earlier one."""
    for rule in constraints:
        entries = model.entries(rule.parameter, rule.items, rule.factors)
        if not len(entries):
            raise RaysimError(f"The model has no parameter that {rule} matches. Remove it.")
        # The angles of the first correlated factor come first, and only they are no partials.
        partials = model.entries("correlation")[len(model.correlated) - 1 :]
        if rule.parameter == "correlation" and np.isin(entries, partials).any():
            first = model.factors[model.correlated[0]]
            raise RaysimError(
                f"Only correlations with the first correlated factor, {first!r}, can be "
                "constrained. Reorder the factors, or list fewer as correlated."
            )
        model = rule.applied(model, entries)
    return model


def _linked(ties: Ints, entries: Ints) -> Bools:
    """The entries, and those that are tied to them."""
    linked: Bools = np.isin(ties, ties[entries]) & (ties != FIXED)
    linked[entries] = True
    return linked


def _with(array: Floats | Ints, entries: Ints, value: ArrayLike) -> np.ndarray:
    changed = array.copy()
    changed[entries] = value
    return changed
