"""Named estimates, and how they are scored when a study has no `score` of its own."""

from collections.abc import Mapping
from typing import Any, NamedTuple

# Naming dict first spares the usual case the slow check against an abstract class.
MAPPINGS = (dict, Mapping)


class Estimate(NamedTuple):
    """One parameter's estimate, with its standard error, interval and p-value if it has them.

    Scoring adds `truth`. Each becomes a row of the view `estimates`.
    """

    estimate: float | None = None
    se: float | None = None
    lower: float | None = None
    upper: float | None = None
    p: float | None = None
    truth: float | None = None


def score_named(estimates: Any, truth: Any) -> dict[str, Estimate]:
    """Set each named estimate beside the true value of that name, if there is one."""
    truth = {} if truth is None else truth
    if not (isinstance(estimates, MAPPINGS) and isinstance(truth, MAPPINGS)):
        estimates, truth = _as_mapping(estimates), _as_mapping(truth)
    if "estimate" in estimates and "estimate" not in truth:
        raise TypeError("name the parameter that is estimated: {'mean': {'estimate': 0.1}}")
    scored = {}
    for name, given in estimates.items():
        if isinstance(given, Estimate):
            scored[name] = Estimate(*given[:5], truth.get(name))
        elif isinstance(given, MAPPINGS):
            scored[name] = Estimate(**given, truth=truth.get(name))
        else:
            scored[name] = Estimate(given, truth=truth.get(name))
    return scored


def _as_mapping(named: Any) -> Mapping[str, Any]:
    """A pandas Series, such as a regression's coefficients, names its values too."""
    if isinstance(named, MAPPINGS):
        return named
    if hasattr(named, "to_frame"):
        return dict(named.items())
    raise TypeError(
        "without a `score`, a method returns {'mean': raysim.Estimate(0.1, se=0.2)} "
        "and the generator's truth is {'mean': 0.0}"
    )
