"""Named estimates, and how they are scored when a study has no `score` of its own."""

from collections.abc import Mapping
from typing import Any, NamedTuple

# Naming dict first spares the usual case the slow check against an abstract class.
MAPPINGS = (dict, Mapping)


class Estimate(NamedTuple):
    """A parameter's estimate, with its standard error, interval and p-value if it has them.

    Each is a number or an array, and scoring adds `truth`. They become a row of the view
    `estimates`, or a row for each element.
    """

    estimate: Any = None
    se: Any = None
    lower: Any = None
    upper: Any = None
    p: Any = None
    truth: Any = None


_GIVEN = frozenset(Estimate._fields) - {"truth"}


def score_named(estimates: Any, truth: Any) -> dict[str, Estimate]:
    """Set each named estimate beside the true value of that name, if there is one."""
    truth = {} if truth is None else truth
    if not (isinstance(estimates, MAPPINGS) and isinstance(truth, MAPPINGS)):
        estimates, truth = by_name(estimates), by_name(truth)
    if "estimate" in estimates and "estimate" not in truth:
        raise TypeError("name the parameter that is estimated: {'mean': {'estimate': 0.1}}")
    scored = {}
    for name, given in estimates.items():
        if isinstance(given, Estimate):
            scored[name] = Estimate(*given[:5], truth.get(name))
        elif (fields := None if isinstance(given, float) else _fields(given)) is not None:
            if strangers := fields.keys() - _GIVEN:
                raise TypeError(
                    f"{name!r} has {min(map(str, strangers))!r}, and an estimate has only "
                    "estimate, se, lower, upper and p"
                )
            scored[name] = Estimate(**fields, truth=truth.get(name))
        elif isinstance(given, tuple) and not hasattr(truth.get(name), "__len__"):
            raise TypeError(
                f"{name!r} is a tuple. Give an estimate and its error as raysim.Estimate(0.1, "
                "se=0.2), and several estimates as a list"
            )
        else:
            scored[name] = Estimate(given, truth=truth.get(name))
    return scored


def by_name(named: Any) -> Mapping[Any, Any]:
    """Parameters by name: the values of a Series, the columns of a table, or those of a model."""
    if isinstance(named, MAPPINGS):
        return named
    if hasattr(type(named), "parameters"):
        return by_name(named.parameters())
    if _has_fields(named):
        return dict(named.to_dict("index"))
    if hasattr(named, "iloc"):
        return dict(named.items())
    raise TypeError(
        "without a `score`, a method returns {'mean': raysim.Estimate(0.1, se=0.2)} "
        "or in R list(mean = 0.1), and the generator's truth is {'mean': 0.0}"
    )


def _fields(given: Any) -> Mapping[Any, Any] | None:
    """The estimate, its error and so on, if a value is a collection of those and not an array."""
    if isinstance(given, MAPPINGS):
        return given
    if _has_fields(given):
        return dict(given.items())
    if hasattr(given, "to_frame") and len(given) <= len(Estimate._fields):
        # R's c(estimate = x["b"]) has the name `estimate.b`.
        fields = {str(label).partition(".")[0]: value for label, value in given.items()}
        if "estimate" in fields and len(fields) == len(given):
            return fields
    return None


def _has_fields(table: Any) -> bool:
    """Whether it is a table with a row for each estimate."""
    return hasattr(table, "columns") and "estimate" in table.columns
